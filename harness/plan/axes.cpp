#include "harness/plan/axes.hpp"

#include "harness/memory/memory.hpp"
#include "harness/transport/transport.hpp"

namespace rdmabench {

std::vector<std::pair<std::string, Op>> operation_choices() {
  std::vector<std::pair<std::string, Op>> choices;
  choices.reserve(all_operations.size());
  for (const OpNames& names : all_operations) choices.emplace_back(names.word, names.op);
  return choices;
}

std::vector<std::string> transport_words() {
  std::vector<std::string> words;
  for (const bool has_qps : {true, false}) {
    for (const auto& [name, transport] : all_transports()) {
      if (transport.qp_type.has_value() == has_qps) words.push_back(name);
    }
  }
  return words;
}

std::vector<std::string> transport_words_or_auto() {
  std::vector<std::string> words = transport_words();
  words.emplace_back("auto");
  return words;
}

std::vector<std::string> memory_words() {
  std::vector<std::string> words;
  for (const bool is_on_gpu : {false, true}) {
    for (const auto& [name, kind] : all_memory_kinds()) {
      if (kind.has_own_flag || kind.is_on_gpu() != is_on_gpu) continue;
      words.push_back(name);
      if (is_on_gpu) words.push_back(name + ":N");
    }
  }
  return words;
}

std::vector<std::string> peer_memory_words() {
  std::vector<std::string> words = memory_words();
  words.insert(words.begin(), "auto");
  return words;
}

std::string normalize_background_mix(const std::string& text) {
  return text == "none" ? text : find_axis("mix")->normalize(text);
}

const AxisList& axis::of_the_background() {
  static const AxisList axes = {
      &background_path, &background_at,  &background_node,      &background_size, &background_depth,
      &background_op,   &background_mix, &background_transport, &background_qps,  &background_postlist};
  return axes;
}

const AxisList& axis::of_the_harness() {
  static const AxisList axes = AxisList{&cpu_node,   &memory_node, &peer_cpu_node, &peer_memory_node,
                                        &huge_pages, &memory,      &peer_memory,   &isolation,
                                        &mtu,        &sl,          &tclass,        &flow_label,
                                        &pkey_index, &pkey,        &background} +
                               of_the_background();
  return axes;
}

}  // namespace rdmabench
