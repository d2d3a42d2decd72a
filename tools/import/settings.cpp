#include "tools/import/settings.hpp"

#include <algorithm>
#include <cctype>

#include "common/units.hpp"

namespace rdmabench::perftest {
namespace {

// Every setting that the log shows is a parameter. It is an axis too, and so in the name, where it is not
// perftest's default: each tool's defaults count as the same request.
class Describer {
 public:
  Describer(const Run& run, const RowValues& row_values, PointResult& point)
      : run_(run), row_values_(row_values), point_(point) {}

  void describe(const Row& row, const Hints& hints) {
    const std::string op = !row.op.empty()                       ? row.op
                           : run_.test && !run_.test->op.empty() ? run_.test->op
                                                                 : hints.op;
    const std::string transport =
        run_.field("connectiontype").empty() ? hints.transport : key_of(run_.field("connectiontype"));
    if (!row_values_.size) return set("flows", whole(row, "flows"), true);
    if (!op.empty()) set("op", op, true);
    if (!transport.empty()) set("transport", transport, true);
    set("size", *row_values_.size, true);
    const bool fetches = op == "read" || op == "fetch-add" || op == "compare-swap" || op == "atomic";
    if (row_values_.benchmark == "bandwidth")
      describe_window(transport);
    else if (!op.empty())
      point_.latency_kind = fetches ? "round_trip" : "half_round_trip";
    describe_inline(fetches);
    describe_connection(op, transport);
    describe_rarities(row);
  }

 private:
  static int64_t whole(const Row& row, const std::string& column) {
    const double value = row.values.at(column);
    return value >= 0 && value < 1e15 ? static_cast<int64_t>(value) : 0;
  }

  void set(const std::string& name, const Value& value, bool is_axis) {
    point_.params.items.emplace_back(name, value);
    if (is_axis) point_.axes.items.emplace_back(name, value);
  }

  void copy(const std::string& name, const std::string& key, std::optional<int64_t> usual = std::nullopt) {
    if (const auto value = run_.number(key)) set(name, *value, usual && value != usual);
  }

  void copy_switch(const std::string& name, const std::string& key, bool is_axis_when_on) {
    const std::string word = run_.field(key);
    if (word == "ON" || word == "OFF") set(name, word == "ON", is_axis_when_on && word == "ON");
  }

  static bool has_one_way_qps(const std::string& transport) {
    return transport == "dc" || transport == "xrc";
  }

  // Such an end may have a QP to send and one to receive for each of -q, and perftest's banner then
  // counts both. Without a banner, the number is the command line's.
  std::optional<int64_t> qps_on(const std::string& transport) const {
    const auto shown = run_.number("numberofqps");
    const bool counts_both = has_one_way_qps(transport) && run_.fields.contains("transporttype") &&
                             (run_.has("bidirectional") || row_values_.benchmark != "bandwidth");
    return shown > 1 && counts_both ? *shown / 2 : shown;
  }

  void describe_window(const std::string& transport) {
    constexpr int64_t usual_depth = 128;
    constexpr int64_t usual_moderation = 100;
    const int64_t postlist = run_.number("postlist").value_or(1);
    if (run_.has("postlist") && postlist == 1)
      set("postlist", std::string("unknown"), true);
    else if (run_.test || postlist > 1)
      set("postlist", postlist, postlist > 1);

    // perftest cuts the depth down to the iterations of a QP, and the moderation down to the depth.
    const int64_t qps = std::max<int64_t>(qps_on(transport).value_or(1), 1);
    const auto iterations = static_cast<int64_t>(row_values_.iterations) / qps;
    const int64_t depth = iterations > 0 ? std::min(usual_depth, iterations) : usual_depth;
    const auto given_depth = run_.number(run_.fields.contains("txdepth") ? "txdepth" : "clienttxdepth");
    if (given_depth) set("depth", *given_depth, given_depth != depth && given_depth != usual_depth);
    const auto moderation = run_.number("cqmoderation");
    if (!moderation) return;
    const bool signals_all = *row_values_.size > 8 * kibibyte || transport == "srd";
    const bool is_usual = moderation == std::min(usual_moderation, given_depth.value_or(depth)) ||
                          moderation == usual_moderation || (postlist > 1 && moderation == postlist) ||
                          (signals_all && moderation == 1);
    set("signal_every", *moderation, !is_usual);
  }

  // The default for latency depends on the device, so no value can be told from it.
  void describe_inline(bool fetches) {
    const auto limit = run_.number("maxinlinedata");
    if (limit) set("inline", *limit, row_values_.benchmark == "bandwidth" && *limit > 0);
    if (limit || fetches)
      set("inlined", !fetches && *row_values_.size > 0 && *row_values_.size <= *limit, false);
  }

