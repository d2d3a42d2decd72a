#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark ud_fanin({
    .name = "ud-fanin",
    .question = "How fast can a server take datagrams from many clients, and how many are lost?",
    .axes = {{"qps", "1,3"},
             {"rx_batch", "1,4,16,64"},
             {"clients", "doubling, up to 64",
              [](const Surroundings& here) { return here.clients_up_to(64); }}},
    .defaults = {{"op", "send-imm"}, {"transport", "ud"}, {"postlist", "16"}, {"client_threads", "auto"}},
    .loop = [](const Params&) { return Loop::fan_in; },
    .traffic = Traffic::to_server,
    .refused = {"poll_batch", "rx_postlist"},
    .tune =
        [](Params& point) {
          for (const char* name : {"poll_batch", "rx_postlist"}) point.set(name, point.number("rx_batch"));
        },
    .columns = {{"sent", "sent_ops_per_second"}, {"per thread", "ops_per_second_per_thread"}},
});

}  // namespace
}  // namespace rdmabench
