// A client sends a key, and needs the function's result for the input that the server keeps under it.

#include <endian.h>
#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/function_shipping/function.hpp"
#include "harness/kernels/client_server.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"

namespace rdmabench {
namespace {

// Its buffers are laid out by Outfit.
class Shipper : public Part {
 public:
  explicit Shipper(const Casting& casting)
      : Part(casting),
        outlets_(casting.workload, casting.endpoint, IBV_WR_SEND, false),
        inlets_(casting.workload, casting.endpoint) {}

 protected:
  const Service& service() const { return casting_.service(); }
  std::span<std::byte> input_at(std::byte* start) const { return {start, service().input_size}; }
  std::span<std::byte> output_at(std::byte* start) const { return {start, service().output_size}; }

  // A request, of no bytes if there is no region.
  struct Transfer {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    const Region* region = nullptr;
    std::span<const std::byte> bytes;
    Route route;
  };

  void post(size_t qp, PollGuard& guard, std::initializer_list<Transfer> list) {
    const Transfer* next = list.begin();
    outlets_.post(outlets_[qp], static_cast<int64_t>(list.size()), guard, [&](ibv_send_wr& request) {
      const auto& [opcode, region, bytes, route] = *next++;
      const bool inlined = region != nullptr && opcode != IBV_WR_RDMA_READ && casting_.outfit().inlined;
      route.aim(request);
      request.opcode = opcode;
      request.num_sge = region != nullptr ? 1 : 0;
      request.send_flags = IBV_SEND_SIGNALED | (inlined ? IBV_SEND_INLINE : 0);
      if (region != nullptr)
        *request.sg_list = {reinterpret_cast<uint64_t>(bytes.data()), static_cast<uint32_t>(bytes.size()),
                            region->local_key()};
    });
  }

  void calibrate(std::span<const std::byte> input, std::span<std::byte> output) {
    function_.calibrate(input, output, service().compute_time);
  }

  void describe_function(WorkerReport& report) const {
    if (service().compute_time == Duration::zero() || function_.time() <= service().compute_time) return;
    report.warnings.emplace_back(
        "reading the input and writing the output alone take longer than --compute allows, so the function "
        "took that long");
  }

  AddressedSendQueues outlets_;
  AddressedRecvQueues inlets_;
  ShippedFunction function_;
};

class ShippingServer : public Shipper {
 public:
  explicit ShippingServer(const Casting& casting) : Shipper(casting), outbox_(*casting.endpoint.outbox()) {
    for (uint64_t key = 0; key < shipping_keys; ++key)
      pattern_of(true, key).fill(input_at(outbox_.slot(key)));
    if (service().server_computes())
      calibrate(input_at(outbox_.slot(0)), output_at(outbox_.slot(shipping_keys)));
    for (size_t client = 0; client < service().clients; ++client) {
      const RegionName& inbox = casting.endpoint.peer(client).inbox;
      landings_.emplace_back(inbox.address + casting.workload.rx_depth * casting.outfit().outbox.stride,
                             inbox);
    }
  }

  void run(PollGuard& guard, const Limit& /*limit*/, const Announcement& announced) override {
    for (;;) {
      const auto completions = inlets_.poll();
      if (!completions.empty()) {
        answer(AddressedRecvQueues::receipt_of(completions.front()), guard);
        guard.busy();
      } else if (!outlets_.poll() && guard.idle() &&
                 announced.load(std::memory_order_acquire) != not_announced) {
        guard.set_patient(false);
        return outlets_.drain(guard);
      }
    }
  }

  void clear() override { inlets_.clear(0); }

  void check_and_report(const std::vector<SentCounts>& /*heard*/, std::span<WorkerReport> reports) override {
    describe_function(reports.front());
  }

 private:
  void answer(RecvSlot& receipt, PollGuard& guard) {
    const size_t client = receipt.inlet->index;
    uint64_t key = 0;
    std::memcpy(&key, receipt.end - sizeof key, sizeof key);
    key = le64toh(key);
    if (key >= shipping_keys)
      fail_check(fmt::format("a request came with the key {:#x}, which no client has", key));
    std::span<std::byte> shipped = input_at(outbox_.slot(key));
    if (service().server_computes()) {
      // The client's asking again shows that it has had all of the last output.
      const auto output = output_at(outbox_.slot(shipping_keys + client));
      function_(shipped, output);
      shipped = output;
    }
    const Transfer notice;
    if (service().strategy == Strategy::write_output) {
      post(client, guard, {{IBV_WR_RDMA_WRITE, &outbox_, shipped, landings_[client]}, notice});
    } else {
      post(client, guard, {service().client_reads() ? notice : Transfer{IBV_WR_SEND, &outbox_, shipped}});
    }
    inlets_.give_back(receipt);
  }

