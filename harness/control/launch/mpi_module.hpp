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
  // Returns the messages that have arrived, each with its sender, in the order that each sender sent them. It
  // also makes progress on pending sends.
  virtual std::vector<std::pair<int, std::string>> poll() = 0;
  virtual bool is_sending() const = 0;
  // Calls MPI_Finalize, which waits for every rank.
  virtual void finalize() = 0;
};

}  // namespace rdmabench

// Initializes MPI, which waits for every rank. Returns null if the library lacks MPI_THREAD_SERIALIZED.
extern "C" rdmabench::MpiWire* rdmabench_start_mpi();
