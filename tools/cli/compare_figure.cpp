#include "tools/cli/compare_figure.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

class FigureFolder {
 public:
  FigureFolder() {
    std::string name = std::filesystem::temp_directory_path() / "rdmabench-figure-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw UsageError(fmt::format("cannot make '{}': {}; set TMPDIR", name, error_text(errno)));
    path = name;
  }
  FigureFolder(const FigureFolder&) = delete;
  FigureFolder& operator=(const FigureFolder&) = delete;
  ~FigureFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

std::string figure_ending(const std::string& path) {
  return lower_case(std::filesystem::path(path).extension().string());
}

}  // namespace

void check_figure_name(const std::string& path) {
  const std::string ending = figure_ending(path);
  if (ending != ".png" && ending != ".pdf" && ending != ".svg")
    throw UsageError(fmt::format("--figure: '{}' names no format; end it in .png, .pdf or .svg", path));
}

std::string draw_comparison(const std::string& json, const std::string& path) {
  const FigureFolder folder;
  const std::string ending = figure_ending(path);
  const std::string input = folder.path / "comparison.json";
  OutputFile(input).write(json);
  Child plot({own_executable(), "plot", input, "-o", folder.path, "--format", ending.substr(1)},
             folder.path / "log");
  const auto status = plot.wait(std::chrono::minutes(5));
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) {
    if (status != 0 || entry.path().extension() != ending) continue;
    std::ostringstream bytes;
    bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    return bytes.str();
  }
  throw UsageError(
      fmt::format("no figure was drawn: {}", status ? trim(plot.output()) : "it took over 5 minutes"));
}

}  // namespace rdmabench
