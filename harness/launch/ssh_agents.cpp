#include "harness/launch/ssh_agents.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"
#include "harness/meet/sockets.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// To read from, and to write to.
std::pair<Descriptor, Descriptor> open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw UsageError(fmt::format("cannot start ssh ({}): raise ulimit -n", error_text(errno)));
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// In a session of its own, so that Ctrl-C reaches only this process, which then ends the run in order.
pid_t spawn_ssh(const std::vector<std::string>& words, const Descriptor& input, const Descriptor& output) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&files, output.get(), stream);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t process = 0;
  const int error = posix_spawnp(&process, pointers.front(), &files, &attributes, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    throw UsageError(fmt::format("cannot run '{}' ({}): install it, or give --ssh-command", words.front(),
                                 error_text(error)));
  return process;
}

// A login may print a long banner before the cause.
std::string last_words(const std::string& output) {
  constexpr size_t longest = 300;
  const std::string_view text = trim(output);
  const std::string_view line = text.substr(text.rfind('\n') + 1);
  return line.empty() ? "it said nothing" : std::string(line.substr(0, longest));
}

}  // namespace

SshAgents::~SshAgents() {
  for (Login& login : logins_) {
    login.input = {};
    if (!login.address) kill(login.process, SIGTERM);
  }
  const Deadline deadline = deadline_in(5s);
  for (const Login& login : logins_) {
    for (; waitpid(login.process, nullptr, WNOHANG) == 0; std::this_thread::sleep_for(5ms)) {
      if (has_passed(deadline)) kill(login.process, SIGKILL);
    }
  }
}

SshAgents::Login SshAgents::log_in(const std::string& host, const MeetOptions& meet) const {
  const size_t after_user = host.find('@') + 1;
  const Address address = parse_address(host.substr(after_user), 0);
  std::vector<std::string> remote = {
      options_.program, "serve", "--attached", "--token-file", "-", "-p", std::to_string(address.port)};
  remote.insert(remote.end(), options_.serve_flags.begin(), options_.serve_flags.end());
  std::ranges::transform(remote, remote.begin(), shell_quoted);
  std::vector<std::string> words = options_.ssh;
  // Nobody could answer hundreds of prompts.
  words.insert(words.end(), {"-T", "-o", "BatchMode=yes", "--", host.substr(0, after_user) + address.host,
                             fmt::format("exec {}", fmt::join(remote, " "))});

  auto [its_input, input] = open_pipe();
  auto [output, its_output] = open_pipe();
  // A pipe holds this much with nobody reading.
  const std::string token = meet.token.text() + '\n';
  if (write(input.get(), token.data(), token.size()) != std::ssize(token))
    throw UsageError(fmt::format("cannot pass the token to ssh ({}); try again", error_text(errno)));
  set_nonblocking(output.get());
  return {address.host, spawn_ssh(words, its_input, its_output), std::move(input), std::move(output),
          deadline_in(meet.wait_for_agents)};
}

void SshAgents::listen_to(Login& login) {
  constexpr std::string_view ready = "rdmabench: serving on ";
  constexpr size_t most_kept = 64 * kibibyte;
  std::array<char, 4096> buffer{};
  const ssize_t bytes = read(login.output.get(), buffer.data(), buffer.size());
  if (bytes > 0) login.said.append(buffer.data(), bytes);
  if (login.said.size() > most_kept) login.said.erase(0, most_kept / 2);
  const size_t start = login.said.find(ready);
  if (const size_t end = login.said.find(';', start); end != std::string::npos) {
    login.address = login.said.substr(start + ready.size(), end - start - ready.size());
  } else if (bytes == 0) {
    login.trouble = last_words(login.said);
  } else if (has_passed(login.deadline)) {
    login.trouble = "no answer in time; " + last_words(login.said);
  }
}

std::vector<std::string> SshAgents::start(const std::vector<std::string>& hosts, MeetOptions& meet) {
  // More would trip the limits of a jump host, or of a directory server.
  constexpr size_t most_at_once = 32;
  std::vector<std::string> addresses = hosts;
  std::vector<size_t> pending;
  while (logins_.size() < hosts.size() || !pending.empty()) {
    check_interrupt();
    while (logins_.size() < hosts.size() && pending.size() < most_at_once) {
      pending.push_back(logins_.size());
      logins_.push_back(log_in(hosts[logins_.size()], meet));
    }
    std::vector<pollfd> requests;
    requests.reserve(pending.size());
    for (const size_t index : pending)
      requests.push_back({.fd = logins_[index].output.get(), .events = POLLIN});
    poll_until(requests, deadline_in(100ms));
    std::erase_if(pending, [&](size_t index) {
      Login& login = logins_[index];
      listen_to(login);
      addresses[index] = login.address.value_or(login.host);
      if (!login.trouble) return login.address.has_value();
      const std::string& cause = meet.absent[static_cast<int>(index) + 1] = fmt::format(
          "cannot start an agent on {0} ({1}): check that 'ssh {0} {2} --version' works without a prompt",
          login.host, printable(*login.trouble), options_.program);
      if (!meet.outlives_ranks) throw UsageError(cause);
      return true;
    });
  }
  return addresses;
}

}  // namespace rdmabench
