#include "harness/control/token.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "common/user_file.hpp"
#include "harness/control/secret_key.hpp"

namespace rdmabench {
namespace {

using Tell = std::function<void(const std::string&)>;

constexpr size_t random_token_bytes = 32;
constexpr size_t shortest_sound_token = 16;
constexpr Duration time_to_give_token = std::chrono::seconds(30);
constexpr const char* other_ways = "set RDMABENCH_TOKEN, or give --token-file";

// Reads a byte at a time, so that what follows the line stays for the next reader.
std::string first_line_of_stdin() {
  const Deadline deadline = deadline_in(time_to_give_token);
  std::string line;
  while (line.size() <= longest_token) {
    check_interrupt();
    if (has_passed(deadline)) {
      throw UsageError(fmt::format("no token came on stdin within {}: pipe it in, or name its file",
                                   format_duration(time_to_give_token)));
    }
    if (!wait_for(STDIN_FILENO, POLLIN, 100)) continue;
    char next = 0;
    const ssize_t count = read(STDIN_FILENO, &next, 1);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count <= 0 || next == '\n') break;
    line += next;
  }
  return line;
}

bool is_open_to_others(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_mode & (S_IROTH | S_IWOTH)) != 0;
}

Token token_in_file(const std::string& path, const Tell& notice) {
  Token token = Token::from_text(read_user_text(path, 64 * kibibyte), path);
  if (is_open_to_others(path))
    notice(fmt::format("warning: every user of this host has access to the token; run: chmod 600 {}", path));
  return token;
}

std::string home_folder() {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != 0) return home;
  if (const passwd* user = getpwuid(geteuid())) return user->pw_dir;
  throw UsageError(fmt::format("this user has no home folder to keep a token in: {}", other_ways));
}

// The file appears whole or not at all, and never replaces another; link(2) promises that on NFS too. False
// if another process was first.
bool make_token_file(const std::string& folder, const std::string& path) {
  const auto refuse = [&](int error_number) {
    return UsageError(
        fmt::format("cannot keep a token in {} ({}): {}", path, error_text(error_number), other_ways));
  };
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw refuse(errno);
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) throw refuse(errno);
  const std::string line = Token::random().text() + '\n';
  errno = ENOSPC;  // a short write sets none
  const bool is_placed =
      write(file.get(), line.data(), line.size()) == std::ssize(line) && fsync(file.get()) == 0 &&
      (link(draft.c_str(), path.c_str()) == 0 ||
       (errno == EPERM && renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0));
  const int error_number = errno;
  unlink(draft.c_str());
  if (!is_placed && error_number != EEXIST) throw refuse(error_number);
  return is_placed;
}

Token token_in_home(const Tell& notice) {
  const std::string folder = home_folder() + "/.rdmabench";
  const std::string path = folder + "/token";
  if (access(path.c_str(), F_OK) != 0 && make_token_file(folder, path)) {
    notice(fmt::format(
        "made a token in {}. Both ends need the same; to copy it to a host that does not share this home: "
        "scp -rp ~/.rdmabench HOST:",
        path));
  }
  // The user did not name this file, so it is trusted only if it is private.
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw UsageError(fmt::format(
        "other users have access to the token in {0}: remove it to get a new one, or run: chmod 600 {0}",
        path));
  }
  return token_in_file(path, notice);
}

Token choose_token(const std::optional<std::string>& file, const Tell& notice) {
  if (file == "-") return Token::from_text(first_line_of_stdin(), "stdin");
  if (file) return token_in_file(*file, notice);
  const char* given = std::getenv(token_variable);
  if (given != nullptr && *given != 0) return Token::from_text(given, token_variable);
  return token_in_home(notice);
}

}  // namespace

Token Token::random() {
  return from_text(random_hex(random_token_bytes), "this run");
}

Token Token::from_text(std::string_view text, std::string origin) {
  text = trim(text);
  const auto refuse = [&](const std::string& problem) {
    return UsageError(
        fmt::format("the token from {} {}: give one line of text, such as `openssl rand -hex 32` prints",
                    origin, problem));
  };
  if (text.empty()) throw refuse("is empty");
  if (text.size() > longest_token) throw refuse(fmt::format("has over {} characters", longest_token));
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' '; }))
    throw refuse("has several lines, or a control character");
  Token token;
  token.text_ = text;
  token.origin_ = std::move(origin);
  return token;
}

Token find_token(const std::optional<std::string>& file, const Tell& notice) {
  const Tell tell = notice ? notice : [](const std::string&) {};
  Token token = choose_token(file, tell);
  if (token.text().size() < shortest_sound_token) {
    tell(fmt::format(
        "warning: the token from {} is short enough to be guessed; use {} random characters or more",
        token.origin(), shortest_sound_token));
  }
  return token;
}

}  // namespace rdmabench
