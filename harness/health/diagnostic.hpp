#pragma once

#include <string>
#include <vector>

#include "common/json_fwd.hpp"

namespace rdmabench {

// An error stops runs, a warning spoils figures, and a note does neither.
enum class Severity { note, warning, error };

const char* word_for(Severity severity);

// Something wrong with a host, a port or a path.
struct Diagnostic {
  std::string check;  // a name that scripts can rely on, such as "pcie-link"
  Severity severity = Severity::warning;
  std::string subject;  // "mlx5_0 port 1"; empty for the host as a whole
  std::string seen;
  std::string matters;
  std::string fix;
  std::string host;  // filled in by whoever gathers them; empty for a path

  bool operator==(const Diagnostic&) const = default;
};

using Diagnostics = std::vector<Diagnostic>;

// Appends those that the list lacks, as the host's.
void gather(Diagnostics& list, Diagnostics more, const std::string& host);

// "mlx5_0 port 1 on b".
std::string place_of(const Diagnostic& diagnostic);

// As results/doctor.schema.json describes each of the `findings`.
Json findings_as_json(const Diagnostics& diagnostics);

// A line for each that is more than a note. Hosts that have the same share one.
std::vector<std::string> as_warnings(const Diagnostics& diagnostics);

// The name as one word of a command that a user will paste into a shell.
std::string shell_word(const std::string& name);

}  // namespace rdmabench
