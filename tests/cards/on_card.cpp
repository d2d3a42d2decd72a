// Runs a command, and its children, on an emulated card beneath the real libibverbs and provider.

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>
#include <span>
#include <stdexcept>

namespace cards {
namespace {

namespace fs = std::filesystem;

std::set<std::string> cards_in(const fs::path& trees) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(trees))
    if (entry.is_directory()) names.insert(entry.path().filename());
  return names;
}

// The folder only names the fabric, by whatever path it is reached. Nothing is written to it.
std::string fabric_of(const char* folder, const std::string& card) {
  struct stat status{};
  if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
    throw std::runtime_error(fmt::format("--fabric {} is not a folder", folder));
  return fmt::format("{}/{:x}-{:x}", card, status.st_dev, status.st_ino);
}

void preload(const std::string& library) {
  if (library.find_first_of(" :") != std::string::npos)
    throw std::runtime_error(
        fmt::format("{} cannot be preloaded, as its path has a space or a colon", library));
  const char* others = std::getenv("LD_PRELOAD");
  setenv("LD_PRELOAD", (others == nullptr ? library : library + ":" + others).c_str(), 1);
}

// Returns the command.
std::span<char*> prepare_environment(std::span<char*> words) {
  const fs::path build = fs::read_symlink("/proc/self/exe").parent_path();
  const std::set<std::string> known = cards_in(build / "cards");
  const bool has_fabric = words.size() > 2 && std::string_view(words[1]) == "--fabric";
  const size_t dashes = has_fabric ? 3 : 1;
  if (words.size() < dashes + 2 || std::string_view(words[dashes]) != "--" || !known.contains(words[0])) {
    throw std::runtime_error(
        fmt::format("usage: on-card {} [--fabric FOLDER] -- COMMAND...", fmt::join(known, "|")));
  }
  setenv("CARD_MODEL", words[0], 1);
  setenv("CARD_SYSFS", (build / "cards" / words[0]).c_str(), 1);
  setenv("CARD_FABRIC", has_fabric ? fabric_of(words[2], words[0]).c_str() : "", 1);
  preload(build / "libemulated-card.so");
  return words.subspan(dashes + 1);
}

}  // namespace
}  // namespace cards

int main(int count, char** words) try {
  const std::span<char*> command = cards::prepare_environment(std::span(words, count).subspan(1));
  execvp(command[0], command.data());
  std::fprintf(stderr, "on-card: cannot run %s: %s\n", command[0], std::strerror(errno));
  return 127;
} catch (const std::exception& error) {
  std::fprintf(stderr, "on-card: %s\n", error.what());
  return 2;
}
