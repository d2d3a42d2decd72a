// The stand-ins' environment variables, and what they print. A switch is 0 or 1.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

namespace gpus {

struct Settings {
  // STAND_IN_GPUS: the PCI addresses of GPU 0, 1 and so on, with commas between. There are two by default.
  std::vector<std::string> addresses;
  // STAND_IN_MEMORY and STAND_IN_BAR1: each GPU's bytes, 1 GiB by default. BAR1 bounds what is registered, in
  // pages of 64 KiB. Past it a dma-buf gives ENOMEM, and the peer-memory module EFAULT.
  uint64_t memory = 0;
  uint64_t bar1 = 0;
  // STAND_IN_CUDA_VERSION, 13000 by default. Below 12080 there is no flag for a PCIe mapping, and below 11070
  // no function that exports a dma-buf.
  uint64_t cuda_version = 0;
  // STAND_IN_INIT_ERROR=N: the library fails to start, with this error.
  uint64_t init_error = 0;
  // STAND_IN_BUSY=1: CUDA refuses a context, as when another process has the GPU to itself.
  bool busy = false;
  // STAND_IN_DMA_BUF=0: the GPUs export no dma-buf.
  bool dma_buf = false;
  // STAND_IN_PCIE_MAPPING=0: the platform refuses CUDA's flag for a PCIe mapping, which data-direct needs.
  bool pcie_mapping = false;
  // STAND_IN_PEER_MEMORY=1: the module is loaded. Without it, ibv_reg_mr of a GPU's address gives EFAULT.
  bool peer_memory = false;
  // STAND_IN_LOG=1: a line for each context as it is made, and for each allocation as it is freed, with its
  // registration and the bytes that the card read and wrote.
  bool log = false;
};

// Ends the process with status 2 if a variable is malformed.
const Settings& settings();

void say(const std::string& line);

// For what a correct program never does.
template <typename... Arguments>
void broken_rule(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  say("broken rule: " + fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace gpus
