#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

const RegisterBenchmark postlist_latency({
    .name = "postlist-latency",
    .question = "How long does a batch of requests take, posted as one list or one by one?",
    .axes = {{"op", "read,write"},
             {"transport", "auto"},
             {"size", "32"},
             {"posting", "chained,single"},
             {"batch", "1..64"}},
    .kernel = batch_kernel,
});

}  // namespace
}  // namespace rdmabench
