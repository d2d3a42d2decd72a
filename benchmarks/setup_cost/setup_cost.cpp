#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark setup_cost({
    .name = "setup-cost",
    .question = "What does it cost to register memory, and to create and connect queues?",
    .axes = {{"call", "register,create-qp,create-cq,create-ah,connect,connect-cm"},
             {"huge_pages", "off,on"},
             {"size", "4K,64K,1M,16M,256M"}},
    .loop = [](const Params&) { return Loop::set_up; },
    .traffic = Traffic::to_self,
    .simplify =
        [](Params& point) {
          if (point.word("call") == "register") return;
          point.set("huge_pages", false);
          point.set("size", int64_t{0});
        },
    .columns = {{"release p50", "release_p50_ns"}},
});

}  // namespace
}  // namespace rdmabench
