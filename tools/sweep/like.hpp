#pragma once

#include <string>

#include "common/command_words.hpp"
#include "common/result.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

// What 'run --like' takes from an earlier result. `file` names it in messages.

// An entry for each of its points that 'run' can measure. Throws UsageError if there is none.
Suite suite_like(const Result& earlier, const std::string& file);

// The flags for its ends, less those that the user has given anew. Where its ports were chosen for it they
// are named, since the choice may since have changed.
CommandWords flags_like(const Result& earlier, const CommandWords& given);

// The settings in force that no suite has keys for, unless the flags replace them.
void take_settings_without_keys(Settings& settings, const Params& in_force, const Overrides& flags);

}  // namespace rdmabench
