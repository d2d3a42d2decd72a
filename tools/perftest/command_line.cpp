#include "tools/perftest/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <getopt.h>

#include <algorithm>
#include <cmath>

#include "common/error.hpp"
#include "common/range.hpp"
#include "common/text.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench::stand_in {
namespace {

using perftest::all_options;
using perftest::Option;

void refuse_unless(bool holds, const std::string& problem) {
  if (!holds) throw UsageError(problem);
}

std::string both_names(const Option& option) {
  return option.letter == 0 ? "--" + option.name : fmt::format("-{} (--{})", option.letter, option.name);
}

// As perftest reads it, so also in hexadecimal.
int64_t whole_number(const Option& option, const std::string& text) {
  char* end = nullptr;
  const int64_t number = std::strtoll(text.c_str(), &end, 0);
  if (!text.empty() && *end == '\0' && number >= option.least && number <= option.most) return number;
  throw UsageError(fmt::format("{}: '{}' is not allowed; give a whole number from {} to {}",
                               both_names(option), text, option.least, option.most));
}

// The tables that getopt_long takes. A long option's code is its place in all_options(), above every letter.
struct GetoptTables {
  static constexpr int first_code = 256;

  GetoptTables() {
    int code = first_code;
    for (const Option& known : all_options()) {
      if (known.letter != 0) letters += std::string(1, known.letter) + (known.takes_value() ? ":" : "");
      for (const std::string* name : {&known.name, &known.alias}) {
        if (!name->empty()) names.push_back({name->c_str(), known.takes_value() ? 1 : 0, nullptr, code});
      }
      ++code;
    }
    names.emplace_back();
  }

  static const Option* option_of(int code) {
    return code >= first_code ? &all_options().at(code - first_code)
                              : perftest::find_option(static_cast<char>(code));
  }

  // The host is returned in its place whatever POSIXLY_CORRECT says, and a missing value is told apart.
  std::string letters = "-:";
  std::vector<option> names;
};

[[noreturn]] void refuse_unknown(const Program& program, const std::string& word, int code) {
  if (code >= GetoptTables::first_code)
    throw UsageError(fmt::format("{} takes no value", both_names(*GetoptTables::option_of(code))));
  const std::string flag = code == 0 ? word.substr(0, word.find('=')) : fmt::format("-{:c}", code);
  std::vector<std::string> candidates;
  for (const Option& option : all_options()) {
    if (("--" + option.name).starts_with(flag)) candidates.push_back("--" + option.name);
  }
  if (candidates.size() > 1)
    throw UsageError(fmt::format("{} may be {}; spell it out", flag, fmt::join(candidates, " or ")));
  throw UsageError(fmt::format("there is no flag {}; '{} --help' lists them", flag, program.name));
}

// Scripts give one set of flags to all the programs, and a list or an interval of one is what they have
// anyway.
bool is_so_anyway(const Program& program, const Option& option, const std::string& value) {
  return option.programs != 0 && (option.programs & program.bit) == 0 && option.value == "count" &&
         value == "1";
}

void require_honoured(const Program& program, const Option& option) {
  if ((option.programs & program.bit) != 0) return;
  if (option.programs == 0)
    throw UsageError(fmt::format("{} cannot be honoured: {}", both_names(option), option.help));
  std::vector<std::string> others;
  for (const Program& other : all_programs()) {
    if ((option.programs & other.bit) != 0) others.push_back(other.name);
  }
  throw UsageError(fmt::format("{} is not for {}, only for {}; leave it out", both_names(option),
                               program.name, fmt::join(others, ", ")));
}

}  // namespace

CommandLine::CommandLine(const Program& program, std::vector<std::string> arguments)
    : program_(&program), arguments_(std::move(arguments)) {
  read_words();
  if (has("help") || has("version")) return;
  check_values();
  check_together();
}

