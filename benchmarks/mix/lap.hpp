#pragma once

#include <string>
#include <vector>

#include "benchmarks/mix/notation.hpp"
#include "benchmarks/mix/size_distribution.hpp"
#include "common/quota.hpp"
#include "harness/plan/params.hpp"

namespace rdmabench::mix {

// clang-format off
inline const Axis<std::string> mix_axis({.name = "mix", .fallback = "write", .normalize = normalize_mix,
    .help = "operations and sizes in shares, like '90% read 64, 10% write 64K'", .only_where_listed = true});
inline const Axis<std::string> sequence_axis({.name = "sequence", .fallback = "write", .normalize = normalize_sequence,
    .help = "requests that are timed as one, like 'write 4K, send 0 fence'", .only_where_listed = true});
inline const Axis<std::string> sizes_axis({.name = "sizes", .fallback = no_distribution, .normalize = normalize_sizes,
    .load = load_sizes, .help = "distribution of message sizes: rpc, storage, analytics, datagram, or a file",
    .recorded_only_if_given = true});
inline const Axis<int64_t> lap_axis({.name = "lap", .fallback = automatic, .min = 1, .max = 1 << 20,
    .help = "length of the list of prebuilt requests that each QP repeats"});
// clang-format on

// Of the mix or the sequence. Those that still have no size take it from --sizes.
std::vector<Entry> entries_of(const Params& params);

// Each entry gets a request, and each further one goes to the entry that is furthest behind its share.
std::vector<uint64_t> apportion(const std::vector<Entry>& entries, int64_t requests);

// An entry, or where a distribution gives its sizes, a range of those.
struct Class {
  std::string name;
  Op op = Op::write;
  bool is_fenced = false;
  uint32_t smallest = 0;
  uint32_t largest = 0;
  uint64_t count = 0;           // in a lap
  bool is_oversampled = false;  // it has a signalled request although it is too rare for one
};

struct Request {
  uint32_t of_class = 0;
  uint32_t size = 0;
  uint32_t turn = 0;  // among those of its class
};

// The requests that each QP posts again and again. They are counted out, so that the shares hold in every
// lap, and only their order is drawn.
struct Lap {
  // Throws Failure for values that resolve() could not have made.
  explicit Lap(const Params& params);

  // Draws the order of a mix. The requests that will be signalled have the same shares as all, since they
  // alone are timed.
  void shuffle(uint64_t seed, uint64_t signal_every);

  double mean_size() const;
  bool any(bool (*is_such)(Op)) const;

  std::vector<Class> classes;
  QuotaVector<Request> requests;
  bool is_sequence;
  uint32_t steps = 1;  // requests in one operation

 private:
  void add(const Entry& entry, const std::vector<uint32_t>& sizes);
};

}  // namespace rdmabench::mix
