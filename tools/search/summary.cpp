#include "tools/search/summary.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "common/json.hpp"

namespace rdmabench::search {
namespace {

template <typename Read>
auto from_record(const Result& result, const Read& read) {
  try {
    return read(parse_json(result.sections.at("search")), parse_json(result.sections.at("anomalies")));
  } catch (const std::exception& error) {
    throw UsageError(
        fmt::format("the search's record is damaged ({}); leave out --resume to start afresh", error.what()));
  }
}

std::string text_of_anomaly(const Json& anomaly, size_t number) {
  std::string text = fmt::format("{}. {}\n", number, printable(anomaly.at("summary")));
  for (const char* key : {"cause", "shows", "avoids"}) {
    if (anomaly.value(key, Json()).is_string())
      text += fmt::format("   {:<7} {}\n", key + std::string(":"), printable(anomaly[key]));
  }
  return text + '\n';
}

}  // namespace

Conclusion conclusion_of(const Result& result) {
  return from_record(result, [&](const Json& record, const Json& anomalies) {
    if (!anomalies.empty()) return Conclusion::found;
    return record.at("verdict") == "none" ? Conclusion::none : Conclusion::cannot_tell;
  });
}

std::string summary_text(const Result& result) {
  return from_record(result, [&](const Json& record, const Json& anomalies) {
    std::string text;
    size_t number = 0;
    for (const Json& anomaly : anomalies) text += text_of_anomaly(anomaly, ++number);
    for (const Json& line : record.at("summary")) text += printable(line) + '\n';
    if (record.contains("suite_command")) {
      text += fmt::format("To measure these anomalies again, for example after a firmware update: {}\n",
                          printable(record["suite_command"]));
    }
    return text;
  });
}

}  // namespace rdmabench::search
