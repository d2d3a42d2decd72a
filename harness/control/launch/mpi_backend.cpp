#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <thread>

#include "common/error.hpp"
#include "common/host_name.hpp"
#include "common/interrupt.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/launch/launcher.hpp"
#include "harness/control/launch/mpi_module.hpp"
#include "harness/control/poll_pause.hpp"
#include "harness/control/session.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// How long MPI_Init and MPI_Finalize may take. The first is slow on a large cluster, and in the second a
// follower waits while the leader writes its result.
constexpr Duration longest_collective = 5min;

std::atomic<bool> finalizes_mpi = true;

// Makes a blocking MPI call, and exits the process if it takes too long or is interrupted. MPI's own waits
// take no deadline and ignore signals.
void call_or_leave(const char* call, int status, const std::function<void()>& work) {
  const std::jthread alarm([call, status](const std::stop_token& stop) {
    Deadline deadline = deadline_in(longest_collective);
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      if (interrupted()) deadline = std::min(deadline, deadline_in(2s));
      if (!has_passed(deadline)) continue;
      if (!interrupted())
        std::fprintf(stderr,
                     "rdmabench: %s is still waiting for some rank; try srun or --hosts, which name it\n",
                     call);
      _exit(status);
    }
  });
  work();
}

void finalize_at_exit(int status, void* wire) {
  if (!finalizes_mpi) return;
  std::fflush(nullptr);
  call_or_leave("MPI_Finalize", status, [wire] { static_cast<MpiWire*>(wire)->finalize(); });
}

