#pragma once

#include <string>
#include <utility>
#include <vector>

namespace rdmabench {

// All that the program asks of MPI. No call waits, since MPI spins when it does. One thread calls at a time.
class MpiWire {
 public:
  virtual ~MpiWire() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;
  virtual void send(int to, std::string bytes) = 0;
  // What has arrived, with the senders, in order between any two. It also moves the sends on.
  virtual std::vector<std::pair<int, std::string>> poll() = 0;
  virtual bool is_sending() const = 0;
  // Waits for every rank.
  virtual void finalize() = 0;
};

}  // namespace rdmabench

// Initializes MPI, which waits for every rank. Null if it cannot be called from several threads in turn.
extern "C" rdmabench::MpiWire* rdmabench_start_mpi();
