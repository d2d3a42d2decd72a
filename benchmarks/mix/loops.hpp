#pragma once

#include <memory>

#include "harness/plan/kernel_type.hpp"

namespace rdmabench::mix {

// The closed loop keeps each send queue full, and the open one posts each request when it is due.
std::unique_ptr<Kernel> make_closed_loop(Worker& worker);
std::unique_ptr<Kernel> make_open_loop(Worker& worker);

// The rates of the classes and the true bit rate, from what those loops counted.
void add_class_metrics(const Workload& workload, Reports reports, Tally& tally);

}  // namespace rdmabench::mix
