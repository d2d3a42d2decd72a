// Reads the profile's key `anomalies`.
#include "simnic/anomaly.hpp"

#include "simnic/object_reader.hpp"

namespace simnic {
namespace {

constexpr unsigned bit_of(ibv_wr_opcode opcode) {
  return 1U << opcode;
}

void read_bounds(ObjectReader& reader, const std::string& prefix, const std::string& name, Bounds& bounds,
                 const std::string& meaning) {
  constexpr uint64_t largest = uint64_t{1} << 53;
  const std::string low = "min_" + name;
  const std::string high = "max_" + name;
  reader.whole(low, bounds.min, 0, largest, "Lower bound on " + meaning + ".");
  reader.whole(high, bounds.max, 0, largest, "Upper bound on the same.");
  if (bounds.min > bounds.max)
    reject(prefix + low, bounds.min, "at most " + high + ", which is " + std::to_string(bounds.max));
}

void read_conditions(ObjectReader& reader, const std::string& prefix, Anomaly& anomaly) {
  reader.choice(
      "op", anomaly.opcodes,
      {{"write", bit_of(IBV_WR_RDMA_WRITE) | bit_of(IBV_WR_RDMA_WRITE_WITH_IMM)},
       {"write-imm", bit_of(IBV_WR_RDMA_WRITE_WITH_IMM)},
       {"send", bit_of(IBV_WR_SEND) | bit_of(IBV_WR_SEND_WITH_IMM)},
       {"send-imm", bit_of(IBV_WR_SEND_WITH_IMM)},
       {"read", bit_of(IBV_WR_RDMA_READ)},
       {"fetch-add", bit_of(IBV_WR_ATOMIC_FETCH_AND_ADD)},
       {"compare-swap", bit_of(IBV_WR_ATOMIC_CMP_AND_SWP)}},
      "The operation; write and send include their forms with immediate data. One request must meet "
      "op, size and sges together. The next 1024 requests in its PD then count as meeting them too, "
      "so a mix slows down as a whole.");
  reader.choice("transport", anomaly.transport, transport_names<std::optional<Transport>>(),
                "The QP's type.");
  reader.choice(
      "bidirectional", anomaly.bidirectional, {{true, true}, {false, false}},
      "Whether the other end has posted payload to this one, on a QP that still exists. In loopback "
      "with -R or --isolation context, the two ends cannot be told apart.");
  reader.choice("mixed_sizes", anomaly.mixed_sizes, {{true, true}, {false, false}},
                "Whether the recent requests of a QP in the PD differ in length by 16 times or more.");
  read_bounds(reader, prefix, "size", anomaly.size, "a request's length in bytes");
  read_bounds(reader, prefix, "sges", anomaly.sges, "a request's num_sge");
  read_bounds(reader, prefix, "postlist", anomaly.postlist, "the number of requests in a doorbell");
  read_bounds(reader, prefix, "depth", anomaly.depth, "the QP's max_send_wr");
  read_bounds(reader, prefix, "mtu", anomaly.mtu, "the path MTU, or on UD and SRD the port's MTU");
  read_bounds(reader, prefix, "qps", anomaly.qps,
              "the number of QPs in the PD. rdmabench gives each thread a PD");
  read_bounds(reader, prefix, "regions", anomaly.regions,
              "the number of the PD's regions that lie side by side in one buffer");
}

// Returns the conditions.
const json* read_effects(ObjectReader& reader, Anomaly& anomaly) {
  const json* conditions =
      reader.find("when", "The conditions, all of which the traffic must meet.", "an object; see below");
  reader.positive("rate_share", anomaly.rate_share, 1, "The traffic runs at this share of its rate.");
  reader.number("corrupt", anomaly.corrupt, 1, "This share of its messages is damaged.");
  reader.flag("fails", anomaly.fails, "Its requests complete with IBV_WC_GENERAL_ERR.");
  reader.flag("pauses", anomaly.pauses, "Each of its doorbells adds to the counter rx_pause. Ethernet only.");
  return conditions;
}

Anomaly read_anomaly(const json& object, const std::string& name, bool ethernet) {
  const std::string example = R"(an object such as {"when": {"op": "read"}, "rate_share": 0.3})";
  if (!object.is_object()) reject(name, object, example);
  Anomaly anomaly;
  ObjectReader reader(object, name + ".");
  const json* conditions = read_effects(reader, anomaly);
  reader.refuse_other_keys();
  if (!conditions || object.size() == 1) reject(name, object, R"(both "when" and an effect, in )" + example);
  if (anomaly.pauses && !ethernet)
    reject(name + ".pauses", true, R"("link_layer": "ethernet" too, since InfiniBand has no pause frames)");
  if (!conditions->is_object())
    reject(name + ".when", *conditions, R"(an object such as {"op": "read", "min_qps": 64})");
  ObjectReader when(*conditions, name + ".when.");
  read_conditions(when, name + ".when.", anomaly);
  when.refuse_other_keys();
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

std::vector<KeyHelp> anomaly_keys() {
  Anomaly anomaly;
  return keys_read_by([&](ObjectReader& reader) { read_effects(reader, anomaly); });
}

std::vector<KeyHelp> condition_keys() {
  Anomaly anomaly;
  return keys_read_by([&](ObjectReader& reader) { read_conditions(reader, "", anomaly); });
}

}  // namespace simnic
