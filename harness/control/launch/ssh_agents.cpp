#include "harness/control/launch/ssh_agents.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>
#include <thread>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"
#include "harness/control/launch/send_script.hpp"
#include "harness/control/secret_key.hpp"
#include "harness/control/sockets.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// Returns the read end and the write end.
std::pair<Descriptor, Descriptor> open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw UsageError(fmt::format("cannot start ssh ({}): raise ulimit -n", error_text(errno)));
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Starts ssh in a session of its own, so that Ctrl-C reaches only this process, which then ends the run in
// order.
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

// The pause is random, so that logins that sshd dropped together are not retried together.
Duration jittered(Duration pause) {
  std::random_device random;
  return Duration(std::uniform_int_distribution<Duration::rep>(pause.count() / 2, pause.count())(random));
}

bool takes_calls(const Address& address, Duration patience, int& error_number) {
  return std::ranges::any_of(resolve(address), [&](const SocketAddress& choice) {
    return static_cast<bool>(connect_to(choice, deadline_in(patience), error_number));
  });
}

std::string replaced(std::string_view text, char letter, std::string_view with) {
  std::string result;
  for (const char& next : text) result += next == letter ? with : std::string_view(&next, 1);
  return result;
}

// The copy's folder is named after all that it holds, so that different builds never meet.
std::string script_to_fetch(const std::vector<SentFile>& files, const std::string& folder) {
  std::string calls;
  for (size_t number = 0; const SentFile& file : files) {
    calls += fmt::format("fetch {} {} {} {}\n", number++, shell_quoted(file.path), file.bytes.size(),
                         sha256_hex(file.bytes));
  }
  utsname system{};
  uname(&system);
  return fmt::format("{}prepare {} {:.32} {}\n{}", send_functions, shell_quoted(system.machine),
                     sha256_hex(calls), shell_quoted(folder), calls);
}

}  // namespace

void SshAgents::Attempt::listen() {
  // The exit is checked before the read, so that no last output is missed. End of file cannot show the exit,
  // because a ControlPersist master may keep the pipe open.
  if (int outcome = 0; waitpid(process, &outcome, WNOHANG) != 0) {
    process = 0;
    if (WIFEXITED(outcome)) status = WEXITSTATUS(outcome);
  }
  std::array<char, 64 * kibibyte> buffer;
  const ssize_t bytes = read(output.get(), buffer.data(), buffer.size());
  if (bytes > 0) log.append({buffer.data(), static_cast<size_t>(bytes)});
}

bool SshAgents::Attempt::feed() {
  if (outgoing.empty()) return false;
  const ssize_t bytes = write(input.get(), outgoing.data() + written, outgoing.size() - written);
  if (bytes > 0) written += bytes;
  // If ssh has closed its input, its log will say why.
  if (written == outgoing.size() || (bytes < 0 && errno == EPIPE)) {
    std::string().swap(outgoing);
    written = 0;
  }
  return bytes > 0;
}

// Signals ssh's whole process group, which includes its proxy commands.
void SshAgents::Attempt::stop(int signal) const {
  if (process != 0) kill(-process, signal);
}

SshAgents::SshAgents(SshOptions options) : options_(std::move(options)) {
  if (!options_.files.empty()) script_ = script_to_fetch(options_.files, options_.send_to);
}

SshAgents::~SshAgents() {
  std::erase_if(logins_, [](const Login& login) { return !login.attempt || login.attempt->process == 0; });
  for (Login& login : logins_) {
    login.attempt->input = {};
    if (!login.address) login.attempt->stop(SIGTERM);
  }
  const Deadline deadline = deadline_in(5s);
  for (const Login& login : logins_) {
    for (; waitpid(login.attempt->process, nullptr, WNOHANG) == 0; std::this_thread::sleep_for(5ms)) {
      if (has_passed(deadline)) login.attempt->stop(SIGKILL);
    }
  }
}

