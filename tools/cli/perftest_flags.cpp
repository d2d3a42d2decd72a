#include "tools/cli/perftest_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

// What has the same meaning. Nothing for what is always so here.
const std::map<std::string, std::string>& perftest_equals() {
  static const std::map<std::string, std::string> equals = {
      {"--ib-dev", "--device"},
      {"--iters", "--iterations"},
      {"--connection", "--transport"},
      {"--post_list", "--postlist"},
      {"--recv_post_list", "--rx-postlist"},
      {"--cq-mod", "--signal-every"},
      {"--inline_size", "--inline"},
      {"--tx-depth", "--depth"},
      {"--qp", "--qps"},
      {"--outs", "--read-depth"},
      {"--rdma_cm", "--rdma-cm"},
      {"--pkey_index", "--pkey-index"},
      {"--flow_label", "--flow-label"},
      {"--tos", "--tclass"},
      {"-T", "--tclass"},
      {"--use-srq", "--srq"},
      {"--use_hugepages", "--huge-pages"},
      {"--cqe_poll", "--poll-batch"},
      {"--out_json_file", "--output"},
      {"--all", "--size=2..8M"},
      {"-a", "--size=2..8M"},
      {"--dualport", "--ib-port=1,2"},
      {"-O", "--ib-port=1,2"},
      {"--use_old_post_send", "--post-api=post-send"},
      {"--disable_pcie_relaxed", "--relaxed-ordering=off"},
      {"--CPU-freq", ""},
      {"-F", ""},
      {"--noPeak", ""},
      {"-N", ""},
      {"--report_gbits", ""},
      {"--report-both", ""},
      {"--report-per-port", ""},
      {"--perform_warm_up", ""},
      {"--out_json", ""},
      {"--data_validation", "--verify"},
      {"--data_validation_debug", "--verify"},
      // These are here so that they can be shortened too.
      {"--size", "--size"},
      {"--bidirectional", "--bidirectional"},
      {"--duration", "--duration"},
      {"--events", "--events"},
      {"--gid-index", "--gid-index"},
      {"--ib-port", "--ib-port"},
      {"--mtu", "--mtu"},
      {"--output", "--output"},
      {"--rx-depth", "--rx-depth"},
      {"--tclass", "--tclass"},
  };
  return equals;
}

struct PerftestAdvice {
  const char* flags;
  const char* instead;
};

constexpr auto perftest_advice = std::to_array<PerftestAdvice>({
    {"-p --port", "give the port with the host, as in --peer B:18520, and 'serve -p' there"},
    {"-f --margin", "use --warmup; the whole --duration is then measured"},
    {"-z --com_rdma_cm --comm_rdma_cm",
     "the ends meet over TCP or memcached; -R connects the QPs through rdma_cm"},
    {"-A --atomic_type", "use --op fetch-add or --op compare-swap"},
    {"--write_with_imm", "use --op write-imm"},
    {"--send_with_imm", "use --op send-imm"},
    {"--numa_node --pin_cores --disable_numa",
     "threads and buffers go near the NIC unless --cpu-node, --memory-node or --cpus says otherwise"},
    {"-H --report-histogram -U --report-unsorted",
     "the result file has the histogram, and 'rdmabench plot' draws it"},
    {"-C --report-cycles", "times are always in nanoseconds"},
    {"-W --report-counters", "the result file has the change in every counter"},
    {"-w --limit_bw -y --limit_msgrate", "use 'rdmabench compare RESULT --limit'"},
    {"-V", "use 'rdmabench --version'"},
    {"--run_infinitely", "use 'run stream --forever --interval 1s'"},
    {"--cpu_util", "'run stream' reports the CPU time at both ends"},
    {"--rate_limit --rate_units --rate_limit_type --burst_size --typical_pkt_size --latency_gap",
     "use 'run stream --rate' or 'run load-latency --rate'"},
    {"--reversed", "start the run at the other end, or use -b, which reports each direction"},
    {"--ipv6 --ipv6-addr --force-link --dlid", "the address is chosen to suit the peer; -x overrides that"},
    {"--source_ip --bind_source_ip",
     "use 'serve --listen' for the control connection, and -x or --data-address for RDMA"},
    {"--mr_per_qp", "use 'run mr-scaling --regions'"},
    {"--dont_xchg_versions", "the other end must be 'rdmabench serve', of the same version"},
    {"-u --qp-timeout --retry_count -L --hop_limit --wait_destroy --vector --inline_recv "
     "--disable_dynamic_polling --use_ooo --congest_type --connectionless --unsolicited_write --use-null-mr "
     "--flows --payload_file_path --no_lock --disable_ddp --report-min-bw",
     "it cannot be set; leave it out. --timeout bounds every wait"},
    {"-g --mcg -M --MGID", "multicast is not supported; 'run ud-fanout' sends to many by unicast"},
    {"--use_cuda --use_cuda_bus_id", "use --memory cuda:N, or --memory cuda for the GPU nearest to the port"},
    {"--use_rocm", "use --memory rocm:N, or --memory rocm for the GPU nearest to the port"},
    {"--use_cuda_dmabuf --use_rocm_dmabuf --use_data_direct --use_cuda_pcie_mapping",
     "--memory takes data-direct or dma-buf wherever they work, and says which; leave it out"},
    {"--use_neuron --use_hl --mmap --mmap-offset --odp --use_mlu --use_musa --use_opencl "
     "--opencl_platform_id "
     "--cuda_mem_type --gpu_touch",
     "only pinned host memory, and CUDA's and ROCm's device memory, are supported; leave it out"},
    {"--log_dci_streams --log_active_dci_streams --aes_block_size",
     "DC and encryption are not supported; leave it out"},
});

