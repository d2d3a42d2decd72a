#pragma once

#include <span>
#include <string>

#include "tools/export/exported_file.hpp"

namespace rdmabench {

// An export has rows of one kind, so that a sum over them counts nothing twice. Nodes and suspects are those
// of the files that are scans.
enum class ExportRows { points, repetitions, flows, nodes, suspects };

// One table, with the columns of all the files.
std::string export_csv(std::span<const ExportedFile> files, ExportRows rows);

// One report of points, flows or nodes. A name that several files have is followed by "/file:NAME".
std::string export_google_benchmark(std::span<const ExportedFile> files,
                                    ExportRows rows = ExportRows::points);

// The text exposition format: gauges in base units. Every series has the name as its label "export", which
// keeps it apart from those of other files. Without a name, each result's suite and devices stand in.
std::string export_prometheus(std::span<const ExportedFile> files, const std::string& name = "");

}  // namespace rdmabench