SshAgents::Attempt SshAgents::spawn(const Login& login, const MeetOptions& meet) const {
  std::vector<std::string> remote = {"serve", "--attached", "--token-file",
                                     "-",     "-p",         std::to_string(login.given.port)};
  remote.insert(remote.end(), options_.serve_flags.begin(), options_.serve_flags.end());
  std::ranges::transform(remote, remote.begin(), shell_quoted);
  const std::string arguments = fmt::format("{}", fmt::join(remote, " "));
  // csh expands '!' even between single quotes.
  std::string command =
      replaced(fmt::format("exec {} {}", shell_quoted(options_.program), arguments), '!', R"('\!')");
  std::string first_line = meet.token.text();
  if (!script_.empty()) {
    command = run_script_from_input;
    const std::string script = fmt::format("{}launch {} {}", script_, options_.files.size(), arguments);
    first_line = replaced(replaced(script, '\\', R"(\\)"), '\n', R"(\n)");
  }
  std::vector<std::string> words = options_.ssh;
  // BatchMode turns password prompts off, since nobody could answer hundreds of them.
  words.insert(words.end(), {"-v", "-T", "-o", "BatchMode=yes", "--", login.destination, command});

  auto [its_input, input] = open_pipe();
  auto [output, its_output] = open_pipe();
  set_nonblocking(input.get());
  set_nonblocking(output.get());
  return {.process = spawn_ssh(words, its_input, its_output),
          .input = std::move(input),
          .output = std::move(output),
          .deadline = deadline_in(meet.wait_for_agents),
          .outgoing = first_line + '\n'};
}

void SshAgents::answer_script(Login& login, const MeetOptions& meet) const {
  Attempt& attempt = *login.attempt;
  const auto wanted = attempt.log.wanted_input();
  if (script_.empty() || !wanted || wanted <= attempt.answered || !attempt.outgoing.empty()) return;
  attempt.answered = wanted;
  const bool is_file = *wanted < options_.files.size();
  attempt.outgoing = is_file ? options_.files[*wanted].bytes : meet.token.text() + '\n';
  login.was_sent_files |= is_file;
}

bool SshAgents::advance(Login& login, MeetOptions& meet) {
  if (!login.attempt) {
    if (has_passed(login.next_attempt)) login.attempt = spawn(login, meet);
    return false;
  }
  Attempt& attempt = *login.attempt;
  attempt.listen();
  login.address = attempt.log.agent_address();
  if (login.address) return true;
  answer_script(login, meet);
  // A transfer may take long, as long as it keeps moving.
  if (attempt.feed()) attempt.deadline = deadline_in(meet.wait_for_agents);
  // The time that a slow jump host took is not counted against the host.
  if (attempt.log.has_passed_proxies() && !std::exchange(attempt.has_passed_proxies, true))
    attempt.deadline = deadline_in(meet.wait_for_agents);
  if (attempt.process != 0) {
    if (!has_passed(attempt.deadline)) return false;
    // Only ssh itself is stopped. Its proxy may be the ControlMaster that other logins use.
    kill(attempt.process, SIGTERM);
    give_up_on(login, "no answer in time; " + attempt.log.last_words(), meet);
    return true;
  }
  if (attempt.log.was_dropped() && !has_passed(login.last_retry)) {
    login.pause = std::clamp<Duration>(2 * login.pause, 200ms, 4s);
    login.next_attempt = std::min(deadline_in(jittered(login.pause)), login.last_retry);
    login.attempt.reset();
    return false;
  }
  give_up_on(login, attempt.log.last_words(), meet);
  return true;
}

std::optional<std::string> SshAgents::program_fault(const Attempt& attempt,
                                                    const std::string& trouble) const {
  if (script_.empty()) {
    if (!attempt.log.lacks_program(attempt.status)) return std::nullopt;
    return fmt::format(
        "the program is missing or does not run there ({}): give --send-program, or name an installed one "
        "with --remote-program",
        trouble);
  }
  if (!attempt.log.script_has_begun() || attempt.answered >= options_.files.size()) return std::nullopt;
  return attempt.log.script_failure().value_or(fmt::format(
      "sending the program broke off ({}): try again, with a longer --timeout or another folder in --send-to",
      trouble));
}

// A scan goes on without the hosts that have lost an installed program, as by a failed mount, if others have
// it. Otherwise the fault is the user's to mend, and must make no suspects.
void SshAgents::refuse_program_faults(const MeetOptions& meet) const {
  const auto has_agent = [](const Login& login) { return login.address.has_value(); };
  if (meet.outlives_ranks && script_.empty() && std::ranges::any_of(logins_, has_agent)) return;
  std::vector<std::string> faults;
  faults.reserve(program_faults_.size());
  for (const auto& [fault, hosts] : program_faults_)
    faults.push_back(
        fmt::format("cannot start an agent on {}: {}", compress_host_list(hosts), printable(fault)));
  if (!faults.empty()) throw UsageError(fmt::format("{}", fmt::join(faults, "; ")));
}

