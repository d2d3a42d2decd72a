#include "tools/search/mix_point.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench::search {
namespace {

constexpr std::array<std::pair<Dim, const char*>, 6> numeric_axes = {{{Dim::qps, "qps"},
                                                                      {Dim::postlist, "postlist"},
                                                                      {Dim::depth, "depth"},
                                                                      {Dim::sges, "pieces"},
                                                                      {Dim::regions, "regions"},
                                                                      {Dim::mtu, "mtu"}}};

std::string size_word(int64_t bytes) {
  if (bytes % mebibyte == 0) return fmt::format("{}M", bytes / mebibyte);
  return bytes % kibibyte == 0 ? fmt::format("{}K", bytes / kibibyte) : std::to_string(bytes);
}

// A few pages, or room for the largest message. Among many buffers the regions would come round so slowly
// that a short warm-up left some cold.
int64_t working_set_of(const Load& load) {
  const int64_t buffers = load[Dim::size] + load[Dim::size] / 8;
  const int64_t bytes = load[Dim::regions] > 1 ? std::min(buffers + 16 * kibibyte, 16 * (buffers + 192))
                                               : buffers + 16 * kibibyte;
  return bytes - bytes % kibibyte;
}

// On UC only a WRITE with immediate data can be counted as it arrives.
std::string operation_of(const Load& load) {
  return load[Dim::op] == write_op && load[Dim::transport] != rc ? "write-imm"
                                                                 : word_for(Dim::op, load[Dim::op]);
}

}  // namespace

AxisTexts PointForm::axes_of(const Load& load) const {
  const std::string op = operation_of(load);
  AxisTexts axes = {
      {"mix", load[Dim::mixed_sizes] == 0
                  ? fmt::format("{} {}", op, size_word(load[Dim::size]))
                  : fmt::format("75% {0} {1}, 25% {0} {2}", op, size_word(load.small_size()),
                                size_word(load[Dim::size]))},
      {"transport", word_for(Dim::transport, load[Dim::transport])},
      {"signal_every", std::to_string(signals_all ? 1 : load[Dim::postlist])},
      // Inlining and the pages that are touched would each put a step of their own into the rate.
      {"inline", "off"},
      {"working_set", size_word(working_set_of(load))}};
  if (load[Dim::bidirectional] != 0) axes["bidirectional"] = "on";
  for (const auto& [dim, name] : numeric_axes) axes[name] = std::to_string(load[dim]);
  if (space.mtu_is_fixed || load[Dim::transport] == ud) axes.erase("mtu");
  // The usual number of RECVs, on thousands of QPs, would take longer to post than the point to run.
  if (op != "write" && op != "read") {
    const int64_t slack =
        std::min<int64_t>(load[Dim::transport] == rc ? 32 : 4096,
                          std::min<int64_t>(1 << 17, 2 * space.most_slots) / load[Dim::qps]);
    axes["rx_depth"] =
        std::to_string(std::min(std::max({slack, 2 * load[Dim::depth], int64_t{2}}), most_recvs));
  }
  return axes;
}

std::optional<Load> PointForm::load_of(const PointResult& point) const {
  const auto text_of = [&](const char* name) {
    const Value* value = point.params.find(name);
    return value == nullptr ? "" : to_text(*value);
  };
  const auto entries = split(text_of("mix"), ',');
  const auto words = split(entries.back(), ' ');
  if (point.benchmark != "mix" || words.size() < 2) return std::nullopt;
  Load load = space.plain();
  for (const Dim dim : {Dim::op, Dim::transport}) {
    const std::string word = dim == Dim::op ? words[words.size() - 2] : text_of("transport");
    for (const int64_t value : space.levels(dim)) {
      if (word.starts_with(word_for(dim, value))) load[dim] = value;
    }
  }
  load[Dim::mixed_sizes] = entries.size() > 1 ? 1 : 0;
  load[Dim::bidirectional] =
      point.params.find("bidirectional") != nullptr && *point.params.find("bidirectional") == Value(true) ? 1
                                                                                                          : 0;
  try {
    load[Dim::size] = parse_size(words.back());
  } catch (const UsageError&) {
    return std::nullopt;
  }
  for (const auto& [dim, name] : numeric_axes) {
    if (const auto* number = std::get_if<int64_t>(point.params.find(name))) load[dim] = *number;
    if (load[dim] < 1) return std::nullopt;
  }
  if (space.mtu_is_fixed || load[Dim::transport] == ud) load[Dim::mtu] = space.mtu;
  return load;
}

}  // namespace rdmabench::search
