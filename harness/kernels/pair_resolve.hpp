#pragma once

// The steps of resolve() that the common kernels share, in the order in which they call them.

#include "harness/kernels/pair_shape.hpp"
#include "harness/plan/resolver.hpp"

namespace rdmabench {

// How a source paces its requests.
enum class Pacing { full_queue, awaits_completion, awaits_answer };

// The operation, transport and size against the ports, and the MTU.
void resolve_operation(Resolver& resolver, Pacing pacing);

// Ordering, the connection and inlining. `polled` is for Resolver::resolve_ordering().
void resolve_message(Resolver& resolver, const std::string& polled = "");

// For Pacing::full_queue: the postlist, depth and signal interval, and then resolve_queues().
void resolve_full_queue(Resolver& resolver);

// The rest, once those three have values. Without --working-set each QP gets `usual_slots` buffers.
void resolve_queues(Resolver& resolver, Pacing pacing, int64_t usual_slots);

// The parts of those two, for a kernel whose requests are not all alike. `size` is their mean.
void size_full_queue(Resolver& resolver, const QpSpec& sender, int64_t size);
void resolve_queue_pair(Resolver& resolver, const QpSpec& sender, Pacing pacing);

// For a kernel that times a WRITE or SEND to its completion.
void require_reliable_completions(const Resolver& resolver);

}  // namespace rdmabench
