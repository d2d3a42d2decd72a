#include "tools/compare/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "tools/compare/set_up.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

using Launches = std::vector<const Launch*>;

// Enough for a spread that can be trusted, and recent enough to be today's level.
constexpr size_t most_recalled = 30;
// A new set-up becomes the baseline only once it has shown a spread of its own.
constexpr size_t fewest_to_take_over = 5;

std::set<std::string> ends_of(const Launch& launch) {
  std::set<std::string> ends;
  for (const HostInfo& host : launch.result.hosts) {
    for (const DeviceInfo& device : host.devices)
      ends.insert(fmt::format("{} {}:{}", host.hostname, device.name, device.port));
  }
  return ends;
}

// The filters keep all that they are given where they would keep too few, so that the comparison can say why.
class Recall {
 public:
  Recall(const std::vector<Launch>& earlier, const Launch& candidate, const Options& options)
      : candidate_(candidate), options_(options) {
    for (const Launch& launch : earlier) kept_.push_back(&launch);
    std::ranges::stable_sort(kept_, {}, [](const Launch* launch) { return launch->result.started_at; });
  }

  const Launches& choose() {
    const std::string& today = candidate_.result.started_at;
    keep("the candidate itself", [&](const Launch& launch) {
      std::error_code ignored;
      return !std::filesystem::equivalent(launch.file, candidate_.file, ignored);
    });
    keep("later than the candidate",
         [&](const Launch& launch) { return today.empty() || launch.result.started_at <= today; });
    keep("incomplete", [](const Launch& launch) { return launch.result.complete || launch.is_imported(); });
    const std::string suite = stored_suite(candidate_).name;
    keep("of another suite", [&](const Launch& launch) { return stored_suite(launch).name == suite; });
    const std::set<std::string> ends = ends_of(candidate_);
    keep("of other hosts or ports", [&](const Launch& launch) { return ends_of(launch) == ends; });
    keep(
        "not comparable with the candidate",
        [&](const Launch& launch) { return are_comparable(launch, candidate_, options_); },
        fewest_to_take_over);
    const Launches era = settled_set_up();
    keep("of another firmware or set-up",
         [&](const Launch& launch) { return std::ranges::count(era, &launch) > 0; });
    const Launches recent(kept_.end() - std::min<ptrdiff_t>(most_recalled, std::ssize(kept_)), kept_.end());
    keep("older", [&](const Launch& launch) { return std::ranges::count(recent, &launch) > 0; });
    return kept_;
  }

  const std::vector<std::string>& passed_over() const { return passed_over_; }

 private:
  template <typename Test>
  void keep(const char* otherwise, const Test& holds, size_t fewest = 1) {
    Launches some = kept_;
    const size_t dropped = std::erase_if(some, [&](const Launch* launch) { return !holds(*launch); });
    if (dropped == 0 || some.size() < fewest) return;
    passed_over_.push_back(fmt::format("{} {}", dropped, otherwise));
    kept_ = std::move(some);
  }

  // The results of the latest set-up that has enough of them, or else of the one with most.
  Launches settled_set_up() const {
    Launches best;
    for (Launches rest = kept_; !rest.empty() && best.size() < fewest_to_take_over;) {
      const Launch& latest = *rest.back();
      const auto alike = std::ranges::stable_partition(rest, [&](const Launch* launch) {
        return launch != &latest && !are_replicates(*launch, latest, options_);
      });
      if (alike.size() > best.size()) best.assign(alike.begin(), alike.end());
      rest.erase(alike.begin(), alike.end());
    }
    return best;
  }

  const Launch& candidate_;
  const Options& options_;
  Launches kept_;  // oldest first
  std::vector<std::string> passed_over_;
};

// A point that several results in a row have lacked has left the plan. One that only the candidate lacks has
// not.
void forget_retired_points(std::vector<Launch>& history, const Launch& candidate) {
  if (history.size() <= fewest_to_take_over) return;
  std::set<std::string> current;
  for (const PointResult& point : candidate.result.points) current.insert(point.name);
  for (const Launch& launch : std::span(history).last(fewest_to_take_over)) {
    for (const PointResult& point : launch.result.points) current.insert(point.name);
  }
  for (Launch& launch : history)
    std::erase_if(launch.result.points,
                  [&](const PointResult& point) { return !current.contains(point.name); });
}

}  // namespace

std::vector<Launch> recall_history(std::vector<Launch> earlier, const Launch& candidate,
                                   const Options& options, std::vector<std::string>& notes) {
  Recall recall(earlier, candidate, options);
  std::vector<Launch> history;
  for (const Launch* launch : recall.choose()) history.push_back(std::move(earlier[launch - earlier.data()]));
  if (!recall.passed_over().empty()) {
    notes.push_back(fmt::format("The baseline is {} of the {} results; left out: {}.", history.size(),
                                earlier.size(), some_of(recall.passed_over(), SIZE_MAX)));
  }
  forget_retired_points(history, candidate);
  return history;
}

}  // namespace rdmabench::gate
