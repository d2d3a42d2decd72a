#include "tools/node/blame.hpp"

#include <algorithm>
#include <set>

#include "tools/suspects/bounds.hpp"
#include "tools/suspects/scan.hpp"

namespace rdmabench::node {
namespace {

bool has_sound_paths(const Grading& grading, const std::function<bool(const Path&)>& among) {
  return std::ranges::none_of(grading.layout().own_paths(), [&](const Path& path) {
    const Standing* standing = grading.standing_of(path);
    return among(path) && (standing == nullptr || standing->is_bad() || standing->rate == 0);
  });
}

// The nearest port to a store among those with no bad path.
std::optional<size_t> witness_for(const Grading& grading, size_t store) {
  const Layout& layout = grading.layout();
  std::optional<size_t> witness;
  for (size_t port = 0; port < layout.ports().size(); ++port) {
    if (!has_sound_paths(grading, [&](const Path& path) { return path.port == port; })) continue;
    if (!witness || layout.distance(port, store) < layout.distance(*witness, store)) witness = port;
  }
  return witness;
}

// A good port's way to the path's GPU, and then its way to a good GPU that is as far, if there is one.
std::vector<Path> views_from_afar(const Grading& grading, const Path& path) {
  const Layout& layout = grading.layout();
  const auto gpu = layout.gpu_on(path);
  const auto witness = gpu ? witness_for(grading, *gpu) : std::nullopt;
  if (!witness) return {};
  for (size_t other = 0; other < layout.stores().size(); ++other) {
    if (layout.stores()[other].gpu && layout.distance(*witness, other) == layout.distance(*witness, *gpu) &&
        has_sound_paths(grading, [&](const Path& own) { return layout.gpu_on(own) == other; }))
      return {layout.moved(path, *witness, *gpu), layout.moved(path, *witness, other)};
  }
  return {layout.moved(path, *witness, *gpu)};
}

std::vector<Path> cross_paths(const Grading& grading, const Path& path) {
  const Layout& layout = grading.layout();
  if (layout.gpu_on(path)) return views_from_afar(grading, path);
  std::vector<Path> paths;
  if (const auto witness = witness_for(grading, path.from)) paths.push_back({*witness, path.from, path.to});
  const size_t other = path.from == 0 ? 1 : 0;
  if (other < layout.stores().size() && !layout.stores()[other].gpu)
    paths.push_back({path.port, other, other});
  return paths;
}

class Accuser {
 public:
  explicit Accuser(const Grading& grading) : grading_(grading), layout_(grading.layout()) {}

  // Smaller trials come first, so that a switch that is slow by itself is not taken for its socket.
  Accusation accuse() {
    for (size_t hop = 0; hop < layout_.hops().size(); ++hop) {
      if (is_starved_by_training(hop)) found_.blames.push_back({.hop = hop, .is_trained_low = true});
    }
    std::map<size_t, std::vector<Complaint>> by_size;
    for (const auto& [trial, standings] : grading_.standings()) {
      for (size_t index = 0; index < trial.size(); ++index) {
        const Standing& standing = standings[index];
        if (trial.size() == 1 ? standing.is_bad() : standing.grade == Grade::slow)
          by_size[trial.size()].push_back(complaint_about(trial, trial[index], standing));
      }
    }
    for (auto& [size, complaints] : by_size) {
      // A suspect is then named with its own port.
      std::ranges::stable_partition(complaints,
                                    [&](const Complaint& one) { return layout_.is_own(one.path); });
      explain(std::move(complaints));
    }
    return std::move(found_);
  }

 private:
  // An idle GPU lowers its link's speed to save power, but not its width.
  bool is_starved_by_training(size_t index) const {
    const Hop& hop = layout_.hops()[index];
    if (!hop.is_trained_low()) return false;
    const PcieLink link{hop.leads_to_port ? hop.trained->gigatransfers : hop.designed->gigatransfers,
                        hop.trained->lanes};
    if (grading_.most_through({index}, true).rate > link.bits_per_second()) return false;
    return std::ranges::any_of(layout_.own_paths(), [&](const Path& path) {
      return layout_.has_hop(path, index) && fleet::usable_share_of_pcie * link.bits_per_second() <
                                                 kept() * grading_.ceiling_of(path).value_or(0);
    });
  }

  double kept() const { return 1 - grading_.criteria().margin; }

  bool has_better_sibling(size_t hop, double load) const {
    return kept() * grading_.most_through_others(hop).rate > load;
  }

