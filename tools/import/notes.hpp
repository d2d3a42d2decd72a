#pragma once

#include <span>
#include <string>

#include "tools/import/log.hpp"

namespace rdmabench::perftest {

// What the words that people and scripts put between perftest's lines say.

// Of a label such as "write" or "RDMA Read:". Empty for any other words.
std::string op_in_label(std::span<const std::string> words);

bool names_other_test(std::span<const std::string> words, const Test& test);

// The first word that is called like an RDMA device, or like a QP type. Empty if there is none.
std::string device_among(std::span<const std::string> words);
std::string transport_among(std::span<const std::string> words);

// A shell repeats the command of a background job when it ends.
bool is_job_notice(std::span<const std::string> words);

}  // namespace rdmabench::perftest
