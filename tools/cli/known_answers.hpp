#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/flags.hpp"

namespace rdmabench {

// One loop's reading of a simulated NIC whose timing is set.
struct KnownAnswer {
  std::string what;
  bool is_latency = true;  // in ns; otherwise a rate, in `unit`
  std::string unit;
  double known = 0;
  double measured = 0;
  std::optional<double> tolerance;  // of the error; nothing where it is given only for comparison

  double error() const { return measured / known - 1; }
  bool passed() const;
};

// Runs this program as a user would, once for each set of known timings, and reads its result files.
// Errors throw RunEnded.
class KnownAnswers {
 public:
  using Show = std::function<void(const KnownAnswer&)>;

  explicit KnownAnswers(Show show);
  KnownAnswers(const KnownAnswers&) = delete;
  KnownAnswers& operator=(const KnownAnswers&) = delete;
  ~KnownAnswers();

  void check_delay();
  void check_link();
  void check_short_read();
  void check_doorbells();

  // The small-message rate and READ latency of the device that the flags name.
  struct Reading {
    std::string device;
    double ops_per_second = 0;
    double latency_ns = 0;
  };
  Reading read_device(const Arguments& device_flags);

  const std::vector<KnownAnswer>& answers() const { return answers_; }

  // Every run's points as one result file, with the answers under "calibration".
  std::string merged_result() const;

 private:
  struct PointValue {
    std::string op;
    int64_t postlist = 0;
    double value = 0;
  };

  std::string write_profile(const std::string& name, const std::string& contents) const;
  std::vector<PointValue> measure(const std::string& name, Arguments arguments, const std::string& metric);
  double own_read_latency(const std::string& profile);
  std::optional<double> perftest_read_latency(const std::string& profile) const;
  void add(KnownAnswer answer);

  Show show_;
  std::filesystem::path folder_;
  std::vector<std::string> simulated_runs_;
  std::vector<KnownAnswer> answers_;
};

}  // namespace rdmabench
