#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark postlist_latency({
    .name = "postlist-latency",
    .question = "How long until a batch completes, posted as one chain or one by one?",
    .axes = {{"op", "read,write"},
             {"transport", "auto"},
             {"size", "32"},
             {"posting", "chained,single"},
             {"batch", "1..64"}},
    .kernel = batch_kernel,
});

}  // namespace
}  // namespace rdmabench