CommandLine CommandLine::on_device(const std::string& device, const Transport& usual) const {
  CommandLine line = *this;
  line.usual_transport_ = &usual;
  std::string reason;
  if (&line.transport() != &transport()) {
    reason = fmt::format("{} has no RC, so {} is used", device, usual.title());
    line.warnings_.push_back(fmt::format("{}, as if -c {} were given", reason, usual.title()));
  }
  try {
    line.check_with_transport();
  } catch (const UsageError& error) {
    throw UsageError(reason.empty() ? error.what() : fmt::format("{}, but {}", reason, error.what()));
  }
  return line;
}

void CommandLine::read_words() {
  static const GetoptTables tables;
  std::string name = program_->name;
  std::vector<char*> words = {name.data()};
  for (std::string& argument : arguments_) words.push_back(argument.data());
  const int count = static_cast<int>(words.size());
  words.push_back(nullptr);
  std::vector<std::string> hosts;
  optind = 0;
  while (!has("help") && !has("version")) {
    const int code = getopt_long(count, words.data(), tables.letters.c_str(), tables.names.data(), nullptr);
    if (code == -1) {
      hosts.insert(hosts.end(), words.begin() + optind, words.begin() + count);
      break;
    }
    if (code == '?') refuse_unknown(*program_, words[optind - 1], optopt);
    if (code == 1) {
      hosts.emplace_back(optarg);
      continue;
    }
    const Option& option = *GetoptTables::option_of(code == ':' ? optopt : code);
    std::string value = code == ':' || optarg == nullptr ? "" : optarg;
    if (is_so_anyway(*program_, option, value)) continue;
    require_honoured(*program_, option);
    // Scripts that were written for an old perftest give no GPU, so the next word may be a flag or the host.
    if (option.value == "gpu") {
      if (code != ':' && optarg == words[optind - 1] && !to_unsigned(value)) {
        value.clear();
        --optind;
      }
    } else if (code == ':') {
      throw UsageError(fmt::format("{} needs a value after it", both_names(option)));
    }
    given_[option.name] = value;
  }
  if (hosts.size() > 1)
    throw UsageError(
        fmt::format("'{}' are both taken for the server; give one", fmt::join(hosts, "' and '")));
  if (!hosts.empty()) host_ = hosts.front();
}

std::optional<std::string> CommandLine::text(std::string_view name) const {
  const Option* option = perftest::find_option(name);
  if (option == nullptr || option->name != name) throw std::logic_error(fmt::format("no flag {}", name));
  const auto found = given_.find(name);
  return found == given_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> CommandLine::number(std::string_view name) const {
  const auto value = text(name);
  return value ? std::optional(whole_number(*perftest::find_option(name), *value)) : std::nullopt;
}

std::optional<double> CommandLine::limit(std::string_view name) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  char* end = nullptr;
  const double number = std::strtod(value->c_str(), &end);
  if (!value->empty() && *end == '\0' && std::isfinite(number) && number >= 0) return number;
  throw UsageError(fmt::format("'{}' is not allowed; give a number", *value));
}

Op CommandLine::op() const {
  const bool cannot_poll = program_->bit == perftest::write_lat && !transport().ordered;
  if (has("write_with_imm") || cannot_poll) return Op::write_imm;
  if (has("send_with_imm")) return Op::send_imm;
  return upper_case(text("atomic_type").value_or("")) == "CMP_AND_SWAP" ? Op::compare_swap : program_->op;
}

const Transport& CommandLine::transport() const {
  const auto name = text("connection");
  return name ? find_transport(lower_case(*name)) : *usual_transport_;
}

int64_t CommandLine::largest_size() const {
  if (has("all")) return 8 * mebibyte;
  if (const auto size = text("size")) return parse_size(*size);
  return is_atomic(op()) ? 8 : program_->is_latency ? 2 : 64 * kibibyte;
}

int64_t CommandLine::iterations() const {
  return number("iters").value_or(program_->bit == perftest::write_bw ? 5000 : 1000);
}

std::optional<Duration> CommandLine::duration() const {
  if (const auto seconds = text("duration")) return parse_duration(*seconds);
  return has("run_infinitely") ? std::optional<Duration>(std::chrono::seconds(5)) : std::nullopt;
}

