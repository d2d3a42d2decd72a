#include "tools/compare/defaults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/command_words.hpp"
#include "common/text.hpp"
#include "tools/compare/rules.hpp"

namespace rdmabench::gate {
namespace {

struct ChangedDefault {
  const char* setting;
  const char* flags;
  const char* old_values;
  const char* new_values;    // or none, for any
  const char* consequences;  // the settings and facts that follow from it
};

// Any other value that was asked for is in a point's name. So where one name has two, the second is a
// default.
constexpr auto changes_of_default = std::to_array<ChangedDefault>({
    {"relaxed_ordering", "--relaxed-ordering=", "off", "", ""},
    {"qps", "-q= --qps=", "1", "", "depth signal_every working_set rx_depth rx_postlist credit_batch"},
    {"post_api", "--post-api=", "post-send", "wr", ""},
    {"isolation", "", "shared context", "thread-domain", ""},
    {"lock_free_cq", "--lock-free-cq --lock-free-cq=", "off", "on", "poll_api"},
    // Any other change of this one comes from a device's limit.
    {"inline", "", "220", "28 44 60 188", "inlined"},
    {"inline", "", "828 956", "972 988 940", "inlined"},
});

// Everything about a port, and the values that are fitted to it.
constexpr const char* consequences_of_port =
    "kind board driver protocol link_rate link_width mtu pcie_width pcie_speed placement inline inlined "
    "read_depth "
    "qps depth signal_every working_set rx_depth rx_postlist credit_batch";

bool is_among(const std::string& value, const char* values) {
  return std::ranges::count(split(values, ' '), value) > 0;
}

bool was_given(const Side& side, std::string_view flags) {
  return std::ranges::any_of(side.launches(), [&](const Launch& launch) {
    return !uses_of_flags(stored_suite(launch).command, flags).empty();
  });
}

bool names_no_port(const Side& side) {
  return std::ranges::all_of(side.launches(), [](const Launch& launch) {
    const CommandWords command = stored_suite(launch).command;
    return !command.empty() && uses_of_flags(command, own_port_flags).empty() &&
           uses_of_flags(command, peer_port_flags).empty();
  });
}

}  // namespace

std::optional<std::string> changed_defaults(const std::vector<Difference>& differences, const Side& baseline,
                                            const Side& candidate) {
  std::vector<std::string> causes;
  std::set<std::string> explained;
  const auto explain = [&](const std::string& cause, const char* consequences) {
    add_once(causes, cause);
    for (std::string& name : split(consequences, ' ')) explained.insert(std::move(name));
  };
  for (const Difference& difference : differences) {
    if (difference.what == "device" && !candidate.is_of_scans() && names_no_port(baseline) &&
        names_no_port(candidate))
      explain("another port was chosen by default", consequences_of_port);
    for (const auto& [setting, flags, old_values, new_values, consequences] : changes_of_default) {
      if (difference.allowed || difference.what != setting || !is_among(difference.baseline, old_values) ||
          (*new_values != 0 && !is_among(difference.candidate, new_values)) || was_given(baseline, flags))
        continue;
      explain(fmt::format("the default of {} has changed", setting), consequences);
      explained.insert(setting);
    }
  }
  const auto is_settled = [&](const Difference& one) { return one.allowed || explained.contains(one.what); };
  if (!std::ranges::all_of(differences, is_settled)) return std::nullopt;
  return fmt::to_string(fmt::join(causes, " and "));
}

}  // namespace rdmabench::gate
