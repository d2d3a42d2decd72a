#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/units.hpp"

namespace rdmabench {

// The names of everything kept in memcached. Any text makes a valid key.

// The lifetime of an agent's advertisement and of a claim on it. Their owners renew them, so this is how long
// those of a killed process linger. memcached may expire a key a second early.
constexpr Duration lease = std::chrono::seconds(4);
constexpr Duration lease_renewal = std::chrono::milliseconds(500);

// Holds "INCARNATION BEAT": the id of the process that has the name, and a count that shows it is alive.
std::string agent_key(std::string_view name);
std::string advertisement(const std::string& incarnation, uint64_t beat);
std::string incarnation_in(const std::string& advertised);

// Holds the latest greeting between that agent and the one client that has claimed it.
std::string claim_key(std::string_view incarnation);

// Holds the node of a rank that srun started, for rank 0 to read.
std::string roll_key(std::string_view name);

// Holds the messages that a rank has not read yet.
std::string inbox_key(std::string_view run, int rank);

// Holds a published value, or one part of a long one. A rank can publish different values under one key for
// different readers, so the name includes the first reader.
std::string value_key(std::string_view run, uint64_t step, int rank, int first_reader, std::string_view key,
                      size_t part);

}  // namespace rdmabench
