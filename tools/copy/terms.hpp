#pragma once

#include <string>
#include <vector>

#include "harness/run/messages.hpp"
#include "tools/copy/label.hpp"
#include "tools/copy/root.hpp"

namespace rdmabench {

// What a client and an agent tell each other about a copy. It takes one step after the ports are agreed: the
// client sends its CopyTerms, the agent a CopyWelcome, the chunks flow, and the agent sends a CopyReceipt.

// The buffers at each end.
struct PoolShape {
  uint32_t streams = 4;
  uint32_t depth = 6;  // buffers for each stream
  uint64_t chunk = 256 * kibibyte;

  static constexpr uint32_t most_streams = 64;
  static constexpr uint32_t most_depth = 256;
  static constexpr uint64_t least_chunk = 4 * kibibyte;  // holds a link's target
  static constexpr uint64_t most_chunk = 256 * mebibyte;

  uint64_t stride() const { return round_up(chunk, 4 * kibibyte) + label_room; }
  uint64_t bytes() const { return stride() * streams * depth; }
  uint64_t offset_of(uint32_t stream, uint64_t number) const {
    return (uint64_t{stream} * depth + number % depth) * stride();
  }
};

struct CopyTerms {
  PoolShape pool;
  NamedValues connection;  // the values in force, as for a stream
  uint64_t seed = 0;
  bool checksums = true;
  bool discards = false;
  Placing placing;
  PortChoice port;
  std::vector<EndpointInfo> endpoints;  // by stream
};

struct CopyWelcome {
  bool keeps_names = true;
  std::vector<EndpointInfo> endpoints;
};

// All that it counts is verified and on disk.
struct CopyReceipt {
  CopyCounts counts;
  StreamTimes times;
};

void send_terms(Rendezvous& rendezvous, const CopyTerms& terms);
void send_welcome(Rendezvous& rendezvous, const CopyWelcome& welcome);
void send_receipt(Rendezvous& rendezvous, const CopyReceipt& receipt);

// These throw Failure for a message of the wrong shape.
CopyTerms await_terms(Rendezvous& rendezvous);
CopyWelcome await_welcome(Rendezvous& rendezvous);
CopyReceipt await_receipt(Rendezvous& rendezvous);

}  // namespace rdmabench
