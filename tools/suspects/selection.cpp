#include "tools/suspects/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"

namespace rdmabench::fleet {
namespace {

class NodeDirectory {
 public:
  explicit NodeDirectory(const Nodes& nodes) : nodes_(nodes) {
    for (size_t index = 0; index < nodes.size(); ++index) {
      const Node& node = nodes[index];
      const std::string host = short_host_name(node.host);
      for (const std::string& name :
           std::set{node.name, node.host, host, host + '/' + port_name(node.device),
                    node.host + '/' + port_name(node.device), std::to_string(node.rank)})
        named_[lower_case(name)].push_back(index);
    }
  }

  const std::vector<size_t>& find(const std::string& name, const std::string& place) const {
    auto found = named_.find(lower_case(name));
    if (found == named_.end()) found = named_.find(lower_case(short_host_name(name)));
    if (found != named_.end()) return found->second;
    throw UsageError(
        fmt::format("{}: no node that takes part is called '{}'; name a host, a rank, or a node like {}",
                    place, printable(name.substr(0, 80)), printable(nodes_.front().name)));
  }

 private:
  const Nodes& nodes_;
  std::map<std::string, std::vector<size_t>> named_;
};

}  // namespace

std::set<size_t> select_nodes(const Nodes& nodes, const std::vector<std::string>& names) {
  const NodeDirectory directory(nodes);
  std::set<size_t> chosen;
  for (const std::string& name : names) {
    for (const size_t node : directory.find(name, "--only")) chosen.insert(node);
  }
  if (chosen.size() == nodes.size()) {
    throw UsageError(
        "--only names every node, which leaves no good one to test against; start the run on good hosts too, "
        "or "
        "name ranks");
  }
  return chosen;
}

std::vector<NamedPair> read_pair_file(const std::string& path) {
  std::vector<NamedPair> pairs;
  size_t number = 0;
  for (std::string& line : split(read_user_text(path), '\n')) {
    NamedPair pair{.place = fmt::format("line {} of '{}'", ++number, path)};
    std::ranges::replace(line, ',', ' ');
    std::istringstream words(line.substr(0, line.find('#')));
    if (!(words >> pair.first)) continue;
    if (std::string more; !(words >> pair.second) || words >> more)
      throw UsageError(pair.place + " is not a pair; give two hosts, ranks or nodes to a line");
    pairs.push_back(std::move(pair));
  }
  if (pairs.empty())
    throw UsageError(fmt::format("'{}' has no pairs; give two hosts, ranks or nodes to a line", path));
  return pairs;
}

std::vector<Pair> pairs_named(const Nodes& nodes, const std::vector<NamedPair>& lines,
                              const std::set<std::string>& absent) {
  const NodeDirectory directory(nodes);
  const auto is_absent = [&](const std::string& name) {
    return absent.contains(name) || absent.contains(name.substr(0, name.find_first_of("/.")));
  };
  std::vector<Pair> pairs;
  std::set<std::pair<size_t, size_t>> seen;
  for (const NamedPair& line : lines) {
    if (is_absent(line.first) || is_absent(line.second)) continue;
    const auto& firsts = directory.find(line.first, line.place);
    const auto& seconds = directory.find(line.second, line.place);
    bool any = false;
    for (const size_t first : firsts) {
      for (const size_t second : seconds) {
        const bool is_meant =
            firsts.size() * seconds.size() == 1 || nodes[first].rail() == nodes[second].rail();
        if (first == second || !is_meant) continue;
        any = true;
        if (seen.insert(std::minmax(first, second)).second) pairs.push_back({first, second});
      }
    }
    if (!any) throw UsageError(line.place + " does not name two nodes of one rail; name each as HOST/DEVICE");
  }
  return pairs;
}

}  // namespace rdmabench::fleet
