#pragma once

// Sweeps of your own over the built-in loops, in a program that has all of rdmabench's commands.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace rdmabench::extension {

// A point's axes, under the names that a result has: the flags' long names, with underscores.
// 'rdmabench list axes' shows them. A wrong name or value ends the run with a message.
class Point {
 public:
  virtual ~Point() = default;

  virtual int64_t number(const std::string& axis) const = 0;
  virtual std::string text(const std::string& axis) const = 0;
  // Takes what the command line would. It leaves an axis alone that has a value other than "auto".
  virtual void choose(const std::string& axis, const std::string& value) = 0;
};

struct Axis {
  std::string name;
  std::string values;  // as on the command line: "write", "1,4", "64..4K"
};

enum class Measure { rate, latency };

struct Benchmark {
  std::string name;
  std::string question;
  Measure measure = Measure::rate;
  std::vector<Axis> sweep;     // part of every point's name, in this order
  std::vector<Axis> defaults;  // one value each, for other axes
  // Works out values that depend on the point, before it is fitted to the devices.
  std::function<void(Point&)> tune;
};

// Call it from main(), and return its exit status. An ordinary `rdmabench serve` is the other end.
[[gnu::visibility("default")]] int run(const std::vector<Benchmark>& benchmarks, int count, char** words);

}  // namespace rdmabench::extension
