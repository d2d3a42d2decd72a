#include "common/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/json.hpp"
#include "common/json_shape.hpp"
#include "common/result_reader.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"

namespace rdmabench {
namespace {

// std::getline, for a file that may be anything.
bool next_journal_line(std::istream& file, std::string& line) {
  constexpr size_t longest_line = 256 * mebibyte;
  line.clear();
  std::array<char, 64 * kibibyte> block;
  do {
    file.clear(file.rdstate() & ~std::ios::failbit);
    file.getline(block.data(), block.size());
    line.append(block.data(), file.gcount() - (file.good() ? 1 : 0));
    if (line.size() > longest_line) throw std::length_error("it is over " + format_size(longest_line));
  } while (file.rdstate() == std::ios::failbit);
  if (const auto excess = JsonShape(line).excess) throw std::length_error("it " + *excess);
  return file.good() || !line.empty();
}

void read_flow_histograms(const std::string& path, Result& result) {
  const auto has_several = [](const PointResult& point) { return point.flows.size() > 1; };
  if (std::ranges::none_of(result.points, has_several)) return;
  const Json json = parse_user_json(read_user_text(path), path, "a result");
  for (size_t index = 0; index < result.points.size(); ++index) {
    PointResult& point = result.points[index];
    if (!has_several(point)) continue;
    point.latencies.clear();
    for (const Json& flow : json["points"][index]["flows"]) {
      if (flow.contains("histogram")) point.latencies.push_back(flow["histogram"].get<Histogram>());
    }
    // A complete result has only the pooled one.
    if (point.latencies.empty() && json["points"][index].contains("histogram")) {
      point.latencies = {json["points"][index]["histogram"].get<Histogram>()};
      point.latencies.resize(point.flows.size());
    }
  }
}

void replay(const Json& record, BegunPoints& points) {
  if (record.contains("point")) {
    points[points.size()] = {record["point"].get<PointResult>()};
    return;
  }
  const size_t position = record.value("position", points.size() - 1);
  if (record.contains("begin")) {
    points[position] = {record["begin"].get<PointResult>()};
    return;
  }
  const auto found = points.find(position);
  if (found == points.end() || found->second.has_ended) throw std::out_of_range("it belongs to no point");
  if (record.contains("repetition")) {
    found->second.point.add(record["repetition"].get<Measurement>());
  } else if (record.contains("broken_off")) {
    found->second.point.add_intervals(record["broken_off"].get<std::vector<Interval>>());
  } else {
    // An outcome holds the members that change when a point ends.
    record.at("outcome").get_to(found->second.point);
    found->second.has_ended = true;
  }
}

size_t amount_in(const Result& result) {
  size_t amount = result.complete ? 1 : 0;
  for (const PointResult& point : result.points)
    amount += point.repetitions.size() + (point.status == Status::ok ? 0 : 1);
  return amount;
}

bool has_contents(const std::string& path) {
  std::error_code error;
  return std::filesystem::file_size(path, error) > 0 && !error;
}

}  // namespace

std::string journal_path(const std::string& path) {
  return path + ".journal";
}

Descriptor lock_journal_of(const std::string& path) {
  Descriptor journal(open(journal_path(path).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (journal && flock(journal.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UsageError(fmt::format("another run is still writing '{}'; wait for it, or stop it", path));
  }
  return journal;
}

PointResult cut_short(PointResult point) {
  const Value count = static_cast<int64_t>(point.repetitions.size());
  for (auto& [name, planned] : point.params.items) {
    if (name != "repetitions") continue;
    // A noisy point may have more.
    if (count >= planned) return point;
    planned = count;
  }
  point.warnings.emplace_back(unfinished_warning);
  return point;
}

std::vector<PointResult> worth_keeping(BegunPoints points) {
  std::vector<PointResult> kept;
  for (auto& [position, begun] : points) {
    if (begun.has_ended) {
      kept.push_back(std::move(begun.point));
    } else if (!begun.point.repetitions.empty()) {
      kept.push_back(cut_short(std::move(begun.point)));
    }
  }
  return kept;
}

bool is_unfinished(const PointResult& point) {
  return std::ranges::find(point.warnings, unfinished_warning) != point.warnings.end();
}

Result read_journal(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw UsageError(fmt::format("cannot read '{}': {}", path, error_text(errno)));
  std::string line;
  try {
    next_journal_line(file, line);
  } catch (const std::length_error&) {
    line.clear();
  }
  Json first = try_parse_json(line);
  if (!first.contains("run") || !first["run"].contains("format_version")) {
    throw UsageError(
        fmt::format("'{}' is not a journal; give the RESULT.json.journal that a killed run left, unchanged: "
                    "in UTF-8, and not compressed",
                    path));
  }
  if (first["run"]["format_version"] != result_format_version || first["journal_version"] > journal_version) {
    throw UsageError(fmt::format("'{}' was written by a newer rdmabench; recover it with that one", path));
  }
  Result result;
  BegunPoints points;
  int line_number = 1;
  try {
    first["run"].get_to(result);
    for (++line_number; next_journal_line(file, line); ++line_number) {
      // A run that was killed may have written half of its last line.
      if (trim(line).empty() || (file.eof() && try_parse_json(line).is_discarded())) continue;
      replay(parse_json(line), points);
    }
  } catch (const std::exception& error) {
    throw UsageError(fmt::format(
        "line {} of '{}' is damaged ({}); cut the file off before that line to recover the points above it",
        line_number, path, error.what()));
  }
  result.points = worth_keeping(std::move(points));
  result.stopped = "the run was killed, and this was recovered from its journal";
  return result;
}

Result read_interrupted(const std::string& path) {
  const std::string stored = resolve_links(path);
  const std::string journal = journal_path(stored);
  lock_journal_of(stored);
  if (!has_contents(stored)) {
    if (has_contents(journal)) return read_journal(journal);
    throw UsageError(
        fmt::format("there is no run in '{}' to resume; check the name, or leave out --resume", path));
  }
  Result result = read_result(stored);
  if (has_contents(journal)) {
    Result journalled = read_journal(journal);
    if (journalled.launch_id != result.launch_id) {
      throw UsageError(fmt::format(
          "'{}' and '{}' are from different runs; move away the one that is not to go on", stored, journal));
    }
    // After a power cut the journal may have less: only the result is synced.
    if (amount_in(journalled) >= amount_in(result)) return journalled;
  }
  try {
    read_flow_histograms(stored, result);
  } catch (const Json::exception& error) {
    throw UsageError(fmt::format("'{}' is damaged ({}); use an unchanged copy", path, error.what()));
  }
  return result;
}

}  // namespace rdmabench