Duration CommandLine::margin() const {
  if (!duration() || has("run_infinitely")) return {};
  const auto given = text("margin");
  return given ? parse_duration(*given) : std::chrono::floor<std::chrono::seconds>(*duration() / 4);
}

bool CommandLine::names_simulator() const {
  const std::string device = text("ib-dev").value_or("");
  return device == "sim" || device.starts_with("sim:");
}

std::string CommandLine::gpu_kind() const {
  return has("use_rocm") ? "rocm" : has("use_cuda") || has("use_cuda_bus_id") ? "cuda" : "";
}

std::optional<std::string> CommandLine::json_file() const {
  return has("out_json_file") ? text("out_json_file")
         : has("out_json")    ? std::optional<std::string>("perftest_out.json")
                              : std::nullopt;
}

void CommandLine::check_values() const {
  for (const auto& [name, value] : given_) {
    const Option& option = *perftest::find_option(name);
    if (option.most > 0) number(name);
    const auto allow_if = [&, &value = value](bool is_allowed, const std::string& remedy) {
      if (!is_allowed) throw UsageError(fmt::format("'{}' is not allowed; {}", value, remedy));
    };
    const auto require_one_of = [&](const std::vector<std::string>& words, const std::string& word) {
      allow_if(std::ranges::count(words, word) > 0, fmt::format("use {}", fmt::join(words, " or ")));
    };
    try {
      allow_if(!value.empty() || !option.takes_value() || option.value == "gpu", "give it a value");
      if (option.value == "gpu") allow_if(value.empty() || to_unsigned(value), "give a GPU's number");
      if (name == "size")
        allow_if(parse_size(value) >= 1 && parse_size(value) <= INT32_MAX, "give 1 B to 2 GiB");
      if (name == "duration") allow_if(parse_duration(value) > Duration::zero(), "give a time above 0");
      if (name == "margin") parse_duration(value);
      if (name == "pin_cores") expand_cpu_list(value);
      if (name.starts_with("limit_")) limit(name);
      if (name == "rate_limit") allow_if(limit(name) > 0, "give a rate above 0");
      if (name == "rate_limit_type") require_one_of({"SW"}, value);
      if (name == "rate_units") require_one_of({"g", "M", "p"}, value);
      if (name == "force-link") require_one_of({"IB", "ETHERNET"}, upper_case(value));
      if (name == "connection") require_one_of(transports_with(program_->op), upper_case(value));
      if (name == "atomic_type") require_one_of({"CMP_AND_SWAP", "FETCH_AND_ADD"}, upper_case(value));
      if (name == "output" && program_->is_latency) require_one_of({"latency"}, value);
      if (name == "output" && !program_->is_latency) require_one_of({"bandwidth", "message_rate"}, value);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", both_names(option), error.what()));
    }
  }
}

// perftest takes these in silence.
void CommandLine::warn_if(bool has_no_effect, const char* name, const std::string& when) {
  if (has(name) && has_no_effect)
    warnings_.push_back(fmt::format("{} has no effect {}", both_names(*perftest::find_option(name)), when));
}

