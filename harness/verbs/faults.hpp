#pragma once

#include <infiniband/verbs.h>

namespace rdmabench {

// What the loops' error checks call when they find an error. Each throws Failure with the cause and a remedy.

[[noreturn, gnu::cold]] void fail_completion(const ibv_wc& completion);
[[noreturn, gnu::cold]] void fail_poll();
[[noreturn, gnu::cold]] void fail_post_receive(int result);

// Or Unsupported, for an operation that an iWARP device may lack and has no attribute for.
[[noreturn, gnu::cold]] void fail_post_send(int result, const ibv_qp* qp, const ibv_send_wr& request);

inline void check_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]]
    fail_completion(completion);
}

}  // namespace rdmabench
