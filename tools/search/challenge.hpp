#pragma once

#include "tools/search/probe.hpp"

namespace rdmabench::search {

// Adds the conditions that the plain witness meets anyway, by looking for healthy loads within those that the
// find has. Returns false if it fades with the size, as an ordinary fixed cost does.
bool find_missing_conditions(Ledger& ledger, Probe& probe, Find& find);

// Whether a healthy point lies within a find's conditions, so that one must be missing.
bool contradicts(const Ledger& ledger, const Load& load, const Find& find);

}  // namespace rdmabench::search
