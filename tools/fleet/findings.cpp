#include "tools/fleet/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>
#include <span>

#include "common/host_list.hpp"
#include "common/statistics.hpp"
#include "common/units.hpp"

namespace rdmabench::fleet {
namespace {

class FindingsBuilder {
 public:
  FindingsBuilder(const Scan& scan, const Circumstances& circumstances)
      : scan_(scan), nodes_(scan.nodes()), circumstances_(circumstances), judgement_(scan.judge()) {}

  FleetFindings conclude() {
    found_ = {
        .rounds = circumstances_.rounds, .margin = scan_.options().margin, .quantities = scan_.quantities()};
    list_nodes();
    list_norms();
    for (const Suspicion& suspicion : judgement_.confirmed)
      add_suspect(nodes_[suspicion.subject], evidence_for(suspicion));
    for (const size_t node : judgement_.damage.culprits) add_suspect(nodes_[node], evidence_of_damage(node));
    add_absent_suspects();
    for (const Suspicion& suspicion : judgement_.bad_paths)
      found_.bad_paths.push_back(describe_path(suspicion));
    list_differences();
    std::vector<std::string> hosts;
    for (auto& [key, suspect] : suspects_) {
      hosts.push_back(short_host_name(suspect.host));
      found_.suspects.push_back(std::move(suspect));
    }
    found_.host_list = compress_host_list(hosts);
    add_verdicts(scan_, judgement_, circumstances_, found_);
    return std::move(found_);
  }

 private:
  const Reading& reading(size_t index) const { return scan_.readings().all[index]; }

  void list_nodes() {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      std::set<size_t> partners;
      for (const size_t own : scan_.readings().of_node[index])
        partners.insert(reading(own).pair.other(index));
      NodeStanding& standing = found_.nodes.emplace_back(
          NodeStanding{node.name, node.rank, node.host, node.device.name, node.device.port, node.model(),
                       partners.size(), node.rail()});
      for (size_t quantity = 0; quantity < found_.quantities.size(); ++quantity)
        standing.values.push_back(judgement_.outliers.figure(index, quantity));
    }
  }

  void list_norms() {
    for (const auto& [name, model] : judgement_.outliers.models()) {
      std::vector<double> line_rates;
      for (const size_t node : model.members) {
        if (const auto rate = line_rate_of(nodes_[node].device)) line_rates.push_back(*rate);
      }
      for (size_t index = 0; index < model.norms.size(); ++index) {
        const Norm& norm = model.norms[index];
        const Quantity& quantity = found_.quantities[index];
        if (norm.nodes == 0) continue;
        ModelNorm& listed = found_.norms.emplace_back(
            ModelNorm{name, quantity.name, norm.nodes, norm.median, norm.limit, norm.best});
        found_.judged |= norm.has_peers;
        if (norm.bound && norm.meets_bound) listed.bound = norm.bound->value;
        if (!line_rates.empty() && quantity.higher_is_better)
          listed.line_rate_share = norm.median / median(line_rates);
      }
    }
  }

  // Lists the node's readings. The text says how many of them agree, and for a failure gives the last cause.
  Evidence hear_partners(const char* kind, size_t node, Complaint quantity,
                         const std::function<bool(const Reading&)>& agrees) const {
    Evidence evidence{.kind = kind};
    size_t agreeing = 0;
    std::string cause;
    for (const size_t index : scan_.readings().of_node[node]) {
      const Reading& one = reading(index);
      evidence.partners.push_back({nodes_[one.pair.other(node)].name,
                                   quantity ? one.values[*quantity] : std::nullopt, one.failure,
                                   one.pair.purpose == Pair::Purpose::confirm});
      if (!agrees(one)) continue;
      ++agreeing;
      if (!quantity) cause = "; last error: " + one.failure.value_or("");
    }
    evidence.text = fmt::format("in {} of its {} pairs{}", agreeing, evidence.partners.size(), cause);
    return evidence;
  }

  Evidence evidence_of_damage(size_t node) const {
    Evidence evidence = hear_partners("damaging", node, std::nullopt, &Reading::is_damaged);
    evidence.text = "damaged data " + evidence.text;
    return evidence;
  }