MpiWire& start_mpi(const Launched& launched, const LaunchOptions& options) {
  // RTLD_GLOBAL, because the plug-ins that the MPI library loads need its symbols.
  void* module = dlopen((options.module_folder / "librdmabench-mpi.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* start = module == nullptr ? nullptr : dlsym(module, "rdmabench_start_mpi");
  if (start == nullptr) {
    throw UsageError(
        fmt::format("mpirun started this, but it was built without MPI or cannot load it ({}); build it "
                    "where the cluster's "
                    "MPI is installed, or use srun or --hosts",
                    dlerror()));
  }
  if (options.simulated) {
    // Open MPI would take the simulated NIC for one that it can use.
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "^openib,ofi,uct,usnic", 0);
    setenv("OMPI_MCA_osc", "^ucx", 0);
  }
  // Without a launcher, Open MPI would start a daemon for this one rank.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  MpiWire* wire = nullptr;
  call_or_leave("MPI_Init", 1, [&] { wire = reinterpret_cast<decltype(&rdmabench_start_mpi)>(start)(); });
  if (wire == nullptr)
    throw UsageError("this MPI cannot be called from several threads; use srun or --hosts");
  on_exit(finalize_at_exit, wire);
  // Under another MPI's launcher every copy believes that it is alone, and would measure loopback.
  if (launched.ranks == 0 && wire->ranks() == 1) {
    throw UsageError(
        "MPI sees only this rank, so it was not started by mpirun, or not by that of the MPI that rdmabench "
        "was built with; use that one, or for a single rank give --launcher none");
  }
  if (launched.ranks != 0 && wire->ranks() != launched.ranks) {
    throw UsageError(
        fmt::format("the launcher started {} ranks, but MPI sees {}; use the mpirun of the MPI that "
                    "rdmabench was built with",
                    launched.ranks, wire->ranks()));
  }
  return *wire;
}

class MpiBackend final : public Backend {
 public:
  MpiBackend(MpiWire& wire, RankList rank_list, std::vector<std::pair<int, std::string>> early)
      : wire_(wire), rank_list_(std::move(rank_list)), early_(std::move(early)) {}

  ~MpiBackend() override {
    const Deadline deadline = deadline_in(std::min<Duration>(rank_list_.timeout, 2s));
    for (; wire_.is_sending() && !has_passed(deadline); std::this_thread::sleep_for(1ms)) wire_.poll();
  }

  std::string kind() const override { return "mpi"; }
  void wake() override { pause_.wake(); }
  void expect_messages() override { pause_.note_activity(); }

  void send(const Message& message) override {
    Message copy = message;
    copy.to.clear();
    const std::string bytes = encode_message(copy);
    const std::lock_guard lock(mutex_);
    for (const int reader : message.to) wire_.send(reader, bytes);
    if (message.kind != Message::Kind::heartbeat) pause_.note_activity();
  }

  std::vector<Message> receive(Deadline deadline) override {
    auto payloads = std::exchange(early_, {});
    if (payloads.empty()) payloads = poll_wire();
    while (payloads.empty() && pause_.sleep(deadline)) payloads = poll_wire();
    std::vector<Message> arrived;
    for (const auto& [from, payload] : payloads) {
      try {
        arrived.push_back(decode_message(payload));
      } catch (const Malformed& problem) {
        arrived.push_back(rank_list_.malformed(from, problem.what()));
      }
      if (arrived.back().kind != Message::Kind::heartbeat) pause_.note_activity();
    }
    return arrived;
  }

 private:
  std::vector<std::pair<int, std::string>> poll_wire() {
    const std::lock_guard lock(mutex_);
    return wire_.poll();
  }

  MpiWire& wire_;
  const RankList rank_list_;
  std::vector<std::pair<int, std::string>> early_;
  std::mutex mutex_;  // guards the MpiWire
  PollPause pause_;
};

// The same greetings as with agents: a follower says hello with its host's name for the run, and the leader
// starts or refuses them all.
class MpiHandshake {
 public:
  MpiHandshake(MpiWire& wire, const MeetOptions& options)
      : wire_(wire),
        options_(options),
        rank_list_{.rank = wire.rank(),
                   .names = std::vector<std::string>(wire.ranks()),
                   .timeout = checked_timeout(options)} {
    rank_list_.names[rank_list_.rank] = this_host_name();
  }

  std::unique_ptr<Rendezvous> meet() {
    rank_list_.rank == 0 ? lead() : join();
    return start_session(rank_list_, std::make_unique<MpiBackend>(wire_, rank_list_, std::move(early_)));
  }

 private:
  std::map<int, Greeting> await_greetings(size_t count, Duration patience) {
    std::map<int, Greeting> greetings;
    for (const Deadline deadline = deadline_in(patience); greetings.size() < count && !has_passed(deadline);
         std::this_thread::sleep_for(1ms)) {
      check_interrupt();
      for (auto& [from, payload] : wire_.poll()) {
        if (greetings.contains(from) || (rank_list_.rank != 0 && from != 0)) {
          early_.emplace_back(from, std::move(payload));
        } else {
          greetings.emplace(from, decode_greeting(payload));
        }
      }
    }
    return greetings;
  }

  void lead() {
    const auto hellos = await_greetings(rank_list_.ranks() - 1, options_.wait_for_agents);
    rank_list_.outlives_ranks = options_.outlives_ranks;
    std::optional<std::string> refusal;
    for (const int rank : rank_list_.others()) {
      const auto hello = hellos.find(rank);
      if (hello != hellos.end()) rank_list_.names[rank] = tame_text(hello->second.run);
      const auto trouble = hello == hellos.end() ? "it has not been heard from: check that MPI can reach it"
                                                 : objection_in(hello->second, Greeting::Phase::hello);
      if (!trouble) continue;
      rank_list_.absent[rank] = fmt::format("cannot use {}: {}", rank_list_.describe(rank), *trouble);
      if (!rank_list_.outlives_ranks && !refusal) refusal = rank_list_.absent[rank];
      if (hello == hellos.end()) skip_mpi_finalize();
    }
    for (const int rank : rank_list_.others()) {
      Greeting answer{
          .phase = Greeting::Phase::start, .tool = tool_version(), .rank_list = rank_list_.as_seen_by(rank)};
      if (refusal || rank_list_.absent.contains(rank)) answer = refusal_of({}, "see rank 0's message");
      wire_.send(rank, encode_greeting(answer));
    }
    if (refusal) throw UsageError(*refusal);
  }

  void join() {
    wire_.send(0, encode_greeting({.tool = tool_version(), .run = this_host_name()}));
    const auto answers = await_greetings(1, 2 * options_.wait_for_agents);
    if (answers.empty()) {
      skip_mpi_finalize();
      throw UsageError("rank 0 has not been heard from: check that MPI can reach it");
    }
    if (const auto objection = objection_in(answers.at(0), Greeting::Phase::start))
      throw RunEnded(*objection);
    rank_list_ = answers.at(0).rank_list;
  }

  MpiWire& wire_;
  const MeetOptions& options_;
  RankList rank_list_;
  std::vector<std::pair<int, std::string>> early_;
};

}  // namespace

void skip_mpi_finalize() {
  finalizes_mpi = false;
}

std::unique_ptr<Rendezvous> meet_through_mpi(const Launched& launched, const LaunchOptions& options) {
  try {
    return MpiHandshake(start_mpi(launched, options), options.meet).meet();
  } catch (const Malformed&) {
    skip_mpi_finalize();
    throw UsageError("some rank is not rdmabench; have mpirun start the same program everywhere");
  }
}

}  // namespace rdmabench