  void describe_connection(const std::string& op, const std::string& transport) {
    const auto qps = qps_on(transport);
    if (qps) set("qps", *qps, qps != 1);
    copy("mtu", "mtu");
    if (transport != "srd") copy("read_depth", "outstandreads");
    copy("log_dci_streams", "dcsnumstreams", 0);
    if (run_.number("dcsactivenumstreams") != run_.number("dcsnumstreams"))
      copy("log_active_dci_streams", "dcsactivenumstreams", 0);
    copy("rx_depth", "rxdepth");
    copy("rx_postlist", "recvpostlist", 1);
    copy("tclass", "tos", 0);
    if (run_.test) {
      set("bidirectional", run_.has("bidirectional"), run_.has("bidirectional"));
      set("events", run_.fields.contains("testwithevents"), run_.fields.contains("testwithevents"));
    }
    // DC and XRC always have an SRQ. What 'run' calls so is that several QPs take their RECVs from one.
    if (!has_one_way_qps(transport))
      copy_switch("srq", "usingsrq", true);
    else if (qps && !op.empty())
      set("srq", qps > 1 && (op.starts_with("send") || op == "write-imm"), false);
    copy_switch("rdma_cm", "rdmacmqps", false);
    copy_switch("relaxed_ordering", "pcierelaxorder", false);
    if (run_.fields.contains("ibvwrapi"))
      set("post_api", std::string(run_.field("ibvwrapi") == "ON" ? "wr" : "post-send"), false);
  }

  // But for the service level, 'run' has nothing like these, so such points pair only with each other.
  void describe_rarities(const Row& row) {
    if (row.values.contains("sl"))
      set("sl", whole(row, "sl"), whole(row, "sl") != 0);
    else
      copy("sl", "sl", 0);
    if (run_.field("dualport") == "ON") set("dual_port", true, true);
    for (const char* trait : {"multicast", "forwarding"}) {
      if (run_.has(trait)) set(trait, true, true);
    }
    const std::string memory = run_.field("userocmmemory") == "ON"   ? "rocm"
                               : run_.field("usemusamemory") == "ON" ? "musa"
                                                                     : key_of(run_.field("memory"));
    if (!memory.empty()) set("memory", memory, true);
    copy("gpu", run_.fields.contains("rocmdevice") ? "rocmdevice" : "cudadevice");
    if (!run_.field("gpubus").empty()) set("gpu_bus", key_of(run_.field("gpubus")), false);
    if (run_.fields.contains("blurred")) set("settings", std::string("unknown"), true);
    if (run_.fields.contains("ratelimit")) set("rate_limited", true, true);
    copy("latency_gap", "latencygap", 0);
    if (!row.direction.empty()) set("direction", row.direction, true);
  }

  const Run& run_;
  const RowValues& row_values_;
  PointResult& point_;
};

// Different addresses prove nothing: one port has many.
bool is_loopback(const Run& run) {
  const auto is_one_address = [](const std::vector<std::string>& addresses) {
    return addresses.size() == 1 && addresses[0].find_first_not_of("0x:") != std::string::npos;
  };
  return run.saw_remote && run.lids.size() <= 1 && run.gids.size() <= 1 &&
         (is_one_address(run.lids) || is_one_address(run.gids));
}

// Empty unless the log gives it away: nothing in one proves hardware.
std::string kind_of_device(const Run& run) {
  const std::string name = run.field("device");
  const bool is_numbered_sim =
      name.starts_with("sim") && name.size() > 3 && std::isdigit(static_cast<unsigned char>(name[3])) != 0;
  if (run.fields.contains("simulated") || is_numbered_sim) return "simulated";
  return name.starts_with("rxe") || name.starts_with("siw") ? "software" : "";
}

}  // namespace

PointResult point_of(const Run& run, const Row& row, const RowValues& row_values, const Hints& hints) {
  PointResult point{.benchmark = row_values.benchmark};
  Describer(run, row_values, point).describe(row, hints);
  if (is_loopback(run)) point.path = "loopback";
  point.repetitions = {{.total = {.operations = row_values.iterations, .metrics = row_values.metrics}}};
  point.warnings = run.warnings;
  point.warnings.insert(point.warnings.end(), row_values.warnings.begin(), row_values.warnings.end());
  return point;
}

std::optional<DeviceInfo> device_of(const Run& run) {
  if (run.field("device").empty()) return std::nullopt;
  DeviceInfo device{.name = run.field("device"), .kind = kind_of_device(run), .port = 0};
  // EFA calls its link IB and its transport unknown, and raw Ethernet is not RoCE.
  const std::string transport = run.field("transporttype");
  if (transport == "IW") device.link.protocol = "iwarp";
  if (transport == "IB" && run.field("linktype") == "IB") device.link.protocol = "infiniband";
  if (transport == "Unknown" && run.field("linktype") == "IB") device.link.protocol = "efa";
  if (transport == "IB" && run.field("linktype") == "Ethernet" && run.field("connectiontype") != "RawEth")
    device.link.protocol = "roce";
  if (const auto index = run.number("gidindex")) device.gid_index = static_cast<int>(*index);
  return device;
}

}  // namespace rdmabench::perftest
