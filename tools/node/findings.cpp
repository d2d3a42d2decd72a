#include "tools/node/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/text.hpp"
#include "tools/node/degraded.hpp"
#include "tools/node/evidence.hpp"

namespace rdmabench::node {
namespace {

using fleet::first_few;

const char* word_for(Grade grade) {
  switch (grade) {
    case Grade::good:
    case Grade::alike:
      return "good";
    case Grade::slow:
      return "slow";
    case Grade::impaired:
      return "impaired";
    case Grade::failing:
    case Grade::flaky:
      return "failing";
    case Grade::damaging:
      return "damaging";
    default:
      return "unjudged";
  }
}

class Concluder {
 public:
  Concluder(const Grading& grading, const Circumstances& circumstances)
      : grading_(grading), layout_(grading.layout()), circumstances_(circumstances) {}

  NodeFindings conclude() {
    found_ = {.host = circumstances_.host,
              .margin = grading_.criteria().margin,
              .matrix = grading_.criteria().matrix,
              .notes = circumstances_.notes};
    for (const Store& store : layout_.stores()) found_.stores.push_back(store.name);
    list_paths();
    count_ports_and_gpus();
    list_what_needs_no_traffic();
    const Accusation accusation = accuse(grading_);
    for (const Blame& blame : accusation.blames) name_suspects(blame);
    for (const Blame& bottleneck : accusation.bottlenecks) weigh(bottleneck);
    for (const Complaint& complaint : accusation.unexplained) list_bad_path(complaint);
    list_the_rest();
    if (!circumstances_.is_over)
      found_.notes.emplace_back("The check did not finish, so no part is known to be good.");
    list_parts();
    list_what_was_not_tested();
    const bool is_bad = !found_.suspects.empty() || !found_.bad_paths.empty() || !found_.shortfalls.empty() ||
                        !found_.faults.empty();
    using enum fleet::Verdict;
    found_.verdict = is_bad ? bad : found_.notes.empty() ? good : inconclusive;
    return std::move(found_);
  }

 private:
  std::string node_name(const std::string& id) const {
    return short_host_name(circumstances_.host) + '/' + id;
  }

  void list_path(const Trial& trial, size_t index, const char* role) {
    const Path& path = trial[index];
    const Standing& standing = grading_.standings().at(trial)[index];
    const DeviceInfo& port = layout_.ports()[path.port];
    const bool has_rate = standing.rate > 0;
    found_.paths.push_back({port.name, port.port, layout_.stores()[path.from].name,
                            layout_.stores()[path.to].name,
                            (trial.size() > 1 ? "all-" : "") + layout_.kind_of(path), role,
                            to_text(layout_.distance(path.port, layout_.gpu_on(path).value_or(path.from))),
                            word_for(standing.grade), grading_.readings().at(trial).size(),
                            has_rate ? std::optional(standing.rate) : std::nullopt,
                            grading_.pcie_ceiling_of(path), grading_.ceiling_of(path), standing.best,
                            standing.limit, has_rate ? std::nullopt : std::optional(standing.cause)});
    if (trial.size() == 1 && !layout_.is_own(path)) return;
    std::vector<size_t> parts = {path.port};
    if (const auto gpu = layout_.gpu_on(path))
      parts.push_back(layout_.ports().size() + *layout_.stores()[*gpu].gpu);
    for (const size_t part : has_rate ? parts : std::vector<size_t>{}) {
      const PartFigure figure{found_.paths.back().quantity, standing.rate, standing.best, standing.limit};
      std::vector<PartFigure>& figures = figures_[part];
      const auto known = std::ranges::find(figures, figure.quantity, &PartFigure::quantity);
      if (known == figures.end()) {
        figures.push_back(figure);
      } else if (figure.value < known->value) {
        *known = figure;
      }
    }
  }

  void list_paths() {
    for (const Path& path : layout_.own_paths()) {
      if (grading_.standing_of(path) != nullptr) list_path({path}, 0, "own");
    }
    for (const auto& [trial, standings] : grading_.standings()) {
      const bool planned = is_planned(grading_, trial);
      if (trial.size() == 1 && !layout_.is_own(trial.front()))
        list_path(trial, 0, planned ? "matrix" : "cross");
      for (size_t index = 0; index < trial.size() && trial.size() > 1 && planned; ++index)
        list_path(trial, index, "together");
    }
  }

