#include "tools/suspects/scan.hpp"

#include <algorithm>
#include <functional>

namespace rdmabench::fleet {
namespace {

using Purpose = Pair::Purpose;

constexpr size_t new_partners = 3;
// A node that is still in doubt after so many more stays so.
constexpr size_t most_confirmations = 15;
// Each round of confirmation settles some nodes, which then serve as known-good partners in the next.
constexpr int most_follow_ups = 8;

// Hands out the members of a group in turn, so that none is in many more rounds than another.
class RoundRobin {
 public:
  explicit RoundRobin(Group members) : members_(std::move(members)) {}

  // Those that the node has not met come first. Without `again`, only they.
  Group take(
      size_t count, size_t node, const std::set<size_t>& met, bool again,
      const std::function<bool(size_t)>& suits = [](size_t) { return true; }) {
    Group taken;
    for (const bool known : {false, true}) {
      for (size_t tried = 0; tried < members_.size() && taken.size() < count && (again || !known); ++tried) {
        const size_t member = members_[turn_++ % members_.size()];
        if (member != node && met.contains(member) == known && suits(member)) taken.push_back(member);
      }
    }
    return taken;
  }

 private:
  Group members_;
  size_t turn_ = 0;
};

// Whom a node has met.
struct PastPartners {
  std::set<size_t> all;
  std::set<size_t> measured;  // without a failure
  size_t confirmations = 0;
};

PastPartners past_partners_of(size_t node, const Readings& readings) {
  PastPartners met;
  for (const size_t index : readings.of_node[node]) {
    const Reading& reading = readings.all[index];
    met.all.insert(reading.pair.other(node));
    if (!reading.failure) met.measured.insert(reading.pair.other(node));
    met.confirmations += reading.pair.confirms(node) ? 1 : 0;
  }
  return met;
}

// What was wrong with a path in each of these readings of it.
std::vector<Complaint> lasting_complaints(const Outliers& outliers, const Readings& readings,
                                          const Group& path) {
  std::vector<Complaint> lasting = outliers.complaints_about_path(readings.all[path.back()]);
  for (const size_t index : path) {
    const std::vector<Complaint> own = outliers.complaints_about_path(readings.all[index]);
    std::erase_if(lasting, [&](Complaint complaint) { return std::ranges::count(own, complaint) == 0; });
  }
  return lasting;
}

std::pair<size_t, size_t> ends_of(const Pair& pair) {
  return std::minmax(pair.first, pair.second);
}

}  // namespace

// A path through five switches may take half as long again as one through a single switch.
bool may_be_distance(const Quantity& quantity, const Norm& norm, double value) {
  return !quantity.higher_is_better && value < 1.5 * norm.best && (!norm.bound || value <= norm.bound->value);
}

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
  if (options_.only.empty()) std::ranges::copy(options_.more_pairs, std::back_inserter(pairs));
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
  RoundRobin round_robin(others);
  for (const size_t node : doubted) {
    for (const size_t partner : round_robin.take(options_.partners, node, {}, false))
      pairs.push_back({node, partner});
  }
  return pairs;
}