void CommandLine::check_together() {
  refuse_unless(!is_atomic(op()) || largest_size() == 8, "atomics work on 8 bytes; leave out -s");
  refuse_unless(!program_->is_latency || qps() == 1, "a latency is measured on one QP; leave out -q");
  refuse_unless(!duration() || *duration() > 2 * margin(), "-D must be over twice the margin; lower -f");
  refuse_unless(!has("all") || !has("run_infinitely"), "--run_infinitely has one size; leave out -a");
  refuse_unless(!has("tos") || has("rdma_cm"),
                "-T is for QPs that rdma_cm connects; add -R, or use --tclass");
  refuse_unless(!has("use-srq") || !has("mr_per_qp"),
                "an SRQ's buffers are shared by all QPs; leave out --mr_per_qp");
  refuse_unless(!has("report-per-port") || has("dualport"), "--report-per-port needs two ports; add -O");
  refuse_unless(!has("rate_limit") || (transport().name == "rc" && qps() == 1 && !has("events") &&
                                       number("post_list").value_or(1) * number("cq-mod").value_or(1) == 1),
                "--rate_limit paces single requests on one RC QP; leave out -c, -q, -l, -Q and -e");
  refuse_unless(!has("pin_cores") || !has("numa_node"), "give --pin_cores or --numa_node, not both");
  refuse_unless(has("use_cuda") + has("use_cuda_bus_id") + has("use_rocm") + has("use_hugepages") <= 1,
                "give only one of --use_cuda, --use_cuda_bus_id, --use_rocm and --use_hugepages");
  refuse_unless(!has("use_cuda_dmabuf") || gpu_kind() == "cuda", "--use_cuda_dmabuf needs --use_cuda");
  refuse_unless(!has("use_rocm_dmabuf") || gpu_kind() == "rocm", "--use_rocm_dmabuf needs --use_rocm");
  refuse_unless(!has("use_data_direct") || has("use_cuda_dmabuf"),
                "--use_data_direct needs --use_cuda_dmabuf");
  refuse_unless(!has("use_cuda_pcie_mapping") || has("use_data_direct"),
                "--use_cuda_pcie_mapping can be honoured only with --use_data_direct; leave it out");

  warn_if(has("all"), "size", "with -a");
  warn_if(duration().has_value(), "iters", "in a run with a duration");
  warn_if(duration().has_value(), "report-histogram", "with -D");
  warn_if(!duration() || has("run_infinitely"), "margin", "without -D, or with --run_infinitely");
  warn_if(!duration() && sends(), "cpu_util", "without -D");
  warn_if(!has("bidirectional"), "report-both", "without -b");
  warn_if(has("dualport"), "ib-port", "with -O");
  for (const char* name : {"rate_units", "rate_limit_type"})
    warn_if(!has("rate_limit"), name, "without --rate_limit");
  warn_if(has("tos"), "tclass", "with -T");
}

void CommandLine::check_with_transport() {
  const Transport& used = transport();
  const std::string title = used.title();
  refuse_unless(used.operations.contains(op()), title + " has no atomics; name a device that has RC with -d");
  refuse_unless(!has("rdma_cm") || used.cm_port_space, "rdma_cm connects only RC and UD; leave out -R");
  refuse_unless(!has("use_old_post_send") || !used.needs_wr_api.contains(op()),
                fmt::format("ibv_post_send cannot post a {} on {}; leave out --use_old_post_send",
                            to_text(op()), title));
  refuse_unless(!has("rate_limit") || used.name == "rc", "--rate_limit paces only RC; leave it out");
  refuse_unless(!has("use-srq") || consumes_receive(op()) || used.responder,
                "a WRITE uses no RECVs; leave out --use-srq");
  refuse_unless(gpu_kind().empty() || !program_->is_latency || op() != Op::write,
                "the CPU cannot watch GPU memory for a WRITE; add --write_with_imm at both ends");
  refuse_unless(
      !has("events") || !program_->is_latency || op() != Op::write,
      "a plain WRITE raises no event at its target; leave out -e, or add --write_with_imm at both ends");
  for (const char* name : {"rx-depth", "recv_post_list"})
    warn_if(!consumes_receive(op()), name, "on a plain WRITE");
  if (used.ordered) return;

  refuse_unless(number("sl").value_or(0) == 0, title + " has only the default service level; leave out -S");
  if (op() == Op::write_imm && !has("write_with_imm")) {
    warnings_.push_back(
        fmt::format("on {} a WRITE's last byte may land first, so --write_with_imm is turned on", title));
  }
  warn_if(number("cq-mod") > 1, "cq-mod", fmt::format("on {}, where every request is signalled", title));
  for (const char* name : {"outs", "mtu", "qp-timeout", "retry_count"}) {
    warn_if(true, name, "on " + title);
    given_.erase(name);
  }
}

}  // namespace rdmabench::stand_in
