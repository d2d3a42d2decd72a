// The layout is that of perftest 6.06, to the byte.

#include "tools/perftest/banner.hpp"

#include <fmt/printf.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/json.hpp"
#include "harness/verbs/registration.hpp"

namespace rdmabench::stand_in {
namespace {

const char* on_or_off(bool is_on) {
  return is_on ? "ON" : "OFF";
}

std::string title_of(const CommandLine& line, const Params& params) {
  static const std::map<Op, std::string> verbs = {{Op::write, "RDMA_Write"},
                                                  {Op::write_imm, "RDMA_Write_imm"},
                                                  {Op::read, "RDMA_Read"},
                                                  {Op::send, "Send"},
                                                  {Op::send_imm, "Send_imm"},
                                                  {Op::fetch_add, "Atomic FETCH_AND_ADD"},
                                                  {Op::compare_swap, "Atomic CMP_AND_SWAP"}};
  return fmt::format("{} {}{}{} Test", verbs.at(line.op()), line.has("bidirectional") ? "Bidirectional " : "",
                     params[axis::postlist] > 1 ? "Post List " : "",
                     line.program().is_latency ? "Latency" : "BW");
}

int64_t mtu_of(const Worker& worker) {
  return worker.endpoint().negotiated_mtu().value_or(worker.workload().params[axis::mtu]);
}

// An EFA is neither of the two that perftest knows.
std::string transport_type_of(const Port& port) {
  return port.is_iwarp() ? "IW" : port.info().link.protocol == "efa" ? "Unknown" : "IB";
}

bool shows_gid(const CommandLine& line, const Port& port) {
  return line.has("gid-index") || port.info().link.protocol != "infiniband";
}

// Where a QP only sends or only receives, perftest counts and lists both kinds if an end may need both.
bool shows_both_kinds(const CommandLine& line) {
  return line.transport().responder && (line.has("bidirectional") || line.program().is_latency);
}

// A line of the text and a member of the JSON.
struct Field {
  std::string label;
  std::string key;
  Value value;
  std::string ending = "\n";
};

std::vector<Field> fields_of(const CommandLine& line, const Worker& worker) {
  const Params& params = worker.workload().params;
  const Port& port = worker.context().port();
  const bool is_latency = line.program().is_latency;
  const bool goes_both_ways = line.has("bidirectional");
  std::vector<Field> fields = {
      {"Dual-port       ", "Dual_port", on_or_off(line.has("dualport")), "\t\t"},
      {"Device         ", "Device", port.info().name},
      {"Number of qps   ", "Number_of_qps",
       line.qps() * (line.has("dualport") ? 2 : 1) * (shows_both_kinds(line) ? 2 : 1), "\t\t"},
      {"Transport type ", "Transport_type", transport_type_of(port)},
      {"Connection type ", "Connection_type", worker.workload().transport->title(), "\t\t"},
      {"Using SRQ      ", "Using_SRQ", on_or_off(params[axis::srq] || line.transport().responder)},
      {"PCIe relax order", "PCIe_relax_order", on_or_off(params[axis::relaxed_ordering])},
      {"ibv_wr* API     ", "ibv_wr_API", on_or_off(post_api_of(params) == PostApi::wr)}};
  const auto add_if = [&](bool is_shown, Field field) {
    if (is_shown) fields.push_back(std::move(field));
  };
  const auto number = [&](const AnyAxis& axis) { return params.given(axis).value_or(0); };
  add_if(line.sends() || goes_both_ways,
         {"TX depth        ", "TX_depth",
          is_latency ? line.number("tx-depth").value_or(1) : number(axis::depth)});
  add_if(number(axis::postlist) > 1, {"Post List       ", "Post_List", number(axis::postlist)});
  add_if(line.number("recv_post_list") > 1 && params.has(axis::rx_postlist),
         {"Recv Post List  ", "Recv_Post_List", number(axis::rx_postlist)});
  add_if(params.has(axis::rx_depth) && (!line.sends() || goes_both_ways),
         {"RX depth        ", "RX_depth", number(axis::rx_depth)});
  add_if(!is_latency, {"CQ Moderation   ", "CQ_Moderation", number(axis::signal_every)});
  fields.push_back({"Mtu             ", "Mtu", mtu_of(worker), "[B]\n"});
  fields.push_back(
      {"Link type       ", "Link_type", is_ethernet(port.info().link.protocol) ? "Ethernet" : "IB"});
  add_if(shows_gid(line, port),
         {"GID index       ", "GID_index", int64_t{port.info().gid_index.value_or(0)}});
  add_if(!fetches(line.op()), {"Max inline data ", "Max_inline_data", number(axis::inline_limit), "[B]\n"});
  add_if(fetches(line.op()), {"Outstand reads  ", "Outstand_reads", number(axis::read_depth)});
  fields.push_back({"rdma_cm QPs\t ", "rdma_cm_QPs", on_or_off(params[param::rdma_cm])});
  add_if(line.gpu_kind() == "rocm", {"Use ROCm memory ", "Use_ROCm_memory", "ON"});
  // The ends meet over TCP with -R too.
  fields.push_back({"Data ex. method ", "Data_ex_method", "Ethernet", line.has("tos") ? " \t" : "\n"});
  add_if(line.has("tos"), {"TOS    ", "TOS", number(axis::tclass)});
  return fields;
}

// One end of one QP.
struct QpAddress {
  uint32_t number;
  uint32_t psn;
  const PortChoice& port;
  const EndpointInfo& info;
  uint32_t srq_number = 0;  // only XRC's have one here
};

std::string address_lines(const CommandLine& line, const Worker& worker, const char* side,
                          const QpAddress& qp) {
  constexpr uint32_t psn_bits = 0xffffff;
  std::string text = fmt::sprintf(" %s address: LID %#04x QPN %#06x PSN %#06x", side,
                                  qp.port.info.lid.value_or(0), qp.number, qp.psn & psn_bits);
  const bool shows_memory = !line.has("rdma_cm");
  if (shows_memory && line.op() == Op::read)
    text += fmt::sprintf(" OUT %#04x", worker.workload().params.given(axis::read_depth).value_or(0));
  if (shows_memory && (line.op() == Op::read || line.op() == Op::write)) {
    const RegionName& region = qp.info.inbox.address != 0 ? qp.info.inbox : qp.info.outbox;
    text += fmt::sprintf(" RKey %#08x VAddr %#016x", region.key(), region.address);
  }
  if (line.transport().responder) text += fmt::sprintf(" SRQn %#08x", qp.srq_number);
  if (!shows_gid(line, worker.context().port())) return text + '\n';
  const Gid gid = qp.port.gid.value_or(qp.port.address.value_or(Gid{}));
  return fmt::format("{}\n GID: {:02}\n", text, fmt::join(gid.bytes, ":"));
}

// The QPs of DC or XRC at one end of a flow. A ping-pong has both kinds there. Where a READ or an atomic
// needs only one, perftest still lists two, so that one is listed twice.
std::string one_way_lines(const CommandLine& line, const Worker& worker, const char* side,
                          const PortChoice& port, const EndpointInfo& info, const EndpointInfo& other,
                          bool is_source) {
  const auto lines_of_kind = [&](bool sends) {
    const bool has_own_qps = sends || line.transport().connected;
    // A DCT has no PSN of its own, so it shows that of its initiators.
    const QpInfo& qps = sends ? info.qps : has_own_qps ? info.targets.qps : other.qps;
    const std::vector<uint32_t>& numbers = has_own_qps ? qps.numbers : info.targets.numbers;
    std::string text;
    for (size_t qp = 0; qp < numbers.size(); ++qp) {
      const uint32_t srq = !sends && has_own_qps ? info.targets.numbers.at(qp) : 0;
      text += address_lines(line, worker, side, {numbers[qp], qps.psn, port, info, srq});
    }
    return text;
  };
  if (!line.program().is_latency) return lines_of_kind(is_source);
  return lines_of_kind(is_source) + lines_of_kind(fetches(line.op()) ? is_source : !is_source);
}

// With -b the other direction has QPs of its own, which are left out so that the lines are as many as
// perftest's, except where it lists both kinds.
std::string addresses_of(const CommandLine& line, const std::vector<const Worker*>& workers) {
  std::string local;
  std::string remote;
  for (size_t index = 0; index < workers.size();
       index += line.has("bidirectional") && !shows_both_kinds(line) ? 2 : 1) {
    const Worker& worker = *workers[index];
    const Endpoint& endpoint = worker.endpoint();
    const EndpointInfo own = endpoint.infos().at(0);
    const RemoteEndpoint& peer = endpoint.peer(0);
    if (line.transport().responder) {
      const bool is_source = worker.assignment().role == Role::source;
      local +=
          one_way_lines(line, worker, "local", worker.context().port().choice(), own, peer.info, is_source);
      remote += one_way_lines(line, worker, "remote", *peer.port, peer.info, own, !is_source);
      continue;
    }
    for (size_t qp = 0; qp < endpoint.send_qps().size(); ++qp) {
      ibv_qp_attr known{
          .rq_psn = peer.info.qps.psn, .sq_psn = own.qps.psn, .dest_qp_num = endpoint.destinations(0).at(qp)};
      ibv_qp_init_attr ignored{};
      // Only the QP knows what rdma_cm has chosen.
      if (worker.workload().params[param::rdma_cm] && worker.workload().transport->connected)
        ibv_query_qp(endpoint.send_qps()[qp], &known, IBV_QP_RQ_PSN | IBV_QP_SQ_PSN | IBV_QP_DEST_QPN,
                     &ignored);
      local += address_lines(
          line, worker, "local",
          {endpoint.send_qps()[qp]->qp_num, known.sq_psn, worker.context().port().choice(), own});
      remote +=
          address_lines(line, worker, "remote", {known.dest_qp_num, known.rq_psn, *peer.port, peer.info});
    }
  }
  return local + remote;
}

std::string gpu_number(const Worker& worker) {
  const std::string& memory = worker.assignment().end.memory;
  return memory.substr(memory.find(':') + 1);
}

// Scripts look for these words to see that the GPU was used.
std::string gpu_lines(const CommandLine& line, const Worker& worker) {
  if (line.gpu_kind().empty()) return "";
  const Region& region =
      *(worker.endpoint().inbox() != nullptr ? worker.endpoint().inbox() : worker.endpoint().outbox());
  const auto bytes = static_cast<int64_t>(region.memory().size());
  // They also take the first line that has the message size for the row.
  const bool looks_like_row =
      std::to_string(bytes).find(std::to_string(line.largest_size())) != std::string::npos;
  return fmt::format("{}\nallocated {} bytes of GPU buffer at {:#x}, registered through {}\n",
                     line.gpu_kind() == "cuda" ? "initializing CUDA\nPicking device No. " + gpu_number(worker)
                                               : "Using ROCm Device with ID: " + gpu_number(worker),
                     looks_like_row ? fmt::format("{:#x}", bytes) : std::to_string(bytes), region.address(0),
                     worker.assignment().end.gpu->registration);
}

std::vector<std::string> overruled_flags(const CommandLine& line, const Worker& worker) {
  std::vector<std::string> warnings;
  const auto gid = worker.context().port().info().gid_index;
  const auto& gpu = worker.assignment().end.gpu;
  if (worker.workload().params[param::rdma_cm] && line.has("mtu") && line.number("mtu") != mtu_of(worker))
    warnings.emplace_back("with rdma_cm the route decides the MTU, as in perftest, so -m has no effect");
  if (line.has("rdma_cm") && line.has("gid-index") && line.number("gid-index") != gid)
    warnings.emplace_back("with -R the address decides the GID, as in perftest, so -x has no effect");
  if (gpu && gpu->registration == by_dma_buf && !line.has("use_cuda_dmabuf") &&
      !line.has("use_rocm_dmabuf")) {
    warnings.emplace_back(
        "the GPU's memory cannot be registered as peer memory, which perftest would need, so dma-buf is "
        "used");
  }
  return warnings;
}

}  // namespace

std::string rule(size_t length) {
  return std::string(length, '-') + '\n';
}

Banner::Banner(const CommandLine& line, const std::vector<const Worker*>& workers) {
  const Worker& worker = *workers.front();
  const Params& params = worker.workload().params;
  const auto add_member = [this](const std::string& key, const Json& value) {
    json_members.push_back(fmt::format("\"{}\": {}", key, dump(value)));
  };
  std::string title = title_of(line, params);
  text = gpu_lines(line, worker) + rule() + std::string(20, ' ') + title + '\n';
  std::ranges::replace(title, ' ', '_');
  add_member("test", title);
  if (params[axis::events]) {
    const std::string& device = worker.context().port().info().name;
    text += fmt::format(" Test with events. Using {}_comp0\n", device);
    add_member("Test with events", fmt::format("Using_{}_comp0", device));
  }
  for (const Field& field : fields_of(line, worker)) {
    text += fmt::format("{}{}: {}{}", text.ends_with('\n') ? " " : "", field.label, to_text(field.value),
                        field.ending);
    std::visit([&](const auto& value) { add_member(field.key, value); }, field.value);
  }
  if (line.gpu_kind() == "cuda") add_member("cuda_device", std::stoi(gpu_number(worker)));
  if (line.has("rdma_cm") && !line.host()) {
    text += rule() +
            " Waiting for client rdma_cm QP to connect\n Please run the same command with the IB/RoCE "
            "interface IP\n";
  }
  text += rule() + addresses_of(line, workers);
  warnings = overruled_flags(line, worker);
}

}  // namespace rdmabench::stand_in
