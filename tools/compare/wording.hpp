#pragma once

#include <string>
#include <vector>

#include "tools/compare/comparison.hpp"

namespace rdmabench::gate {

// Words that the outputs share. Each output escapes them for itself.

const char* name_of(Verdict verdict);
const char* name_of(Outcome outcome);
const char* name_of(Replication level);

std::string count_of(size_t count, const std::string& noun);
// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& items, size_t most = 3);
// Whether a field of the set-up holds anything.
bool is_known(const std::string& value);

std::string describe(const SideSummary& side);
std::string describe(const Difference& difference);
// The point, with the flow if the row is one flow's.
std::string subject_of(const Row& row);
// Of a row that has a change: its verdict, point, metric, values and change.
std::vector<std::string> brief_cells(const Row& row);
// One sentence that stands without the table.
std::string describe(const Row& row);

// "REGRESSED: 2 regressed, 198 pass."
std::string verdict_line(const Comparison& comparison);
// The remarks, and then the other notes.
std::vector<std::string> all_notes(const Comparison& comparison);
// What to do, above any commands that do it.
std::string next_step(const Comparison& comparison);

struct Table {
  std::string title;
  std::vector<std::string> heading;
  std::vector<std::vector<std::string>> lines;
};

// The points that did not work, the limits, the changes and what was not compared, as far as there are any.
std::vector<Table> tables_of(const Comparison& comparison);

}  // namespace rdmabench::gate
