#include "tools/console/share_matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/plan/plan.hpp"
#include "harness/run/kept_share.hpp"
#include "tools/console/heading.hpp"

namespace rdmabench {
namespace {

constexpr size_t victims_in_a_block = 8;
constexpr size_t cell_width = 11;

// Adds the text if it is new.
size_t place_in(std::vector<std::string>& list, const std::string& text) {
  add_once(list, text);
  return std::ranges::find(list, text) - list.begin();
}

// A latency can keep well under 1%.
std::string as_percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0);
}

char mark_of(size_t doubt) {
  return static_cast<char>('a' + doubt);
}

class ShareMatrix {
 public:
  void add(const PointResult& point, const std::string& neighbour) {
    const std::string victim = point.name.substr(0, point.name.rfind(fmt::format("/{}:", with_axis)));
    cells_[{place_in(neighbours_, printable(neighbour)), place_in(victims_, printable(victim))}] =
        cell_of(point);
  }

  std::string text() const {
    std::string text;
    for (size_t victim = 0; victim < victims_.size(); ++victim)
      text += fmt::format("  victim {}: {}\n", victim + 1, victims_[victim]);
    for (size_t first = 0; first < victims_.size(); first += victims_in_a_block)
      text += block(first, std::min(first + victims_in_a_block, victims_.size()));
    if (!doubts_.empty()) text += "\nA share in brackets says nothing of the NIC:\n";
    for (size_t doubt = 0; doubt < doubts_.size(); ++doubt)
      text += fmt::format("  {}: {}\n", mark_of(doubt), printable(doubts_[doubt]));
    return text;
  }

 private:
  std::string cell_of(const PointResult& point) {
    if (point.status != Status::ok) return point.status == Status::skipped ? "skipped" : "FAILED";
    Estimates estimates = point.estimates();
    if (const auto& kept = estimates["kept_ratio"]) return as_percent(kept->value);
    const auto& raw = estimates["raw_kept_ratio"];
    if (!raw) return "-";
    std::string marks;
    for (const std::string& warning : point.warnings) {
      if (warning.starts_with(share_withheld))
        marks += mark_of(place_in(doubts_, warning.substr(share_withheld.size())));
    }
    std::ranges::sort(marks);
    return fmt::format("({}){}", as_percent(raw->value), marks);
  }

  std::string block(size_t first, size_t end) const {
    const std::string title = "neighbour";
    const size_t width = std::max(title.size(), std::ranges::max(neighbours_, {}, &std::string::size).size());
    const auto row = [&](const std::string& start, const auto& cell_for) {
      std::string line = fmt::format("{:<{}}", start, width);
      for (size_t victim = first; victim < end; ++victim)
        line += fmt::format("  {:>{}}", cell_for(victim), cell_width);
      return line + '\n';
    };
    std::string text = '\n' + row(title, [](size_t victim) { return fmt::format("victim {}", victim + 1); });
    text += row(std::string(width, '-'), [](size_t /*victim*/) { return std::string(cell_width, '-'); });
    for (size_t neighbour = 0; neighbour < neighbours_.size(); ++neighbour) {
      text += row(neighbours_[neighbour], [&](size_t victim) {
        const auto cell = cells_.find({neighbour, victim});
        return cell == cells_.end() ? "-" : cell->second;
      });
    }
    return text;
  }

  std::vector<std::string> victims_;
  std::vector<std::string> neighbours_;
  std::vector<std::string> doubts_;
  std::map<std::pair<size_t, size_t>, std::string> cells_;  // by neighbour, then victim
};

}  // namespace

std::string share_matrix(const Result& result) {
  ShareMatrix matrix;
  std::vector<const PointResult*> runnable;
  for (const PointResult& point : result.points) {
    const Value* neighbour = point.axes.find(with_axis);
    if (neighbour == nullptr || point.params.find(param::also_alone) == nullptr) continue;
    matrix.add(point, to_text(*neighbour));
    if (point.status != Status::skipped) runnable.push_back(&point);
  }
  if (runnable.empty()) return "";
  return '\n' +
         table_heading("The share of its rate or speed alone that each victim keeps", result.hosts,
                       runnable) +
         matrix.text();
}

}  // namespace rdmabench
