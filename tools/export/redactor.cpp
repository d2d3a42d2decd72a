#include "tools/export/redactor.hpp"

#include <pwd.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "common/command_words.hpp"
#include "common/host_name.hpp"
#include "common/json.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// The program chooses their values from a fixed list, and readers depend on them.
bool is_keyword_key(const std::string& key) {
  return is_one_of(key, {"format",       "status",    "benchmark",    "kind",          "verdict",
                         "unit",         "role",      "rendezvous",   "protocol",      "metric",
                         "op",           "transport", "latency_kind", "payload_check", "severity",
                         "check",        "what",      "stage",        "symptoms",      "gid_type",
                         "registration", "distance",  "replication",  "model",         "architecture"});
}

bool is_version_key(const std::string& key) {
  return is_one_of(key, {"firmware", "driver_version", "kernel", "rdma_core", "tool_version", "api_version"});
}

bool is_host_key(const std::string& key) {
  return is_one_of(key, {"hostname", "host", "host_name"});
}

bool is_command_key(const std::string& key) {
  return is_one_of(key, {"command_line", "command", "client", "server"});
}

bool is_host_flag(const std::string& flag) {
  return is_one_of(flag,
                   {"--peer", "--hosts", "--via", "--only", "--registry", "--leader", "--listen", "--name"});
}

bool is_list_of_words(const Json& value) {
  return value.is_array() && std::ranges::all_of(value, [](const Json& item) { return item.is_string(); });
}

// The flag that a word of a command belongs to, and its value there.
std::pair<std::string, std::string> flag_and_value(const std::vector<std::string>& words, size_t at) {
  const std::string& word = words[at];
  const size_t equals = word.find('=');
  if (word.starts_with("--") && equals != std::string::npos)
    return {word.substr(0, equals), word.substr(equals + 1)};
  if (word.starts_with("-o") && word.size() > 2) return {"-o", word.substr(2)};
  const std::string before = at > 0 ? words[at - 1] : "";
  return {before.ends_with('=') ? before.substr(0, before.size() - 1) : before, word};
}

template <typename Take>
void for_each_match(const std::string& text, const RE2& pattern, const Take& take) {
  re2::StringPiece rest(text);
  for (std::string found; RE2::FindAndConsume(&rest, pattern, &found);) take(found);
}

}  // namespace

void Redactor::learn(const Json& document) {
  if (document.contains("imported") && document["imported"].contains("files")) {
    for (const Json& file : document["imported"]["files"]) {
      if (file.is_string()) names_.add_log(file.get<std::string>());
    }
  }
  // The list of hosts gives the order of the stand-ins.
  if (document.contains("hosts")) learn_names(document["hosts"], "hosts");
  learn_names(document, "");
  learn_rest(document, "");
  if (document.contains("perftest") && is_list_of_words(document["perftest"].value("client", Json())))
    learn_perftest_command(document["perftest"]["client"].get<std::vector<std::string>>());
}

// The members that hold a name and nothing else, and the words that are no names.
void Redactor::learn_names(const Json& value, const std::string& key) {
  if (value.is_array()) {
    for (const Json& item : value) learn_names(item, key);
  } else if (value.is_object()) {
    if (is_one_of(key, {"devices", "device"}) && value.value("name", Json()).is_string())
      names_.add_part(value["name"].get<std::string>());
    for (const auto& [name, member] : value.items()) {
      if (learnt_.insert("key " + name).second) {
        for (const std::string& word : split(name, '_')) names_.add_ordinary_word(word);
      }
      learn_names(member, is_one_of(key, {"axes", "params"}) ? key : name);
    }
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (is_host_key(key)) names_.add_host(text);
    if (is_keyword_key(key) || is_one_of(key, {"axes", "params", "path", "driver"}))
      names_.add_ordinary_word(lower_case(text));
    if (is_version_key(key)) addresses_.keep_version(text);
    if (key == "node" && text.find('/') != std::string::npos)
      names_.add_part(text.substr(text.find('/') + 1));
  }
}

