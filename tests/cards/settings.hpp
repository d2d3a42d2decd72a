// The card's environment variables. A switch is 0 or 1.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace cards {

// CARD_FAULT=KIND:N. It counts all the requests that its process posts, credits and trials included.
struct Fault {
  enum class Kind {
    none,
    damage,  // flips a byte in every Nth message that has data
    error,   // the Nth request completes with a remote access error
    stall,   // nothing completes after N requests, except by flushing
    // The card's own thread completes at most one request every N nanoseconds. A doorbell takes tens of
    // microseconds here, so a sender waits only from about 100000 up.
    pace,
  };
  Kind kind = Kind::none;
  uint64_t number = 0;
};

// CARD_COUNT=UNIT:SKIP,SPAN[,THREAD] counts one thread's instructions for SPAN requests after its first SKIP.
// SPAN should be a whole number of the loop's rounds. meter.hpp has the method.
struct CountOrder {
  // What counts as a request.
  enum class Unit {
    sends,  // a WQE posted: for a sender, a server that replies, or READ latency
    // A WQE posted, after which the thread is held until the answer is there: for either end of a ping-pong.
    // On DC and XRC the answer is any arrival at a QP that the same thread made.
    turns,
    // A RECV posted by the thread that made the QP or XRC SRQ. The thread is first held until all that it
    // will take has arrived. With a SKIP of 0 its batches are the same in every run. On UC and UD the sender
    // needs CARD_LOSSLESS=1.
    receives,
  };
  Unit unit = Unit::sends;
  uint64_t skip = 0;
  uint64_t span = 0;
  uint64_t thread = 1;  // threads are numbered in the order in which they get halfway through `skip`
};

// CARD_LACKS=LIST makes an older card: EFA without read or write, a ConnectX without dc, streams or xrc.
enum class Feature { read, write, dc, streams, xrc };

struct Settings {
  // on-card sets these two. `fabric` is empty for a fabric of this process alone.
  std::string model;
  std::string fabric;
  // CARD_SITES=FILE: CARD_COUNT lists there every address that it counted.
  std::string sites_file;
  // CARD_DATA_DIRECT=PATH: the card has a data-direct PCI function, with this path below /sys. It needs
  // rdma-core 54 or later.
  std::string data_direct;
  // CARD_DMA_BUF=0: the kernel has no dma-buf regions, and answers EPROTONOSUPPORT.
  bool dma_buf = true;
  // CARD_LOG=1: notes on refused calls and exhausted retries, and a line for each QP as it is destroyed.
  // There `wqe_bytes` is a mean, `register` is the doorbell register's page and place, and `shared=1` says
  // that another live QP rang the same one. On SRD, `overtaken`, `late_cqes` and `torn` count the requests
  // that arrived after a later one, that completed after a later one, and whose last word landed first.
  bool log = false;
  // CARD_LOSSLESS=1: a UC or UD message waits for a RECV, in place of being dropped.
  bool lossless = false;
  // CARD_TIME=1: prints a sender's CPU time for a request, as the 10th percentile over stretches of 4,096.
  // No doorbell is then checked, and WRITEs to other processes are not delivered. See stopwatch.hpp.
  bool timed = false;
  // CARD_REORDER=0: SRD keeps order, except that a request may pass one that waits for a RECV.
  bool reorder = true;
  // CARD_SEED=N picks how SRD reorders. The default is 1.
  uint64_t seed = 0;
  // CARD_HOLD=NS is the longest that SRD holds a request back at each stage. The default is 500000.
  uint64_t hold = 0;
  std::set<Feature> lacking;
  Fault fault;
  std::optional<CountOrder> count;

  bool has(Feature feature) const { return !lacking.contains(feature); }
};

// Ends the process with status 2 if a variable is malformed.
const Settings& settings();

}  // namespace cards
