#include "tools/search/space.hpp"

#include <algorithm>

namespace rdmabench::search {
namespace {

constexpr int64_t least_size = 8;
constexpr int64_t least_mixed_size = 16 * least_size;
constexpr double longest_point = 16;  // times the usual

}  // namespace

int64_t Space::lowest(Dim dim) const {
  if (dim == Dim::mtu) return mtu_is_fixed ? mtu : 256;
  return dim == Dim::size ? least_size : is_numeric(dim) ? 1 : 0;
}

int64_t Space::highest(Dim dim) const {
  const Load top{{can_read ? read_op : send_op, ud, 1, 1, most_size, most_qps,
                  std::min(most_postlist, most_depth), most_depth, most_sges, most_regions, mtu}};
  return top[dim];
}

std::vector<int64_t> Space::levels(Dim dim) const {
  if (dim == Dim::transport) return transports;
  std::vector<int64_t> values;
  for (int64_t value = lowest(dim); value < highest(dim); value += is_numeric(dim) ? value : 1)
    values.push_back(value);
  values.push_back(highest(dim));
  return values;
}

Load Space::plain() const {
  Load load;
  for (const Dim dim : all_dims) load[dim] = std::min(load[dim], highest(dim));
  return moved(load, Dim::transport, transports.front());
}

bool Space::is_valid(const Load& load) const {
  for (const Dim dim : all_dims) {
    if (load[dim] < lowest(dim) || load[dim] > highest(dim)) return false;
  }
  if (std::ranges::count(transports, load[Dim::transport]) == 0) return false;
  if (load[Dim::op] == read_op && load[Dim::transport] != rc) return false;
  // A UD QP has no path MTU of its own.
  if (load[Dim::transport] == ud &&
      (load[Dim::op] != send_op || load[Dim::mtu] != mtu || load[Dim::size] > mtu))
    return false;
  return load[Dim::postlist] <= load[Dim::depth] && load.small_size() >= least_size;
}

double Space::burden(const Load& load) const {
  const auto number = [&](Dim dim) { return static_cast<double>(load[dim]); };
  const auto requests = static_cast<double>(load.least_requests());
  return std::max({requests * load.mean_size() / most_bytes,
                   number(Dim::qps) * number(Dim::depth) / static_cast<double>(most_slots),
                   number(Dim::regions) * number(Dim::size) / gibibyte,
                   request_cost_of(load) * static_cast<double>(load.flows()) * requests / longest_point});
}

double Space::request_cost_of(const Load& load) const {
  return load.threads() > 1 ? shared_request_cost : request_cost;
}

double Space::cost(const Load& load) const {
  const double each_way = qp_cost * static_cast<double>(load[Dim::qps]) +
                          request_cost_of(load) * static_cast<double>(load.least_requests());
  return burden(load) / 4 + static_cast<double>(load.flows()) * each_way;
}

Load Space::moved(Load load, Dim dim, int64_t value) const {
  load[dim] = value;
  if (dim == Dim::transport) {
    if (value == uc && load[Dim::op] == read_op) load[Dim::op] = write_op;
    if (value == ud)
      load = load.with(Dim::op, send_op).with(Dim::mtu, mtu).with(Dim::size, std::min(load[Dim::size], mtu));
  } else if (load[Dim::op] == read_op ||
             (load[Dim::transport] == ud &&
              (load[Dim::op] != send_op || load[Dim::mtu] != mtu || load[Dim::size] > mtu))) {
    load[Dim::transport] = rc;
  }
  if (load[Dim::postlist] > load[Dim::depth]) load[dim == Dim::depth ? Dim::postlist : Dim::depth] = value;
  if (load[Dim::mixed_sizes] != 0 && load[Dim::size] < least_mixed_size)
    load = dim == Dim::size ? load.with(Dim::mixed_sizes, 0) : load.with(Dim::size, least_mixed_size);
  return load;
}

std::optional<Load> Space::fitted(Load load) const {
  for (const Dim dim : all_dims) {
    if (is_numeric(dim)) load[dim] = std::clamp(load[dim], lowest(dim), highest(dim));
  }
  load[Dim::depth] = std::max(load[Dim::depth], load[Dim::postlist]);
  if (load[Dim::transport] == ud) load = moved(load, Dim::transport, ud);
  while (burden(load) > 1 && load[Dim::qps] > 1) load[Dim::qps] /= 2;
  return has(load) ? std::optional(load) : std::nullopt;
}

}  // namespace rdmabench::search
