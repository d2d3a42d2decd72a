#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "tools/fleet/ports.hpp"
#include "tools/suspects/scan.hpp"

namespace rdmabench::fleet {

// What a scan found, in the form that it is printed and stored in. results/result.schema.json describes the
// members.

struct PartnerReading {
  std::string node;
  std::optional<double> value;
  std::optional<std::string> failure;
  bool confirming = false;
};

struct Evidence {
  std::string kind;  // slow, failing, damaging, lost, unusable or degraded
  std::string text;
  std::optional<std::string> quantity;
  std::optional<std::string> metric;
  std::optional<double> value;
  std::optional<double> fleet_median;
  std::optional<double> limit;
  std::vector<PartnerReading> partners;
  std::optional<double> best;
};

struct Suspect {
  int rank = 0;
  std::string host;
  std::optional<std::string> device;
  std::optional<int> port;
  std::optional<std::string> node;
  std::string reason;
  std::vector<Evidence> evidence;
};

struct NodeStanding {
  std::string name;
  int rank = 0;
  std::string host;
  std::string device;
  int port = 1;
  std::string model;
  size_t partners = 0;
  std::string rail;
  std::vector<std::optional<double>> values;  // by quantity
  std::string verdict;                        // good, suspect, impaired or unjudged
};

struct ModelNorm {
  std::string model;
  std::string quantity;
  size_t nodes = 0;
  double median = 0;
  std::optional<double> limit;
  double best = 0;
  std::optional<double> bound;  // that the best have met
  std::optional<double> line_rate_share;
};

struct BadRail {
  std::string rail;
  std::string model;
  std::vector<std::string> nodes;
  std::string quantity;
  double value = 0;
  double best = 0;
  std::string text;
};

struct BadPath {
  std::string first;
  std::string second;
  std::optional<std::string> quantity;
  std::optional<double> value;
  std::string text;
};

// Good only if every node was judged, and nothing is bad.
enum class Verdict { good, bad, inconclusive };

struct FleetFindings {
  Verdict verdict = Verdict::inconclusive;
  std::vector<Suspect> suspects;
  int rounds = 0;
  double margin = 0;
  bool judged = false;
  std::vector<Quantity> quantities;
  std::vector<NodeStanding> nodes;
  std::vector<ModelNorm> norms;
  std::vector<BadRail> bad_rails;
  std::vector<BadPath> bad_paths;
  std::vector<ConfigMismatch> differences;
  std::vector<std::string> shortfalls;
  std::vector<std::string> faults;     // that no node, rail or path was shown to cause
  std::vector<std::string> notes;      // what could not be judged
  std::vector<std::string> set_aside;  // nodes
  std::string host_list;
};

// All but the readings.
struct Circumstances {
  std::vector<HostInfo> hosts;
  PortPlan ports;
  std::map<int, std::string> dropouts;
  std::optional<size_t> expected_nics;
  std::vector<std::pair<std::string, std::string>> split_rails;
  int rounds = 0;
  bool is_over = false;
};

FleetFindings find_out(const Scan& scan, const Circumstances& circumstances);

// The last step of that, once the nodes, suspects, bad paths and differences are listed.
void add_verdicts(const Scan& scan, const Judgement& judgement, const Circumstances& circumstances,
                  FleetFindings& found);

// For Result::sections.
std::map<std::string, std::string> sections_of(const FleetFindings& findings);

void to_json(Json& json, Verdict verdict);
void to_json(Json& json, const Suspect& value);
void to_json(Json& json, const BadPath& value);
void to_json(Json& json, const ConfigMismatch& value);

// For a terminal.
std::string summary_of(const FleetFindings& findings, const Result& result);
// Parts of that. Each is empty if it has nothing to say, and the result file has what a list leaves out.
std::string titled(const std::string& title, const std::vector<std::string>& lines, size_t most_lines = 40);
std::string list_differences(const std::vector<ConfigMismatch>& differences);
std::string caveats_about_devices(const Result& result);
// The first few of the result's and its points' warnings.
std::vector<std::string> warnings_to_print(const Result& result);

std::string format_figure(const Quantity& quantity, double value);
// "47 Gb/s against the best nodes' 95 Gb/s (-50%)".
std::string against_the_best(const Quantity& quantity, double value, double best);
// "a, b, c and 4 more".
std::string first_few(const std::vector<std::string>& names);

}  // namespace rdmabench::fleet
