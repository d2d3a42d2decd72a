#pragma once

#include <map>
#include <stdexcept>
#include <string>

namespace rdmabench {

// Each gives any bytes to some parsers, and says whether one accepted them. It lets through every exception
// but those with which they refuse.
bool fuzz_messages(const std::string& bytes);
bool fuzz_axes(const std::string& bytes);
bool fuzz_suites(const std::string& bytes);
bool fuzz_host_lists(const std::string& bytes);
bool fuzz_perftest_logs(const std::string& bytes);

// By the name of their folder of seeds.
inline const std::map<std::string, bool (*)(const std::string&)>& fuzz_targets() {
  static const std::map<std::string, bool (*)(const std::string&)> targets = {
      {"messages", fuzz_messages},
      {"axes", fuzz_axes},
      {"suites", fuzz_suites},
      {"host-lists", fuzz_host_lists},
      {"perftest-logs", fuzz_perftest_logs}};
  return targets;
}

template <typename Refusal, typename Parse>
bool is_accepted(const Parse& parse) {
  try {
    parse();
  } catch (const Refusal&) {
    return false;
  }
  return true;
}

inline void insist(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace rdmabench
