// own-benchmark run misaligned --peer B -o misaligned.json

#include <algorithm>
#include <rdmabench/extension.hpp>

namespace {

using rdmabench::extension::Benchmark;
using rdmabench::extension::Point;

// The same bytes in flight at every size, so that only the alignment differs.
void keep_a_mebibyte_in_flight(Point& point) {
  const int64_t size = std::max<int64_t>(point.number("size"), 1);
  point.choose("depth", std::to_string(std::clamp<int64_t>((1 << 20) / size, 4, 1024)));
}

}  // namespace

int main(int count, char** words) {
  const Benchmark misaligned{
      .name = "misaligned",
      .question = "What does a buffer that starts off a cache line cost?",
      .sweep = {{"op", "write,read"}, {"offset", "0,1,32"}, {"size", "1K..64K"}},
      .defaults = {{"inline", "off"}},
      .tune = keep_a_mebibyte_in_flight,
  };
  return rdmabench::extension::run({misaligned}, count, words);
}
