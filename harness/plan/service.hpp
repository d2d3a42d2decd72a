#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/units.hpp"
#include "harness/plan/params.hpp"

namespace rdmabench {

struct Workload;

// Each lists its values in the order of its axis's words.
enum class Design { herd, ud_send, rc_send, rc_write, fetch_add };
enum class Strategy { send_output, write_output, read_output, send_input, read_input };

// How the messages in one direction travel, and so how they are noticed.
enum class Delivery {
  none,
  datagram,      // a UD SEND
  send,          // an RC SEND
  polled_write,  // a WRITE into a slot whose last byte is polled
};

// The clients of one thread.
struct ClientGroup {
  uint32_t rank = 0;  // counting only the clients' ranks, from 0
  uint32_t first_client = 0;
  uint32_t clients = 0;
};

// What the loops that have a server add to a Workload.
struct Service {
  Service() = default;
  explicit Service(const Params& params);

  uint32_t clients = 0;
  std::vector<ClientGroup> client_groups;
  uint32_t window = 1;
  uint32_t words = 1;

  Design design = Design::herd;
  uint64_t reply_size = 0;
  bool reply_inlined = false;
  std::optional<Duration> reply_timeout;

  Strategy strategy = Strategy::send_output;
  uint64_t input_size = 0;
  uint64_t output_size = 0;
  Duration compute_time{};  // at the end that computes

  bool server_computes() const { return strategy <= Strategy::read_output; }
  bool client_reads() const { return strategy == Strategy::read_output || strategy == Strategy::read_input; }
  uint64_t shipped_size() const { return server_computes() ? output_size : input_size; }
};

// A request or reply ends with a label of this size. A sequencer's has a number before that.
constexpr int64_t label_bytes = 8;
// A function-shipping client asks for these in turn. The count is odd and its RECVs are even, so that a
// buffer never holds the right answer already.
constexpr uint64_t shipping_keys = 3;

// Equal buffers, each on cache lines of its own.
struct BufferLayout {
  uint64_t slots = 0;
  uint64_t stride = 0;
};

// The queues and memory of one thread: a server's, or that of so many clients.
struct Outfit {
  Outfit(const Workload& workload, bool server, uint32_t clients);

  bool is_server;
  Delivery sends = Delivery::none;
  Delivery receives = Delivery::none;
  uint64_t send_bytes = 0;
  uint64_t receive_bytes = 0;
  bool inlined = false;

  uint32_t datagram_qps = 0;
  uint32_t connected_qps = 0;  // one for each pair of a client and a server's thread
  uint32_t send_depth = 0;
  uint32_t receive_depth = 0;

  BufferLayout outbox;
  BufferLayout inbox;

  uint32_t qps_of(Delivery carrier) const {
    return carrier == Delivery::none ? 0 : carrier == Delivery::datagram ? datagram_qps : connected_qps;
  }
  uint64_t send_completions() const { return uint64_t{qps_of(sends)} * send_depth; }
  uint64_t receive_completions() const { return uint64_t{qps_of(receives)} * receive_depth; }
  uint64_t bytes() const { return outbox.slots * outbox.stride + inbox.slots * inbox.stride; }

 private:
  void choose_carriers(const Workload& workload);
  void lay_out_memory(const Workload& workload, uint32_t clients);
};

}  // namespace rdmabench
