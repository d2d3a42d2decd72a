#include "benchmarks/mix/loops.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "benchmarks/mix/draw.hpp"
#include "common/metrics.hpp"
#include "harness/kernels/open_loop.hpp"
#include "harness/kernels/receive_loop.hpp"
#include "harness/kernels/window_loop.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench::mix {
namespace {

struct Amount {
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

// `what` is "posted" or "arrived".
std::pair<std::string, std::string> count_names(const std::string& what, size_t of_class) {
  const std::string name = name_of_class(of_class) + '_' + what;
  return {name, name + "_bytes"};
}

void report_amounts(WorkerReport& report, const std::string& what, const std::vector<Amount>& amounts) {
  for (size_t index = 0; index < amounts.size(); ++index) {
    const auto [messages, bytes] = count_names(what, index);
    report.counts[messages] = amounts[index].messages;
    report.counts[bytes] = amounts[index].bytes;
  }
}

// What a source knows of its classes.
class ClassFigures {
 public:
  ClassFigures(const Draw& draw, const PairShape& shape)
      : draw_(draw), recorders_(draw.lap().classes.size()) {
    const uint64_t ring = round_up(draw.lap().requests.size(), std::lcm(shape.postlist, shape.signal_every));
    for (uint64_t place = shape.signal_every - 1; place < ring; place += shape.signal_every)
      of_signalled_.push_back(&recorders_[draw.request(0, place).of_class]);
    of_signalled_.push_back(nullptr);
  }

  // The recorder of each signalled request in a lap, and then null.
  HistogramRecorder* const* of_signalled() const { return of_signalled_.data(); }

  void clear() {
    for (HistogramRecorder& recorder : recorders_) recorder.take();
  }

  void report(Worker& worker) {
    const Lap& lap = draw_.lap();
    WorkerReport& report = worker.report();
    std::vector<Amount> posted(lap.classes.size());
    for (size_t qp = 0; qp < worker.sent_counts.words.size(); ++qp) {
      draw_.for_each_posted(qp, worker.sent_counts.words[qp],
                            [&](uint64_t /*place*/, const Request& drawn, uint64_t times) {
                              posted[drawn.of_class].messages += times;
                              posted[drawn.of_class].bytes += times * drawn.size;
                            });
    }
    report_amounts(report, "posted", posted);
    if (!worker.workload().is_check_run() && !has_the_shares(posted, report.sent)) {
      report.warnings.emplace_back(
          "a repetition was too short for each class to get its share, to within a tenth of that; raise "
          "--duration or "
          "--iterations");
    }
    for (size_t index = 0; index < lap.classes.size(); ++index) {
      Histogram latencies = recorders_[index].take();
      if (!lap.classes[index].is_oversampled) report.latencies.merge(latencies);
      if (!lap.is_sequence) report.other_times[name_of_class(index) + "_latency"] = std::move(latencies);
    }
  }

 private:
  bool has_the_shares(const std::vector<Amount>& posted, uint64_t all) const {
    const double laps = static_cast<double>(all) / static_cast<double>(draw_.lap().requests.size());
    return std::ranges::equal(draw_.lap().classes, posted, [&](const Class& each, const Amount& amount) {
      const double due = static_cast<double>(each.count) * laps;
      return std::abs(static_cast<double>(amount.messages) - due) <= due / 10;
    });
  }

  const Draw& draw_;
  QuotaVector<HistogramRecorder> recorders_;
  std::vector<HistogramRecorder*> of_signalled_;
};

// Times each signalled request, from the poll that made room for it to the one that finds it complete. So one
// clock reading serves all the completions and posts of a poll.
class RequestTimer : public Unwatched {
 public:
  RequestTimer(const PairQueues& queues, const Draw& draw, const ClassFigures& figures)
      : first_queue_(queues.senders.data()),
        signal_every_(queues.shape.signal_every),
        mask_(std::bit_ceil(queues.shape.depth / signal_every_ + 1) - 1),
        first_recorder_(figures.of_signalled()),
        draw_(draw),
        times_((mask_ + 1) * queues.senders.size()),
        qps_(queues.senders.size()) {}

