#include "fleet/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/host_list.hpp"
#include "common/units.hpp"

namespace rdmabench::fleet {
namespace {

// Headers take up to 8% of a link, at RoCE's usual MTU of 1024.
constexpr double least_share_of_line_rate = 0.85;
constexpr int64_t size_that_fills_a_link = 64 * kibibyte;

class Inquiry {
 public:
  Inquiry(const Scan& scan, const Circumstances& circumstances)
      : scan_(scan), nodes_(scan.nodes()), circumstances_(circumstances), judgement_(scan.judge()) {}

  FleetFindings conclude() {
    found_ = {
        .rounds = circumstances_.rounds, .margin = scan_.options().margin, .quantities = scan_.quantities()};
    list_nodes();
    list_norms();
    for (const Charge& charge : judgement_.confirmed) accuse(nodes_[charge.subject], evidence_for(charge));
    accuse_the_absent();
    for (const Charge& charge : judgement_.bad_paths) found_.bad_paths.push_back(describe_path(charge));
    list_differences();
    note_the_unjudged();
    std::vector<std::string> hosts;
    for (auto& [key, suspect] : suspects_) {
      hosts.push_back(short_host_name(suspect.host));
      found_.suspects.push_back(std::move(suspect));
    }
    found_.host_list = compress_host_list(hosts);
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
      NodeStanding& standing =
          found_.nodes.emplace_back(NodeStanding{node.name, node.rank, node.host, node.device.name,
                                                 node.device.port, node.model(), partners.size()});
      for (size_t quantity = 0; quantity < found_.quantities.size(); ++quantity)
        standing.values.push_back(judgement_.outliers.figure(index, quantity));
    }
  }

  std::optional<double> line_rate_of(const std::string& model) const {
    std::vector<double> rates;
    for (const Node& node : nodes_) {
      // A software device reports a rate that it makes up.
      const double rate = node.device.link.data_rate().value_or(0);
      if (rate > 0 && node.device.kind != "software" && node.model() == model) rates.push_back(rate);
    }
    return rates.empty() ? std::nullopt : std::optional(median(rates));
  }

  void list_norms() {
    for (const auto& [model, norms] : judgement_.outliers.norms()) {
      const auto line_rate = line_rate_of(model);
      for (size_t index = 0; index < norms.size(); ++index) {
        const Norm& norm = norms[index];
        const Quantity& quantity = found_.quantities[index];
        if (norm.median <= 0) continue;
        found_.norms.push_back({model, quantity.name, norm.nodes, norm.median, norm.limit});
        found_.judged |= norm.limit.has_value();
        if (!line_rate || !quantity.higher_is_better) continue;
        const double share = *(found_.norms.back().line_rate_share = norm.median / *line_rate);
        if (share >= least_share_of_line_rate || circumstances_.sizes[index] < size_that_fills_a_link)
          continue;
        found_.shortfalls.push_back(fmt::format(
            "The median {} carries {}, which is {:.0f}% of its line rate of {}. That is the fleet's "
            "shortfall and "
            "no one node's: check the PCIe links, the MTU and the fabric's oversubscription.",
            model, format_figure(quantity, norm.median), 100 * share, format_figure(quantity, *line_rate)));
      }
    }
  }

  Evidence evidence_for(const Charge& charge) const {
    const Outliers& outliers = judgement_.outliers;
    Evidence evidence{.kind = charge.complaint ? "slow" : "failing"};
    size_t agreeing = 0;
    std::string last_failure;
    for (const size_t index : scan_.readings().of_node[charge.subject]) {
      const Reading& one = reading(index);
      evidence.partners.push_back({nodes_[one.pair.other(charge.subject)].name,
                                   charge.complaint ? one.values[*charge.complaint] : std::nullopt,
                                   one.failure, one.pair.purpose == Pair::Purpose::confirm});
      agreeing += outliers.bears_out(one, charge.subject, charge.complaint) ? 1 : 0;
      last_failure = one.failure.value_or(last_failure);
    }
    const std::string with = fmt::format("with {} of {} partners", agreeing, evidence.partners.size());
    if (!charge.complaint) {
      evidence.text = fmt::format("failed {}; last: {}", with, last_failure);
      return evidence;
    }
    const Quantity& quantity = found_.quantities[*charge.complaint];
    const Norm& norm = outliers.norm(charge.subject, *charge.complaint);
    evidence.quantity = quantity.name;
    evidence.metric = quantity.metric;
    evidence.value = outliers.figure(charge.subject, *charge.complaint);
    evidence.fleet_median = norm.median;
    evidence.limit = norm.limit;
    evidence.text =
        fmt::format("{} against the fleet's {} ({:+.0f}%), slow {}", format_figure(quantity, *evidence.value),
                    format_figure(quantity, norm.median), 100 * (*evidence.value / norm.median - 1), with);
    return evidence;
  }

  void accuse(const Suspect& who, Evidence evidence) {
    const std::tuple key(who.rank, who.device.value_or(""), who.port.value_or(0));
    Suspect& suspect = suspects_.try_emplace(key, who).first->second;
    suspect.reason += (suspect.reason.empty() ? "" : "; ") + evidence.text;
    suspect.evidence.push_back(std::move(evidence));
  }

