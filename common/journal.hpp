#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "common/result.hpp"

namespace rdmabench {

// What a run that ended early left behind, and how it is read back. ResultFile writes it.

// In version 1 the lines had no positions: each belonged to the last "point".
constexpr int journal_version = 2;

struct BegunPoint {
  PointResult point;
  bool has_ended = false;
};

// By their positions in the plan.
using BegunPoints = std::map<size_t, BegunPoint>;

// A point that the run's end cut short has this among its warnings, and in `params.repetitions` the number
// that it has.
constexpr const char* unfinished_warning = "the run ended before this point had all its repetitions";

bool is_unfinished(const PointResult& point);

PointResult cut_short(PointResult point);
std::vector<PointResult> worth_keeping(BegunPoints points);

std::string journal_path(const std::string& path);

// Throws UsageError while another run holds the lock, which the kernel gives up however that one ends. A file
// system without locks is no obstacle.
Descriptor lock_journal_of(const std::string& path);

// The finished repetitions of a run that was killed. Throws UsageError.
Result read_journal(const std::string& path);

// What a run left at the path, from the result or its journal, whichever has more. Throws UsageError.
Result read_interrupted(const std::string& path);

}  // namespace rdmabench
