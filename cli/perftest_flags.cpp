#include "cli/perftest_flags.hpp"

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
    {"-u --qp-timeout --retry_count -L --hop_limit --wait_destroy --vector --inline_recv",
     "it cannot be set; leave it out. --timeout bounds every wait"},
    {"-g --mcg -M --MGID", "multicast is not supported; 'run ud-fanout' sends to many by unicast"},
    {"--use_cuda --use_cuda_bus_id --use_cuda_dmabuf --use_rocm --use_neuron --use_hl --mmap --mmap-offset "
     "--odp",
     "only pinned host memory is supported; leave it out"},
    {"--log_dci_streams --log_active_dci_streams --aes_block_size",
     "DC and encryption are not supported; leave it out"},
});

void refuse_if_only_perftests(const std::string& flag) {
  for (const auto& [flags, instead] : perftest_advice) {
    if (std::ranges::count(split(flags, ' '), flag) > 0)
      throw UsageError(fmt::format("{} is perftest's; {}", flag, instead));
  }
}

// "-aF" is two flags, and "-T96" a flag with its value.
Arguments apart_from_perftests_letters(const Arguments& arguments) {
  Arguments words;
  for (std::string word : arguments) {
    const bool is_text =
        !words.empty() && (words.back() == "--label" || words.back() == "--benchmark_filter");
    while (!is_text && word.size() > 2 && word[0] == '-' &&
           std::string_view("aFNOT").find(word[1]) != std::string_view::npos) {
      words.push_back(word.substr(0, 2));
      word = word[1] == 'T' ? word.substr(2) : '-' + word.substr(2);
    }
    words.push_back(std::move(word));
  }
  return words;
}

}  // namespace

Arguments without_perftest_flags(const Arguments& arguments) {
  Arguments ours;
  for (const std::string& word : apart_from_perftests_letters(arguments)) {
    // These two take text that may start with a dash.
    const bool is_text = !ours.empty() && (ours.back() == "--label" || ours.back() == "--benchmark_filter");
    const std::string flag = is_text ? "" : word.substr(0, word.find('='));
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
