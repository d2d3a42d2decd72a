#include "tools/search/fixed_cost.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rdmabench::search {
namespace {

class CostCheck {
 public:
  CostCheck(Ledger& ledger, Probe& probe, Find& find)
      : ledger_(ledger), space_(ledger.space()), probe_(probe), find_(find), witness_(find.witness) {}

  bool run() {
    if (is_large()) return true;
    // On a NIC that has shown such costs, one more is the likeliest answer, and that needs no lighter load.
    const bool expects_cost = std::ranges::any_of(ledger_.trials(), &Trial::has_fixed_cost);
    if (!expects_cost) leave_the_caches();
    if (witness_[Dim::transport] == ud && needs_ud()) return true;
    const Load padded = padded_witness();
    if (padded[Dim::size] <= witness_[Dim::size]) return !may_miss_in_caches(witness_);
    // The anomaly that covers the larger messages will be among this one's untested ends.
    if (probe_.is_masked(padded) && !may_miss_in_caches(witness_)) return true;
    if (probe_.is_masked(padded) || !probe_.is_newly_slow(padded)) {
      if (is_flat()) return needs_deep_receive_queues();
      return leave_the_caches() ? run() : has_step(padded) || needs_deep_receive_queues();
    }
    // Under a fixed cost, messages that are still too small to hide it would take no longer.
    constexpr double longer = 1.3;
    if (ledger_.verdict(padded).seconds < longer * ledger_.verdict(witness_).seconds) return false;
    witness_ = padded;
    return true;
  }

 private:
  bool leave_the_caches() {
    const Load light = witness_.with(Dim::qps, 1).with(Dim::regions, 1);
    if (!may_miss_in_caches(witness_) || probe_.is_masked(light) || !probe_.is_newly_slow(light))
      return false;
    witness_ = light;
    return true;
  }

  // No cache costs a request as long as these hold the link.
  bool is_large() const {
    constexpr double long_on_link = 10e-6;
    const double size = witness_.mean_size();
    return size >= 256 * kibibyte ||
           (size >= 32 * kibibyte && ledger_.peaks().link_seconds(witness_) >= long_on_link);
  }

  // The size at which the link alone would take that share of the time that a request now takes.
  double size_to_fill(double share) const {
    const double seconds = share * ledger_.verdict(witness_).seconds;
    auto size = static_cast<double>(witness_[Dim::size]);
    // The two sizes of a mix do not grow in proportion, so this takes a few steps.
    for (int step = 0; step < 3; ++step)
      size *= seconds / ledger_.peaks().link_seconds(
                            witness_.with(Dim::size, std::llround(std::clamp(size, 8.0, 1e9))));
    return std::clamp(size, 8.0, 1e9);
  }

  // Sending it takes about as long as the witness took, so it may be over the usual allowance.
  Load padded_witness() const {
    const int64_t limit = witness_[Dim::transport] == ud ? space_.mtu : space_.most_size;
    const auto needed = static_cast<uint64_t>(std::min(size_to_fill(1.2), static_cast<double>(limit)));
    Load padded = witness_.with(Dim::size, std::min(static_cast<int64_t>(std::bit_ceil(needed)), limit));
    while (space_.burden(padded) > 2 && padded[Dim::size] > witness_[Dim::size]) padded[Dim::size] /= 2;
    while (padded.mean_size() < 64 * kibibyte && 2 * padded[Dim::size] <= limit &&
           2 * space_.burden(padded) <= 1)
      padded[Dim::size] *= 2;
    return padded;
  }

  // A datagram cannot be padded beyond the MTU, but the same SENDs on RC can, and they miss in the same
  // caches.
  bool needs_ud() {
    const Load connected = witness_.with(Dim::transport, rc);
    if (!space_.is_valid(connected) || probe_.is_masked(connected)) return false;
    const Verdict verdict = probe_.examine(connected);
    if (!verdict.share || verdict.excuse) return false;
    if (ledger_.verdict(witness_).share >= slow_share * std::min(*verdict.share, 1.0)) {
      if (verdict.has(Symptom::slow)) witness_ = connected;
      return false;
    }
    find_.edges.push_back({Dim::transport, witness_, connected});
    return true;
  }

  // Under a fixed cost, messages that still leave the link idle take just as long as the witness's.
  bool is_flat() {
    constexpr double tolerance = 1.12;
    const Load larger = witness_.with(Dim::size, std::llround(size_to_fill(0.7)));
    if (8 * larger[Dim::size] < 10 * witness_[Dim::size] || !space_.is_valid(larger)) return false;
    const double ratio = probe_.examine(larger).seconds / ledger_.verdict(witness_).seconds;
    // A mix's large messages may come in bursts, which the link then holds up.
    return ratio > 1 / tolerance && ratio < (witness_[Dim::mixed_sizes] != 0 ? 1.25 : tolerance);
  }

  bool has_step(const Load& padded) {
    const double seconds = ledger_.verdict(witness_).seconds;
    probe_.examine(padded);
    const auto edge = probe_.find_step({Dim::size, witness_, padded}, [&](const Load& load) {
      const Verdict verdict = probe_.examine(load);
      if (!verdict.share || verdict.excuse) return Answer::unclear;
      return probe_.is_newly_slow(load) && verdict.seconds > 0.8 * seconds ? Answer::shows : Answer::clear;
    });
    if (!edge) return false;
    witness_ = edge->inside;
    find_.edges.push_back(*edge);
    return true;
  }

  // A fixed cost that a shorter queue of RECVs halves is worth knowing of: nobody expects depth to hurt.
  bool needs_deep_receive_queues() {
    const Load shallow = witness_.with(Dim::depth, std::max<int64_t>(witness_[Dim::postlist], 16));
    if (witness_[Dim::op] != send_op || witness_[Dim::depth] < 4 * shallow[Dim::depth]) return false;
    const double seconds = ledger_.verdict(witness_).seconds;
    const auto question = [&](const Load& load) {
      const Verdict verdict = probe_.examine(load);
      if (!verdict.share || verdict.excuse) return Answer::unclear;
      return verdict.seconds < seconds / 2 ? Answer::clear : Answer::shows;
    };
    if (question(shallow) != Answer::clear) return false;
    find_.is_fixed_cost = true;
    find_.edges.push_back(probe_.bisect({Dim::depth, witness_, shallow}, question));
    return true;
  }

  Ledger& ledger_;
  const Space& space_;
  Probe& probe_;
  Find& find_;
  Load& witness_;
};

}  // namespace

bool rule_out_fixed_cost(Ledger& ledger, Probe& probe, Find& find) {
  return CostCheck(ledger, probe, find).run();
}

}  // namespace rdmabench::search