  void add_suspect(const Part& part, const DeviceInfo& port, const std::vector<std::string>& ports,
                   const fleet::Evidence& evidence) {
    auto suspect = std::ranges::find(found_.suspects, part.name, &SuspectPart::part);
    if (suspect == found_.suspects.end()) {
      suspect =
          found_.suspects.insert(suspect, {{0, circumstances_.host, port.name, port.port, node_name(part.id)},
                                           part.kind,
                                           part.name,
                                           part.address});
    }
    for (const std::string& name : ports) add_once(suspect->ports, name);
    if (std::ranges::count(suspect->evidence, evidence.text, &fleet::Evidence::text) > 0) return;
    suspect->reason += (suspect->reason.empty() ? "" : "; ") + evidence.text;
    suspect->evidence.push_back(evidence);
  }

  void count_ports_and_gpus() {
    const auto count = [&](size_t found, std::optional<size_t> expected, const char* noun) {
      if (found < expected)
        found_.faults.push_back(
            fmt::format("This host has {} instead of {}.", counted(found, noun), *expected));
    };
    count(layout_.ports().size(), circumstances_.expected_nics, "working port");
    count(layout_.gpus().size(), circumstances_.expected_gpus, "working GPU");
    for (const auto& [address, port] : circumstances_.dead_gpus) {
      add_suspect(
          {"gpu", "GPU " + address, "gpu:" + address, address}, port, {part_of(port).id},
          {"unusable", "it is on the PCI bus and has no driver, while others of its kind work; see dmesg"});
    }
    const bool has_enough =
        circumstances_.expected_nics && layout_.ports().size() >= circumstances_.expected_nics;
    for (const fleet::DeadPort& dead : circumstances_.dead) {
      const Part part = part_of(dead.device);
      if (has_enough) {
        found_.not_tested.push_back(part.name +
                                    ", which is down. The host has the ports that --expect-nics asks for.");
        continue;
      }
      add_suspect(
          part, dead.device, {part.id},
          {"unusable",
           dead.problem + (circumstances_.expected_nics
                               ? ""
                               : "; if it is unused, set the required number of ports with --expect-nics")});
    }
  }

  void list_what_needs_no_traffic() {
    fleet::Nodes nodes;
    for (const DeviceInfo& port : layout_.ports())
      nodes.push_back({.name = name_in_full(port), .device = port});
    found_.differences = fleet::mismatched_settings(nodes);
    for (const auto& [part, port, evidence] : find_degraded_parts(layout_))
      add_suspect(layout_.parts()[part], layout_.ports()[port], {layout_.parts()[port].id}, evidence);
  }

  // One damaged message may be chance, and shows no part.
  bool has_seen_enough(const Blame& blame) const {
    size_t damaged = 0;
    for (const Complaint& complaint : blame.complaints) {
      if (complaint.standing->grade != Grade::damaging) return true;
      damaged +=
          std::ranges::count_if(grading_.readings().at(*complaint.trial), tells_of_damage, &Reading::cause);
    }
    return blame.is_trained_low || damaged > 1;
  }

  void name_suspects(const Blame& blame) {
    if (!has_seen_enough(blame)) return list_bad_path(blame.complaints.front());
    std::vector<size_t> ports;
    ports.reserve(blame.complaints.size());
    for (const Complaint& complaint : blame.complaints) ports.push_back(complaint.path.port);
    for (const Path& path : layout_.own_paths()) {
      if (blame.complaints.empty() && layout_.has_hop(path, blame.hop)) ports.push_back(path.port);
    }
    std::vector<std::string> names;
    for (const size_t port : ports) add_once(names, layout_.parts()[port].id);
    for (const size_t index : layout_.hops()[blame.hop].parts) {
      const Part& part = layout_.parts()[index];
      const bool is_port = index < layout_.ports().size();
      for (const fleet::Evidence& evidence : evidence_against(grading_, blame))
        add_suspect(part, layout_.ports()[is_port ? index : ports.front()],
                    is_port ? std::vector{part.id} : names, evidence);
    }
    blamed_.insert(blame.hop);
  }

