#pragma once

#include <string>

namespace rdmabench {

// By the words in a counter's name, since each driver has its own names.

enum class CounterKind { traffic, congestion, error };

CounterKind kind_of_counter(const std::string& name);

// Of link-level or priority flow control, and not their durations.
bool counts_pause_frames(const std::string& name);

// Those that rise at the sender of a packet that has to be sent again.
bool counts_retransmissions(const std::string& name);

// Those that rise when a SEND finds no RECV, at either end.
bool counts_rnr(const std::string& name);

// Nothing holds back a UC or UD sender, so its receiver is overrun now and then. The rate counts what
// arrived.
bool may_overrun(const std::string& transport);
bool is_overrun(const std::string& counter, const std::string& transport);

}  // namespace rdmabench