void Redactor::learn_rest(const Json& value, const std::string& key) {
  if (is_command_key(key) && is_list_of_words(value))
    learn_command(without_secrets(value.get<std::vector<std::string>>()));
  if (value.is_array()) {
    for (const Json& item : value) learn_rest(item, key);
  } else if (value.is_object()) {
    for (const auto& [name, member] : value.items()) learn_rest(member, name);
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (key == "host_list" && !text.empty()) names_.add_hosts(text);
    if (is_one_of(key, {"file", "files", "suite_file", "profile"})) folders_.add_path(text);
    if (!is_version_key(key) && learnt_.insert("text " + text).second) learn_text(text);
  }
}

void Redactor::learn_command(const std::vector<std::string>& words) {
  static const RE2 destination(R"(([\w.-]+)(?::\d+)?:(.*))");
  const bool is_copy = words.size() > 1 && words[1] == "copy";
  for (size_t at = 0; at < words.size(); ++at) {
    const auto [flag, value] = flag_and_value(words, at);
    const bool is_path = has_file_ending(value) || value.find_first_of("/.~") == 0;
    std::string host;
    std::string path;
    if (is_one_of(flag, {"--filter", "--benchmark_filter", "--label", "--limit"}) || value.starts_with('-'))
      continue;
    if (value.starts_with("sim:")) {
      for (const std::string& device : split(value, ','))
        folders_.add_path(device.substr(device.find(':') + 1));
    } else if (flag == "--only" && !is_path) {
      // It takes ranks and ports too, and names only hosts that the result has.
      continue;
    } else if (is_host_flag(flag) && !is_path && value.find('/') == std::string::npos) {
      names_.add_hosts(value);
    } else if (is_copy && !is_one_of(flag, {"--memory", "--peer-memory"}) &&
               RE2::FullMatch(value, destination, &host, &path)) {
      names_.add_host(host);
      folders_.add_path(path);
    } else if (at == 0 || is_path || is_copy || is_host_flag(flag) ||
               is_one_of(flag, {"-o", "--output", "--like", "--token-file", "--pairs-from", "--root",
                                "--remote-program", "--send-to"})) {
      folders_.add_path(value);
    }
  }
}

// perftest takes the server's name anywhere among its flags, whose values are numbers, devices and keywords.
void Redactor::learn_perftest_command(const std::vector<std::string>& words) {
  static const RE2 name(R"([A-Za-z][\w.-]*)");
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const bool is_last_alone = at + 1 == words.size() && at > 0 && !words[at - 1].starts_with('-');
    if (RE2::FullMatch(word, name) && !word.starts_with("ib_") && !has_file_ending(word) &&
        (is_last_alone || !names_.is_ordinary(lower_case(word))))
      names_.add_host(word);
  }
}

