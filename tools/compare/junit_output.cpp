#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/compare/output.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

// XML takes neither controls, nor bytes that are not UTF-8, nor U+FFFE and U+FFFF.
std::string legal_in_xml(const std::string& raw) {
  std::string text = valid_utf8(printable(raw));
  for (const char* illegal : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (size_t at = 0; (at = text.find(illegal, at)) != std::string::npos;) text[at + 2] = '\xBD';
  }
  return text;
}

std::string xml_text(const std::string& raw) {
  std::string text;
  for (const char letter : legal_in_xml(raw)) {
    switch (letter) {
      case '&':
        text += "&amp;";
        break;
      case '<':
        text += "&lt;";
        break;
      case '>':
        text += "&gt;";
        break;
      case '"':
        text += "&quot;";
        break;
      default:
        text += letter;
    }
  }
  return text;
}

class TestSuite {
 public:
  // `element` is failure, error or skipped, and empty for a pass.
  void add(const std::string& group, const std::string& name, const std::string& element,
           const std::string& type, const std::string& message) {
    ++counts_[element];
    ++tests_;
    const std::string body =
        element.empty()        ? fmt::format("<system-out>{}: {}</system-out>", type, xml_text(message))
        : element == "skipped" ? fmt::format(R"(<skipped message="{}"/>)", xml_text(message))
                               : fmt::format(R"(<{0} type="{1}" message="{1}: {2}">{2}</{0}>)", element, type,
                                             xml_text(message));
    cases_ += fmt::format("    <testcase classname=\"rdmabench.{}\" name=\"{}\" time=\"0\">{}</testcase>\n",
                          xml_text(group), xml_text(name), body);
  }

  std::string document(const std::vector<std::string>& remarks) {
    const std::string totals =
        fmt::format(R"(tests="{}" failures="{}" errors="{}")", tests_, counts_["failure"], counts_["error"]);
    std::string output;
    for (const std::string& remark : remarks) output += xml_text(remark) + '\n';
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n"
        "  <testsuite name=\"rdmabench compare\" {0} skipped=\"{1}\" time=\"0\">\n{2}"
        "    <system-out>{3}</system-out>\n  </testsuite>\n</testsuites>\n",
        totals, counts_["skipped"], cases_, output);
  }

 private:
  std::string cases_;
  size_t tests_ = 0;
  std::map<std::string, size_t> counts_;
};

// "Cannot tell" is an error and not a skip, so that a report is green only when the exit status is 0.
const char* element_for(Verdict verdict) {
  if (verdict == Verdict::failed || verdict == Verdict::regressed) return "failure";
  return verdict == Verdict::missing || verdict == Verdict::inconclusive ? "error" : "";
}

std::string benchmark_in(const std::string& point) {
  return point.substr(0, point.find('/'));
}

std::vector<std::string> remarks_on(const Comparison& comparison) {
  std::vector<std::string> remarks = {verdict_line(comparison)};
  if (comparison.baseline) remarks.push_back("Baseline: " + describe(*comparison.baseline));
  remarks.push_back("Candidate: " + describe(comparison.candidate));
  for (const Difference& difference : comparison.differences) remarks.push_back(describe(difference));
  std::ranges::move(all_notes(comparison), std::back_inserter(remarks));
  remarks.insert(remarks.end(), comparison.measure_again.begin(), comparison.measure_again.end());
  return remarks;
}

}  // namespace

std::string as_junit(const Comparison& comparison) {
  TestSuite suite;
  if (!comparison.problems.empty())
    suite.add("compare", "the results can be compared", "error", "invalid",
              fmt::to_string(fmt::join(comparison.problems, " ")));
  for (const Row& row : comparison.rows) {
    const std::string name =
        row.metric ? fmt::format("{} {}", subject_of(row), row.limit.value_or(*row.metric)) : row.point;
    suite.add(benchmark_in(row.point), name, element_for(row.verdict), name_of(row.verdict), describe(row));
  }
  for (const LeftOut& left_out : comparison.not_compared)
    suite.add(benchmark_in(left_out.point), left_out.point, "skipped", "", left_out.reason);
  return suite.document(remarks_on(comparison));
}

}  // namespace rdmabench::gate
