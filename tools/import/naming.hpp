#pragma once

#include <vector>

#include "common/result.hpp"
#include "tools/import/log.hpp"

namespace rdmabench::perftest {

// A point, and the row that it was read from.
struct Reading {
  PointResult point;
  const Run* run = nullptr;
  const Row* row = nullptr;
};

// From its axes, as 'run' does: the key axes, then the rest in alphabetical order.
void compose_name(PointResult& point);

bool is_server(const Run& run);

// Whether the two are known to be ends of one connection, or copies of one end.
bool share_connection(const Run& one, const Run& other);

// Makes the rows of --run_infinitely the repetitions of one point.
void join_intervals(std::vector<Reading>& readings);

// Removes rows that are another's copy, keeping the client's. Returns how many.
size_t drop_copies(std::vector<Reading>& readings);

// Names every point, with further axes for those that would share a name.
void name_points(std::vector<Reading>& readings);

}  // namespace rdmabench::perftest
