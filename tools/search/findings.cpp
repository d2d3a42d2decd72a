#include "tools/search/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/json.hpp"
#include "common/text.hpp"
#include "tools/search/wording.hpp"

namespace rdmabench::search {
namespace {

// Below this coverage, finding nothing says too little.
constexpr double least_coverage = 0.75;

Json rounded_share(std::optional<double> share) {
  return share ? Json(std::round(*share * 1e4) / 1e4) : Json();
}

std::vector<std::string> names_of(const std::set<Symptom>& symptoms) {
  std::vector<std::string> names;
  names.reserve(symptoms.size());
  for (const Symptom symptom : symptoms) names.push_back(name_of(symptom));
  return names;
}

class Findings {
 public:
  Findings(const Search& search, const Ledger& ledger, const Circumstances& circumstances)
      : search_(search),
        ledger_(ledger),
        about_(circumstances),
        finds_(search.finds()),
        coverage_(coverage_of(ledger)) {}

  Json anomalies() const {
    Json list = Json::array();
    for (const Find& find : finds_) list.push_back(anomaly(find));
    return list;
  }

  Json record() const {
    Json json = {
        {"budget_seconds", to_seconds(ledger_.budget().time)},
        {"most_points", ledger_.budget().points},
        {"seconds", about_.seconds},
        {"seed", about_.seed},
        {"verdict", !finds_.empty() ? "found"
                    : doubt()       ? "cannot_tell"
                                    : "none"},
        {"summary", summary()},
        {"slow_share", slow_share},
        {"counts", {{"points", ledger_.trials().size()}, {"repetitions", 0}}},
        {"coverage", rounded_share(coverage_)},
        {"peaks", peaks()},
        {"limits", Json::object()},
        {"ruled_out", {{"cpu", Json::array()}, {"pcie", Json::array()}, {"fixed_cost", Json::array()}}},
        {"open_suspects", Json::array()}};
    for (const Dim dim : all_dims) {
      if (is_numeric(dim)) json["limits"][name_of(dim)] = ledger_.space().highest(dim);
    }
    for (const Load& load : search_.open_suspects()) json["open_suspects"].push_back(name(load));
    if (!finds_.empty()) json["suite"] = suite();
    if (!finds_.empty() && about_.suite_file) {
      json["suite_file"] = *about_.suite_file;
      json["suite_command"] = at_the_same_ends({"rdmabench", "run", *about_.suite_file});
    }
    add_trials(json);
    return json;
  }

 private:
  std::string name(const Load& load) const { return about_.name_of_point(load); }

  std::optional<Excuse> excuse_of(const Trial& trial) const {
    const Verdict verdict = ledger_.verdict(trial.load);
    const bool is_in_a_find = std::ranges::any_of(finds_, [&](const Find& find) {
      return find.state == Find::State::confirmed && find.box().contains(trial.load);
    });
    return trial.has_fixed_cost && verdict.has(Symptom::slow) && !is_in_a_find ? Excuse::fixed_cost
                                                                               : verdict.excuse;
  }

  size_t count_of(Excuse excuse) const {
    return std::ranges::count(ledger_.trials(), excuse, [&](const Trial& trial) { return excuse_of(trial); });
  }

  // Null if there is none.
  const Trial* slowest_with_fixed_cost() const {
    const Trial* worst = nullptr;
    for (const Trial& trial : ledger_.trials()) {
      if (excuse_of(trial) != Excuse::fixed_cost) continue;
      if (worst == nullptr || ledger_.verdict(trial.load).share < ledger_.verdict(worst->load).share)
        worst = &trial;
    }
    return worst;
  }

  void add_trials(Json& json) const {
    Json judged = Json::array();
    size_t repetitions = 0;
    for (const Trial& trial : ledger_.trials()) {
      const Verdict verdict = ledger_.verdict(trial.load);
      Json entry = {
          {"point", name(trial.load)}, {"rate_share", rounded_share(verdict.share)}, {"stage", trial.stage}};
      if (const auto excuse = excuse_of(trial)) {
        entry["ruled_out"] = name_of(*excuse);
        json["ruled_out"][name_of(*excuse)].push_back(name(trial.load));
      } else if (!verdict.symptoms.empty()) {
        entry["symptoms"] = names_of(verdict.symptoms);
      }
      judged.push_back(std::move(entry));
      repetitions += trial.readings.size();
      json["counts"][trial.stage] = json["counts"].value(trial.stage, 0) + 1;
    }
    json["counts"]["repetitions"] = repetitions;
    json["judged"] = std::move(judged);
  }

