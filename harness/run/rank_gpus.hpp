#pragma once

#include <functional>
#include <map>
#include <memory>

#include "harness/memory/gpu.hpp"
#include "harness/run/messages.hpp"

namespace rdmabench {

// The GPUs that a rank has open. A context takes long to make, so it is kept until the run ends, and no
// longer.
class RankGpus {
 public:
  explicit RankGpus(std::vector<std::string> registrations) : registrations_(std::move(registrations)) {}

  // The host's ports, among which equally near GPUs are shared out.
  void know_ports(const Survey& survey);

  // Opens the GPU, and tries how the port can register its memory.
  GpuOffer offer(const Port& port, const std::string& memory, const std::function<void()>& meanwhile);

 private:
  GpuOffer open(const Port& port, bool is_direct, const std::string& memory,
                const std::function<void()>& meanwhile);

  std::vector<std::string> registrations_;  // to try, in order
  std::vector<DeviceInfo> all_ports_;
  std::map<std::string, std::shared_ptr<Gpu>> gpus_;
};

}  // namespace rdmabench
