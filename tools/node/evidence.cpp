#include "tools/node/evidence.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench::node {
namespace {

std::string against(double value, double best, const std::string& whose) {
  return fmt::format("{} against {} {} ({:+.0f}%)", bits_text(value), bits_text(best), whose,
                     100 * (value / best - 1));
}

// The paths on which the complaints' other hops did better. The same port's say most, and come first.
std::vector<fleet::PartnerReading> alibis_of(const Layout& layout, const std::vector<Complaint>& complaints) {
  std::vector<fleet::PartnerReading> alibis;
  for (const bool of_same_port : {true, false}) {
    for (const Complaint& complaint : complaints) {
      for (const Load& load : complaint.alibis) {
        const std::string name = name_of_trial(layout, *load.trial);
        if (of_same_port == (load.trial->front().port == complaint.path.port) &&
            std::ranges::count(alibis, name, &fleet::PartnerReading::node) == 0)
          alibis.push_back({name, load.rate, std::nullopt, true});
      }
    }
  }
  return alibis;
}

std::string which_way(const Layout& layout, size_t hop, const std::vector<Complaint>& complaints) {
  unsigned always = Use::reads | Use::writes;
  for (const Complaint& complaint : complaints) {
    const std::vector<Use> uses = layout.uses(complaint.path);
    always &= std::ranges::find(uses, hop, &Use::hop)->ways;
  }
  return always == Use::reads    ? " when a port reads from it"
         : always == Use::writes ? " when a port writes to it"
                                 : "";
}

// "it", or what within the part.
std::string subject_of(const Hop& hop) {
  return hop.kind <= Hop::Kind::gpu || hop.kind == Hop::Kind::between_sockets ? "it" : hop.what;
}

fleet::Evidence evidence_alone(const Grading& grading, size_t hop, const std::vector<Complaint>& complaints) {
  const Layout& layout = grading.layout();
  const Complaint& worst = *std::ranges::min_element(complaints, {}, [](const Complaint& one) {
    return one.standing->rate / one.standing->best.value_or(1);
  });
  const Standing& standing = *worst.standing;
  const bool is_slow = standing.grade == Grade::slow;
  const bool fails = standing.grade == Grade::failing;
  fleet::Evidence evidence{.kind = is_slow ? "slow" : fails ? "failing" : "damaging"};
  for (const Complaint& one : complaints) {
    evidence.partners.push_back({layout.name_of(one.path),
                                 is_slow ? std::optional(one.standing->rate) : std::nullopt,
                                 is_slow ? std::nullopt : std::optional(one.standing->cause)});
  }
  evidence.text =
      fmt::format("{} {}{}{} {}: {}", subject_of(layout.hops()[hop]),
                  is_slow ? "is slow"
                  : fails ? "fails"
                          : "damages data",
                  which_way(layout, hop, complaints),
                  complaints.size() == 1 ? ", with" : fmt::format(" on {} paths, such as", complaints.size()),
                  layout.name_of(worst.path), describe_complaint(worst));
  const auto alibis = alibis_of(layout, complaints);
  evidence.partners.insert(evidence.partners.end(), alibis.begin(), alibis.end());
  if (!alibis.empty())
    evidence.text +=
        fmt::format("; but {} reaches {}", alibis.front().node, bits_text(*alibis.front().value));
  if (!is_slow) return evidence;
  evidence.quantity = layout.kind_of(worst.path);
  evidence.metric = "bits_per_second";
  evidence.value = standing.rate;
  evidence.best = standing.best;
  evidence.limit = standing.limit;
  return evidence;
}

fleet::Evidence evidence_together(const Grading& grading, size_t hop,
                                  const std::vector<Complaint>& complaints) {
  const Layout& layout = grading.layout();
  const Trial& trial = *complaints.front().trial;
  const double load = grading.load_on(trial, hop);
  const double expected = grading.expected_on(trial, hop);
  fleet::Evidence evidence{
      .kind = "slow",
      .text = fmt::format("{} is slow with {}: {}", subject_of(layout.hops()[hop]),
                          name_of_trial(layout, grading.paths_with(trial, hop)),
                          against(load, expected, "expected from their separate rates and the PCIe layout")),
      .quantity = "all-" + layout.kind_of(trial.front()),
      .metric = "bits_per_second",
      .value = load,
      .limit = (1 - grading.criteria().margin) * expected,
      .best = expected};
  for (const Complaint& one : complaints) {
    if (one.trial == &trial) evidence.partners.push_back({layout.name_of(one.path), one.standing->rate});
  }
  if (const Load other = grading.most_through_others(hop); other.rate > load) {
    evidence.partners.push_back({name_of_trial(layout, *other.trial), other.rate, std::nullopt, true});
    evidence.text += "; a similar part carries " + bits_text(other.rate);
  }
  return evidence;
}

}  // namespace

std::string bits_text(double bits_per_second) {
  return format_rate(bits_per_second, "b/s");
}

std::string name_of_trial(const Layout& layout, const Trial& trial) {
  if (trial.size() == 1) return layout.name_of(trial.front());
  std::vector<std::string> ports;
  for (const Path& path : trial) ports.push_back(layout.parts()[path.port].id);
  return fmt::format("{} at once in {} memory", fmt::join(ports, ", "),
                     layout.gpu_on(trial.front()) ? "GPU" : "host");
}

std::string describe_complaint(const Complaint& complaint) {
  const Standing& standing = *complaint.standing;
  if (standing.grade != Grade::slow) return standing.cause;
  return against(
      standing.rate, standing.best.value(),
      complaint.is_together() ? "that it should keep when other ports run too" : "on similar paths");
}

std::vector<fleet::Evidence> evidence_against(const Grading& grading, const Blame& blame) {
  const Layout& layout = grading.layout();
  const Hop& hop = layout.hops()[blame.hop];
  std::vector<fleet::Evidence> all;
  if (hop.is_trained_low()) {
    all.push_back({"degraded", fmt::format("{} runs at {}{}, and both its ends can do {}",
                                           hop.kind == Hop::Kind::uplink ? hop.what : "its PCIe link",
                                           hop.trained->text(), blame.is_trained_low ? "" : " when idle",
                                           hop.designed->text())});
  }
  std::map<std::pair<bool, Grade>, std::vector<Complaint>> by_kind;
  for (const Complaint& one : blame.complaints)
    by_kind[{one.is_together(), one.standing->grade}].push_back(one);
  for (const auto& [kind, complaints] : by_kind)
    all.push_back((kind.first ? evidence_together : evidence_alone)(grading, blame.hop, complaints));
  if (blame.is_redirected) {
    all.back().text +=
        "; a port under another switch reaches that GPU as fast, so this traffic seems to go through the CPU "
        "socket; check whether ACS is on";
  }
  std::vector<std::string> rivals;
  for (const size_t rival : blame.rivals)
    add_once(rivals, layout.parts()[layout.hops()[rival].parts.front()].name);
  if (!rivals.empty() && !hop.is_trained_low()) {
    all.back().text += fmt::format(
        blame.is_redirected ? fmt::runtime("; {} would look the same if it had just that rate")
                            : fmt::runtime("; the cause could also be {}, since no path separates the two"),
        fmt::join(rivals, " or "));
  }
  return all;
}

}  // namespace rdmabench::node