void SshAgents::give_up_on(const Login& login, const std::string& trouble, MeetOptions& meet) {
  // The other logins go on, so that one message names all the hosts that need attention.
  if (const auto fault = program_fault(*login.attempt, trouble)) {
    program_faults_[*fault].push_back(login.given.host);
    meet.absent[login.rank] =
        fmt::format("cannot start an agent on {}: {}", login.given.host, printable(*fault));
    return;
  }
  if (!login.attempt->log.blames_the_host(login.attempt->process == 0)) {
    throw UsageError(
        fmt::format("ssh did not get past the jump host or proxy for {0} ({1}), so nothing is known about "
                    "{0}: check that "
                    "'ssh {2} true' works, and the jump host's MaxStartups and AllowTcpForwarding",
                    login.given.host, printable(trouble), printable(login.destination)));
  }
  const std::string& cause = meet.absent[login.rank] = fmt::format(
      "cannot start an agent on {0} ({1}): check that 'ssh {0} {2}' works without a prompt", login.given.host,
      printable(trouble), script_.empty() ? options_.program + " --version" : "true");
  if (!meet.outlives_ranks) throw UsageError(cause);
}

// The agent listens on the address at which ssh came in. If ssh called another address, as through NAT or a
// jump host, this host may have no route to the agent, and the agent's host must not be blamed for that.
std::string SshAgents::reachable_address(const Login& login, const MeetOptions& meet) {
  const Address advertised = parse_address(*login.address, 0);
  const auto dialled = login.attempt->log.dialled_address();
  if (dialled == advertised.host) return advertised.text();
  std::vector<Address> choices = {advertised};
  // A wrong address may cost a whole timeout, so the kind of address that worked for the last host is tried
  // first.
  if (dialled) choices.insert(is_behind_nat_ ? choices.begin() : choices.end(), {*dialled, advertised.port});
  int error_number = 0;
  for (const Address& choice : choices) {
    const bool is_reached = takes_calls(choice, std::min<Duration>(meet.wait_for_agents, 10s), error_number);
    check_interrupt();
    if (!is_reached) continue;
    is_behind_nat_ = choice.host != advertised.host;
    return choice.text();
  }
  throw UsageError(fmt::format(
      "the agent on {} has started, but this host cannot reach it at {} ({}). ssh only starts the agents, "
      "and "
      "the run needs a direct TCP route to them: run rdmabench on the jump host or on one of the nodes, or "
      "open that port",
      login.given.host, advertised.text(), error_text(error_number)));
}

std::vector<std::string> SshAgents::start(const std::vector<std::string>& hosts, MeetOptions& meet) {
  // A jump host's sshd starts to drop logins when ten are under way.
  constexpr size_t most_at_once = 8;
  for (const std::string& host : hosts) {
    const size_t after_user = host.find('@') + 1;
    const Address given = parse_address(host.substr(after_user), 0);
    const int rank = static_cast<int>(logins_.size()) + 1;
    logins_.push_back({rank, host.substr(0, after_user) + given.host, given});
    meet.hosts[rank] = given.host;
  }
  std::vector<Login*> pending;
  for (auto next = logins_.begin(); next != logins_.end() || !pending.empty(); check_interrupt()) {
    for (; next != logins_.end() && pending.size() < most_at_once; ++next) {
      next->last_retry = deadline_in(meet.wait_for_agents);
      pending.push_back(&*next);
    }
    std::erase_if(pending, [&](Login* login) { return advance(*login, meet); });
    std::vector<pollfd> pipes;
    for (const Login* login : pending) {
      if (login->attempt && !login->attempt->outgoing.empty())
        pipes.push_back({.fd = login->attempt->input.get(), .events = POLLOUT});
    }
    poll_until(pipes, deadline_in(10ms));
  }
  refuse_program_faults(meet);
  std::vector<std::string> supplied;
  for (const Login& login : logins_) {
    if (login.was_sent_files) supplied.push_back(login.given.host);
  }
  if (!supplied.empty() && meet.notice) meet.notice("sent the program to " + compress_host_list(supplied));
  std::vector<std::string> addresses;
  addresses.reserve(logins_.size());
  for (const Login& login : logins_)
    addresses.push_back(login.address ? reachable_address(login, meet) : login.given.host);
  return addresses;
}

}  // namespace rdmabench