  void weigh(const Blame& bottleneck) {
    const Hop& hop = layout_.hops()[bottleneck.hop];
    const Trial& trial = *std::ranges::max(bottleneck.complaints, {}, [](const Complaint& one) {
                            return one.trial->size();
                          }).trial;
    const double load = grading_.load_on(trial, bottleneck.hop);
    const double expected = grading_.expected_on(trial, bottleneck.hop);
    const std::string figures =
        fmt::format("{}: {} carries {} for {} at once, but their separate rates would allow {}.",
                    layout_.parts()[hop.parts.front()].name, hop.what, bits_text(load),
                    counted(grading_.paths_with(trial, bottleneck.hop).size(), "port"), bits_text(expected));
    const bool meets_limit = std::ranges::all_of(bottleneck.complaints, [&](const Complaint& one) {
      const auto floor = grading_.given_floor(one.path.port);
      return floor && one.standing->rate >= floor;
    });
    if (meets_limit) return;
    const bool has_twin = grading_.most_through_others(bottleneck.hop).rate >= (1 - found_.margin) * load;
    // Loopback reads and writes memory at once, which is twice what one direction of the wire asks of it.
    if (has_twin && (hop.kind != Hop::Kind::memory || 2 * load >= expected)) {
      found_.not_tested.push_back(figures +
                                  " A similar part carries as much, but the right rate for both is unknown.");
      return;
    }
    found_.notes.push_back(
        figures + " If that is by design, set each port's least rate with --limit 'bandwidth >= RATE'.");
    for (const Complaint& complaint : bottleneck.complaints) doubted_.insert(complaint.path.port);
    doubted_.insert(hop.parts.begin(), hop.parts.end());
  }

  void list_bad_path(const Complaint& complaint) {
    const Path& path = complaint.path;
    if (complaint.standing->grade == Grade::damaging) {
      found_.faults.push_back(fmt::format(
          "Data was damaged on {}, and no single part was shown to be the cause. Check again with a "
          "higher --check-messages: {}.",
          layout_.name_of(path), complaint.standing->cause));
      return;
    }
    const std::string& store = layout_.stores()[layout_.gpu_on(path).value_or(path.from)].name;
    const fleet::BadPath bad{
        node_name(layout_.parts()[path.port].id), node_name(store),
        (complaint.is_together() ? "all-" : "") + layout_.kind_of(path),
        complaint.standing->rate > 0 ? std::optional(complaint.standing->rate) : std::nullopt,
        layout_.name_of(path) + ": " + describe_complaint(complaint)};
    const auto is_same = [&](const fleet::BadPath& other) {
      return other.first == bad.first && other.second == bad.second && other.quantity == bad.quantity;
    };
    if (std::ranges::none_of(found_.bad_paths, is_same)) found_.bad_paths.push_back(bad);
  }

  bool passes_a_suspect(const Path& path) const {
    return std::ranges::any_of(layout_.uses(path), [&](Use use) { return blamed_.contains(use.hop); });
  }

  // Whether smaller trials have shown each part that the path shares to carry its load.
  bool is_vouched_for(const Trial& trial, const Path& path) const {
    return std::ranges::all_of(layout_.uses(path), [&](Use use) {
      const Trial some = grading_.paths_with(trial, use.hop);
      const auto own = grading_.standings().find(some);
      return some.size() == 1 ||
             (own != grading_.standings().end() && std::ranges::all_of(own->second, &Standing::is_sound));
    });
  }

