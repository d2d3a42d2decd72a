#include "tools/export/redacted_files.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <set>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/json.hpp"
#include "common/result_reader.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"

namespace rdmabench {
namespace {

bool has_format(const Json& document, const char* format) {
  return document.is_object() && document.value("format", Json()) == format;
}

// A result keeps its layout of a point to a line.
std::string redacted_document(Redactor& redactor, Json document) {
  redactor.redact(document);
  if (!has_format(document, "rdmabench-result") || !document["points"].is_array())
    return dump(document, 2) + '\n';
  const Json points = std::move(document["points"]);
  document.erase("points");
  document["redacted"] = true;
  std::string text = dump(document, 2);
  text.resize(text.rfind('\n'));
  text += ",\n  \"points\": [";
  for (size_t at = 0; at < points.size(); ++at) text += (at == 0 ? "\n    " : ",\n    ") + dump(points[at]);
  return text + "\n  ]\n}\n";
}

// Discarded unless the text is a JSON object, of a depth that is safe to walk.
Json document_in(const std::string& text) {
  try {
    Json document = parse_user_json(text, "", "");
    if (document.is_object()) return document;
  } catch (const UsageError&) {
    return Json::value_t::discarded;
  }
  return Json::value_t::discarded;
}

// A journal has a document on each line, and its last line may be cut off. Empty if the text is no journal.
std::vector<Json> journal_in(const std::string& text) {
  std::vector<Json> lines;
  for (const std::string& line : split(text, '\n')) {
    Json document = document_in(line);
    if (document.is_discarded()) break;
    lines.push_back(std::move(document));
  }
  return lines;
}

std::string redacted_file(Redactor& redactor, const std::string& text) {
  if (Json document = document_in(text); !document.is_discarded())
    return redacted_document(redactor, std::move(document));
  if (!text.starts_with('{')) return redactor.redacted_log(text);
  std::string journal;
  for (Json& line : journal_in(text)) {
    redactor.redact(line);
    journal += dump(line) + '\n';
  }
  return journal;
}

// A comparison mentions hosts only in sentences, so their names must be learnt from its results.
void require_results(const std::string& path, const Json& comparison, const std::set<std::string>& results) {
  for (const char* side : {"/baseline/files", "/candidate/files"}) {
    const Json::json_pointer files(side);
    if (!comparison.contains(files)) continue;
    for (const Json& file : comparison[files]) {
      const std::filesystem::path result = file.is_string() ? file.get<std::string>() : "";
      if (results.contains(result.filename())) continue;
      throw UsageError(
          fmt::format("'{}' is a comparison, which does not list its hosts; also name the results "
                      "that it compares, such as '{}'",
                      path, result.string()));
    }
  }
}

std::string distinct_name(const std::filesystem::path& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int number = 2; !taken.insert(name).second; ++number)
    name = fmt::format("{}-{}{}", wanted.stem().string(), number, wanted.extension().string());
  return name;
}

// The files that it could learn from. They are read again later, since a year of results does not fit in
// memory.
std::vector<std::string> learn_from_files(Redactor& redactor, const std::vector<std::string>& paths,
                                          const std::function<void(const std::string&)>& notice) {
  std::vector<std::string> readable;
  std::map<std::string, Json> comparisons;
  std::set<std::string> results;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored))
      throw UsageError(fmt::format("'{}' is not a file, and it must be read twice; name a file", path));
    std::string text;
    try {
      text = read_user_text(path);
    } catch (const UsageError& error) {
      notice(fmt::format("left out: {}", error.what()));
      continue;
    }
    if (text.starts_with('<') &&
        (text.find("<meta name=\"generator\" content=\"rdmabench report\">") != std::string::npos ||
         text.find("</svg>") != std::string::npos)) {
      throw UsageError(
          fmt::format("'{}' has figures, in which names cannot be found; redact the result, and "
                      "draw it again or use 'rdmabench report --redact'",
                      path));
    }
    const Json document = document_in(text);
    if (!document.is_discarded()) {
      redactor.learn(document);
    } else if (!text.starts_with('{')) {
      redactor.learn_text(text);
    } else if (const auto lines = journal_in(text); !lines.empty()) {
      for (const Json& line : lines) redactor.learn(line);
    } else {
      notice(fmt::format("left out: '{}' is broken JSON, in which names cannot be found", path));
      continue;
    }
    if (has_format(document, "rdmabench-comparison")) comparisons[path] = document;
    if (has_format(document, "rdmabench-result")) results.insert(std::filesystem::path(path).filename());
    readable.push_back(path);
  }
  for (const auto& [path, comparison] : comparisons) require_results(path, comparison, results);
  redactor.learn_this_host();
  return readable;
}

}  // namespace

void RedactedResults::add(const std::string& name, const std::string& path) {
  Json document;
  read_result(path, document);
  redactor_.learn(document);
  redactor_.learn({{"file", name}});
  documents_.emplace_back(name, dump(document));
}

std::string RedactedResults::result_text() {
  redactor_.learn_this_host();
  return redacted_document(redactor_, parse_json(documents_.at(0).second));
}

std::vector<ExportedFile> RedactedResults::for_export() {
  redactor_.learn_this_host();
  std::vector<ExportedFile> files;
  std::set<std::string> taken;
  for (const auto& [name, text] : documents_) {
    Json document = parse_json(text);
    redactor_.redact(document);
    files.push_back(exported_file_of(distinct_name(redactor_.redacted(name), taken),
                                     result_of(document, name), document));
  }
  return files;
}

std::string RedactedResults::without_this_host(const std::string& report) {
  Json document = parse_json(report);
  for (const char* key : {"host_name", "executable"}) {
    Json member = {{key, document["context"].value(key, "")}};
    redactor_.redact(member);
    document["context"][key] = member[key];
  }
  return dump(document, 2) + '\n';
}

std::vector<std::string> redact_into(const std::string& folder, const std::vector<std::string>& paths,
                                     const std::function<void(const std::string&)>& notice) {
  Redactor redactor;
  const std::vector<std::string> readable = learn_from_files(redactor, paths, notice);
  std::set<std::string> taken;
  std::vector<std::string> copies;
  for (const std::string& path : readable) {
    const std::string name = distinct_name(redactor.redacted(std::filesystem::path(path).filename()), taken);
    const std::string copy = copies.emplace_back(std::filesystem::path(folder) / name);
    for (const std::string& input : paths) {
      if (std::error_code ignored; std::filesystem::equivalent(copy, input, ignored))
        throw UsageError(fmt::format("'{}' is an input, and is never changed; give -o another folder", copy));
    }
  }
  for (size_t at = 0; at < readable.size(); ++at) {
    make_folder_for(copies[at], "--output");
    write_keeping_backup(copies[at], redacted_file(redactor, read_user_text(readable[at])), notice);
  }
  return copies;
}

}  // namespace rdmabench
