#include "tools/node/grading.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.hpp"
#include "tools/suspects/bounds.hpp"
#include "tools/suspects/scan.hpp"

namespace rdmabench::node {
namespace {

using fleet::readings_to_be_sure;

// The floor that operators use for loopback, which loads a PCIe link in both directions at once.
constexpr double least_share_of_ceiling = 0.8;
// Sockets differ much in what they pass between devices, but under this share the path is of no use.
constexpr double least_share_through_socket = 0.25;
// A failure costs a timeout, and no busy host causes one.
constexpr size_t failures_to_be_sure = 2;
constexpr size_t most_readings = 5;

// Null if none worked.
const Reading* best_of(const std::vector<Reading>& readings) {
  const Reading* best = nullptr;
  const auto total = [](const Reading& one) { return std::reduce(one.rates.begin(), one.rates.end()); };
  for (const Reading& reading : readings) {
    if (reading.status == Status::ok && (best == nullptr || total(reading) > total(*best))) best = &reading;
  }
  return best;
}

// Nothing if the trial has only worked.
std::optional<Standing> mishap_in(const std::vector<Reading>& readings) {
  const size_t failures = std::ranges::count(readings, Status::failed, &Reading::status);
  const auto damaged = std::ranges::find_if(readings, tells_of_damage, &Reading::cause);
  const bool has_worked = best_of(readings) != nullptr;
  if (damaged != readings.end()) {
    return Standing{.grade = Grade::damaging,
                    .cause = damaged->cause,
                    .wants_reading = failures < failures_to_be_sure && readings.size() < readings_to_be_sure};
  }
  if (failures == 0 && has_worked) return std::nullopt;
  if (failures == 0) return Standing{.grade = Grade::skipped, .cause = readings.back().cause};
  return Standing{.grade = has_worked || failures < failures_to_be_sure ? Grade::flaky : Grade::failing,
                  .cause = std::ranges::find(readings, Status::failed, &Reading::status)->cause,
                  .wants_reading = readings.size() < failures_to_be_sure};
}

// `misses` says whether a reading would have fallen short with CPUs to spare as well.
void confirm(Standing& standing, Grade if_sure, const std::vector<Reading>& readings, bool is_above_floor,
             const std::function<bool(const Reading&)>& misses) {
  const size_t sure = std::ranges::count_if(
      readings, [&](const Reading& reading) { return reading.status == Status::ok && misses(reading); });
  if (sure == 0 && is_above_floor) return;
  standing.grade = sure >= readings_to_be_sure ? if_sure : Grade::unsure;
  standing.wants_reading =
      sure < readings_to_be_sure && readings.size() < (sure == 0 ? readings_to_be_sure : most_readings);
}

}  // namespace

double best_quarter(std::vector<double> values) {
  std::ranges::sort(values, std::greater());
  return values[(values.size() - 1) / 4];
}

Grading::Grading(const Layout& layout, const Criteria& criteria, const Readings& readings)
    : layout_(layout), criteria_(criteria), readings_(readings) {
  for (const auto& [trial, own] : readings) {
    const auto mishap = mishap_in(own);
    std::vector<Standing>& standings = standings_[trial];
    standings.assign(trial.size(), mishap.value_or(Standing{}));
    if (mishap) continue;
    for (size_t index = 0; index < trial.size(); ++index) standings[index].rate = best_of(own)->rates[index];
    note_loads(trial, own);
  }
  for (auto& [trial, standings] : standings_) {
    const std::vector<Reading>& own = readings.at(trial);
    Standing& first = standings.front();
    if (trial.size() > 1) {
      if (first.rate > 0) grade_together(trial, own, standings);
    } else if (!is_judged(trial.front()) && first.grade != Grade::damaging) {
      // Some chipsets have no way between two root ports, so a cross path may fail by design.
      first.grade = Grade::cross;
      first.wants_reading = first.rate > 0 && best_of(own)->headroom * (1 - criteria.margin) > 1 &&
                            own.size() < readings_to_be_sure;
    } else if (first.rate > 0) {
      grade_alone(trial.front(), own, first);
    }
  }
}

void Grading::note_loads(const Trial& trial, const std::vector<Reading>& readings) {
  std::map<Use, double> sums;
  for (size_t index = 0; index < trial.size(); ++index) {
    for (const Use use : layout_.uses(trial[index])) sums[use] += best_of(readings)->rates[index];
  }
  for (size_t together = trial.size() > 1 ? 1 : 0; together < loads_.size(); ++together) {
    for (const auto& [use, rate] : sums) {
      if (Load& most = loads_[together][use]; rate > most.rate) most = {rate, &trial};
    }
  }
}

const Standing* Grading::standing_of(const Path& path) const {
  const auto found = standings_.find({path});
  return found == standings_.end() ? nullptr : &found->second.front();
}

Load Grading::most_through(Use use, bool together) const {
  Load most;
  const std::map<Use, Load>& loads = loads_[together ? 1 : 0];
  for (const unsigned ways : {Use::reads, Use::writes, Use::reads | Use::writes}) {
    const auto found = loads.find({use.hop, ways});
    if (found != loads.end() && (ways & use.ways) == use.ways && found->second.rate > most.rate)
      most = found->second;
  }
  return most;
}

Load Grading::most_through_others(size_t hop) const {
  Load most;
  for (size_t other = 0; other < layout_.hops().size(); ++other) {
    if (other == hop || layout_.hops()[other].kind != layout_.hops()[hop].kind) continue;
    const Load load = most_through({other, Use::reads | Use::writes}, true);
    if (capacity_of(other) == capacity_of(hop) && load.rate > most.rate) most = load;
  }
  return most;
}

Trial Grading::paths_with(const Trial& trial, size_t hop) const {
  Trial some = trial;
  std::erase_if(some, [&](const Path& path) { return !layout_.has_hop(path, hop); });
  return some;
}

double Grading::load_on(const Trial& trial, size_t hop) const {
  double sum = 0;
  for (size_t index = 0; index < trial.size(); ++index)
    sum += layout_.has_hop(trial[index], hop) ? standings_.at(trial)[index].rate : 0;
  return sum;
}

double Grading::expected_on(const Trial& trial, size_t hop) const {
  double sum = 0;
  for (size_t index = 0; index < trial.size(); ++index)
    sum += layout_.has_hop(trial[index], hop) ? standings_.at(trial)[index].best.value_or(0) : 0;
  return sum;
}

std::optional<double> Grading::capacity_of(size_t hop) const {
  const auto& link = layout_.hops()[hop].designed;
  if (!link || most_through({hop}, true).rate > link->bits_per_second()) return std::nullopt;
  return fleet::usable_share_of_pcie * link->bits_per_second();
}

std::optional<double> Grading::pcie_ceiling_of(const Path& path) const {
  std::optional<double> least;
  for (const Use use : layout_.uses(path)) {
    if (const auto capacity = capacity_of(use.hop); capacity && (!least || capacity < least))
      least = capacity;
  }
  return least;
}

std::optional<double> Grading::ceiling_of(const Path& path) const {
  const auto line_rate = fleet::line_rate_of(layout_.ports()[path.port]);
  if (!line_rate) return std::nullopt;
  return std::min(*line_rate, pcie_ceiling_of(path).value_or(*line_rate));
}

std::optional<double> Grading::given_floor(size_t port) const {
  std::optional<double> floor;
  for (const AbsoluteLimit& limit : criteria_.limits) {
    const double unit = limit.of_line_rate ? fleet::line_rate_of(layout_.ports()[port]).value_or(0) : 1;
    floor = std::max(floor.value_or(0), limit.bound * unit);
  }
  return floor;
}

std::optional<double> Grading::floor_of(const Path& path) const {
  if (const auto given = given_floor(path.port); given && layout_.is_own(path)) return given;
  const auto ceiling = ceiling_of(path);
  return ceiling ? std::optional(least_share_of_ceiling * *ceiling) : std::nullopt;
}

double Grading::tolerance_of(const Path& path) const {
  return std::pow(1 - criteria_.margin, layout_.is_direct(path) ? 1 : 2);
}

bool Grading::is_judged(const Path& path) const {
  return layout_.is_own(path) || (criteria_.matrix && path.from == path.to);
}

// The link's rate makes no two paths unlike, so that one that came up slow is found.
std::vector<double> Grading::rates_like(const Path& path) const {
  const auto design_of = [&](const Path& one) {
    const auto gpu = layout_.gpu_on(one);
    return std::tuple(fleet::Node{.device = layout_.ports()[one.port]}.model(), layout_.kind_of(one),
                      gpu ? layout_.gpus()[*layout_.stores()[*gpu].gpu].model : "",
                      layout_.distance(one.port, one.from), layout_.distance(one.port, one.to),
                      pcie_ceiling_of(one));
  };
  const auto design = design_of(path);
  std::vector<double> rates;
  for (const auto& [trial, standings] : standings_) {
    const double rate = standings.front().rate;
    if (trial.size() == 1 && rate > 0 && is_judged(trial.front()) && design_of(trial.front()) == design)
      rates.push_back(rate);
  }
  return rates;
}

// Why missing the floor proves nothing; empty if it does.
std::string Grading::why_no_floor_binds(const Path& path, std::optional<double> floor) const {
  if (given_floor(path.port) && layout_.is_own(path)) return "";
  if (!floor) return "The device has no line rate to compare with";
  if (!layout_.is_direct(path)) return "A path through a CPU socket has no known top rate";
  if (!criteria_.quantity.fills_link) return "These messages cannot fill a link";
  if (criteria_.quantity.is_brief) return "So few messages may not fill a link";
  const bool has_reached_it = std::ranges::any_of(layout_.uses(path), [&](Use use) {
    return layout_.hops()[use.hop].kind == Hop::Kind::nic && most_through(use, false).rate >= floor;
  });
  return layout_.ports()[path.port].kind == "simulated" && !has_reached_it
             ? "A simulated NIC may be slower than the line rate that it reports"
             : "";
}

void Grading::grade_alone(const Path& path, const std::vector<Reading>& readings, Standing& standing) const {
  const std::vector<double> rates = rates_like(path);
  const auto floor = floor_of(path);
  const std::string excuse = why_no_floor_binds(path, floor);
  const bool has_siblings = rates.size() > 1 && layout_.ports()[path.port].kind != "software";
  if (has_siblings) {
    standing.best = best_quarter(rates);
    standing.limit = tolerance_of(path) * *standing.best;
  }
  // One that has reached the floor shows that the others can.
  if (excuse.empty() && std::ranges::max(rates) >= floor) standing.limit = std::max(standing.limit, floor);
  const auto below = [](double bar) {
    return [bar](const Reading& reading) { return reading.rates.front() * reading.headroom < bar; };
  };
  const bool is_above_floor = floor && standing.rate >= floor;
  if (standing.rate < standing.limit) {
    if (standing.best <= standing.limit) standing.best = std::ranges::max(rates);
    return confirm(standing, Grade::slow, readings, is_above_floor, below(*standing.limit));
  }
  if (is_above_floor) return;
  if (excuse.empty()) {
    standing.limit = floor;
    return confirm(standing, Grade::impaired, readings, false, below(*floor));
  }
  if (floor && std::isinf(best_of(readings)->headroom)) {
    standing.grade = Grade::unsure;
    return;
  }
  standing.cause = excuse;
  standing.grade = Grade::unbounded;
  if (!has_siblings || !floor || (layout_.is_direct(path) && criteria_.quantity.fills_link)) return;
  // Jobs use a port's own paths, so it is not enough that those are slow alike.
  if (layout_.is_own(path) && criteria_.quantity.fills_link &&
      standing.best < least_share_through_socket * ceiling_of(path).value_or(0)) {
    standing.cause =
        "Paths through a socket reach under a quarter of their links' rate, perhaps because of ACS or the "
        "IOMMU";
    return;
  }
  standing.grade = Grade::alike;
}

// A path must keep its rate alone, unless a link that it shares is as full as the design lets it be.
void Grading::grade_together(const Trial& trial, const std::vector<Reading>& readings,
                             std::vector<Standing>& standings) const {
  struct Bottleneck {
    std::vector<size_t> members;
    double share = 1;  // of their rates alone
    double full = 0;
  };
  std::map<size_t, Bottleneck> bottlenecks;
  std::vector<double> alone;
  for (size_t index = 0; index < trial.size(); ++index) {
    alone.push_back(standing_of(trial[index])->rate);
    for (const Use use : layout_.uses(trial[index])) bottlenecks[use.hop].members.push_back(index);
  }
  const auto sum_of = [](const std::vector<double>& rates, const Bottleneck& link) {
    double sum = 0;
    for (const size_t index : link.members) sum += rates[index];
    return sum;
  };
  std::erase_if(bottlenecks, [&](const auto& entry) {
    const auto capacity = capacity_of(entry.first);
    return entry.second.members.size() < 2 || !capacity || sum_of(alone, entry.second) <= capacity;
  });
  for (auto& [hop, link] : bottlenecks) {
    const double seen = std::min(std::max(most_through_others(hop).rate, most_through({hop}, false).rate),
                                 sum_of(alone, link));
    link.share = std::max(seen, *capacity_of(hop)) / sum_of(alone, link);
    link.full = std::max(least_share_of_ceiling * *capacity_of(hop), (1 - criteria_.margin) * seen);
  }
  for (size_t index = 0; index < trial.size(); ++index) {
    Standing& standing = standings[index];
    const double tolerance = tolerance_of(trial[index]);
    std::vector<const Bottleneck*> own;
    double share = 1;
    for (const auto& [hop, link] : bottlenecks) {
      if (std::ranges::count(link.members, index) == 0) continue;
      own.push_back(&link);
      share = std::min(share, link.share);
    }
    standing.best = share * alone[index];
    standing.limit = tolerance * *standing.best;
    const auto is_short = [&](const Reading& reading, double headroom) {
      return reading.rates[index] * headroom < tolerance * alone[index] &&
             std::ranges::none_of(
                 own,
                 [&](const Bottleneck* link) {
                   return sum_of(reading.rates, *link) * headroom >= link->full;
                 });
    };
    if (!is_short(*best_of(readings), 1)) continue;
    const auto floor = floor_of(trial[index]);
    confirm(standing, Grade::slow, readings, floor && standing.rate >= floor,
            [&](const Reading& reading) { return is_short(reading, reading.headroom); });
  }
}

}  // namespace rdmabench::node