  Complaint complaint_about(const Trial& trial, const Path& path, const Standing& standing) const {
    Complaint complaint{&trial, path, &standing};
    for (const Use use : layout_.uses(path)) {
      const double load = grading_.load_on(trial, use.hop);
      const Load most = grading_.most_through(use, complaint.is_together());
      if (kept() * most.rate > load) {
        complaint.alibis.push_back(most);
      } else if (complaint.is_together()) {
        if (grading_.paths_with(trial, use.hop).size() > 1 &&
            load < kept() * grading_.expected_on(trial, use.hop))
          complaint.candidates.push_back(use.hop);
      } else if (layout_.hops()[use.hop].kind != Hop::Kind::memory || has_better_sibling(use.hop, load)) {
        // A host's only memory is on every path, and would be blamed whenever all its ports are bad.
        complaint.candidates.push_back(use.hop);
      }
    }
    return complaint;
  }

  void explain(std::vector<Complaint> open) {
    const auto give_to = [&](Blame& blame) {
      const auto taken = std::ranges::stable_partition(
          open, [&](const Complaint& one) { return std::ranges::count(one.candidates, blame.hop) == 0; });
      blame.complaints.insert(blame.complaints.end(), taken.begin(), taken.end());
      open.erase(taken.begin(), taken.end());
    };
    for (Blame& blame : found_.blames) give_to(blame);
    for (Blame& blame : found_.bottlenecks) give_to(blame);
    while (auto blame = likeliest(open)) {
      give_to(*blame);
      const Complaint& first = blame->complaints.front();
      const bool is_known = !first.is_together() || grading_.capacity_of(blame->hop) ||
                            has_better_sibling(blame->hop, grading_.load_on(*first.trial, blame->hop));
      absorb_lesser_blames(*blame);
      (is_known ? found_.blames : found_.bottlenecks).push_back(std::move(*blame));
    }
    // Ports that run at once never share quite evenly.
    std::erase_if(open, [&](const Complaint& one) {
      return one.is_together() && one.standing->rate >= kept() * one.standing->limit.value();
    });
    std::ranges::move(open, std::back_inserter(found_.unexplained));
  }

  // Memory that is only just too slow for one port shows first on one path, where a switch explains as much.
  void absorb_lesser_blames(Blame& wider) {
    const auto lesser = std::ranges::stable_partition(found_.blames, [&](const Blame& blame) {
      return blame.is_trained_low || std::ranges::any_of(blame.complaints, [&](const Complaint& one) {
               return std::ranges::count(one.candidates, wider.hop) == 0;
             });
    });
    for (const Blame& blame : lesser)
      std::ranges::copy(blame.complaints, std::back_inserter(wider.complaints));
    found_.blames.erase(lesser.begin(), lesser.end());
  }

  std::optional<Blame> likeliest(const std::vector<Complaint>& open) const {
    std::map<size_t, std::vector<const Complaint*>> covered;
    for (const Complaint& complaint : open) {
      for (const size_t hop : complaint.candidates) covered[hop].push_back(&complaint);
    }
    if (covered.empty()) return std::nullopt;
    const auto& [first, complaints] = *std::ranges::min_element(covered, {}, [&](const auto& entry) {
      const Hop& hop = layout_.hops()[entry.first];
      return std::tuple(-std::ssize(entry.second), !(hop.is_trained_low() && hop.leads_to_port), hop.kind);
    });
    Blame blame{.hop = first};
    for (const auto& [hop, own] : covered) {
      if (own == complaints &&
          std::ranges::count(layout_.hops()[hop].parts, layout_.hops()[first].parts[0]) == 0)
        blame.rivals.push_back(hop);
    }
    if (layout_.hops()[first].kind == Hop::Kind::gpu) look_from_afar(blame, complaints);
    return blame;
  }

  // No path has a GPU that is alone under its switch, and not that switch. But a slow GPU is slow from other
  // ports too, and a switch that sends peer traffic up to the socket makes the near port as slow as those.
  void look_from_afar(Blame& blame, const std::vector<const Complaint*>& complaints) const {
    const auto within = std::ranges::find(blame.rivals, Hop::Kind::within_switch,
                                          [&](size_t hop) { return layout_.hops()[hop].kind; });
    bool is_like_far_paths = within != blame.rivals.end();
    for (const Complaint* complaint : complaints) {
      std::vector<double> rates;
      for (const Path& path : views_from_afar(grading_, complaint->path)) {
        if (const Standing* standing = grading_.standing_of(path)) rates.push_back(standing->rate);
      }
      if (rates.size() == 2 && rates[0] < kept() * rates[1]) return blame.rivals.clear();
      is_like_far_paths &=
          rates.size() == 2 && rates[0] > 0 && kept() * complaint->standing->rate <= rates[0];
    }
    if (is_like_far_paths) blame = {.hop = *within, .rivals = {blame.hop}, .is_redirected = true};
  }