  const Region& outbox_;
  std::vector<Route> landings_;  // by client
};

class ShippingClient : public Shipper {
 public:
  explicit ShippingClient(const Casting& casting)
      : Shipper(casting),
        inbox_(*casting.endpoint.inbox()),
        landing_(inbox_.slot(casting.workload.rx_depth)),
        own_output_(output_at(inbox_.slot(casting.workload.rx_depth + 1))) {
    const RegionName& outbox = casting.endpoint.peer(0).outbox;
    for (uint64_t key = 0; key < shipping_keys; ++key) {
      pattern_of(true, key).fill(input_at(landing_));
      answers_.emplace_back(service().output_size);
      function_(input_at(landing_), answers_.back());
      const uint64_t slot =
          service().server_computes() ? shipping_keys + casting.client_group().first_client : key;
      sources_.emplace_back(outbox.address + slot * casting.outfit().inbox.stride, outbox);
    }
    if (!service().server_computes()) calibrate(input_at(landing_), own_output_);
  }

  void run(PollGuard& guard, const Limit& limit, const Announcement& /*announced*/) override {
    const Clock& clock = Clock::get();
    const Ticks first = clock.now();
    const Ticks deadline = deadline_of(limit, first);
    const bool checks_all = casting_.workload.checks_on_arrival();
    Ticks end = first;
    for (done_ = 0; done_ < limit.operations.value_or(UINT64_MAX) && (end < deadline || done_ == 0);
         ++done_) {
      key_ = (key_ + 1) % shipping_keys;
      guard.postpone();
      const Ticks start = clock.now();
      RecvSlot& receipt = obtain_result(guard);
      end = clock.now();
      latencies_.record(nearest_nanosecond(end - start, clock.ns_per_tick));
      if (casting_.workload.verify) check_result(checks_all ? service().output_size : sizeof(uint64_t));
      inlets_.give_back(receipt);
      outlets_.drain(guard);
      guard.busy();
    }
    ticks_ = end - first;
    statement_.messages = {{.count = done_}};
  }

  void clear() override {
    std::fill(inbox_.slot(0), inbox_.slot(casting_.outfit().inbox.slots), poison);
    latencies_.take();
  }

  void check_and_report(const std::vector<SentCounts>& /*heard*/, std::span<WorkerReport> reports) override {
    WorkerReport& report = reports.front();
    report.operations = report.sent = done_;
    report.lasted = duration_of(ticks_);
    report.latencies = latencies_.take();
    describe_function(report);
    if (!casting_.workload.verify) return;
    if (done_ > 0) check_result(service().output_size);
    report.count_checked(service().shipped_size(),
                         casting_.workload.checks_on_arrival() ? done_ : std::min<uint64_t>(done_, 1));
  }

 private:
  RecvSlot& obtain_result(PollGuard& guard) {
    const Region& outbox = *casting_.endpoint.outbox();
    const uint64_t key = htole64(key_);
    std::memcpy(outbox.slot(0), &key, sizeof key);
    post(0, guard, {{IBV_WR_SEND, &outbox, {outbox.slot(0), sizeof key}}});
    std::span<const ibv_wc> completions;
    while ((completions = inlets_.poll()).empty()) {
      if (!outlets_.poll()) guard.idle();
    }
    RecvSlot& receipt = AddressedRecvQueues::receipt_of(completions.front());
    const uint64_t size = service().shipped_size();
    if (service().client_reads()) {
      post(0, guard, {{IBV_WR_RDMA_READ, &inbox_, {landing_, size}, sources_[key_]}});
      outlets_.drain(guard);
    }
    const bool was_sent = !service().client_reads() && service().strategy != Strategy::write_output;
    result_ = was_sent ? receipt.end - size : landing_;
    if (service().server_computes()) return receipt;
    function_({result_, size}, own_output_);
    result_ = own_output_.data();
    return receipt;
  }

  void check_result(size_t bytes) const {
    const std::byte* wrong = std::mismatch(result_, result_ + bytes, answers_[key_].begin()).first;
    if (wrong != result_ + bytes)
      fail_check(fmt::format("byte {} of the function's result is wrong", wrong - result_));
  }

  const Region& inbox_;
  std::byte* landing_;
  std::span<std::byte> own_output_;
  std::vector<Route> sources_;                   // by key
  std::vector<std::vector<std::byte>> answers_;  // likewise
  const std::byte* result_ = nullptr;
  uint64_t key_ = 0;
  uint64_t done_ = 0;
  Ticks ticks_ = 0;
  HistogramRecorder latencies_;
};

}  // namespace

std::unique_ptr<Part> make_shipping_part(const Casting& casting) {
  if (casting.outfit().is_server) return std::make_unique<ShippingServer>(casting);
  return std::make_unique<ShippingClient>(casting);
}

}  // namespace rdmabench
