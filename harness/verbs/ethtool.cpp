#include "harness/verbs/ethtool.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <vector>

#include "common/descriptor.hpp"

namespace rdmabench {

std::map<std::string, uint64_t> read_ethtool_statistics(const std::string& netdev) {
  const Descriptor link(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto ask = [&](void* command) {
    ifreq request{};
    netdev.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(command);
    return ioctl(link.get(), SIOCETHTOOL, &request) == 0;
  };
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  if (!ask(&driver) || driver.n_stats == 0) return {};
  // The kernel writes as many as there are by then, whatever it is told, and queues may be added meanwhile.
  const size_t room = 2 * size_t{driver.n_stats} + 4096;
  std::vector<uint64_t> name_words(2 + room * ETH_GSTRING_LEN / sizeof(uint64_t));
  std::vector<uint64_t> value_words(1 + room);
  auto* names = new (name_words.data()) ethtool_gstrings{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS};
  auto* values = new (value_words.data()) ethtool_stats{.cmd = ETHTOOL_GSTATS};
  if (!ask(names) || !ask(values) || names->len != values->n_stats) return {};
  std::map<std::string, uint64_t> statistics;
  for (size_t index = 0; index < names->len; ++index) {
    const char* name = reinterpret_cast<const char*>(names->data) + index * ETH_GSTRING_LEN;
    statistics.emplace(std::string(name, strnlen(name, ETH_GSTRING_LEN)), values->data[index]);
  }
  return statistics;
}

}  // namespace rdmabench