  void accuse(const Node& node, Evidence evidence) {
    accuse(Suspect{node.rank, node.host, node.device.name, node.device.port, node.name}, std::move(evidence));
  }

  void accuse_the_absent() {
    std::map<int, std::string> without_nodes = circumstances_.dropouts;
    for (const Node& node : nodes_) {
      const auto cause = circumstances_.dropouts.find(node.rank);
      if (cause == circumstances_.dropouts.end()) continue;
      accuse(node, {"lost", cause->second});
      without_nodes.erase(node.rank);
    }
    for (const auto& [rank, cause] : without_nodes)
      accuse(Suspect{rank, circumstances_.hosts[rank].hostname}, {"lost", cause});
    std::map<int, std::string> unusable = circumstances_.ports.without_ports;
    for (const DeadPort& port : missed_ports(nodes_, circumstances_.ports.dead)) {
      accuse(Suspect{port.rank, port.host, port.device.name, port.device.port,
                     short_host_name(port.host) + '/' + rail_of(port.device)},
             {"unusable", port.problem});
      unusable.erase(port.rank);
    }
    for (const auto& [rank, cause] : unusable)
      accuse(Suspect{rank, circumstances_.hosts[rank].hostname}, {"unusable", cause});
  }

  BadPath describe_path(const Charge& charge) const {
    const Reading& again = reading(charge.subject);
    BadPath path{.first = nodes_[again.pair.first].name, .second = nodes_[again.pair.second].name};
    if (!charge.complaint) {
      path.text = "failed: " + *again.failure;
      return path;
    }
    const Quantity& quantity = found_.quantities[*charge.complaint];
    path.quantity = quantity.name;
    path.value = again.values[*charge.complaint];
    path.text = fmt::format(
        "{} against the fleet's {}", format_figure(quantity, *path.value),
        format_figure(quantity, judgement_.outliers.norm(again.pair.first, *charge.complaint).median));
    return path;
  }

  void list_differences() {
    found_.differences = odd_settings(nodes_);
    Oddity down{"port", "up", "down"};
    for (const DeadPort& port : missed_ports(nodes_, circumstances_.ports.dead))
      down.where.push_back(short_host_name(port.host) + '/' + rail_of(port.device));
    if (!down.where.empty()) found_.differences.push_back(std::move(down));
    std::vector<std::string> hosts;
    hosts.reserve(circumstances_.ports.without_ports.size());
    for (const auto& [rank, cause] : circumstances_.ports.without_ports)
      hosts.push_back(circumstances_.hosts[rank].hostname);
    for (Oddity& missing : missing_nics(nodes_, hosts, circumstances_.expected_nics)) {
      found_.differences.push_back(std::move(missing));
      found_.lacks_expected_nics = circumstances_.expected_nics.has_value();
    }
  }

  void note_the_unjudged() {
    for (const auto& [model, norms] : judgement_.outliers.norms()) {
      const size_t measured = std::ranges::max(norms, {}, &Norm::nodes).nodes;
      if (measured >= fewest_to_judge) continue;
      found_.notes.push_back(fmt::format(
          "Too few nodes to judge: finding an outlier takes {} of one model, and {} {} measured ({}).",
          fewest_to_judge, measured, measured == 1 ? "was" : "were", model));
    }
    for (const Group& group : judgement_.set_aside) {
      std::set<std::string> rails;
      for (const size_t node : group) {
        rails.insert(nodes_[node].rail());
        found_.set_aside.push_back(nodes_[node].name);
      }
      const DeviceInfo& device = nodes_[group.front()].device;
      const bool has_other_port = std::ranges::any_of(nodes_, [&](const Node& node) {
        return node.device.name == device.name && node.device.port != device.port;
      });
      found_.notes.push_back(fmt::format(
          "No pair works on the rail {}, so its {} nodes are set aside and not judged. If it should reach "
          "other hosts, check its switch and routes; if not, {}.",
          fmt::join(rails, ", "), group.size(),
          has_other_port ? "name the other ports with -i"
                         : fmt::format("leave it out with -d '^{}'", device.name)));
    }
    std::set<std::string> doubtful;
    for (const Charge& charge : judgement_.unconfirmed) doubtful.insert(nodes_[charge.subject].name);
    if (!doubtful.empty())
      found_.notes.push_back(
          fmt::format("These look bad, but were not tried with a good partner, so they are no suspects: {}.",
                      fmt::join(doubtful, ", ")));
    const auto unpaired = std::ranges::count_if(found_.nodes, [&](const NodeStanding& node) {
      return node.partners == 0 && !circumstances_.dropouts.contains(node.rank);
    });
    if (unpaired > 0)
      found_.notes.push_back(fmt::format("{} of the {} nodes were in no pair.", unpaired, nodes_.size()));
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
  return Inquiry(scan, circumstances).conclude();
}

std::string format_figure(const Quantity& quantity, double value) {
  return quantity.higher_is_better ? format_rate(value, "b/s") : format_time(value);
}

}  // namespace rdmabench::fleet
