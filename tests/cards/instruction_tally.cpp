#include "tests/cards/instruction_tally.hpp"

#include <dlfcn.h>
#include <link.h>

#include <fstream>
#include <utility>

#include "tests/cards/messages.hpp"

namespace cards {
namespace {

const link_map* file_of(const void* code) {
  Dl_info symbol{};
  link_map* file = nullptr;
  dladdr1(code, &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
  return file;
}

const uint8_t* after_size_prefixes(const uint8_t* code) {
  while (*code == 0x66 || (*code & 0xf0) == 0x40) ++code;
  return code;
}

// An exchange with memory is locked without the prefix.
bool is_locked(const uint8_t* code) {
  code = after_size_prefixes(code);
  return code[0] == 0xf0 || ((code[0] == 0x86 || code[0] == 0x87) && code[1] < 0xc0);
}

bool is_fence(const uint8_t* code) {
  return code[0] == 0x0f && code[1] == 0xae && code[2] >= 0xe8;
}

bool is_system_call(const uint8_t* code) {
  return code[0] == 0x0f && code[1] == 0x05;
}

}  // namespace

void InstructionTally::add(const uint8_t* instruction) {
  // An instruction with a rep prefix traps after each round.
  if (std::exchange(previous_, instruction) == instruction) return;
  size_t slot = reinterpret_cast<uintptr_t>(instruction) * 0x9e3779b97f4a7c15 >> (64 - hash_bits);
  while (sites_[slot].runs > 0 && sites_[slot].instruction != instruction) slot = (slot + 1) % sites_.size();
  if (sites_[slot].runs++ == 0 && ++sites_used_ == sites_.size())
    die("the counted loop is too long to tally");
  sites_[slot].instruction = instruction;
}

void InstructionTally::report(uint64_t requests) const {
  double program = 0;
  double libraries = 0;
  double locked = 0;
  double fences = 0;
  double system_calls = 0;
  std::string lines;
  const link_map* card_file = file_of(reinterpret_cast<const void*>(&file_of));
  for (const Site& site : sites_) {
    if (site.runs == 0) continue;
    const double share = static_cast<double>(site.runs) / static_cast<double>(requests);
    const link_map* file = file_of(site.instruction);
    // The thread passes through the card on its way to some of libc's functions.
    if (file == card_file) continue;
    // The loader has no name for the main program.
    const bool is_program = file != nullptr && file->l_name[0] == '\0';
    (is_program ? program : libraries) += share;
    if (is_locked(site.instruction)) locked += share;
    if (is_fence(site.instruction)) fences += share;
    if (is_system_call(site.instruction)) system_calls += share;
    if (file == nullptr) continue;
    lines +=
        fmt::format("{:.4f} {:#x} {}\n", share, reinterpret_cast<uintptr_t>(site.instruction) - file->l_addr,
                    is_program ? program_invocation_name : file->l_name);
  }
  if (!settings().sites_file.empty() && !(std::ofstream(settings().sites_file) << lines << std::flush))
    say("cannot write {}", settings().sites_file);
  say("count requests={} instructions={:.2f} program={:.2f} libraries={:.2f} locked={:.3f} fences={:.3f} "
      "system_calls={:.3f}",
      requests, program + libraries, program, libraries, locked, fences, system_calls);
}

}  // namespace cards