void refuse_if_only_perftests(const std::string& flag) {
  for (const auto& [flags, instead] : perftest_advice) {
    if (std::ranges::count(split(flags, ' '), flag) > 0)
      throw UsageError(fmt::format("{} is perftest's; {}", flag, instead));
  }
}

// perftest takes any start of a long flag that only one has.
std::string spelled_out(const std::string& flag) {
  std::vector<std::string> known;
  for (const auto& equal : perftest_equals()) known.push_back(equal.first);
  for (const PerftestAdvice& advice : perftest_advice)
    std::ranges::move(split(advice.flags, ' '), std::back_inserter(known));
  std::erase_if(known, [&](const std::string& name) { return !name.starts_with(flag); });
  return known.size() == 1 ? known.front() : flag;
}

// These two take text that may start with a dash.
bool is_text_next(const Arguments& words) {
  return !words.empty() && (words.back() == "--label" || words.back() == "--benchmark_filter");
}

bool is_value_of_toggle(const std::string& text) {
  const std::string first = split(text, ',').front();
  return text.starts_with('=') ||
         std::ranges::count(std::array{"on", "off", "true", "false", "yes", "no", "0", "1"},
                            lower_case(first)) > 0;
}

// "-aF" is two flags, and "-T96" a flag with its value.
Arguments apart_from_perftests_letters(const Arguments& arguments) {
  constexpr std::string_view without_value = "aFNOzRCHUVg";
  constexpr std::string_view only_perftests_with_value = "TpfAWwyuLM";
  const auto starts_with_one_of = [](const std::string& word, std::string_view letters) {
    return word.size() > 2 && word[0] == '-' && letters.find(word[1]) != std::string_view::npos;
  };
  Arguments words;
  for (std::string word : arguments) {
    const bool is_text = is_text_next(words);
    // Our own -b and -e may have a value, such as "off".
    while (!is_text && (starts_with_one_of(word, without_value) ||
                        (starts_with_one_of(word, "be") && !is_value_of_toggle(word.substr(2))))) {
      words.push_back(word.substr(0, 2));
      word.erase(1, 1);
    }
    if (!is_text && starts_with_one_of(word, only_perftests_with_value)) {
      words.push_back(word.substr(0, 2));
      word.erase(0, 2);
    }
    words.push_back(std::move(word));
  }
  return words;
}

}  // namespace

Arguments without_perftest_flags(const Arguments& arguments,
                                 const std::function<bool(const std::string&)>& is_ours) {
  Arguments ours;
  for (std::string word : apart_from_perftests_letters(arguments)) {
    std::string flag = is_text_next(ours) ? "" : word.substr(0, word.find('='));
    if (flag.size() > 2 && flag.starts_with("--") && !is_ours(flag)) {
      const std::string value = word.substr(flag.size());
      flag = spelled_out(flag);
      word = flag + value;
    }
    refuse_if_only_perftests(flag);
    if (word == "--output=bandwidth" || word == "--output=message_rate" || word == "--output=latency")
      throw UsageError("--output names the result file here; 'rdmabench export' gives bare figures");
    const auto equal = perftest_equals().find(flag);
    if (equal == perftest_equals().end()) {
      ours.push_back(word);
    } else if (!equal->second.empty()) {
      ours.push_back(equal->second + word.substr(flag.size()));
    }
  }
  return ours;
}

}  // namespace rdmabench
