// Scripts start a run on each NIC at once, and all of them print into one log.

#include <algorithm>

#include <set>
#include "analysis/perftest/log.hpp"
#include "analysis/perftest/naming.hpp"
#include "common/text.hpp"

namespace rdmabench::perftest {
namespace {

constexpr const char* overlap_doubt =
    "runs overlap in this log, and nothing shows which row is whose, so the rows have only what all those "
    "runs "
    "share; give each run a log of its own";

double size_of_row(const Row& row) {
  const auto bytes = row.values.find("bytes");
  return bytes == row.values.end() ? 0 : bytes->second;
}

// One process prints each size once, in rising order, or one size again and again with no rule between.
bool has_rows_of_others(const Run& run, const Run& earlier) {
  if (run.rows.empty() || run.banners > 1) return false;
  const bool is_sweep = std::ranges::any_of(
      run.rows, [&](const Row& row) { return size_of_row(row) != size_of_row(run.rows.front()); });
  const auto is_out_of_turn = [&](const Row& row, const Row& next) {
    return row.direction.empty() && !row.values.contains("sl") && size_of_row(next) <= size_of_row(row) &&
           (is_sweep || next.block != row.block);
  };
  // A run that has printed its only row has none to come.
  const bool has_more_to_print = earlier.rows.empty() || is_sweep;
  return has_more_to_print && std::ranges::adjacent_find(run.rows, is_out_of_turn) != run.rows.end();
}

bool may_still_print(const Run& earlier, const Run& run) {
  if (earlier.banners == 0 || earlier.was_waited_for || !earlier.errors.empty() ||
      share_connection(earlier, run))
    return false;
  // A server need not print any row.
  return (earlier.rows.empty() && !is_server(earlier) && !earlier.psns.empty()) ||
         has_rows_of_others(run, earlier);
}

void keep_what_is_shared(Run& run, const Run& other) {
  // The rest bear on a point's name, or on what its figures mean.
  static const std::set<std::string> incidental = {
      "device", "gidindex", "cudadevice", "rocmdevice",    "gpubus",
      "size",   "mtu",      "linktype",   "outstandreads", "connectiontype"};
  const bool are_like_ends = is_server(run) == is_server(other);
  Fields both = run.fields;
  both.insert(other.fields.begin(), other.fields.end());
  for (const auto& [key, value] : both) {
    const bool only_one_has_it = run.fields.contains(key) != other.fields.contains(key);
    if (run.field(key) == other.field(key) || key == "blurred" || (only_one_has_it && !are_like_ends))
      continue;
    run.fields.erase(key);
    if (!incidental.contains(key)) run.fields["blurred"] = "on";
  }
  if (!run.test || !other.test) return;
  if (run.test->op != other.test->op) run.test->op.clear();
  if (run.test->traits != other.test->traits) run.fields["blurred"] = "on";
}

void mark_as_overlapping(Run& run) {
  run.overlaps = true;
  run.saw_remote = false;
  add_once(run.doubts, overlap_doubt);
}

}  // namespace

void blur_overlapping_runs(std::span<Run> runs) {
  const std::vector<Run> as_read(runs.begin(), runs.end());
  for (size_t index = 0; index < runs.size(); ++index) {
    Run& run = runs[index];
    // Banners that come together are read as one, which has two numbers for each QP if they are two ends.
    const auto qps = static_cast<size_t>(std::max<int64_t>(run.number("numberofqps").value_or(1), 1));
    if (run.banners > 1 && run.psns.size() > 2 * qps * (run.field("dualport") == "ON" ? 2 : 1))
      mark_as_overlapping(run);
    for (size_t before = index; before > 0 && !run.rows.empty(); --before) {
      const Run& earlier = as_read[before - 1];
      // Its banner was cut off by this one's, so the fields of both are here.
      const bool is_cut_off = earlier.banners > 0 && earlier.psns.empty() && earlier.rows.empty() &&
                              earlier.errors.empty() && !earlier.was_waited_for && run.psns.size() > 2 * qps;
      if (!is_cut_off && !may_still_print(earlier, as_read[index])) {
        if (earlier.rows.empty() && share_connection(earlier, run)) continue;
        break;
      }
      keep_what_is_shared(run, earlier);
      mark_as_overlapping(run);
      runs[before - 1].overlaps |= earlier.rows.empty();
    }
  }
}

}  // namespace rdmabench::perftest
