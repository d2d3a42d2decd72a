#pragma once

// What rdmabench knows of perftest's flags. The stand-in, the hints of 'run' and 'import' all read this
// table.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rdmabench::perftest {

// The eight programs, as bits of a set.
enum Programs : unsigned {
  write_bw = 1 << 0,
  read_bw = 1 << 1,
  send_bw = 1 << 2,
  atomic_bw = 1 << 3,
  write_lat = 1 << 4,
  read_lat = 1 << 5,
  send_lat = 1 << 6,
  atomic_lat = 1 << 7,
};

struct Option {
  char letter = 0;
  std::string name;
  std::string value;      // what the help calls it; empty if the flag takes none
  unsigned programs = 0;  // in which the stand-in honours it
  std::string help;       // or, if that is none of them, why not
  // The flag of 'run' that means the same, or a sentence of advice. It is empty for what 'run' does anyway.
  std::string in_run;
  int64_t least = 0;  // of a value that is a whole number, which a `most` above 0 says
  int64_t most = 0;
  std::string alias;  // its name in other versions

  bool takes_value() const { return !value.empty(); }
  bool has_equal_in_run() const { return in_run.starts_with("--"); }
};

const std::vector<Option>& all_options();

// These return null if there is none. As with getopt, a start of a name that only one option has will do.
const Option* find_option(char letter);
const Option* find_option(std::string_view name);

}  // namespace rdmabench::perftest
