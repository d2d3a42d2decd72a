// Scripts start a run on each NIC at once, and all of them print into one log.

#include <algorithm>

#include <cmath>
#include <set>
#include "common/text.hpp"
#include "tools/import/log.hpp"
#include "tools/import/naming.hpp"

namespace rdmabench::perftest {
namespace {

constexpr const char* overlap_warning =
    "runs overlap in this log, so each row gets only the settings that all of them share; give each run a "
    "log of its own";

double size_of_row(const Row& row) {
  const auto bytes = row.values.find("bytes");
  return bytes == row.values.end() ? 0 : bytes->second;
}

bool is_sweep(const Run& run) {
  return std::ranges::any_of(
      run.rows, [&](const Row& row) { return size_of_row(row) != size_of_row(run.rows.front()); });
}

// One process prints each size once, in rising order, or one size again and again with no rule between.
int rows_out_of_turn(const Run& run) {
  int count = 0;
  const bool sweeps = is_sweep(run);
  for (size_t at = 1; at < run.rows.size() && run.banners == 1; ++at) {
    const Row& row = run.rows[at - 1];
    const Row& next = run.rows[at];
    if (run.has_other_end && next.values == row.values) continue;
    if (row.direction.empty() && !row.values.contains("sl") && size_of_row(next) <= size_of_row(row) &&
        (sweeps || next.block != row.block))
      ++count;
  }
  return count;
}

// The intervals of two endless runs come in turns.
bool has_alternating_rates(const Run& run) {
  const auto agree = [&](size_t one, size_t other) {
    const auto rate = [&](size_t at) {
      return run.rows[at].values.contains("msgrate") ? run.rows[at].values.at("msgrate") : 0;
    };
    return std::abs(rate(one) - rate(other)) <= 0.1 * rate(one);
  };
  for (size_t at = 3; at < run.rows.size(); ++at) {
    if (agree(at, at - 2) && agree(at - 1, at - 3) && !agree(at, at - 1)) return true;
  }
  return false;
}

size_t psns_of_one_connection(const Run& run) {
  const auto qps = static_cast<size_t>(std::max<int64_t>(run.number("numberofqps").value_or(1), 1));
  return 2 * qps * (run.field("dualport") == "ON" ? 2 : 1);
}

bool shows_output_of(const Run& run, const Run& earlier) {
  if (!earlier.rows.empty()) return is_sweep(run) ? rows_out_of_turn(run) > 0 : has_alternating_rates(run);
  // The earlier banner may have been cut off by this one, which then has the addresses of both.
  return rows_out_of_turn(run) > 0 || (earlier.psns.empty() && run.psns.size() > psns_of_one_connection(run));
}

void drop_field(Run& run, const std::string& key) {
  // The rest bear on a point's name, or on what its figures mean.
  static const std::set<std::string> incidental = {
      "device", "gidindex", "cudadevice", "rocmdevice",    "gpubus",
      "size",   "mtu",      "linktype",   "outstandreads", "connectiontype"};
  run.fields.erase(key);
  if (!incidental.contains(key)) run.fields["blurred"] = "on";
}

void keep_what_is_shared(Run& run, const Run& other) {
  const bool are_like_ends = is_server(run) == is_server(other);
  Fields both = run.fields;
  both.insert(other.fields.begin(), other.fields.end());
  for (const auto& [key, value] : both) {
    const bool only_one_has_it = run.fields.contains(key) != other.fields.contains(key);
    if (run.field(key) == other.field(key) || key == "blurred" || (only_one_has_it && !are_like_ends))
      continue;
    drop_field(run, key);
  }
  if (!run.test || !other.test) return;
  if (run.test->op != other.test->op) run.test->op.clear();
  if (run.test->traits != other.test->traits) run.fields["blurred"] = "on";
}

void mark_as_overlapping(Run& run) {
  run.overlaps = true;
  run.saw_remote = false;
  add_once(run.warnings, overlap_warning);
}

// The runs of one kind that may still print, as a log is read from its start.
class Printers {
 public:
  // `run` is changed, and the others are as they were read.
  void add(Run& run, const Run& as_read, bool late_rows_follow) {
    const auto is_same_connection = [&](const Run* one) { return share_connection(*one, as_read); };
    const bool is_own_row_owed = std::ranges::any_of(owing_, is_same_connection);
    bool overlaps = false;
    for (const Run* earlier : run.rows.empty() ? std::vector<const Run*>{} : runs_) {
      const bool may_owe = rows_owed_ > (is_own_row_owed ? 1 : 0) && std::ranges::count(owing_, earlier) > 0;
      if (is_same_connection(earlier) || (!may_owe && !shows_output_of(as_read, *earlier))) continue;
      keep_what_is_shared(run, *earlier);
      mark_as_overlapping(run);
      overlaps = true;
    }
    if (!run.rows.empty() && !overlaps) runs_.clear();
    runs_.push_back(&as_read);
    // A latency test's server need not print any row.
    if (!as_read.psns.empty() && (!is_server(as_read) || as_read.test->kind == "bw")) {
      rows_owed_ += is_own_row_owed ? 0 : 1;
      owing_.push_back(&as_read);
    }
    const int ended = !run.rows.empty() ? 1 + rows_out_of_turn(as_read) : run.errors.empty() ? 0 : 1;
    rows_owed_ -= ended;
    // A row that never comes was owed by a run that hung.
    if (ended == 0 || (rows_owed_ > 0 && late_rows_follow)) return;
    rows_owed_ = 0;
    owing_.clear();
    std::erase_if(runs_, [](const Run* one) { return one->rows.size() < 2; });
  }

 private:
  std::vector<const Run*> runs_;
  std::vector<const Run*> owing_;  // those that the rows still to come may be from
  int rows_owed_ = 0;
};

}  // namespace

void blur_overlapping_runs(std::span<Run> runs) {
  std::set<std::string> psns;
  size_t last_with_late_rows = 0;
  for (size_t index = 0; index < runs.size(); ++index) {
    for (const std::string& psn : runs[index].psns) runs[index].has_other_end |= !psns.insert(psn).second;
    if (rows_out_of_turn(runs[index]) > 0) last_with_late_rows = index;
  }
  const std::vector<Run> as_read(runs.begin(), runs.end());
  std::map<std::string, Printers> by_kind;
  for (size_t index = 0; index < runs.size(); ++index) {
    Run& run = runs[index];
    // Banners that come together are read as one, which has one connection's numbers if they are two ends.
    if (run.banners > 1 &&
        (run.psns.size() > psns_of_one_connection(run) || run.disputed.contains("numberofqps"))) {
      mark_as_overlapping(run);
      for (const std::string& key : run.disputed) drop_field(run, key);
    }
    if (run.banners > 0) by_kind[run.test->kind].add(run, as_read[index], index < last_with_late_rows);
    if (run.was_waited_for) by_kind.clear();
  }
  // That such a run has no rows is no news.
  for (size_t index = runs.size(); index > 1; --index)
    runs[index - 2].overlaps |= runs[index - 2].rows.empty() && runs[index - 1].overlaps;
}

}  // namespace rdmabench::perftest
