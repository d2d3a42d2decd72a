#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/descriptor.hpp"
#include "harness/control/address.hpp"
#include "harness/control/silence.hpp"

namespace rdmabench {

// Tells a killed rank from a silent one where ranks have no connection to each other. Each keeps an idle
// connection to memcached, which its kernel closes when it dies, and memcached lists those that are open.
// Behind a proxy or NAT the list does not show a rank's own address, and only the timeout is left.
class Lifelines {
 public:
  Lifelines(const Address& registry, std::vector<int> to_watch);

  // What other ranks should look for. Empty if memcached does not show it.
  const std::string& own() const { return own_; }

  // Now and then, the ranks whose lifelines are not known yet.
  std::vector<int> to_look_for();
  void watch(int rank, const std::string& lifeline);
  void heard(int rank);

  // The ranks newly found dead. It asks memcached only while some rank is overdue.
  std::vector<int> check();

  Silence silence_of(int rank) const;

 private:
  struct Watched {
    std::string lifeline;
    Deadline overdue_at;
    Silence silence = Silence::unexplained;
  };

  std::optional<std::set<std::string>> open_connections();

  Descriptor socket_;
  std::string own_;
  std::map<int, Watched> ranks_;
  std::vector<int> unknown_;
  Deadline next_search_;
  Deadline next_check_;
};

}  // namespace rdmabench
