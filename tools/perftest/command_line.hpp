#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"
#include "harness/transport/transport.hpp"
#include "tools/perftest/program.hpp"

namespace rdmabench::stand_in {

// One end's command line. Flags are asked for by their full long names.
class CommandLine {
 public:
  // Throws UsageError, unless it asks for the help or the version.
  CommandLine(const Program& program, std::vector<std::string> arguments);

  // Without -c the device decides the transport, so what depends on that is checked only here. Throws
  // UsageError.
  CommandLine on_device(const std::string& device, const Transport& usual) const;

  const Program& program() const { return *program_; }
  const std::vector<std::string>& arguments() const { return arguments_; }
  const std::optional<std::string>& host() const { return host_; }
  // About flags that have no effect beside the others.
  const std::vector<std::string>& warnings() const { return warnings_; }

  bool has(std::string_view name) const { return text(name).has_value(); }
  std::optional<std::string> text(std::string_view name) const;
  std::optional<int64_t> number(std::string_view name) const;
  std::optional<double> limit(std::string_view name) const;

  // What the flags mean, with perftest's defaults.
  Op op() const;
  const Transport& transport() const;
  int64_t qps() const { return number("qp").value_or(1); }
  int64_t largest_size() const;
  int64_t iterations() const;  // on each QP
  int port() const { return static_cast<int>(number("port").value_or(18515)); }
  // Of a run that goes by time: all of it, and what is not measured at either end.
  std::optional<Duration> duration() const;
  Duration margin() const;
  bool sends() const { return host_.has_value() != has("reversed"); }
  bool names_simulator() const;
  // "cuda", "rocm" or empty.
  std::string gpu_kind() const;
  std::optional<std::string> json_file() const;

 private:
  void read_words();
  void check_values() const;
  void check_together();
  void check_with_transport();
  void warn_if(bool has_no_effect, const char* name, const std::string& when);

  const Program* program_;
  const Transport* usual_transport_ = &find_transport("rc");
  std::vector<std::string> arguments_;
  std::map<std::string, std::string, std::less<>> given_;
  std::optional<std::string> host_;
  std::vector<std::string> warnings_;
};

}  // namespace rdmabench::stand_in