  // After the queues have begun their phase.
  void restart() {
    for (size_t qp = 0; qp < qps_.size(); ++qp) {
      qps_[qp] = {&times_[qp * (mask_ + 1)], first_recorder_ + draw_.start_of(qp) / signal_every_,
                  first_queue_[qp].sent() + signal_every_};
    }
  }

  void start(Ticks time) { now_ = time; }
  void read_clock() { now_ = clock_.now(); }

  void refilled(const PrebuiltSendQueue& queue, int64_t completions) {
    Qp& qp = qps_[&queue - first_queue_];
    // The request that ends a phase out of turn is not timed.
    for (const uint64_t end = std::min(qp.completed + completions, qp.posted); qp.completed != end;
         ++qp.completed) {
      (*qp.recorder)->record(nearest_nanosecond(now_ - qp.posted_at[qp.completed & mask_], ns_per_tick_));
      if (*++qp.recorder == nullptr) qp.recorder = first_recorder_;
    }
    for (const uint64_t sent = queue.sent(); qp.next_signal <= sent; qp.next_signal += signal_every_)
      qp.posted_at[qp.posted++ & mask_] = now_;
  }

 private:
  // It counts signalled requests.
  struct Qp {
    Ticks* posted_at = nullptr;
    HistogramRecorder* const* recorder = nullptr;  // of the next to complete
    uint64_t next_signal = 0;  // the queue's count of all requests once the next is posted
    uint64_t posted = 0;
    uint64_t completed = 0;
  };

  const Clock& clock_ = Clock::get();
  double ns_per_tick_ = clock_.ns_per_tick;
  Ticks now_ = 0;
  const PrebuiltSendQueue* first_queue_;
  uint64_t signal_every_;
  uint64_t mask_;
  HistogramRecorder* const* first_recorder_;
  const Draw& draw_;
  QuotaVector<Ticks> times_;
  QuotaVector<Qp> qps_;
};

class ClosedSource final : public PairKernel {
 public:
  ClosedSource(Worker& worker, const std::shared_ptr<const Draw>& draw)
      : PairKernel(worker, shape_of(worker.workload(), draw->lap()), draw),
        steps_(draw->lap().steps),
        figures_(*draw, shape_),
        timer_(queues_, *draw, figures_) {
    warn_if_completions_come_early();
  }

  void reset() override {
    PairKernel::reset();
    figures_.clear();
  }

  void check() override {
    PairKernel::check();
    figures_.report(worker_);
  }

 private:
  void prepare_source(const Limit& limit) override {
    prepare_window(queues_, limit, steps_);
    timer_.restart();
  }

  PhaseResult run_source(const Limit& limit) override {
    PollGuard& guard = worker_.guard();
    // A completion on UC or UD does not mean that anything arrived, so there is nothing to time.
    if (!shape_.reliable()) return keep_window(queues_, guard, limit);
    const auto is_over = [&](Ticks start) { return guard.now() >= deadline_of(limit, start); };
    const PhaseResult requests = post_until(queues_, guard, is_over, timer_);
    return {.operations = requests.operations / steps_,
            .ticks = requests.ticks + queues_.await_delivery(guard)};
  }

  PhaseResult run_in_background() override { return keep_window_in_background(queues_, worker_); }

  uint64_t steps_;
  ClassFigures figures_;
  RequestTimer timer_;
};

class OpenSource final : public OpenLoop {
 public:
  OpenSource(Worker& worker, const std::shared_ptr<const Draw>& draw)
      : OpenLoop(worker, shape_of(worker.workload(), draw->lap()), draw),
        start_(draw->start_of(0)),
        figures_(*draw, shape_) {
    expect_of_plan(shape_.qps == 1 && shape_.postlist == 1 && shape_.signal_every == 1);
  }

  void reset() override {
    OpenLoop::reset();
    figures_.clear();
  }

  void check() override {
    OpenLoop::check();
    figures_.report(worker_);
  }

 private:
  void prepare_source(const Limit& /*limit*/) override { prepare_window(queues_, {}); }

  PhaseResult run_source(const Limit& limit) override {
    HistogramRecorder* const* first = figures_.of_signalled();
    return run_on_schedule(limit, [first, next = first + start_](uint64_t nanoseconds) mutable {
      (*next)->record(nanoseconds);
      if (*++next == nullptr) next = first;
    });
  }

