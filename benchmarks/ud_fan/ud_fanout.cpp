#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark ud_fanout({
    .name = "ud-fanout",
    .question = "How fast can a server send datagrams to many clients?",
    .axes = {{"size", "32"},
             {"qps", "1,3"},
             {"postlist", "1,4,16,64"},
             {"clients", "doubling, up to 64",
              [](const Surroundings& here) { return here.clients_up_to(64); }}},
    .defaults = {{"op", "send"}, {"transport", "ud"}, {"client_threads", "auto"}},
    .loop = [](const Params&) { return Loop::fan_out; },
    .traffic = Traffic::to_clients,
    .columns = {{"sent", "sent_ops_per_second"}, {"per thread", "ops_per_second_per_thread"}},
});

}  // namespace
}  // namespace rdmabench
