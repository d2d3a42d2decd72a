#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/characterize/experiment.hpp"

namespace rdmabench::characterize {
namespace {

struct Verb {
  const char* detail;
  std::string words;
  const char* op;
  std::string transport;
  int64_t size;
};

// The first is the finding's own.
std::vector<Verb> verbs_of(const Ends& ends) {
  const Transport& usual = ends.own.usual_transport();
  std::vector<Verb> verbs = {{"write_ns", "WRITE", "write", usual.name, 1},
                             {"read_round_trip_ns", "READ", "read", usual.name, 1},
                             {"send_ns", "SEND", "send", usual.name, 1},
                             {"ud_send_ns", "UD SEND", "send", "ud", 1},
                             {"uc_write_ns", "UC WRITE", "write", "uc", 1},
                             {"write_imm_ns", "WRITE with immediate data", "write-imm", usual.name, 1},
                             {"fetch_add_round_trip_ns", "fetch-add", "fetch-add", usual.name, 8}};
  // Without order, nothing shows when a plain WRITE has landed.
  if (!usual.ordered) verbs.front() = {"send_ns", usual.title() + " SEND", "send", usual.name, 1};
  return verbs;
}

bool is_round_trip(const Trial& trial) {
  return trial.result.latency_kind == "round_trip";
}

class LatencyExperiment : public Experiment {
 public:
  explicit LatencyExperiment(Scheduler& scheduler)
      : scheduler_(scheduler), verbs_(verbs_of(scheduler.ends())) {}

  std::string subject() const override { return "latency"; }

  // The other verbs wait until the other experiments have had a first look.
  void survey() override {
    for (size_t index = 0; index < verbs_.size(); ++index) {
      Trial& trial = enter(index);
      if (scheduler_.measure({&trial}, glance) || trial.can_run()) break;
    }
    if (const Trial* trial = first_measured())
      scheduler_.fit_phases_to(trial->value(Statistic::least_latency) * (is_round_trip(*trial) ? 1 : 2));
  }

  void refine() override {
    for (size_t index = 0; index < verbs_.size(); ++index) enter(index);
    scheduler_.measure(trials_, steady);
  }

  void revisit() override { scheduler_.repeat_once_more(first_measured()); }

  void conclude(Conclusions& conclusions) const override {
    Finding finding{"base_latency_ns", "Base latency", FindingUnit::ns};
    const Trial* own = trials_.empty() ? nullptr : trials_.front();
    if (own != nullptr && own->has_samples()) {
      finding.take_value(*own, Statistic::median_latency);
      finding.text =
          fmt::format("A 1 B {} takes {} one way.", verbs_.front().words, format_time(*finding.value));
    } else {
      finding.not_found(why_unmeasured(own));
    }
    add_other_verbs(finding);
    conclusions.findings.push_back(std::move(finding));
  }

 private:
  Trial& enter(size_t index) {
    if (index == trials_.size()) {
      const Verb& verb = verbs_.at(index);
      const Spec spec{"latency", {{"op", verb.op}, {"transport", verb.transport}}};
      trials_.push_back(&scheduler_.enter(spec.with("size", verb.size)));
    }
    return *trials_[index];
  }

  const Trial* first_measured() const {
    const auto found = std::ranges::find_if(trials_, &Trial::has_samples);
    return found == trials_.end() ? nullptr : *found;
  }

  void add_other_verbs(Finding& finding) const {
    std::vector<std::string> one_way;
    std::vector<std::string> round_trips;
    for (size_t index = 1; index < verbs_.size(); ++index) {
      if (index >= trials_.size() || !trials_[index]->has_samples()) {
        finding.note(verbs_[index].detail, {});
        continue;
      }
      const Trial& trial = *trials_[index];
      const double latency = trial.value(Statistic::median_latency);
      finding.note(verbs_[index].detail, latency);
      if (&trial == trials_.front()) continue;
      finding.cite({trial.result.name});
      (is_round_trip(trial) ? round_trips : one_way)
          .push_back(fmt::format("{} {}", verbs_[index].words, format_time(latency)));
    }
    if (!one_way.empty()) finding.text += fmt::format(" One way: {}.", fmt::join(one_way, ", "));
    if (!round_trips.empty())
      finding.text += fmt::format(" There and back: {}.", fmt::join(round_trips, ", "));
  }

  Scheduler& scheduler_;
  std::vector<Verb> verbs_;
  std::vector<Trial*> trials_;  // in the order of the verbs
};

}  // namespace

std::unique_ptr<Experiment> latency_experiment(Scheduler& scheduler) {
  return std::make_unique<LatencyExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