  void list_together(const Trial& trial, const std::vector<Standing>& standings) {
    const std::string what = fmt::format("{} at once in {} memory", counted(trial.size(), "port"),
                                         layout_.gpu_on(trial.front()) ? "GPU" : "host");
    const Standing& first = standings.front();
    if (first.rate == 0 && first.grade != Grade::skipped)
      return add_once(found_.faults,
                      fmt::format("Each port works alone, but {} failed: {}.", what, first.cause));
    if (!is_planned(grading_, trial)) return;
    for (size_t index = 0; index < trial.size(); ++index) {
      if (first.grade == Grade::skipped) {
        add_once(found_.notes, fmt::format("{} could not be measured: {}.", what, first.cause));
      } else if (standings[index].grade != Grade::unsure) {
        continue;
      } else if (is_vouched_for(trial, trial[index])) {
        add_once(found_.not_tested,
                 what + ", for which the CPUs may be too few; those that share a part ran at once.");
        continue;
      } else {
        add_once(found_.notes,
                 fmt::format("{} are slower than each alone, but the CPUs may be the limit. Check "
                             "again with an idle core for each port.",
                             what));
      }
      doubted_.insert(trial[index].port);
    }
  }

  std::string shortfall_of(const std::vector<Path>& paths, const std::vector<std::string>& names) const {
    const Path best =
        std::ranges::max(paths, {}, [&](const Path& path) { return grading_.standing_of(path)->rate; });
    const double rate = grading_.standing_of(best)->rate;
    const std::string start =
        fmt::format("Even the best of {} reaches {}", counted(paths.size(), "path"), bits_text(rate));
    if (const auto floor = grading_.given_floor(best.port); floor && layout_.is_own(best))
      return fmt::format("{}, which misses the limit of {}: {}.", start, bits_text(*floor), first_few(names));
    const double ceiling = grading_.ceiling_of(best).value();
    return fmt::format(
        "{}, which is {:.0f}% of {} {}: {}. No single part is at fault: check {} with 'rdmabench doctor'. If "
        "this rate is by design, set it with --limit.",
        start, 100 * rate / ceiling,
        ceiling == grading_.pcie_ceiling_of(best) ? "what PCIe carries," : "the line rate of",
        bits_text(ceiling), first_few(names),
        layout_.gpu_on(best) ? "ACS and the IOMMU" : "the IOMMU, the MTU and the BIOS's settings");
  }

  void list_alone(Grade grade, const std::string& cause, const std::vector<Path>& paths) {
    std::vector<std::string> names;
    names.reserve(paths.size());
    for (const Path& path : paths) names.push_back(layout_.name_of(path));
    const std::string list = first_few(names);
    if (grade == Grade::impaired) {
      found_.shortfalls.push_back(shortfall_of(paths, names));
    } else if (grade == Grade::flaky) {
      found_.faults.push_back(fmt::format("These paths failed once: {}. The cause: {}.", list, cause));
    } else if (grade == Grade::unsure) {
      found_.notes.push_back(
          fmt::format("These paths look slow, but their readings vary or the CPUs may be the limit: {}. "
                      "Check again on an idle host, or with a longer -D.",
                      list));
    } else if (grade == Grade::unbounded) {
      found_.notes.push_back(fmt::format(
          "{}, so these paths were not judged: {}. Set the expected rate with --limit 'bandwidth >= RATE'.",
          cause, list));
    } else if (grade == Grade::skipped) {
      found_.notes.push_back(
          fmt::format("These paths could not be measured: {}. The cause: {}.", list, cause));
    } else if (grade == Grade::alike) {
      found_.not_tested.push_back(
          fmt::format("{}, so these paths were compared only with each other: {}.", cause, list));
    }
  }

  // What is neither good nor a complaint.
  void list_the_rest() {
    std::map<std::tuple<Grade, std::string, bool>, std::vector<Path>> groups;
    for (const auto& [trial, standings] : grading_.standings()) {
      const Path& path = trial.front();
      const Grade grade = standings.front().grade;
      if (trial.size() > 1) {
        list_together(trial, standings);
      } else if (grade == Grade::flaky ||
                 ((layout_.is_own(path) || grade == Grade::alike) && !passes_a_suspect(path))) {
        groups[{grade, standings.front().cause, grade == Grade::impaired && layout_.gpu_on(path)}].push_back(
            path);
      }
    }
    for (const auto& [key, paths] : groups) list_alone(std::get<0>(key), std::get<1>(key), paths);
  }