std::optional<Round> Scan::next_round() {
  while (!rounds_.empty() || follow_ups_ < most_follow_ups) {
    if (rounds_.empty()) {
      ++follow_ups_;
      plan(follow_up());
      if (rounds_.empty()) follow_ups_ = most_follow_ups;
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
    if (std::ranges::none_of(group, works) && std::ranges::any_of(group, was_tried)) dead.push_back(group);
  }
  return any_works ? dead : std::vector<Group>{};
}

bool Scan::is_in_scope(size_t node) const {
  return !dropped_.contains(node) && (options_.only.empty() || options_.only.contains(node));
}

bool Scan::can_be_reference(const Judgement& judgement, size_t node) const {
  return judgement.outliers.is_good(node, std::nullopt) && judgement.damage.intact[node] > 0 &&
         !judgement.damage.culprits.contains(node) && !dropped_.contains(node) &&
         !options_.only.contains(node);
}

std::vector<Pair> Scan::follow_up() {
  const Judgement judgement = judge();
  std::vector<Pair> pairs;
  for (const Group& group : groups_) follow_up_in(group, judgement, pairs);
  recheck(judgement, pairs);
  introduce_neighbours(judgement, pairs);
  return pairs;
}

// Hosts under one switch mostly have ranks next to each other.
void Scan::introduce_neighbours(const Judgement& judgement, std::vector<Pair>& pairs) const {
  std::map<std::string, size_t> last_on_rail;
  for (const Suspicion& suspicion : judgement.confirmed) {
    if (!might_be_distant(judgement.outliers, suspicion)) continue;
    const size_t node = suspicion.subject;
    const size_t last =
        std::exchange(last_on_rail.try_emplace(nodes_[node].rail(), node).first->second, node);
    if (last != node && !past_partners_of(node, readings_).all.contains(last)) pairs.push_back({last, node});
  }
}

void Scan::follow_up_in(const Group& group, const Judgement& judgement, std::vector<Pair>& pairs) {
  const Outliers& outliers = judgement.outliers;
  Group references = group;
  std::erase_if(references, [&](size_t node) { return !can_be_reference(judgement, node); });
  shuffle_group(references, random_);
  RoundRobin round_robin(std::move(references));
  std::set<size_t> in_doubt = judgement.damage.untraced;
  for (const Suspicion& suspicion : judgement.unconfirmed) in_doubt.insert(suspicion.subject);
  const auto is_good = [&](size_t node) { return outliers.is_good(node); };
  const bool many_look_bad = 4 * std::ranges::count_if(group, is_good) < 3 * std::ssize(group);
  std::map<size_t, std::set<size_t>> coming;
  for (const size_t node : group) {
    PastPartners met = past_partners_of(node, readings_);
    met.all.insert(coming[node].begin(), coming[node].end());
    const std::vector<Complaint> complaints = outliers.complaints(node);
    if (is_in_scope(node) && in_doubt.contains(node) && met.confirmations < most_confirmations) {
      const auto can_tell = [&](size_t witness) {
        return std::ranges::all_of(complaints, [&](Complaint in) { return outliers.is_good(witness, in); });
      };
      for (const size_t partner : round_robin.take(new_partners, node, met.all, true, can_tell))
        pairs.push_back({node, partner, Purpose::confirm});
      continue;
    }
    if (dropped_.contains(node) || !complaints.empty() || judgement.damage.culprits.contains(node)) continue;
    const auto shortage = [&](size_t wanted, size_t had) {
      return wanted - std::min(wanted, had + coming[node].size());
    };
    size_t wanted = is_in_scope(node) && !options_.pairs
                        ? shortage(std::min(options_.partners, group.size() - 1), met.measured.size())
                        : 0;
    // The best may be only the pairs that share a switch. Then they are no better than the rest with each
    // other.
    if (many_look_bad && outliers.works(node))
      wanted = std::max(wanted, shortage(new_partners, std::ranges::count_if(met.measured, is_good)));
    for (const size_t partner : round_robin.take(wanted, node, met.all, false, is_good)) {
      pairs.push_back({node, partner});
      coming[partner].insert(node);
    }
  }
}

// The readings of each path that has been bad every time, though its ends are good.
std::vector<Group> Scan::doubtful_paths(const Judgement& judgement) const {
  const auto is_good = [&](size_t node) {
    return judgement.outliers.is_good(node) && !judgement.damage.culprits.contains(node) &&
           !dropped_.contains(node);
  };
  std::map<std::pair<size_t, size_t>, Group> paths;
  for (size_t index = 0; index < readings_.all.size(); ++index) {
    const Pair& pair = readings_.all[index].pair;
    if (is_good(pair.first) && is_good(pair.second)) paths[ends_of(pair)].push_back(index);
  }
  std::vector<Group> doubtful;
  for (auto& [ends, own] : paths) {
    if (!lasting_complaints(judgement.outliers, readings_, own).empty()) doubtful.push_back(std::move(own));
  }
  return doubtful;
}

void Scan::recheck(const Judgement& judgement, std::vector<Pair>& pairs) const {
  std::set<std::pair<size_t, size_t>> again;
  for (const Group& path : doubtful_paths(judgement)) {
    if (path.size() < readings_to_be_sure) again.insert(ends_of(readings_.all[path.front()].pair));
  }
  for (const SlowRail& rail : judgement.outliers.slow_rails()) {
    std::set<size_t> own;
    for (const size_t node : rail.members)
      own.insert(readings_.of_node[node].begin(), readings_.of_node[node].end());
    if (own.size() < readings_to_be_sure) again.insert(ends_of(readings_.all[*own.begin()].pair));
  }
  for (const auto& [first, second] : again) pairs.push_back({first, second, Purpose::recheck});
}

// A bad node is bad with all, but noise may spoil a reading: most new partners must agree, and over three
// quarters of all the good ones. With only one of those, it might be the path.
bool Scan::holds(const Outliers& outliers, const Suspicion& suspicion) const {
  size_t asked = 0;
  size_t agreed = 0;
  int new_majority = 0;
  std::set<size_t> references;
  for (const size_t index : readings_.of_node[suspicion.subject]) {
    const Reading& reading = readings_.all[index];
    const size_t partner = reading.pair.other(suspicion.subject);
    const auto agrees = outliers.bears_out(reading, suspicion.subject, suspicion.complaint);
    if (!agrees || !outliers.is_good(partner, suspicion.complaint)) continue;
    ++asked;
    agreed += *agrees ? 1 : 0;
    if (*agrees) references.insert(partner);
    if (reading.pair.confirms(suspicion.subject)) new_majority += *agrees ? 1 : -1;
  }
  return new_majority > 0 && references.size() >= 2 && 4 * agreed > 3 * asked;
}

bool Scan::might_be_distant(const Outliers& outliers, const Suspicion& suspicion) const {
  const auto& [node, in] = suspicion;
  return in &&
         may_be_distance(quantities_[*in], outliers.norm(node, *in), outliers.figure(node, *in).value());
}

// Nodes under another switch are many, or are as quick as the best with each other.
bool Scan::is_distant(const Outliers& outliers, const Suspicion& suspicion) const {
  const auto is_quick_with_its_like = [&](size_t index) {
    const Reading& reading = readings_.all[index];
    return !outliers.is_good(reading.pair.other(suspicion.subject), suspicion.complaint) &&
           outliers.bears_out(reading, suspicion.subject, suspicion.complaint) == false;
  };
  return might_be_distant(outliers, suspicion) &&
         (outliers.norm(suspicion.subject, suspicion.complaint.value()).slow_share > 0.25 ||
          std::ranges::any_of(readings_.of_node[suspicion.subject], is_quick_with_its_like));
}

Judgement Scan::judge() const {
  Judgement judgement{Outliers(nodes_, groups_, quantities_, readings_, options_), trace_damage(readings_)};
  const Outliers& outliers = judgement.outliers;
  judgement.set_aside = dead_groups(outliers);
  std::set<size_t> aside;
  for (const Group& group : judgement.set_aside) aside.insert(group.begin(), group.end());
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (!is_in_scope(node) || aside.contains(node)) continue;
    for (const Complaint& in : outliers.complaints(node)) {
      const Suspicion suspicion{node, in};
      (!holds(outliers, suspicion)       ? judgement.unconfirmed
       : is_distant(outliers, suspicion) ? judgement.distant
                                         : judgement.confirmed)
          .push_back(suspicion);
    }
  }
  for (const Group& path : doubtful_paths(judgement)) {
    if (path.size() < readings_to_be_sure) continue;
    for (const Complaint& complaint : lasting_complaints(outliers, readings_, path))
      judgement.bad_paths.push_back({path.back(), complaint});
  }
  return judgement;
}

}  // namespace rdmabench::fleet
