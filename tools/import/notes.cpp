#include "tools/import/notes.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/text.hpp"

namespace rdmabench::perftest {
namespace {

std::string without_punctuation(const std::string& word) {
  constexpr const char* marks = "()[],.:;!?'\"";
  const size_t first = word.find_first_not_of(marks);
  return first == std::string::npos ? "" : word.substr(first, word.find_last_not_of(marks) + 1 - first);
}

}  // namespace

std::string op_in_label(std::span<const std::string> words) {
  std::string key;
  for (const std::string& word : words) key += key_of(word);
  if (key.starts_with("rdma")) key.erase(0, 4);
  return key == "write" || key == "read" || key == "send" ? key : "";
}

bool names_other_test(std::span<const std::string> words, const Test& test) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    const bool is_atomic = test.op == "fetch-add" || test.op == "compare-swap";
    if (const auto program = parse_program(word))
      return program->kind != test.kind ||
             (program->op == "fetch-add" ? !is_atomic : !test.op.starts_with(program->op));
    std::string singular = key_of(word);
    if (singular.ends_with('s')) singular.pop_back();
    const std::string op = op_in_label({&singular, 1});
    return singular == "atomic" ? !is_atomic : !op.empty() && !test.op.starts_with(op);
  });
}

std::string device_among(std::span<const std::string> words) {
  constexpr std::array starts = {"mlx4_",  "mlx5_", "bnxt_re", "irdma", "ionic_", "efa_", "mana_",
                                 "erdma_", "qedr",  "cxgb4_",  "hfi1_", "hns_",   "rxe",  "siw",
                                 "rocep",  "roceo", "ibp",     "iwp",   "rdmap"};
  for (const std::string& marked : words) {
    std::string word = without_punctuation(marked);
    const auto starts_it = [&](const char* start) { return word.starts_with(start); };
    if (std::ranges::any_of(starts, starts_it) && std::isdigit(static_cast<unsigned char>(word.back())) != 0)
      return word;
  }
  return "";
}

std::string transport_among(std::span<const std::string> words) {
  for (const std::string& marked : words) {
    std::string word = without_punctuation(marked);
    if (std::ranges::count(std::array{"RC", "UC", "UD", "DC", "XRC", "SRD"}, word) > 0) return word;
  }
  return "";
}

bool is_job_notice(std::span<const std::string> words) {
  return std::ranges::count(words, "Done") + std::ranges::count(words, "Exit") > 0;
}

}  // namespace rdmabench::perftest
