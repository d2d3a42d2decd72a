#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/export/exported_file.hpp"
#include "tools/export/redactor.hpp"

namespace rdmabench {

// Results that are redacted together. All throws are UsageError, as from read_result().
class RedactedResults {
 public:
  // The name to show for the file, and where it is.
  void add(const std::string& name, const std::string& path);

  // The first as a result file.
  std::string result_text();
  std::vector<ExportedFile> for_export();
  // Google Benchmark's report also describes the host that writes it.
  std::string without_this_host(const std::string& report);

 private:
  Redactor redactor_;
  std::vector<std::pair<std::string, std::string>> documents_;  // by name, as JSON text
};

// Writes a redacted copy of each text file into the folder, under a redacted name. Returns the copies' paths,
// in order. A file that is no text has none, and `notice` is told.
std::vector<std::string> redact_into(const std::string& folder, const std::vector<std::string>& paths,
                                     const std::function<void(const std::string&)>& notice);

}  // namespace rdmabench
