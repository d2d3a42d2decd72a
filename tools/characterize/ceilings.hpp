#pragma once

#include <optional>
#include <string>

#include "tools/characterize/sweep.hpp"

namespace rdmabench::characterize {

// What a peak is held against.

// The lower of the two ends', in bits a second in one direction; nothing where neither says.
std::optional<double> link_ceiling(const Ends& ends);
std::optional<double> pcie_ceiling(const Ends& ends);  // after line coding, before packet headers

struct Bottleneck {
  std::string name;  // link, pcie, cpu, nic or unknown
  std::string words;
};

// What the last doubling in a sweep of threads multiplied the rate by, if one was measured.
std::optional<double> last_thread_gain(const Sweep& threads);

Bottleneck judge_bottleneck(const Ends& ends, const Trial& peak, std::optional<double> thread_gain);

// A sentence for each end whose slot gives the card less than it can take.
std::vector<std::string> describe_narrow_slots(const Ends& ends);

}  // namespace rdmabench::characterize