  Evidence evidence_for(const Suspicion& suspicion) const {
    const Outliers& outliers = judgement_.outliers;
    Evidence evidence = hear_partners(
        suspicion.complaint ? "slow" : "failing", suspicion.subject, suspicion.complaint,
        [&](const Reading& one) {
          return outliers.bears_out(one, suspicion.subject, suspicion.complaint).value_or(false);
        });
    if (!suspicion.complaint) {
      evidence.text = "failed " + evidence.text;
      return evidence;
    }
    const Quantity& quantity = found_.quantities[*suspicion.complaint];
    const Norm& norm = outliers.model_norm(suspicion.subject, *suspicion.complaint);
    evidence.quantity = quantity.name;
    evidence.metric = quantity.metric;
    evidence.value = outliers.figure(suspicion.subject, *suspicion.complaint);
    evidence.fleet_median = norm.median;
    evidence.best = norm.best;
    evidence.limit = outliers.norm(suspicion.subject, *suspicion.complaint).limit;
    evidence.text = against_the_best(quantity, evidence.value.value(), norm.best) + ", slow " + evidence.text;
    if (may_be_distance(quantity, norm, *evidence.value))
      evidence.text += "; a host that is alone under another switch would look the same";
    return evidence;
  }

  void add_suspect(const Suspect& who, Evidence evidence) {
    const std::tuple key(who.rank, who.device.value_or(""), who.port.value_or(0));
    Suspect& suspect = suspects_.try_emplace(key, who).first->second;
    suspect.reason += (suspect.reason.empty() ? "" : "; ") + evidence.text;
    suspect.evidence.push_back(std::move(evidence));
  }

  void add_suspect(const Node& node, Evidence evidence) {
    add_suspect(Suspect{node.rank, node.host, node.device.name, node.device.port, node.name},
                std::move(evidence));
  }

  void add_absent_suspects() {
    std::map<int, std::string> without_nodes = circumstances_.dropouts;
    for (const Node& node : nodes_) {
      const auto cause = circumstances_.dropouts.find(node.rank);
      if (cause == circumstances_.dropouts.end()) continue;
      add_suspect(node, {"lost", cause->second});
      without_nodes.erase(node.rank);
    }
    for (const auto& [rank, cause] : without_nodes)
      add_suspect(Suspect{rank, circumstances_.hosts[rank].hostname}, {"lost", cause});
    std::map<int, std::string> unusable = circumstances_.ports.without_ports;
    for (const DeadPort& port : missed_ports(nodes_, circumstances_.ports.dead)) {
      add_suspect(Suspect{port.rank, port.host, port.device.name, port.device.port,
                          short_host_name(port.host) + '/' + port_name(port.device)},
                  {"unusable", port.problem});
      unusable.erase(port.rank);
    }
    for (const auto& [rank, cause] : unusable)
      add_suspect(Suspect{rank, circumstances_.hosts[rank].hostname}, {"unusable", cause});
  }

  BadPath describe_path(const Suspicion& suspicion) const {
    const Reading& again = reading(suspicion.subject);
    BadPath path{.first = nodes_[again.pair.first].name, .second = nodes_[again.pair.second].name};
    if (!suspicion.complaint) {
      path.text = "failed: " + *again.failure;
      return path;
    }
    const Quantity& quantity = found_.quantities[*suspicion.complaint];
    path.quantity = quantity.name;
    path.value = again.values[*suspicion.complaint];
    path.text = against_the_best(quantity, path.value.value(),
                                 judgement_.outliers.model_norm(again.pair.first, *suspicion.complaint).best);
    return path;
  }

  void list_differences() {
    found_.differences = mismatched_settings(nodes_);
    ConfigMismatch down{"port", "up", "down"};
    for (const DeadPort& port : missed_ports(nodes_, circumstances_.ports.dead))
      down.where.push_back(short_host_name(port.host) + '/' + port_name(port.device));
    if (!down.where.empty()) found_.differences.push_back(std::move(down));
    std::vector<std::string> hosts;
    hosts.reserve(circumstances_.ports.without_ports.size());
    for (const auto& [rank, cause] : circumstances_.ports.without_ports)
      hosts.push_back(circumstances_.hosts[rank].hostname);
    std::ranges::move(missing_nics(nodes_, hosts, circumstances_.expected_nics),
                      std::back_inserter(found_.differences));
  }

  const Scan& scan_;
  const Nodes& nodes_;
  const Circumstances& circumstances_;
  Judgement judgement_;
  FleetFindings found_;
  std::map<std::tuple<int, std::string, int>, Suspect> suspects_;
};

}  // namespace

FleetFindings find_out(const Scan& scan, const Circumstances& circumstances) {
  return FindingsBuilder(scan, circumstances).conclude();
}

std::string format_figure(const Quantity& quantity, double value) {
  return quantity.higher_is_better ? format_rate(value, "b/s") : format_time(value);
}

std::string against_the_best(const Quantity& quantity, double value, double best) {
  return fmt::format("{} against the best nodes' {} ({:+.0f}%)", format_figure(quantity, value),
                     format_figure(quantity, best), 100 * (value / best - 1));
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr size_t few = 6;
  const std::string some =
      fmt::to_string(fmt::join(std::span(names).first(std::min(few, names.size())), ", "));
  return names.size() > few ? fmt::format("{} and {} more", some, names.size() - few) : some;
}

}  // namespace rdmabench::fleet
