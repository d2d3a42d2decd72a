#pragma once

#include <string>
#include <vector>

#include "common/result_file.hpp"
#include "tools/sweep/sweep_plan.hpp"

namespace rdmabench {

// Throws UsageError if there are any differences in `what`, such as "set-up".
void refuse_changes(const char* what, std::vector<std::string> differences);

// Takes the points out of an earlier run's result, and places them in the plan. `set_up` and `prepared` are
// the hosts and the plan's points as they are now. Throws UsageError, naming the difference, unless what
// remains would be measured as the rest was.
BegunPoints take_up(Result& earlier, const Result& set_up, const SweepPlan& plan,
                    const std::vector<PointResult>& prepared);

// A point that was begun goes on with its values, though their defaults have changed since.
void keep_earlier_defaults(SweepPlan& plan, const Result& earlier);

}  // namespace rdmabench
