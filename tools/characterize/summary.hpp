#pragma once

#include <string>
#include <vector>

#include "tools/characterize/findings.hpp"

namespace rdmabench::characterize {

struct SummarySection {
  std::string title;
  std::vector<std::string> lines;
};

using Summary = std::vector<SummarySection>;

// How the run went.
struct TimeUse {
  Duration budget{};
  Duration spent{};
  std::vector<std::string> unfinished;  // the subjects that had more to measure
};

// One page in plain words. The result gives the hosts, the points and why the run stopped, if it did.
Summary summarize_findings(const Ends& ends, const Result& result, const Conclusions& conclusions,
                           const TimeUse& time_use);

// For a terminal.
std::string summary_text(const Summary& summary);

// The `summary` object of a result.
std::string summary_json(const Summary& summary);

}  // namespace rdmabench::characterize
