#pragma once

#include <span>
#include <string>

#include "common/result.hpp"

namespace rdmabench {

struct ExportedFile {
  std::string name;  // different for each
  Result result;
};

enum class CsvRows { points, repetitions };

// One table, with the columns of all the files.
std::string export_csv(std::span<const ExportedFile> files, CsvRows rows);

// One report. A name that several files have is followed by "/file:NAME".
std::string export_google_benchmark(std::span<const ExportedFile> files);

// The text exposition format: gauges in base units.
std::string export_prometheus(std::span<const ExportedFile> files);

}  // namespace rdmabench
