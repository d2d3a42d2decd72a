#include "harness/plan/benchmark.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark doorbell_batching({
    .name = "postlist",
    .question = "What does batching doorbells buy?",
    .axes = {{"op", "write,read,send"}, {"transport", "rc,ud"}, {"size", "32"}, {"postlist", "1..64"}},
});

}  // namespace
}  // namespace rdmabench
