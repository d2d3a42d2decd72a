#include "tools/perftest/end.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "harness/control/wire.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/verbs/query_capabilities.hpp"

namespace rdmabench::stand_in {
namespace {

// nvidia-smi prints eight digits of the domain, sysfs four and lspci none.
std::vector<uint64_t> numbers_of_address(std::string address) {
  std::ranges::replace(address, '.', ':');
  std::vector<uint64_t> numbers;
  for (const std::string& part : split(address, ':'))
    numbers.push_back(std::strtoull(part.c_str(), nullptr, 16));
  if (numbers.size() == 3) numbers.insert(numbers.begin(), 0);
  return numbers;
}

std::string gpu_at(const std::string& kind, const std::string& address) {
  std::vector<std::string> known;
  for (const GpuInfo& gpu : find_gpus(kind)) {
    const std::string own = gpu.pcie.value_or(PcieInfo{}).address.value_or("?");
    if (numbers_of_address(own) == numbers_of_address(address)) return gpu.memory;
    known.push_back(own);
  }
  throw Unsupported(fmt::format("there is no GPU at {}; choose from {}", address, fmt::join(known, ", ")));
}

std::string memory_named_by(const CommandLine& line, const Survey& survey) {
  const std::string vendor = line.gpu_kind();
  if (vendor.empty()) return line.has("use_hugepages") ? "huge-pages" : "host";
  // The simulated NIC can reach no real GPU, so a script's GPUs are simulated with it, and a warning says so.
  const bool is_simulated = !survey.ports.empty() && survey.ports.front().info.kind == "simulated";
  const std::string kind = is_simulated ? "sim-gpu" : vendor;
  const auto address = line.text("use_cuda_bus_id");
  try {
    if (address) return gpu_at(kind, *address);
    // A server that cannot have its memory says so before it waits.
    const size_t gpus = find_gpus(kind).size();
    const auto number = to_unsigned(*line.text("use_" + vendor));
    if (number >= gpus)
      throw Unsupported(fmt::format("there is no GPU {}; choose from 0 to {}", *number, gpus - 1));
    return number ? fmt::format("{}:{}", kind, *number) : kind;
  } catch (const std::runtime_error& problem) {
    throw UsageError(fmt::format("--use_{}{}: {}", vendor, address ? "_bus_id" : "", problem.what()));
  }
}

// With -R the host's address picks the device and the GID, as in perftest.
PortRequest port_named_by(const CommandLine& line, const Survey& survey) {
  PortRequest request;
  if (const auto device = line.text("ib-dev")) {
    request.devices = {line.names_simulator() ? survey.ports.at(0).info.name : *device};
  } else if (!line.has("rdma_cm") && !survey.ports.empty()) {
    request.devices = {survey.ports.front().info.name};
  }
  if (line.has("dualport")) {
    request.ports = {1, 2};
  } else if (line.has("ib-port") || !line.has("rdma_cm")) {
    request.ports = {static_cast<int>(line.number("ib-port").value_or(1))};
  }
  if (!line.has("rdma_cm")) request.gid_index = line.number("gid-index");
  return request;
}

// Trying every kind of QP takes a while, so it is done only where the device has something in RC's place.
const Transport& usual_transport_of(const DeviceInfo& port) {
  const ContextHandle device = open_device(port.name);
  for (const auto& [name, transport] : all_transports()) {
    if (transport.replaces_rc && transport.query(device.get()))
      return query_capabilities(device.get(), port).usual_transport();
  }
  return find_transport("rc");
}

std::vector<std::string> registrations_named_by(const CommandLine& line) {
  if (line.has("use_data_direct")) return {by_data_direct};
  if (line.has("use_cuda_dmabuf") || line.has("use_rocm_dmabuf")) return {by_dma_buf};
  return {by_peer_memory, by_dma_buf};
}

}  // namespace

std::string End::as_terms() const {
  return dump({{"program", line.program().name},
               {"arguments", line.arguments()},
               {"transport", line.transport().name},
               {"memory", memory}});
}

End End::from_terms(const std::string& terms) {
  try {
    const Json json = parse_untrusted(terms);
    if (const Program* program = program_named(json.at("program"))) {
      const Transport& transport = find_transport(json.at("transport").get<std::string>());
      return {CommandLine(*program, json.at("arguments")).on_device("the server", transport),
              json.at("memory")};
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): one message serves for every flaw
  }
  throw UsageError("the server's command line cannot be read; run the same version at both ends");
}

// A device that is missing or unfit is reported when the port is chosen. With -R and no -d, any may be
// chosen.
CommandLine on_named_device(const CommandLine& line, const Survey& survey) {
  const Transport& rc = find_transport("rc");
  if (line.has("connection") || survey.ports.empty()) return line.on_device("", rc);
  const std::vector<std::string> named = port_named_by(line, survey).devices;
  const PortSurvey* without_rc = nullptr;
  const Transport* usual = &rc;
  for (const PortSurvey& port : survey.ports) {
    if (!port.problem.empty() || (!named.empty() && port.info.name != named.front())) continue;
    usual = &usual_transport_of(port.info);
    if (usual == &rc) break;
    if (without_rc == nullptr) without_rc = &port;
  }
  return line.on_device(without_rc == nullptr ? "" : without_rc->info.name, *usual);
}

End find_end(CommandLine line, const Survey& survey) {
  std::string memory = memory_named_by(line, survey);
  return {std::move(line), std::move(memory)};
}

RankOptions rank_options(const End& end, const Survey& survey) {
  const PortRequest offered = port_named_by(end.line, survey);
  const DeviceInfo port =
      choose_ports({{.host = "this host", .survey = survey}}, offered, {}).at(0).at(0).info;
  if (const auto layer = end.line.text("force-link");
      layer && (upper_case(*layer) == "IB") == is_ethernet(port.link.protocol))
    throw UsageError(
        fmt::format("--force-link={} cannot be honoured: {} is not that; leave it out", *layer, port.name));
  return {.offered = offered, .terms = end.as_terms(), .gpu_registrations = registrations_named_by(end.line)};
}

}  // namespace rdmabench::stand_in