  uint64_t start_;
  ClassFigures figures_;
};

// On UC and UD only the target knows which classes got through.
class Target final : public PairKernel {
 public:
  Target(Worker& worker, const std::shared_ptr<const Draw>& draw)
      : PairKernel(worker, shape_of(worker.workload(), draw->lap()), draw), classes_(draw->lap().classes) {}

  void check() override {
    PairKernel::check();
    report_amounts(worker_.report(), "arrived", arrived_);
  }

 private:
  PhaseResult run_source(const Limit& /*limit*/) override { return {}; }

  uint64_t run_target() override {
    if (shape_.reliable()) return PairKernel::run_target();
    arrived_.assign(classes_.size(), {});
    const uint32_t header = shape_.transport->header_bytes;
    return receive_messages(queues_, worker_.guard(), worker_.sync().expected, [&](const ibv_wc& arrival) {
      const Op op = arrival.opcode == IBV_WC_RECV_RDMA_WITH_IMM ? Op::write_imm
                    : (arrival.wc_flags & IBV_WC_WITH_IMM) != 0 ? Op::send_imm
                                                                : Op::send;
      const uint32_t size = arrival.byte_len - header;
      const auto own = std::ranges::find_if(classes_, [&](const Class& each) {
        return each.op == op && each.smallest <= size && size <= each.largest;
      });
      if (own == classes_.end()) [[unlikely]]
        fail_check(fmt::format("a {} of {} B arrived, which the mix does not have", to_text(op), size));
      Amount& amount = arrived_[own - classes_.begin()];
      ++amount.messages;
      amount.bytes += size;
    });
  }

  const std::vector<Class>& classes_;
  std::vector<Amount> arrived_;
};

template <typename Source>
std::unique_ptr<Kernel> make_end(Worker& worker) {
  const auto draw = std::make_shared<const Draw>(worker);
  if (worker.is_source()) return std::make_unique<Source>(worker, draw);
  return std::make_unique<Target>(worker, draw);
}

// Those of each class, and then their sum.
std::vector<Amount> sum_amounts(Reports reports, const std::string& what, size_t classes) {
  std::vector<Amount> amounts;
  Amount all;
  for (size_t index = 0; index < classes; ++index) {
    const auto [messages, bytes] = count_names(what, index);
    amounts.push_back({sum_of(reports, messages), sum_of(reports, bytes)});
    all = {all.messages + amounts.back().messages, all.bytes + amounts.back().bytes};
  }
  if (all.messages == 0)
    throw Failure("a rank's report lacks its classes; run the same version at both ends");
  amounts.push_back(all);
  return amounts;
}

}  // namespace

std::unique_ptr<Kernel> make_closed_loop(Worker& worker) {
  return make_end<ClosedSource>(worker);
}

std::unique_ptr<Kernel> make_open_loop(Worker& worker) {
  return make_end<OpenSource>(worker);
}

void add_class_metrics(const Workload& workload, Reports reports, Tally& tally) {
  const Lap lap(workload.params);
  Metrics& metrics = tally.metrics;
  const auto per_operation = [&](uint64_t amount, const Amount& all) {
    return static_cast<double>(amount) * lap.steps / static_cast<double>(all.messages);
  };
  const std::vector<Amount> posted = sum_amounts(reports, "posted", lap.classes.size());
  if (metrics.contains("sent_ops_per_second"))
    metrics["sent_bits_per_second"] =
        *metrics["sent_ops_per_second"] * 8 * per_operation(posted.back().bytes, posted.back());
  const std::vector<Amount> done =
      workload.reliable() ? posted : sum_amounts(reports, "arrived", lap.classes.size());
  const Amount& all = done.back();
  const double rate = *metrics.at("ops_per_second");
  tally.bytes = std::llround(static_cast<double>(tally.operations) * per_operation(all.bytes, all));
  metrics["bits_per_second"] = rate * 8 * per_operation(all.bytes, all);
  for (size_t index = 0; !lap.is_sequence && index < lap.classes.size(); ++index) {
    const std::string name = name_of_class(index);
    metrics[name + "_share_ratio"] = per_operation(done[index].messages, all);
    metrics[name + "_ops_per_second"] = rate * per_operation(done[index].messages, all);
    metrics[name + "_bits_per_second"] = rate * 8 * per_operation(done[index].bytes, all);
  }
}

}  // namespace rdmabench::mix
