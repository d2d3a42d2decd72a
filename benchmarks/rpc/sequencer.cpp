#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

bool by_atomics(const Params& point) {
  return point.word("design") == "fetch-add";
}

const RegisterBenchmark sequencer({
    .name = "sequencer",
    .question = "How fast can clients draw numbers from one counter: by request, or by fetch-and-add?",
    .axes = {{"design", "herd,fetch-add"},
             {"clients", "doubling, up to 64",
              [](const Surroundings& here) { return here.clients_up_to(64); }}},
    .defaults =
        {{"window", "4"}, {"workers", "auto"}, {"client_threads", "auto"}, {"reply_timeout_ns", "auto"}},
    .loop = [](const Params& point) { return by_atomics(point) ? Loop::atomics : Loop::sequencer; },
    .traffic = Traffic::to_server,
    .refused = {"op", "transport", "size"},
    .tune =
        [](Params& point) {
          point.set("size", by_atomics(point) ? 8 : 2 * label_bytes);
          point.set("reply_size", point.number("size"));
          if (by_atomics(point)) point.set("op", to_text(Op::fetch_add));
        },
    .columns = {{"rate", "ops_per_second"}},
});

}  // namespace
}  // namespace rdmabench