  std::string command_for(const Load& load) const {
    std::vector<std::string> words = {"rdmabench", "run", "mix"};
    for (auto [axis, text] : about_.form.axes_of(load)) {
      words.push_back("--" + axis);
      std::ranges::replace(words.back(), '_', '-');
      if (axis != "bidirectional") words.push_back(std::move(text));
    }
    words.insert(words.end(), {"-n", std::to_string(ledger_.find(load)->requests)});
    return at_the_same_ends(std::move(words));
  }

  std::string at_the_same_ends(std::vector<std::string> words) const {
    words.insert(words.end(), about_.end_flags.begin(), about_.end_flags.end());
    std::ranges::transform(words, words.begin(), shell_quoted);
    return fmt::format("{}", fmt::join(words, " "));
  }

  Json side_of(const Edge& edge, const Load& load) const {
    return {{"point", name(load)},
            {"value", condition_value(edge.dim, edge.value_at(load))},
            {"rate_share", rounded_share(ledger_.verdict(load).share)}};
  }

  std::vector<std::string> points_showing(const Find& find) const {
    std::vector<std::string> names = {name(find.witness)};
    for (const Load& load : find.others) names.push_back(name(load));
    if (find.state != Find::State::confirmed) return names;
    const Box box = find.box();
    for (const Trial& trial : ledger_.trials()) {
      if (box.contains(trial.load) && ledger_.verdict(trial.load).has(find.symptom))
        add_once(names, name(trial.load));
    }
    return names;
  }

  Json anomaly(const Find& find) const {
    const bool is_confirmed = find.state == Find::State::confirmed;
    const auto neighbour = is_confirmed ? find.neighbour : std::nullopt;
    Json json = {{"conditions", conditions_of(find)},
                 {"rate_share", rounded_share(find.share(ledger_))},
                 {"symptoms", names_of(ledger_.verdict(find.witness).symptoms)},
                 {"summary", summary_of(find, ledger_)},
                 {"confirmed", is_confirmed},
                 {"shows", command_for(find.witness)},
                 {"avoids", neighbour ? Json(command_for(*neighbour)) : Json()},
                 {"points", points_showing(find)},
                 {"edges", Json::array()},
                 {"untested", Json::array()}};
    for (const Reading& reading : ledger_.find(find.witness)->readings) {
      if (!reading.cause.empty() && !json.contains("cause")) json["cause"] = reading.cause;
    }
    std::vector<std::string> healthy;
    if (neighbour) healthy.push_back(name(*neighbour));
    for (const Edge& edge : is_confirmed ? find.edges : std::vector<Edge>()) {
      json["edges"].push_back({{"condition", edge.condition()},
                               {"inside", side_of(edge, edge.inside)},
                               {"outside", side_of(edge, edge.outside)}});
      add_once(healthy, name(edge.outside));
    }
    json["healthy_points"] = healthy;
    for (const Dim dim : find.untested) json["untested"].push_back(name_of(dim));
    return json;
  }

  Json suite() const {
    Json json = {{"format", "rdmabench-suite"},
                 {"format_version", 1},
                 {"name", "anomalies"},
                 {"description", "Each anomaly that a search found, and a similar workload that avoids it."},
                 {"caution", caution}};
    std::set<Load> listed;
    for (const Find& find : finds_) {
      for (const auto& load : {std::optional(find.witness), find.neighbour}) {
        if (!load || !listed.insert(*load).second) continue;
        json["benchmarks"].push_back({{"benchmark", "mix"},
                                      {"axes", about_.form.axes_of(*load)},
                                      {"settings", {{"iterations", ledger_.find(*load)->requests}}}});
      }
    }
    return json;
  }

