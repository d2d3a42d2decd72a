// Reads the profile's key `anomalies`.
#include "simnic/anomaly.hpp"

#include "simnic/object_reader.hpp"

namespace simnic {
namespace {

constexpr unsigned bit_of(ibv_wr_opcode opcode) {
  return 1U << opcode;
}

void read_bounds(ObjectReader& reader, const std::string& prefix, const std::string& name, Bounds& bounds) {
  constexpr uint64_t largest = uint64_t{1} << 53;
  const std::string low = "min_" + name;
  const std::string high = "max_" + name;
  reader.whole(low.c_str(), bounds.min, 0, largest);
  reader.whole(high.c_str(), bounds.max, 0, largest);
  if (bounds.min > bounds.max)
    reject(prefix + low, bounds.min, "at most " + high + ", which is " + std::to_string(bounds.max));
}

void read_conditions(const json& object, const std::string& name, Anomaly& anomaly) {
  if (!object.is_object()) reject(name, object, R"(an object such as {"op": "read", "min_qps": 64})");
  const std::string prefix = name + ".";
  ObjectReader reader(object, prefix);
  reader.choice("op", anomaly.opcodes,
                {{"write", bit_of(IBV_WR_RDMA_WRITE) | bit_of(IBV_WR_RDMA_WRITE_WITH_IMM)},
                 {"write-imm", bit_of(IBV_WR_RDMA_WRITE_WITH_IMM)},
                 {"send", bit_of(IBV_WR_SEND) | bit_of(IBV_WR_SEND_WITH_IMM)},
                 {"send-imm", bit_of(IBV_WR_SEND_WITH_IMM)},
                 {"read", bit_of(IBV_WR_RDMA_READ)},
                 {"fetch-add", bit_of(IBV_WR_ATOMIC_FETCH_AND_ADD)},
                 {"compare-swap", bit_of(IBV_WR_ATOMIC_CMP_AND_SWP)}});
  reader.choice("transport", anomaly.transport, transport_names<std::optional<Transport>>());
  reader.choice("bidirectional", anomaly.bidirectional, {{true, true}, {false, false}});
  reader.choice("mixed_sizes", anomaly.mixed_sizes, {{true, true}, {false, false}});
  read_bounds(reader, prefix, "size", anomaly.size);
  read_bounds(reader, prefix, "sges", anomaly.sges);
  read_bounds(reader, prefix, "postlist", anomaly.postlist);
  read_bounds(reader, prefix, "depth", anomaly.depth);
  read_bounds(reader, prefix, "mtu", anomaly.mtu);
  read_bounds(reader, prefix, "qps", anomaly.qps);
  read_bounds(reader, prefix, "regions", anomaly.regions);
  reader.refuse_other_keys();
}

Anomaly read_anomaly(const json& object, const std::string& name, bool ethernet) {
  const std::string example = R"(an object such as {"when": {"op": "read"}, "rate_share": 0.3})";
  if (!object.is_object()) reject(name, object, example);
  Anomaly anomaly;
  ObjectReader reader(object, name + ".");
  const json* conditions = reader.find("when");
  reader.positive("rate_share", anomaly.rate_share, 1);
  reader.number("corrupt", anomaly.corrupt, 1);
  reader.flag("fails", anomaly.fails);
  reader.flag("pauses", anomaly.pauses);
  reader.refuse_other_keys();
  if (!conditions || object.size() == 1) reject(name, object, R"(both "when" and an effect, in )" + example);
  if (anomaly.pauses && !ethernet)
    reject(name + ".pauses", true, R"("link_layer": "ethernet" too, since InfiniBand has no pause frames)");
  read_conditions(*conditions, name + ".when", anomaly);
  return anomaly;
}

}  // namespace

std::vector<Anomaly> read_anomalies(const json& list, bool ethernet) {
  if (!list.is_array())
    reject("anomalies", list, R"(a list such as [{"when": {"op": "read"}, "rate_share": 0.3}])");
  std::vector<Anomaly> anomalies;
  for (const json& object : list)
    anomalies.push_back(
        read_anomaly(object, "anomalies[" + std::to_string(anomalies.size()) + "]", ethernet));
  return anomalies;
}

}  // namespace simnic
