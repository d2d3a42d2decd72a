#include "tools/perftest/options.hpp"

#include <algorithm>
#include <array>

#include "common/text.hpp"

namespace rdmabench::perftest {
namespace {

constexpr unsigned bw = write_bw | read_bw | send_bw | atomic_bw;
constexpr unsigned lat = write_lat | read_lat | send_lat | atomic_lat;
constexpr unsigned any = bw | lat;
constexpr unsigned writes = write_bw | write_lat;
constexpr unsigned sends = send_bw | send_lat;
constexpr unsigned atomics = atomic_bw | atomic_lat;
constexpr unsigned fetching = read_bw | read_lat | atomics;

constexpr const char* no_such_setting = "it cannot be set; leave it out. --timeout bounds every wait";
constexpr const char* use_a_limit = "use 'rdmabench compare RESULT --limit'";
constexpr const char* use_the_histogram = "the result file has the histogram, and 'rdmabench plot' draws it";
constexpr const char* use_a_node =
    "threads and buffers go near the NIC unless --cpu-node, --memory-node or --cpus says otherwise";
constexpr const char* use_an_address = "the address is chosen to suit the peer; -x overrides that";
constexpr const char* use_a_rate = "use 'run stream --rate' or 'run load-latency --rate'";
constexpr const char* use_cuda = "use --memory cuda:N, or --memory cuda for the GPU nearest to the port";
constexpr const char* way_is_chosen =
    "with --memory, data-direct or dma-buf is taken wherever they work, and the run says which; leave it out";

// The ranges are perftest's.
std::vector<Option> honoured_options() {
  // clang-format off
  return {
      {'a', "all", "", any & ~atomics, "Run each power of two from 2 B to 8 MiB", "--size=2..8M"},
      {'A', "atomic_type", "type", atomics, "CMP_AND_SWAP or FETCH_AND_ADD (default)", "use --op fetch-add or --op compare-swap"},
      {'b', "bidirectional", "", bw, "Send both ways, and report the sum", "--bidirectional"},
      {'c', "connection", "type", any, "Transport (default RC, or SRD on a device that has no RC)", "--transport"},
      {'C', "report-cycles", "", lat, "Report ticks of the CPU's counter in place of microseconds", "times are always in nanoseconds"},
      {'d', "ib-dev", "dev", any, "Device, or sim[:PROFILE] for the simulated NIC (default: the first)", "--device"},
      {'D', "duration", "seconds", any, "Run for so long, in place of a count", "--duration"},
      {'e', "events", "", any, "Sleep on completion events in place of polling", "--events"},
      {'f', "margin", "seconds", any, "Time left unmeasured at each end of -D (default: a quarter)", "use --warmup; the whole --duration is then measured"},
      {'F', "CPU-freq", "", any, "Do not warn of the CPU's frequency governor", ""},
      {'h', "help", "", any, "Show this help", "--help"},
      {'H', "report-histogram", "", lat, "Also print the samples, sorted", use_the_histogram, 0, 0, "report-histogrm"},
      {'i', "ib-port", "port", any, "Port of the device (default 1)", "--ib-port", 1, 255},
      {'I', "inline_size", "size", writes | sends, "Largest message that is sent inline", "--inline", 0, 1024},
      {'l', "post_list", "count", bw, "Requests posted at once", "--postlist", 1, 15000},
      {'m', "mtu", "mtu", any, "Path MTU, 256 to 4096 (default: the ports')", "--mtu", 1, 65535},
      {'n', "iters", "count", any, "Messages on each QP (default 1000; 5000 in ib_write_bw)", "--iterations", 5, int64_t{1} << 32},
      {'N', "noPeak", "", bw, "Do not measure the peak, as with -D or an -n above 20000", ""},
      {'o', "outs", "count", fetching, "READs or atomics under way on each QP (default: the most)", "--read-depth", 0, 65535},
      {'O', "dualport", "", bw, "Use ports 1 and 2 at once", "--ib-port=1,2"},
      {'p', "port", "port", any, "TCP port on which the ends meet (default 18515)", "give the port with the host, as in --peer B:18520, and 'serve -p' there", 1, 65535},
      {'q', "qp", "count", any, "QPs (default 1, which is all that a latency takes)", "--qps", 1, 16384},
      {'Q', "cq-mod", "count", bw | write_lat | send_lat, "Requests for each completion", "--signal-every", 1, 1024},
      {'r', "rx-depth", "count", writes | sends, "RECVs kept posted (default 512; more on UC and UD)", "--rx-depth", 1, 16384},
      {'R', "rdma_cm", "", any, "Connect the QPs through rdma_cm", "--rdma-cm"},
      {'s', "size", "size", any, "Bytes in a message (default 65536 for bandwidth, 2 for latency)", "--size"},
      {'S', "sl", "sl", any, "Service level (default 0)", "--sl", 0, 15},
      {'t', "tx-depth", "count", any, "Depth of the send queue (default 128 for bandwidth)", "--depth", 1, 15000},
      {'T', "tos", "tos", any, "Type of service, with -R", "--tclass", 0, 255},
      {'u', "qp-timeout", "exponent", any, "Wait 4.096 us x 2^exponent for an ACK (default 16)", no_such_setting, 0, 31},
      {'V', "version", "", any, "Show the version", "use 'rdmabench --version'"},
      {'w', "limit_bw", "value", bw, "Exit with 1 unless some row has this average", use_a_limit},
      {'W', "report-counters", "names", any, "Changes to print, like counters/port_xmit_data,hw_counters/out_of_buffer", "the result file has the change in every counter"},
      {'x', "gid-index", "index", any, "GID (default: none on InfiniBand, else the best for the peer)", "--gid-index", 0, 255},
      {'y', "limit_msgrate", "value", bw, "Exit with 1 unless some row has this message rate", use_a_limit},
      {0, "bind_source_ip", "address", any, "Listen on this address, or call from it", "use 'serve --listen' for the control connection, and -x or --data-address for RDMA", 0, 0, "source_ip"},
      {0, "cpu_util", "", any, "With -D, report the host's time in user mode", "'run stream' reports the CPU time at both ends"},
      {0, "cqe_poll", "count", bw, "Most completions taken in a poll (default 16)", "--poll-batch", 1, 1024},
      {0, "data_validation", "", any, "Print how much of the payload was checked", "--verify", 0, 0, "data_validation_debug"},
      {0, "disable_dynamic_polling", "", any, "Keep the poll batch fixed, as it always is", ""},
      {0, "disable_pcie_relaxed", "", any, "Do without PCIe relaxed ordering", "--relaxed-ordering=off"},
      {0, "flow_label", "label", any, "Flow label", "--flow-label", 0, 0xfffff},
      {0, "force-link", "layer", any, "IB or Ethernet, which the port must be", use_an_address},
      {0, "ipv6", "", any, "Use an IPv6 GID", use_an_address},
      {0, "ipv6-addr", "", any, "Meet over IPv6", use_an_address},
      {0, "mr_per_qp", "", any, "Register each QP's buffers apart", "use 'run mr-scaling --regions'"},
      {0, "no_enhanced_reorder", "", any, "Place data in order, as it always is", "", 0, 0, "disable_ddp"},
      {0, "no_lock", "", any, "Insist on a thread domain, which is used wherever there is one", "--isolation=thread-domain"},
      {0, "numa_node", "node", any, "NUMA node of this end's thread and buffers (default: the NIC's)", use_a_node, 0, 4095},
      {0, "out_json", "", any, "Also write the last row to perftest_out.json", ""},
      {0, "out_json_file", "file", any, "Write it to this file instead", "--output"},
      {0, "output", "figure", any, "Print one figure alone: bandwidth, message_rate or latency", "--output"},
      {0, "perform_warm_up", "", any, "Send for a moment before measuring", ""},
      {0, "pin_cores", "list", any, "CPUs for this end, like 2,4-7 (default: an idle one near the NIC)", use_a_node},
      {0, "pkey_index", "index", any, "Entry of the partition table", "--pkey-index", 0, 0xffff},
      {0, "rate_limit", "rate", bw, "Space the requests evenly at this rate, on one RC QP", use_a_rate},
      {0, "rate_limit_type", "type", bw, "SW, which is the only one", use_a_rate},
      {0, "rate_units", "unit", bw, "Of that rate: g for Gb/s (default), M for MiB/s or p for messages a second", use_a_rate},
      {0, "recv_post_list", "count", write_bw | send_bw, "RECVs posted at once", "--rx-postlist", 1, 4096},
      {0, "report-both", "", bw, "With -b, also report each direction", ""},
      {0, "report-per-port", "", bw, "With -O, also report each port", ""},
      {0, "report_gbits", "", any, "Report bandwidth in Gb/s in place of MiB/s", ""},
      {0, "retry_count", "count", any, "Times that a packet is sent again (default 6)", no_such_setting, 0, 7},
      {0, "reversed", "", any, "The server sends, and its flags say how", "start the run at the other end, or use -b, which reports each direction"},
      {0, "run_infinitely", "", bw, "Print a row every -D seconds (default 5), until stopped", "use 'run stream --forever --interval 1s'"},
      {0, "send_with_imm", "", sends, "SEND with immediate data", "use --op send-imm"},
      {0, "tclass", "class", any, "Traffic class", "--tclass", 0, 255},
      {0, "use-srq", "", writes | sends, "Receive through a shared receive queue", "--srq"},
      {0, "use_cuda", "gpu", any, "Buffers on this CUDA GPU; without a number, on the nearest", use_cuda},
      {0, "use_cuda_bus_id", "address", any, "Buffers on the CUDA GPU at this PCI address", use_cuda},
      {0, "use_cuda_dmabuf", "", any, "Register them through dma-buf", way_is_chosen},
      {0, "use_data_direct", "", any, "Reach them through the NIC's data-direct interface", way_is_chosen},
      {0, "use_cuda_pcie_mapping", "", any, "Map them over PCIe, with data-direct, which always does", way_is_chosen},
      {0, "use_hugepages", "", any, "Buffers on reserved huge pages", "--huge-pages"},
      {0, "use_old_post_send", "", any, "Post with ibv_post_send", "--post-api=post-send"},
      {0, "use_rocm", "gpu", any, "Buffers on this ROCm GPU; without a number, on the nearest", "use --memory rocm:N, or --memory rocm for the GPU nearest to the port"},
      {0, "use_rocm_dmabuf", "", any, "Register them through dma-buf", way_is_chosen},
      {0, "write_with_imm", "", writes, "WRITE with immediate data", "use --op write-imm"},
  };
  // clang-format on
}

// Each name may have a letter and a colon before it, and has a "=" after it if it takes a value.
struct Refusal {
  const char* names;
  const char* why;
  const char* in_run = nullptr;  // by default the same
};

constexpr auto refusals = std::to_array<Refusal>({
    {"z:comm_rdma_cm com_rdma_cm", "the ends meet over TCP; -R connects the QPs through rdma_cm"},
    {"g:mcg M:MGID= connectionless",
     "multicast is not supported; 'rdmabench run ud-fanout' sends to many by unicast"},
    {"U:report-unsorted", "the order of the samples is not kept; -H prints them sorted", use_the_histogram},
    {"burst_size= typical_pkt_size= latency_gap=",
     "there are no bursts or gaps; --rate_limit spaces a bandwidth test's requests evenly", use_a_rate},
    {"disable_numa", "a thread always has a core of its own; choose it with taskset or --pin_cores",
     use_a_node},
    {"dlid=", "the peer's address is taken from its port; leave it out", use_an_address},
    {"dont_xchg_versions", "both ends must be rdmabench, and always compare their versions; leave it out"},
    {"payload_file_path= use-null-mr", "the payload is a pattern that is checked on arrival; leave it out"},
    {"X:vector= L:hop_limit= wait_destroy= inline_recv= use_ooo congest_type= unsolicited_write "
     "report-min-bw= tph_mem= cpu_id= ph=",
     "it cannot be set; leave it out"},
    {"mmap= mmap-offset= odp cuda_mem_type= gpu_touch= use_neuron= use_neuron_dmabuf use_hl= use_mlu= "
     "use_mlu_dmabuf use_musa= use_musa_bus_id= use_musa_dmabuf use_musa_pcie_mapping use_opencl= "
     "opencl_platform_id= use_ib_dm_dmabuf=",
     "only pinned host memory, and CUDA's and ROCm's device memory, are supported; leave it out"},
    {"log_dci_streams= log_active_dci_streams=",
     "perftest spreads one target's requests over the streams, and here each target keeps to one; leave it "
     "out, or use 'rdmabench run bandwidth -c dc --targets N --dc-streams N'",
     "use --dc-streams N with --targets N, since each target keeps to one stream"},
    {"aes_xts encrypt_on_tx sig_before aes_block_size= kek_path= credentials_path= data_enc_keys_number= "
     "data_enc_key_app_path= sig_offload",
     "encryption and signatures are not supported; leave it out"},
    {"B:source_mac= E:dest_mac= J:dest_ip= K:dest_port= k:source_port= Y:ethertype= Z:server P:client "
     "v:mac_fwd G:use_rss remote_mac= local_mac= remote_ip= local_ip= remote_port= local_port= tcp raw_ipv6 "
     "promiscuous sniffer raw_mcast flows= flows_burst= reply_every= vlan_en vlan_pcp=",
     "raw Ethernet is not supported; leave it out"},
});

}  // namespace

const std::vector<Option>& all_options() {
  static const std::vector<Option> all = [] {
    std::vector<Option> options = honoured_options();
    for (const Refusal& refusal : refusals) {
      for (const std::string& word : split(refusal.names, ' ')) {
        const bool has_letter = word[1] == ':';
        const std::string name = word.substr(has_letter ? 2 : 0);
        options.push_back({.letter = has_letter ? word[0] : '\0',
                           .name = name.substr(0, name.find('=')),
                           .value = name.ends_with('=') ? "value" : "",
                           .help = refusal.why,
                           .in_run = refusal.in_run == nullptr ? refusal.why : refusal.in_run});
      }
    }
    return options;
  }();
  return all;
}

const Option* find_option(char letter) {
  const auto found = std::ranges::find(all_options(), letter, &Option::letter);
  return letter == 0 || found == all_options().end() ? nullptr : &*found;
}

const Option* find_option(std::string_view name) {
  const Option* found = nullptr;
  int matches = 0;
  for (const Option& option : all_options()) {
    if (option.name == name || (option.alias == name && !name.empty())) return &option;
    if (!option.name.starts_with(name) && !option.alias.starts_with(name)) continue;
    found = &option;
    ++matches;
  }
  return matches == 1 ? found : nullptr;
}

}  // namespace rdmabench::perftest
