#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "common/host_list.hpp"
#include "common/text.hpp"
#include "tools/fleet/findings.hpp"

namespace rdmabench::fleet {
namespace {

std::string word_for(const Quantity& quantity) {
  return quantity.higher_is_better ? "bandwidth" : "latency";
}

// Finds what is wrong with more than a node, and what could not be judged. A node is good if nothing is left.
class Verdicts {
 public:
  Verdicts(const Scan& scan, const Judgement& judgement, const Circumstances& circumstances,
           FleetFindings& found)
      : scan_(scan),
        nodes_(scan.nodes()),
        judgement_(judgement),
        outliers_(judgement.outliers),
        circumstances_(circumstances),
        found_(found) {}

  void pronounce() {
    std::set<std::string> suspects;
    for (const Suspect& suspect : found_.suspects) suspects.insert(suspect.node.value_or(""));
    for (size_t node = 0; node < nodes_.size(); ++node) {
      found_.nodes[node].verdict = suspects.contains(nodes_[node].name) ? "suspect"
                                   : scan_.is_in_scope(node)            ? "good"
                                                                        : "unjudged";
    }
    for (const Group& group : judgement_.set_aside) set_aside(group);
    list_failures();
    for (const SlowRail& rail : outliers_.slow_rails()) judge_rail(rail);
    for (const auto& [name, model] : outliers_.models()) find_shortfalls(name, model);
    note_the_unsettled();
    note_the_unmeasured();
    for (const auto& [name, model] : outliers_.models()) note_missing_standards(name, model);
    count_nics();
    for (const auto& [one, other] : circumstances_.split_rails) {
      found_.notes.push_back(
          fmt::format("The ports of the rails {} and {} have the same name but do not reach each other. If "
                      "they should, check "
                      "the links between their switches; if not, scan each group of hosts separately.",
                      one, other));
    }
    if (!circumstances_.is_over)
      doubt(every_node(), "The scan did not finish, so no node is known to be good.");
    const bool is_bad = !found_.suspects.empty() || !found_.bad_rails.empty() || !found_.bad_paths.empty() ||
                        !found_.shortfalls.empty() || !found_.faults.empty();
    found_.verdict = is_bad ? Verdict::bad : found_.notes.empty() ? Verdict::good : Verdict::inconclusive;
  }

