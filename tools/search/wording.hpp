#pragma once

#include <string>

#include "common/json_fwd.hpp"
#include "tools/search/find.hpp"

namespace rdmabench::search {

// A value as a profile of the simulated NIC has it.
Json condition_value(Dim dim, int64_t value);
Json conditions_of(const Find& find);

// Like "4 KiB READs on RC, 64 QPs, both ways", leaving out what is plain.
std::string describe(const Load& load, const Space& space);

// Like "RC READs with at least 64 QPs run at 30% of the expected rate".
std::string summary_of(const Find& find, const Ledger& ledger);

}  // namespace rdmabench::search
