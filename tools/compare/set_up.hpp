#pragma once

#include <string>
#include <vector>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// Adds the differences between the hosts, the devices and the named points' settings, and a problem if any
// is not allowed. What a file does not record is unknown, and no difference. Throws UsageError for an
// allowed change that names nothing.
void compare_set_ups(const Side& baseline, const Side& candidate, const std::vector<std::string>& points,
                     const Options& options, Comparison& comparison);

// Whether no difference between the two files would make a comparison invalid.
bool are_comparable(const Launch& baseline, const Launch& candidate, const Options& options);
// The same, for two files of one side, which must have one firmware too.
bool are_replicates(const Launch& one, const Launch& other, const Options& options);

// Throws UsageError for an expectation of something that results do not record.
void check_expectations(const Side& candidate, const std::vector<Expectation>& expectations,
                        std::vector<std::string>& problems);

}  // namespace rdmabench::gate
