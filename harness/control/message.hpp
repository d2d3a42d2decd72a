#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

struct Message {
  enum class Kind {
    heartbeat,
    value,
    barrier,
    abort,
    done,   // to the leader: this rank is in end_step()
    next,   // from the leader: every rank is in end_step()
    end,    // the sender has left the run
    fault,  // never sent: a backend reports that it cannot reach `from`
  };

  Kind kind = Kind::heartbeat;
  int from = 0;
  std::vector<int> to;
  uint64_t step = 0;
  std::string key;    // of a value or a barrier
  std::string value;  // JSON text, which only its reader parses; empty if the backend lost it
  std::string cause;
  Status status = Status::failed;
  bool progressed = false;
  size_t parts = 0;  // how many registry items hold the value, if it is not in the message
};

}  // namespace rdmabench