  // Of a part that is no suspect. A path that a suspect spoils says nothing about the others on it.
  const char* verdict_on(size_t part) const {
    bool has_sound_path = false;
    bool is_doubted = doubted_.contains(part) || !circumstances_.is_over;
    for (const Path& path : layout_.own_paths()) {
      const Standing* standing = grading_.standing_of(path);
      const auto is_its = [&](Use use) {
        return std::ranges::count(layout_.hops()[use.hop].parts, part) > 0;
      };
      if (standing == nullptr || std::ranges::none_of(layout_.uses(path), is_its)) continue;
      has_sound_path |= standing->is_sound();
      if (standing->is_sound() || passes_a_suspect(path)) continue;
      if (standing->grade == Grade::impaired) return "impaired";
      is_doubted = true;
    }
    return has_sound_path && !is_doubted ? "good" : "unjudged";
  }

  void list_parts() {
    const size_t ports = layout_.ports().size();
    for (size_t index = 0; index < layout_.parts().size(); ++index) {
      const Part& part = layout_.parts()[index];
      const bool is_suspect = std::ranges::count(found_.suspects, part.name, &SuspectPart::part) > 0;
      const auto is_on = [&](const Path& path) {
        return std::ranges::any_of(layout_.uses(path), [&](Use use) {
          return std::ranges::count(layout_.hops()[use.hop].parts, index) > 0;
        });
      };
      if (!is_suspect && part.kind != "gpu" && std::ranges::none_of(layout_.own_paths(), is_on)) continue;
      PartStanding& standing =
          found_.parts.emplace_back(PartStanding{.node = node_name(part.id),
                                                 .kind = part.kind,
                                                 .part = part.name,
                                                 .host = circumstances_.host,
                                                 .address = part.address,
                                                 .verdict = is_suspect ? "suspect" : verdict_on(index),
                                                 .figures = figures_[index]});
      if (index < ports) {
        standing.device = layout_.ports()[index].name;
        standing.port = layout_.ports()[index].port;
        standing.model = fleet::Node{.device = layout_.ports()[index]}.model();
      } else if (part.kind == "gpu") {
        standing.model = layout_.gpus()[index - ports].model;
      }
    }
  }

  void list_what_was_not_tested() {
    std::vector<std::string> lines = {
        "The wire: loopback stays within a NIC, so no cable, transceiver or network switch was tried. "
        "'rdmabench run fleet' tries them."};
    lines.insert(lines.end(), circumstances_.not_tested.begin(), circumstances_.not_tested.end());
    std::vector<std::string> without_gpu;
    for (size_t port = 0; port < layout_.ports().size() && !layout_.gpus().empty(); ++port) {
      if (std::ranges::count(layout_.own_paths(), port, &Path::port) == 1)
        without_gpu.push_back(layout_.parts()[port].name);
    }
    if (!found_.matrix && !without_gpu.empty())
      lines.push_back(
          fmt::format("GPU memory from {}, since every GPU has a nearer port.", first_few(without_gpu)));
    if (!found_.matrix &&
        layout_.ports().size() * layout_.stores().size() >
            static_cast<size_t>(std::ranges::count_if(layout_.own_paths(),
                                                      [](const Path& path) { return path.from == path.to; })))
      lines.emplace_back("Each port with the other GPUs and NUMA nodes. --matrix measures them.");
    if (std::ranges::count(layout_.ports(), "software", &DeviceInfo::kind) > 1)
      lines.emplace_back("Software devices at once, which would measure only the CPUs.");
    found_.not_tested.insert(found_.not_tested.begin(), lines.begin(), lines.end());
  }

  const Grading& grading_;
  const Layout& layout_;
  const Circumstances& circumstances_;
  NodeFindings found_;
  std::map<size_t, std::vector<PartFigure>> figures_;  // by part
  std::set<size_t> blamed_;                            // hops
  std::set<size_t> doubted_;                           // parts
};

}  // namespace

NodeFindings find_out(const Grading& grading, const Circumstances& circumstances) {
  return Concluder(grading, circumstances).conclude();
}

}  // namespace rdmabench::node
