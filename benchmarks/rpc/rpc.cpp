#include <algorithm>

#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

// With --threads the user has said how many.
std::string one_and_many_workers(const Surroundings& here) {
  if (here.sweeps.contains("threads")) return "=threads";
  return comma_separated({1, static_cast<int>(std::clamp<int64_t>(here.cpus / 4, 1, 16))});
}

const RegisterBenchmark rpc({
    .name = "rpc",
    .question = "Which verbs should requests and replies be built on?",
    .axes = {{"design", "herd,ud-send,rc-send,rc-write"},
             {"size", "32"},
             {"reply_size", "32"},
             {"workers", "1, and a quarter of the CPUs", one_and_many_workers},
             {"clients", "doubling, up to 16",
              [](const Surroundings& here) { return here.clients_up_to(16); }},
             {"window", "1,4,16"}},
    .defaults = {{"client_threads", "auto"}, {"reply_timeout_ns", "auto"}},
    .loop = [](const Params&) { return Loop::request_reply; },
    .traffic = Traffic::to_server,
    .refused = {"op", "transport"},
    .columns = {{"rate", "ops_per_second"}},
});

}  // namespace
}  // namespace rdmabench
