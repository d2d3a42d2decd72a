#include "tools/doctor/output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench::doctor {
namespace {

const char* word_for(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

const char* word_for(MessageStatus status) {
  constexpr std::array words = {"ok", "failed", "unsupported", "not tried"};
  return words.at(static_cast<size_t>(status));
}

const char* verdict_on(const Examination& examination) {
  return examination.count(Severity::error) > 0     ? "unfit"
         : examination.count(Severity::warning) > 0 ? "doubtful"
                                                    : "fit";
}

// A line for each transport and size.
std::string messages_text(const std::vector<TestMessage>& messages) {
  std::string text;
  for (auto first = messages.begin(); first != messages.end();) {
    std::vector<std::string> outcomes;
    auto message = first;
    for (;
         message != messages.end() && message->transport == first->transport && message->size == first->size;
         ++message)
      outcomes.push_back(
          fmt::format("{} {}", message->op,
                      message->status == MessageStatus::failed ? "FAILED" : word_for(message->status)));
    text += wrap(fmt::format("  {:<3}{:>7}  ", upper_case(first->transport), format_size(first->size)),
                 outcomes, ", ");
    first = message;
  }
  return text;
}

std::string gpu_text(const ExaminedGpu& gpu) {
  std::string text = gpu.info ? gpu.info->memory : "a GPU";
  if (!gpu.address.empty()) text += " at " + gpu.address;
  if (gpu.info) {
    std::vector<std::string> facts = {gpu.info->model,
                                      fmt::format("{} MiB", gpu.info->memory_bytes / mebibyte)};
    if (gpu.info->bar_bytes) facts.push_back("BAR1 " + format_size(*gpu.info->bar_bytes));
    if (gpu.info->numa_node) facts.push_back(fmt::format("NUMA node {}", *gpu.info->numa_node));
    text += fmt::format(" ({})", fmt::join(facts, ", "));
  } else {
    text += ": " + gpu.problem;
  }
  text = "  " + printable(text) + '\n';
  for (const PortOfGpu& port : gpu.ports) {
    text += fmt::format("    {} port {} is {}{}\n", printable(port.info.name), port.info.port,
                        describe_distance(port.distance),
                        port.registration.empty() ? "" : "; both have " + port.registration);
  }
  return text;
}

// The fix stays on one line, so that its command can be copied.
std::string diagnostic_text(const Diagnostic& diagnostic) {
  const auto paragraph = [](const char* start, const std::string& words) {
    return wrap(start, split(printable(words), ' '), " ");
  };
  const std::string place = place_of(diagnostic);
  return printable(fmt::format("{} [{}]{}", upper_case(word_for(diagnostic.severity)), diagnostic.check,
                               place.empty() ? "" : " " + place)) +
         '\n' + paragraph("  seen: ", diagnostic.seen) + paragraph("  why:  ", diagnostic.matters) +
         "  fix:  " + printable(diagnostic.fix) + '\n';
}

std::string conclusion(const Examination& examination) {
  const size_t errors = examination.count(Severity::error);
  const size_t warnings = examination.count(Severity::warning);
  return fmt::format("{}: {}, {}, {}\n",
                     errors > 0     ? "Not fit to measure"
                     : warnings > 0 ? "Runs, but the figures may be off"
                                    : "Fit to measure",
                     counted(errors, "error"), counted(warnings, "warning"),
                     counted(examination.count(Severity::note), "note"));
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json gpu_json(const ExaminedGpu& gpu) {
  Json ports = Json::array();
  for (const PortOfGpu& port : gpu.ports) {
    ports.push_back({{"device", port.info.name},
                     {"port", port.info.port},
                     {"distance", to_text(port.distance)},
                     {"registration", text_or_null(port.registration)}});
  }
  return {{"address", text_or_null(gpu.address)},
          {"gpu", gpu.info ? Json(*gpu.info) : Json()},
          {"problem", text_or_null(gpu.problem)},
          {"nearest_ports", ports}};
}

}  // namespace

std::string examination_text(const Examination& examination) {
  std::string text = examination.ports.empty() ? "Ports: none\n" : "Ports:\n";
  for (const ExaminedPort& port : examination.ports)
    text += fmt::format("  {}: {}\n", printable(settings_of(port.info, port.host)),
                        port.problem.empty() ? "active" : "NOT USABLE");
  if (!examination.gpus.empty()) text += "\nGPUs, and their nearest ports:\n";
  for (const ExaminedGpu& gpu : examination.gpus) text += gpu_text(gpu);
  if (!examination.gpus.empty() && !examination.memory) {
    text += fmt::format(
        "  GPU findings are only notes here. Add '--memory {}' to count them and to test GPU memory.\n",
        examination.gpus.front().kind);
  }
  if (!examination.path.empty()) {
    text += '\n' + wrap("", split(printable("Messages " + examination.path + ':'), ' '), " ") +
            messages_text(examination.messages);
  }
  for (const Diagnostic& diagnostic : examination.diagnostics) text += '\n' + diagnostic_text(diagnostic);
  return text + '\n' + conclusion(examination);
}

std::string examination_json(const Examination& examination) {
  Json json = {
      {"format", "rdmabench-doctor"},           {"format_version", 1},       {"tool_version", tool_version()},
      {"verdict", verdict_on(examination)},     {"findings", Json::array()}, {"ports", Json::array()},
      {"path", text_or_null(examination.path)}, {"messages", Json::array()}};
  for (const Diagnostic& diagnostic : examination.diagnostics) {
    json["findings"].push_back({{"check", diagnostic.check},
                                {"severity", word_for(diagnostic.severity)},
                                {"host", text_or_null(diagnostic.host)},
                                {"subject", text_or_null(diagnostic.subject)},
                                {"seen", diagnostic.seen},
                                {"why", diagnostic.matters},
                                {"fix", diagnostic.fix}});
  }
  for (const ExaminedPort& port : examination.ports)
    json["ports"].push_back(
        {{"host", port.host}, {"device", port.info}, {"problem", text_or_null(port.problem)}});
  json["gpus"] = Json::array();
  for (const ExaminedGpu& gpu : examination.gpus) json["gpus"].push_back(gpu_json(gpu));
  for (const TestMessage& message : examination.messages) {
    json["messages"].push_back({{"transport", message.transport},
                                {"op", message.op},
                                {"size", message.size},
                                {"status", word_for(message.status)},
                                {"reason", text_or_null(message.reason)}});
  }
  return dump(json, 2) + '\n';
}

}  // namespace rdmabench::doctor