  Json peaks() const {
    const Peaks& peaks = ledger_.peaks();
    if (!peaks.are_known()) return Json::object();
    return {
        {"bits_per_second", 8 * peaks.bytes_per_second(false)},
        {"bidirectional_bits_per_second", 8 * peaks.bytes_per_second(true)},
        {"single_ops_per_second", 1 / peaks.request_seconds(1, false)},
        {"postlist_ops_per_second", 1 / peaks.request_seconds(ledger_.space().highest(Dim::postlist), false)},
        {"round_trip_ns", 1e9 * (peaks.round_trip_seconds() + peaks.request_seconds(1, false))}};
  }

  // Why finding nothing would prove nothing.
  std::optional<std::string> doubt() const {
    const size_t points = ledger_.trials().size();
    const auto skipped = std::ranges::count_if(ledger_.trials(), [](const Trial& trial) {
      return trial.readings.front().outcome == Reading::Outcome::skipped;
    });
    if (!about_.has_ended) return "it was interrupted; continue with --resume";
    if (const size_t open = search_.open_suspects().size(); open > 0)
      return fmt::format(
          "it ended before it had followed up {}; continue with --resume and a larger --budget",
          counted(open, "suspect point"));
    if (2 * count_of(Excuse::cpu) > points ||
        (coverage_ < least_coverage && 10 * count_of(Excuse::cpu) > points))
      return "the CPU limited the rate of too many points, so they say nothing about the NIC";
    if (coverage_ >= least_coverage && search_.has_tried_triggers()) return std::nullopt;
    if (3 * static_cast<size_t>(skipped) > points)
      return "too many points could not run; the result has each one's reason";
    return "it covered too few combinations of conditions; continue with --resume and a larger --budget";
  }

  std::vector<std::string> summary() const {
    const Peaks& peaks = ledger_.peaks();
    std::vector<std::string> lines = {
        fmt::format("The search measured {} in {:.0f} s, which cover {:.0f}% of a random sample of "
                    "combinations of conditions.",
                    counted(ledger_.trials().size(), "point"), about_.seconds, std::floor(100 * coverage_))};
    if (peaks.are_known()) {
      lines.push_back(fmt::format(
          "The peak rates were {}, {} with one request per doorbell, and {} with postlists.",
          format_rate(8 * peaks.bytes_per_second(false), "b/s"),
          format_rate(1 / peaks.request_seconds(1, false), "ops/s"),
          format_rate(1 / peaks.request_seconds(ledger_.space().highest(Dim::postlist), false), "ops/s")));
    }
    std::vector<std::string> excuses;
    for (const auto& [excuse, words] :
         {std::pair{Excuse::cpu, "the CPU"},
          {Excuse::pcie, "PCIe"},
          {Excuse::fixed_cost, "a fixed cost for each request, such as a cache miss"}}) {
      if (count_of(excuse) > 0) excuses.push_back(fmt::format("{} from {}", count_of(excuse), words));
    }
    if (!excuses.empty())
      lines.push_back(fmt::format("Slow points that are not anomalies, with their causes: {}.",
                                  fmt::join(excuses, "; ")));
    if (const Trial* worst = slowest_with_fixed_cost()) {
      lines.push_back(
          fmt::format("The slowest point with a fixed cost ran at {:.0f}% of the expected rate: {}",
                      100 * *ledger_.verdict(worst->load).share, command_for(worst->load)));
    }
    const auto why = doubt();
    const std::string found = finds_.size() == 1 ? "1 anomaly" : fmt::format("{} anomalies", finds_.size());
    lines.push_back(!finds_.empty()
                        ? fmt::format("It found {}{}.", found, why ? ", and there may be more: " + *why : "")
                    : why ? fmt::format("It cannot tell whether there are anomalies: {}.", *why)
                          : "It found no anomaly.");
    return lines;
  }

  const Search& search_;
  const Ledger& ledger_;
  const Circumstances& about_;
  std::vector<Find> finds_;
  double coverage_;
};

}  // namespace

Sections sections_of(const Search& search, const Ledger& ledger, const Circumstances& circumstances) {
  const Findings findings(search, ledger, circumstances);
  return {{"anomalies", dump(findings.anomalies())}, {"search", dump(findings.record())}};
}

}  // namespace rdmabench::search
