// The card's environment variables. docs/emulated-card.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace cards {

struct Fault {
  enum class Kind { none, damage, error, stall, pace };
  Kind kind = Kind::none;
  uint64_t number = 0;
};

struct CountOrder {
  enum class Unit { sends, turns, receives };
  Unit unit = Unit::sends;
  uint64_t skip = 0;
  uint64_t span = 0;
  uint64_t thread = 1;  // threads are numbered in the order in which they get halfway through `skip`
};

// What CARD_LACKS can take away.
enum class Feature { read, write, dc, streams, xrc };

struct Settings {
  std::string model;
  std::string fabric;  // empty for a fabric of this process alone
  std::string sites_file;
  std::string data_direct;  // the second PCI function's path below /sys, if there is one
  bool dma_buf = true;
  bool log = false;
  bool lossless = false;
  bool timed = false;
  bool reorder = true;
  uint64_t seed = 0;
  uint64_t hold = 0;  // in nanoseconds
  std::set<Feature> lacking;
  Fault fault;
  std::optional<CountOrder> count;

  bool has(Feature feature) const { return !lacking.contains(feature); }
};

// Ends the process with status 2 if a variable is malformed.
const Settings& settings();

}  // namespace cards