void Redactor::learn_text(const std::string& text) {
  // A log may quote a result.
  static const RE2 member(R"re("hostname": ?"([^"\\]+)")re");
  static const RE2 login(R"((?:^|[^\w.-])([A-Za-z][\w.-]*@[A-Za-z][\w.-]*\w)(?:$|[^\w=.-]))");
  static const RE2 in_domain(
      R"((?i)(?:^|\\[nt]|[^\w./\\-])([a-z][\w-]*(?:\.[\w-]+)+\.(?:com|org|net|edu|gov|internal|local|lan))\b)");
  static const RE2 dialled(
      R"((?:connect to|reach|serving on|agent at|client at|resolve) '?([A-Za-z][\w.-]*):\d{2,5}\b)");
  static const RE2 home(R"((?:/home/|/[Uu]sers/|pytest-of-)([\w.-]*\w))");
  // The last word of a perftest command, unless it follows a flag whose value is a word.
  static const RE2 perftest_server(
      R"((?m)\bib_\w+_(?:bw|lat)(?:(?: -[^\n]*)?(?: [^- \n]\S*\d| -[abeFRU]| --report_gbits))? ([A-Za-z][\w.-]*)$)");
  static const RE2 firmware(R"(fw_ver:\s*(\S+))");
  for_each_match(text, firmware, [&](const std::string& version) { addresses_.keep_version(version); });
  for (const RE2* pattern : {&member, &login, &in_domain, &dialled, &perftest_server})
    for_each_match(text, *pattern, [&](const std::string& host) { names_.add_host(host); });
  for_each_match(text, home, [&](const std::string& user) { names_.add_user(user); });
}

void Redactor::learn_this_host() {
  names_.add_host(this_host_name());
  if (const passwd* user = getpwuid(geteuid())) names_.add_user(user->pw_name);
}

std::string Redactor::replaced(const std::string& text, bool holds_only_names) {
  // These have directories named like node0, which is also a common name for a host.
  constexpr std::string_view numa_nodes = "/sys/devices/system/node/node";
  const std::string lowered = lower_case(text);
  std::string result;
  size_t end_of_name = std::string::npos;
  for (size_t at = 0; at < text.size();) {
    const std::string_view since_name =
        end_of_name < at ? std::string_view(text).substr(end_of_name, at - end_of_name) : "";
    const bool is_listed = since_name == "," || since_name == ", ";
    const std::string_view rest = std::string_view(text).substr(at);
    // In a list, the last name ends the phrase; in "on gpu7, a link is down" the word is no name.
    const size_t word_end = is_listed ? rest.find_first_of(" ,:;.)'") : 0;
    const bool goes_on_list = is_listed && (word_end == std::string_view::npos || rest[word_end] != ' ' ||
                                            rest.substr(word_end).starts_with(" and "));
    auto found = addresses_.at(text, at);
    if (!found) {
      found = names_.at(lowered, at, holds_only_names || goes_on_list);
      if (found) end_of_name = at + found->length;
    }
    if (const auto folder = folders_.at(text, at); folder && (!found || found->length < folder->length))
      found = folder;
    if (rest.starts_with(numa_nodes)) found = {numa_nodes.size(), std::string(numa_nodes)};
    if (!found) found = {1, std::string(1, text[at])};
    result += found->text;
    at += found->length;
  }
  return result;
}

std::string Redactor::redacted_log(const std::string& text) {
  static const RE2 shortened(R"([\w:/@.-]*\.\.\.[\w:/@.-]*)");
  static const RE2 progress("[.FEsxX]+");
  std::string kept;
  re2::StringPiece rest(text);
  for (re2::StringPiece found; shortened.Match(rest, 0, rest.size(), RE2::UNANCHORED, &found, 1);) {
    kept.append(rest.data(), found.data());
    kept += RE2::FullMatch(found, progress) ? std::string(found) : "...";
    rest.remove_prefix(found.data() + found.size() - rest.data());
  }
  return redacted(kept + std::string(rest));
}

void Redactor::redact_member(Json& value, const std::string& key) {
  if (is_command_key(key) && is_list_of_words(value)) {
    const auto words = without_secrets(value.get<std::vector<std::string>>());
    for (size_t at = 0; at < words.size(); ++at) {
      const auto [flag, own] = flag_and_value(words, at);
      const bool is_destination = words[std::min<size_t>(1, at)] == "copy" && at + 1 == words.size();
      value[at] = redacted(words[at].substr(0, words[at].size() - own.size())) +
                  replaced(own, is_host_flag(flag) || is_destination);
    }
  } else if (value.is_array()) {
    for (Json& item : value) redact_member(item, key);
  } else if (value.is_object()) {
    for (const auto& [name, member] : value.items()) redact_member(member, name);
  } else if (key == "lid") {
    value = nullptr;
  } else if (value.is_string() && !is_keyword_key(key)) {
    const auto text = value.get<std::string>();
    const bool is_one_word = text.find_first_of(" /") == std::string::npos;
    if (is_host_key(key) || key == "host_list" ||
        (is_one_word && is_one_of(key, {"where", "label", "baseline", "candidate", "file", "files"}) &&
         names_.is_ordinary(lower_case(text)))) {
      value = replaced(text, true);
      return;
    }
    if (!done_.contains(text)) done_[text] = redacted(text);
    value = done_[text];
  }
}

void Redactor::redact(Json& document) {
  // An imported log's own lines may name any host, and nothing shows which words those are.
  if (document.contains("imported")) {
    static const RE2 quoted(R"((?s)(this run failed after line \d+|this run also printed): .*)");
    const auto drop_quote = [](Json& text) {
      if (text.is_string()) RE2::Replace(&text.get_ref<std::string&>(), quoted, "\\1: (redacted)");
    };
    if (document.contains("stopped")) drop_quote(document["stopped"]);
    if (document.contains("warnings")) std::ranges::for_each(document["warnings"], drop_quote);
  }
  redact_member(document, "");
}

}  // namespace rdmabench