 private:
  Group every_node() const {
    Group all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  // Those against which nothing has been said yet.
  Group good_among(Group group) const {
    std::erase_if(group, [&](size_t node) { return found_.nodes[node].verdict != "good"; });
    return group;
  }

  void mark(const Group& group, const char* verdict) {
    for (const size_t node : good_among(group)) found_.nodes[node].verdict = verdict;
  }

  void doubt(const Group& group, std::string why) {
    if (group.empty()) return;
    mark(group, "unjudged");
    found_.notes.push_back(std::move(why));
  }

  std::vector<std::string> names_of(const Group& group) const {
    std::vector<std::string> names;
    for (const size_t node : group) names.push_back(nodes_[node].name);
    return names;
  }

  std::string how_to_leave_out(const Group& group) const {
    std::set<std::string> devices;
    for (const size_t node : group) devices.insert(nodes_[node].device.name);
    const bool would_lose_others = std::ranges::any_of(nodes_, [&](const Node& node) {
      return devices.contains(node.device.name) && node.rail() != nodes_[group.front()].rail();
    });
    return would_lose_others ? "name the other ports on each host with -d and -i"
                             : fmt::format("leave it out with -d '^{}'", fmt::join(devices, ","));
  }

  void set_aside(const Group& group) {
    std::ranges::copy(names_of(group), std::back_inserter(found_.set_aside));
    aside_.insert(group.begin(), group.end());
    doubt(group, fmt::format("No pair works on the rail {}, so its {} nodes were not judged. If it "
                             "should reach other hosts, check its switch and routes; if not, {}.",
                             nodes_[group.front()].rail(), group.size(), how_to_leave_out(group)));
  }

  void list_failures() {
    std::array<std::set<size_t>, 2> ends;  // of the broken pairs, and of the damaged
    for (const Reading& reading : scan_.readings().all) {
      const auto [first, second, purpose] = reading.pair;
      const auto explains = [&](size_t node) {
        return found_.nodes[node].verdict == "suspect" || aside_.contains(node);
      };
      if (reading.failure && !explains(first) && !explains(second))
        ends[reading.is_damaged() ? 1 : 0].insert({first, second});
    }
    const auto list = [&](const std::set<size_t>& own, const char* what, const char* remedy) {
      if (own.empty()) return;
      const Group group(own.begin(), own.end());
      found_.faults.push_back(fmt::format("{} between {}, and no single node was shown to be the cause. {}",
                                          what, first_few(names_of(group)), remedy));
    };
    list(ends[0], "Pairs failed", "Try such a pair with 'rdmabench doctor', or scan them with more hosts.");
    list(ends[1], "Data was damaged", "Scan them with more hosts and a higher --check-messages.");
    mark({ends[1].begin(), ends[1].end()}, "unjudged");
  }

  void judge_rail(const SlowRail& rail) {
    const Node& first = nodes_[rail.members.front()];
    const Quantity& quantity = found_.quantities[rail.quantity];
    const Norm& of_model = outliers_.model_norm(rail.members.front(), rail.quantity);
    const std::string figures = against_the_best(quantity, rail.norm.best, of_model.best);
    if (may_be_distance(quantity, of_model, rail.norm.best)) {
      doubt(good_among(rail.members),
            fmt::format(
                "The rail {} takes {}. It may be slow, or have longer paths; if that is as designed, raise "
                "--threshold, or scan it separately with -d.",
                first.rail(), figures));
      return;
    }
    found_.bad_rails.push_back(
        {first.rail(), first.model(), names_of(rail.members), quantity.name, rail.norm.best, of_model.best,
         fmt::format("{} on all its {} nodes; check its switches and what its ports have in common", figures,
                     rail.members.size())});
    mark(rail.members, "impaired");
  }

  static std::string shortfall_of(const std::string& model, const Norm& norm, const Quantity& quantity) {
    const Bound& bound = norm.bound.value();
    const std::string start = fmt::format("Even the best nodes ({}) have a {} of {}", model,
                                          word_for(quantity), format_figure(quantity, norm.best));
    if (bound.given) return fmt::format("{}, which misses the limit '{}'.", start, *bound.given);
    return fmt::format("{}, which is {:.0f}% of {} {}.", start, 100 * norm.best / bound.capacity,
                       bound.is_pcie ? "what their PCIe link carries," : "their line rate of",
                       format_figure(quantity, bound.capacity));
  }

  // Why missing the link's rate proves nothing; empty if it does.
  std::string excuse_for(const Outliers::Model& model, const Quantity& quantity) const {
    if (nodes_[model.members.front()].device.kind == "simulated")
      return " A simulated NIC may be slower than the line rate that it reports, so set the expected rate "
             "with --limit.";
    return quantity.is_brief ? " So few messages may not fill a link; raise -n, or use -D." : "";
  }

  void find_shortfalls(const std::string& name, const Outliers::Model& model) {
    for (size_t index = 0; index < model.norms.size(); ++index) {
      const Norm& norm = model.norms[index];
      const Quantity& quantity = found_.quantities[index];
      if (!norm.bound || norm.meets_bound || norm.best == 0) continue;
      if (!norm.bound->given && (!quantity.fills_link || !excuse_for(model, quantity).empty())) continue;
      found_.shortfalls.push_back(
          shortfall_of(name, norm, quantity) +
          (norm.bound->given ? ""
                             : " No single node is at fault: check the PCIe links, the MTU and the fabric's "
                               "oversubscription. If this rate is by design, set it with --limit."));
      mark(model.members, "impaired");
    }
  }

  void note_the_unsettled() {
    const auto subjects = [&](const std::vector<Suspicion>& suspicions) {
      std::set<size_t> all;
      for (const Suspicion& suspicion : suspicions) all.insert(suspicion.subject);
      return good_among({all.begin(), all.end()});
    };
    const Group unconfirmed = subjects(judgement_.unconfirmed);
    doubt(unconfirmed, fmt::format("These nodes look bad, but there were too few good partners to confirm "
                                   "it: {}. Scan them with more good hosts, or a longer -D.",
                                   first_few(names_of(unconfirmed))));
    const Group distant = subjects(judgement_.distant);
    doubt(distant,
          fmt::format("{} nodes have up to 50% more latency than the best: {}. They may be slow, or "
                      "more switches away; scan the hosts of one switch at a time, or raise --threshold.",
                      distant.size(), first_few(names_of(distant))));
  }

  void note_the_unmeasured() {
    std::map<std::string, size_t> on_rail;
    for (const Node& node : nodes_) ++on_rail[node.rail()];
    Group unpaired;
    Group unmeasured;
    for (const size_t node : good_among(every_node())) {
      const NodeStanding& standing = found_.nodes[node];
      if (standing.partners == 0 && on_rail[nodes_[node].rail()] == 1) {
        doubt(
            {node},
            fmt::format("No other host has a port on the rail of {}. Scan it with the hosts that it reaches, "
                        "or {}.",
                        standing.name, how_to_leave_out({node})));
      } else if (standing.partners == 0 && scan_.options().pairs) {
        unpaired.push_back(node);
      } else if (!std::ranges::all_of(standing.values, &std::optional<double>::has_value)) {
        unmeasured.push_back(node);
      }
    }
    doubt(unpaired,
          fmt::format("{} of the {} nodes were in no pair: {}. Add them to --pairs-from, or leave them out.",
                      unpaired.size(), nodes_.size(), first_few(names_of(unpaired))));
    if (!circumstances_.is_over) return;
    doubt(unmeasured,
          fmt::format("These nodes were not fully measured, because their pairs failed or were skipped: {}.",
                      first_few(names_of(unmeasured))));
  }

  // Whether a node that is bad by several margins could hide among the good ones.
  bool is_too_wide(const Norm& norm, const Quantity& quantity) const {
    const double wide = -std::log1p(-std::clamp(3 * found_.margin, 0.15, 0.999));
    return norm.noise > wide ||
           (std::abs(std::log(norm.edge / norm.best)) > wide && !may_be_distance(quantity, norm, norm.edge));
  }

  void note_missing_standards(const std::string& name, const Outliers::Model& model) {
    const Group open = good_among(model.members);
    std::vector<std::string> examples;
    std::set<size_t> behind;
    for (size_t index = 0; index < model.norms.size() && !open.empty(); ++index) {
      const Norm& norm = model.norms[index];
      const Quantity& quantity = found_.quantities[index];
      if (norm.meets_bound || norm.best == 0) continue;
      if (quantity.fills_link && norm.bound)
        doubt(open, shortfall_of(name, norm, quantity) + excuse_for(model, quantity));
      if (!norm.has_peers) {
        add_once(examples, quantity.higher_is_better ? "'bandwidth >= RATE'" : "'p50 <= TIME'");
        std::ranges::copy_if(open, std::inserter(behind, behind.end()),
                             [&](size_t node) { return !outliers_.is_good(node, index); });
      } else if (is_too_wide(norm, quantity)) {
        doubt(open,
              fmt::format(
                  "The {} of good pairs ({}) varies so much that {} would pass. Measure longer with -D, "
                  "on idle hosts, or raise --threshold.",
                  word_for(quantity), name, against_the_best(quantity, norm.edge, norm.best)));
      } else if (quantity.fills_link && !norm.bound) {
        doubt(open, fmt::format("These nodes ({}) have no line rate to compare with, so they might all be "
                                "equally slow. Set the expected rate with --limit 'bandwidth >= RATE'.",
                                name));
      }
    }
    if (examples.empty()) return;
    doubt(open,
          fmt::format(
              "Too few nodes to judge ({}): a scan needs {} nodes of one model on {} hosts, or only {} if "
              "they reach their line rate. Scan more hosts, or set the expected figures with --limit {}.{}",
              name, fewest_to_judge, fewest_hosts, fewest_with_a_bound, fmt::join(examples, " --limit "),
              behind.empty() ? ""
                             : fmt::format(" These look slower than the best: {}.",
                                           first_few(names_of({behind.begin(), behind.end()})))));
  }

  // A NIC that has dropped off its bus is no node, so only the count shows it.
  void count_nics() {
    std::set<std::string> suspects;
    for (const Suspect& suspect : found_.suspects) suspects.insert(short_host_name(suspect.host));
    for (ConfigMismatch lack : found_.differences) {
      if (lack.what != "nics") continue;
      const auto text = [&] {
        return fmt::format("These hosts have {} working ports instead of {}: {}.", lack.found, lack.usual,
                           compress_host_list(lack.where));
      };
      if (circumstances_.expected_nics) {
        found_.faults.push_back(text());
        continue;
      }
      std::erase_if(lack.where, [&](const std::string& host) { return suspects.contains(host); });
      if (!lack.where.empty() && scan_.options().only.empty())
        found_.notes.push_back(text() +
                               " They may have lost a NIC; set the required number with --expect-nics.");
    }
  }

  const Scan& scan_;
  const Nodes& nodes_;
  const Judgement& judgement_;
  const Outliers& outliers_;
  const Circumstances& circumstances_;
  FleetFindings& found_;
  std::set<size_t> aside_;
};

}  // namespace

void add_verdicts(const Scan& scan, const Judgement& judgement, const Circumstances& circumstances,
                  FleetFindings& found) {
  Verdicts(scan, judgement, circumstances, found).pronounce();
}

}  // namespace rdmabench::fleet
