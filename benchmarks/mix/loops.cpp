#include "benchmarks/mix/loops.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/mix/request_timer.hpp"
#include "harness/kernels/open_loop.hpp"
#include "harness/kernels/receive_loop.hpp"
#include "harness/kernels/window_loop.hpp"

namespace rdmabench::mix {
namespace {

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

}  // namespace

std::unique_ptr<Kernel> make_closed_loop(Worker& worker) {
  return make_end<ClosedSource>(worker);
}

std::unique_ptr<Kernel> make_open_loop(Worker& worker) {
  return make_end<OpenSource>(worker);
}

}  // namespace rdmabench::mix