  const Grading& grading_;
  const Layout& layout_;
  Accusation found_;
};

std::vector<Trial> each_alone(const Grading& grading) {
  return planned_alone(grading.layout(), grading.criteria());
}

std::vector<Trial> all_at_once(const Grading& grading) {
  return planned_together(grading.layout(), [&](const Path& path) {
    const Standing* standing = grading.standing_of(path);
    return standing != nullptr && standing->rate > 0;
  });
}

std::vector<Trial> in_doubt(const Grading& grading) {
  std::set<size_t> damaging_ports;
  for (const auto& [trial, standings] : grading.standings()) {
    if (trial.size() == 1 && standings.front().grade == Grade::damaging)
      damaging_ports.insert(trial.front().port);
  }
  std::vector<Trial> trials;
  for (const auto& [trial, standings] : grading.standings()) {
    // Damage is rare, so a path that showed none once does not clear its port.
    const bool may_hide_damage = trial.size() == 1 && standings.front().rate > 0 &&
                                 damaging_ports.contains(trial.front().port) &&
                                 grading.readings().at(trial).size() < fleet::readings_to_be_sure;
    if (may_hide_damage || std::ranges::any_of(standings, &Standing::wants_reading)) trials.push_back(trial);
  }
  return trials;
}

std::vector<Trial> to_tell_parts_apart(const Grading& grading) {
  const std::vector<Hop>& hops = grading.layout().hops();
  std::vector<Trial> trials;
  for (const Blame& blame : accuse(grading).blames) {
    for (const Complaint& complaint : blame.complaints) {
      std::set<size_t> parts;
      for (const size_t hop : complaint.candidates) parts.insert(hops[hop].parts.front());
      if (blame.is_trained_low || parts.size() < 2 || !grading.layout().is_own(complaint.path) ||
          complaint.is_together())
        continue;
      for (const Path& path : cross_paths(grading, complaint.path)) trials.push_back({path});
    }
  }
  return trials;
}

std::vector<Trial> sharing_a_part(const Grading& grading) {
  std::vector<Trial> trials;
  for (const Trial& all : all_at_once(grading)) {
    for (size_t index = 0; index < all.size(); ++index) {
      const Grade grade = grading.standings().at(all)[index].grade;
      if (grade != Grade::slow && grade != Grade::unsure) continue;
      for (const Use use : grading.layout().uses(all[index])) {
        if (Trial some = grading.paths_with(all, use.hop); some.size() > 1) trials.push_back(std::move(some));
      }
    }
  }
  return trials;
}

}  // namespace

Accusation accuse(const Grading& grading) {
  return Accuser(grading).accuse();
}

std::vector<Trial> planned_alone(const Layout& layout, const Criteria& criteria) {
  std::vector<Trial> trials;
  for (const Path& path : layout.own_paths()) trials.push_back({path});
  for (size_t port = 0; port < layout.ports().size() && criteria.matrix; ++port) {
    for (size_t store = 0; store < layout.stores().size(); ++store) {
      if (!layout.is_own({port, store, store})) trials.push_back({{port, store, store}});
    }
  }
  return trials;
}

std::vector<Trial> planned_together(const Layout& layout, const std::function<bool(const Path&)>& works) {
  std::vector<Trial> trials(2);
  for (const Path& path : layout.own_paths()) {
    Trial& trial = trials[layout.gpu_on(path) ? 1 : 0];
    if (path.from == path.to && works(path) && layout.ports()[path.port].kind != "software" &&
        std::ranges::count(trial, path.port, &Path::port) == 0)
      trial.push_back(path);
  }
  std::erase_if(trials, [](const Trial& trial) { return trial.size() < 2; });
  return trials;
}

std::vector<Trial> next_round(const Grading& grading) {
  for (const auto stage : {each_alone, in_doubt, to_tell_parts_apart, all_at_once, sharing_a_part}) {
    std::vector<Trial> round;
    for (Trial& trial : stage(grading)) {
      if ((stage == in_doubt || !grading.readings().contains(trial)) && std::ranges::count(round, trial) == 0)
        round.push_back(std::move(trial));
    }
    if (!round.empty()) return round;
  }
  return {};
}

bool is_planned(const Grading& grading, const Trial& trial) {
  return std::ranges::count(trial.size() == 1 ? each_alone(grading) : all_at_once(grading), trial) > 0;
}

}  // namespace rdmabench::node
