#include "harness/control/launch/mpi_module.hpp"

#include <mpi.h>

#include <list>
#include <map>

namespace rdmabench {
namespace {

struct Transfer {
  std::string bytes;
  MPI_Request request = MPI_REQUEST_NULL;

  bool is_done() {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }
};

class WorldWire final : public MpiWire {
 public:
  WorldWire() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    // With this handler an unreachable rank times out and is named. The default handler would abort the whole
    // job.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }
  bool is_sending() const override { return !sends_.empty(); }
  void finalize() override { MPI_Finalize(); }

  void send(int to, std::string bytes) override {
    Transfer& transfer = sends_.emplace_back(Transfer{std::move(bytes)});
    MPI_Isend(transfer.bytes.data(), static_cast<int>(transfer.bytes.size()), MPI_BYTE, to, 0, MPI_COMM_WORLD,
              &transfer.request);
  }

  std::vector<std::pair<int, std::string>> poll() override {
    std::erase_if(sends_, [](Transfer& transfer) { return transfer.is_done(); });
    // An MPI_Improbe that finds nothing may still fetch a message for the next call, so one miss is not
    // enough.
    for (int misses = 0; misses < 2;) misses = begin_receiving() ? 0 : misses + 1;
    std::vector<std::pair<int, std::string>> arrived;
    for (auto& [from, queue] : receives_) {
      for (; !queue.empty() && queue.front().is_done(); queue.pop_front())
        arrived.emplace_back(from, std::move(queue.front().bytes));
    }
    std::erase_if(receives_, [](const auto& entry) { return entry.second.empty(); });
    return arrived;
  }

 private:
  bool begin_receiving() {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &message, &status);
    if (found == 0) return false;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    Transfer& transfer = receives_[status.MPI_SOURCE].emplace_back(Transfer{std::string(bytes, '\0')});
    MPI_Imrecv(transfer.bytes.data(), bytes, MPI_BYTE, &message, &transfer.request);
    return true;
  }

  int rank_ = 0;
  int ranks_ = 1;
  std::list<Transfer> sends_;
  std::map<int, std::list<Transfer>> receives_;
};

}  // namespace
}  // namespace rdmabench

rdmabench::MpiWire* rdmabench_start_mpi() {
  int provided = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  // The object is never deleted, because MPI is finalized while the process exits.
  return provided < MPI_THREAD_SERIALIZED ? nullptr : new rdmabench::WorldWire();
}
