#include "analysis/fleet/scan.hpp"

#include <algorithm>
#include "common/error.hpp"

namespace rdmabench::fleet {
namespace {

using Purpose = Pair::Purpose;

constexpr size_t new_partners = 3;
// One to make up for lost partners, one to confirm, and one for the paths of those that were cleared.
constexpr int most_follow_ups = 3;

// Hands out the members of a group in turn, so that none is in many more rounds than another.
class Rota {
 public:
  explicit Rota(Group members) : members_(std::move(members)) {}

  // Those that the node has not met come first. Without `again`, only they.
  Group take(size_t count, size_t node, const std::set<size_t>& met, bool again) {
    Group taken;
    for (const bool known : {false, true}) {
      for (size_t tried = 0; tried < members_.size() && taken.size() < count && (again || !known); ++tried) {
        const size_t member = members_[turn_++ % members_.size()];
        if (member != node && met.contains(member) == known) taken.push_back(member);
      }
    }
    return taken;
  }

 private:
  Group members_;
  size_t turn_ = 0;
};

std::pair<size_t, size_t> ends_of(const Pair& pair) {
  return std::minmax(pair.first, pair.second);
}

}  // namespace

Scan::Scan(Nodes nodes, std::vector<Quantity> quantities, ScanOptions options)
    : nodes_(std::move(nodes)),
      quantities_(std::move(quantities)),
      options_(std::move(options)),
      random_(options_.seed),
      groups_(group_nodes(nodes_)) {
  readings_.of_node.resize(nodes_.size());
  plan(options_.pairs ? *options_.pairs : first_pairs());
}

void Scan::plan(const std::vector<Pair>& pairs) {
  std::ranges::move(pack_into_rounds(nodes_, pairs), std::back_inserter(rounds_));
}

std::vector<Pair> Scan::first_pairs() {
  std::vector<Pair> pairs;
  for (const Group& group : groups_) {
    std::ranges::copy(options_.only.empty() ? pair_up(nodes_, group, options_.partners, random_)
                                            : pairs_around_the_doubted(group),
                      std::back_inserter(pairs));
  }
  return pairs;
}

// Enough of the others meet each other to show what is usual, and they are the partners.
std::vector<Pair> Scan::pairs_around_the_doubted(const Group& group) {
  Group doubted;
  Group others;
  for (const size_t node : group) (options_.only.contains(node) ? doubted : others).push_back(node);
  if (doubted.empty()) return {};
  shuffle_group(others, random_);
  others.resize(std::min(others.size(), std::max(fewest_to_judge, 2 * doubted.size())));
  std::vector<Pair> pairs = pair_up(nodes_, others, options_.partners, random_);
  Rota rota(others);
  for (const size_t node : doubted) {
    for (const size_t partner : rota.take(options_.partners, node, {}, false))
      pairs.push_back({node, partner});
  }
  return pairs;
}

std::optional<Round> Scan::next_round() {
  while (!rounds_.empty() || follow_ups_ < most_follow_ups) {
    if (rounds_.empty()) {
      ++follow_ups_;
      plan(follow_up());
      continue;
    }
    Round round{std::move(rounds_.front()), follow_ups_ > 0};
    rounds_.pop_front();
    std::erase_if(round.pairs, [&](const Pair& pair) {
      return dropped_.contains(pair.first) || dropped_.contains(pair.second);
    });
    if (!round.pairs.empty()) return round;
  }
  return std::nullopt;
}

std::vector<Group> Scan::dead_groups(const Outliers& outliers) const {
  std::vector<Group> dead;
  bool any_works = false;
  for (const Group& group : groups_) {
    const auto works = [&](size_t node) { return outliers.works(node); };
    const auto was_tried = [&](size_t node) { return !readings_.of_node[node].empty(); };
    any_works |= std::ranges::any_of(group, works);
    // Data that arrived damaged had a path.
    const auto had_damage = [&](size_t node) {
      return std::ranges::any_of(readings_.of_node[node], [&](size_t reading) {
        return tells_of_damage(readings_.all[reading].failure.value_or(""));
      });
    };
    if (std::ranges::none_of(group, works) && std::ranges::any_of(group, was_tried) &&
        std::ranges::none_of(group, had_damage))
      dead.push_back(group);
  }
  return any_works ? dead : std::vector<Group>{};
}

bool Scan::is_accused(const Outliers& outliers, size_t node) const {
  return !outliers.complaints(node).empty() && !dropped_.contains(node) &&
         (options_.only.empty() || options_.only.contains(node));
}

bool Scan::is_witness(const Outliers& outliers, size_t node) const {
  return outliers.is_good(node) && !dropped_.contains(node) && !options_.only.contains(node);
}

std::vector<Pair> Scan::follow_up() {
  const Judgement judgement = judge();
  std::vector<Pair> pairs;
  for (const Group& group : groups_) follow_up_in(group, judgement.outliers, pairs);
  recheck_paths(judgement, pairs);
  return pairs;
}

void Scan::follow_up_in(const Group& group, const Outliers& outliers, std::vector<Pair>& pairs) {
  Group witnesses = group;
  std::erase_if(witnesses, [&](size_t node) { return !is_witness(outliers, node); });
  shuffle_group(witnesses, random_);
  Rota rota(std::move(witnesses));
  std::map<size_t, std::set<size_t>> coming;
  for (const size_t node : group) {
    std::set<size_t> met = coming[node];
    bool was_tried = false;
    for (const size_t index : readings_.of_node[node]) {
      const Pair& pair = readings_.all[index].pair;
      met.insert(pair.other(node));
      was_tried |= pair.purpose == Purpose::confirm && pair.first == node;
    }
    const bool is_due = !options_.pairs && !dropped_.contains(node) &&
                        (options_.only.empty() || options_.only.contains(node));
    if (is_accused(outliers, node) && !was_tried) {
      for (const size_t partner : rota.take(new_partners, node, met, true))
        pairs.push_back({node, partner, Purpose::confirm});
    } else if (is_due && met.size() < std::min(options_.partners, group.size() - 1)) {
      for (const size_t partner : rota.take(options_.partners - met.size(), node, met, false)) {
        pairs.push_back({node, partner});
        coming[partner].insert(node);
      }
    }
  }
}

void Scan::recheck_paths(const Judgement& judgement, std::vector<Pair>& pairs) const {
  std::set<size_t> blamed = dropped_;
  for (const Group& group : judgement.set_aside) blamed.insert(group.begin(), group.end());
  for (const auto* charges : {&judgement.confirmed, &judgement.unconfirmed}) {
    for (const Charge& charge : *charges) blamed.insert(charge.subject);
  }
  std::set<std::pair<size_t, size_t>> rechecked;
  for (const Reading& reading : readings_.all) {
    if (reading.pair.purpose == Purpose::recheck) rechecked.insert(ends_of(reading.pair));
  }
  for (const Reading& reading : readings_.all) {
    const Pair& pair = reading.pair;
    if (blamed.contains(pair.first) || blamed.contains(pair.second)) continue;
    if (!judgement.outliers.complaints_about_path(reading).empty() && rechecked.insert(ends_of(pair)).second)
      pairs.push_back({pair.first, pair.second, Purpose::recheck});
  }
}

// A bad node is bad with all, but noise may spoil a reading: most new partners must agree, and over three
// quarters of all the good ones.
std::optional<bool> Scan::holds(const Outliers& outliers, const Charge& charge) const {
  size_t asked = 0;
  size_t agreed = 0;
  size_t newly_asked = 0;
  size_t newly_agreed = 0;
  for (const size_t index : readings_.of_node[charge.subject]) {
    const Reading& reading = readings_.all[index];
    if (!outliers.is_good(reading.pair.other(charge.subject))) continue;
    const size_t agrees = outliers.bears_out(reading, charge.subject, charge.complaint) ? 1 : 0;
    ++asked;
    agreed += agrees;
    if (reading.pair.purpose != Purpose::confirm || reading.pair.first != charge.subject) continue;
    ++newly_asked;
    newly_agreed += agrees;
  }
  if (newly_asked == 0) return std::nullopt;
  return 2 * newly_agreed > newly_asked && 4 * agreed > 3 * asked;
}

Judgement Scan::judge() const {
  Judgement judgement{Outliers(nodes_, quantities_, readings_, options_.margin, options_.only)};
  const Outliers& outliers = judgement.outliers;
  judgement.set_aside = dead_groups(outliers);
  std::set<size_t> aside;
  for (const Group& group : judgement.set_aside) aside.insert(group.begin(), group.end());
  std::set<size_t> guilty;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (!is_accused(outliers, node) || aside.contains(node)) continue;
    for (const Complaint& complaint : outliers.complaints(node)) {
      const auto verdict = holds(outliers, {node, complaint});
      if (!verdict) judgement.unconfirmed.push_back({node, complaint});
      if (!verdict.value_or(false)) continue;
      judgement.confirmed.push_back({node, complaint});
      guilty.insert(node);
    }
  }
  for (size_t index = 0; index < readings_.all.size(); ++index) {
    const Reading& reading = readings_.all[index];
    const Pair& pair = reading.pair;
    if (pair.purpose != Purpose::recheck || guilty.contains(pair.first) || guilty.contains(pair.second))
      continue;
    for (const Complaint& complaint : outliers.complaints_about_path(reading))
      judgement.bad_paths.push_back({index, complaint});
  }
  return judgement;
}

}  // namespace rdmabench::fleet
