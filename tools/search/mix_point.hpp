#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/result.hpp"
#include "tools/search/space.hpp"

namespace rdmabench::search {

// A load as a point of the benchmark `mix`, and back.

using AxisTexts = std::map<std::string, std::string>;

// What a device adds to a load to make a point of it.
struct PointForm {
  Space space;
  bool signals_all = false;
  int64_t most_recvs = 4096;

  AxisTexts axes_of(const Load& load) const;
  // Nothing if the point is not one of `mix`.
  std::optional<Load> load_of(const PointResult& point) const;
};

}  // namespace rdmabench::search
