#include "tests/cards/store_decoder.hpp"

#include <cstring>

namespace cards {
namespace {

// The numbering of both is that of the VEX prefix.
enum class Prefix { none, x66, xf3, xf2 };
enum class OpcodeMap { one_byte, x0f, x0f38, x0f3a };

struct Instruction {
  Prefix prefix = Prefix::none;
  OpcodeMap map = OpcodeMap::one_byte;
  uint8_t opcode = 0;
  bool is_wide = false;  // REX.W or VEX.W
  bool is_256_bits = false;
  int source = 0;  // the register's number
  const uint8_t* after_address = nullptr;
};

const uint8_t* read_vex(const uint8_t* at, Instruction& instruction) {
  const bool has_three_bytes = *at++ == 0xc4;
  instruction.source = (*at & 0x80) == 0 ? 8 : 0;
  instruction.map = has_three_bytes ? static_cast<OpcodeMap>(*at++ & 0x1f) : OpcodeMap::x0f;
  instruction.is_wide = has_three_bytes && (*at & 0x80) != 0;
  instruction.is_256_bits = (*at & 4) != 0;
  instruction.prefix = static_cast<Prefix>(*at & 3);
  return at + 1;
}

const uint8_t* read_legacy_prefixes(const uint8_t* at, Instruction& instruction) {
  if (*at == 0x66 || *at == 0xf3 || *at == 0xf2) {
    instruction.prefix = *at == 0x66 ? Prefix::x66 : *at == 0xf3 ? Prefix::xf3 : Prefix::xf2;
    ++at;
  }
  if ((*at & 0xf0) == 0x40) {
    instruction.is_wide = (*at & 8) != 0;
    instruction.source = (*at & 4) != 0 ? 8 : 0;
    ++at;
  }
  if (*at != 0x0f) return at;
  ++at;
  instruction.map = *at == 0x38 ? OpcodeMap::x0f38 : *at == 0x3a ? OpcodeMap::x0f3a : OpcodeMap::x0f;
  return instruction.map == OpcodeMap::x0f ? at : at + 1;
}

// The fault gives the address, so only the length of its encoding matters.
Instruction read_instruction(const uint8_t* at) {
  Instruction instruction;
  // An assembler may pad an instruction with segment prefixes, which do nothing.
  while (*at == 0x2e || *at == 0x3e) ++at;
  at = *at == 0xc4 || *at == 0xc5 ? read_vex(at, instruction) : read_legacy_prefixes(at, instruction);
  instruction.opcode = *at++;
  const int mode = *at >> 6;
  instruction.source |= *at >> 3 & 7;
  int base = *at++ & 7;
  if (base == 4) base = *at++ & 7;
  instruction.after_address = at + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
  return instruction;
}

uint64_t general_register(const mcontext_t& machine, int number) {
  constexpr std::array<int, 16> slots{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  return machine.gregs[slots[number]];
}

// The upper halves lie in the XSAVE area, which leaves them out while they are all zero.
std::array<std::byte, 32> vector_register(const mcontext_t& machine, int number, bool with_upper_half) {
  constexpr size_t components_saved_at = 512;
  constexpr size_t upper_halves_at = 576;
  constexpr uint8_t avx_component = 4;
  constexpr size_t half = 16;
  std::array<std::byte, 32> value{};
  std::memcpy(value.data(), &machine.fpregs->_xmm[number], half);
  const auto* area = reinterpret_cast<const uint8_t*>(machine.fpregs);
  if (with_upper_half && (area[components_saved_at] & avx_component) != 0)
    std::memcpy(&value[half], area + upper_halves_at + half * number, half);
  return value;
}

class StoreReader {
 public:
  explicit StoreReader(const mcontext_t& machine)
      : machine_(machine),
        code_(reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP])),
        instruction_(read_instruction(code_)) {}

  std::optional<Store> read() const {
    const bool is_plain = instruction_.prefix == Prefix::none;
    const uint8_t opcode = instruction_.opcode;
    const uint64_t general = general_register(machine_, instruction_.source);
    switch (instruction_.map) {
      case OpcodeMap::one_byte:
        if (is_plain && opcode == 0x89) return of_integer(general);  // mov
        if (is_plain && opcode == 0xc7) return of_immediate();
        break;
      case OpcodeMap::x0f:
        if (is_plain && opcode == 0xc3) return of_integer(general);  // movnti
        return read_vector_move();
      case OpcodeMap::x0f38:
        if (is_plain && opcode == 0xf1)  // movbe
          return of_integer(instruction_.is_wide ? __builtin_bswap64(general) : __builtin_bswap32(general));
        break;
      case OpcodeMap::x0f3a:
        if (opcode == 0x16) return of_lane(integer_size(), 16);        // pextrd, pextrq
        if (opcode == 0x17) return of_lane(4, 16);                     // extractps
        if (opcode == 0x19 || opcode == 0x39) return of_lane(16, 32);  // vextractf128, vextracti128
        break;
    }
    return std::nullopt;
  }

 private:
  std::optional<Store> read_vector_move() const {
    const size_t whole = instruction_.is_256_bits ? 32 : 16;
    const Prefix prefix = instruction_.prefix;
    // Without a prefix, some of these opcodes are MMX's.
    const bool is_sse = prefix != Prefix::none;
    switch (instruction_.opcode) {
      case 0x11:  // movss, movsd, movups, movupd
        return of_vector(0, prefix == Prefix::xf3 ? 4 : prefix == Prefix::xf2 ? 8 : whole);
      case 0x13:  // movlps, movlpd
        return of_vector(0, 8);
      case 0x17:  // movhps, movhpd
        return of_vector(8, 8);
      case 0x29:  // movaps, movapd
      case 0x2b:  // movntps, movntpd
        if (prefix == Prefix::none || prefix == Prefix::x66) return of_vector(0, whole);
        break;
      case 0x7e:  // movd, movq
        if (prefix == Prefix::x66) return of_vector(0, integer_size());
        break;
      case 0x7f:  // movdqa, movdqu
      case 0xe7:  // movntdq
        if (is_sse) return of_vector(0, whole);
        break;
      case 0xd6:  // movq
        if (is_sse) return of_vector(0, 8);
        break;
      default:
        break;
    }
    return std::nullopt;
  }

  size_t integer_size() const { return instruction_.is_wide ? 8 : 4; }

  Store store_of(const void* value, size_t size, int immediate_bytes) const {
    Store store{.size = size,
                .instruction_length = static_cast<int>(instruction_.after_address - code_) + immediate_bytes};
    std::memcpy(store.value.data(), value, size);
    return store;
  }

  Store of_integer(uint64_t value, int immediate_bytes = 0) const {
    return store_of(&value, integer_size(), immediate_bytes);
  }

  Store of_immediate() const {
    int32_t value = 0;
    std::memcpy(&value, instruction_.after_address, sizeof value);
    return of_integer(int64_t{value}, sizeof value);
  }

  Store of_vector(size_t offset, size_t size, int immediate_bytes = 0) const {
    const auto value = vector_register(machine_, instruction_.source, instruction_.is_256_bits);
    return store_of(&value[offset], size, immediate_bytes);
  }

  Store of_lane(size_t size, size_t register_size) const {
    return of_vector(*instruction_.after_address * size % register_size, size, 1);
  }

  const mcontext_t& machine_;
  const uint8_t* code_;
  Instruction instruction_;
};

}  // namespace

std::optional<Store> decode_store(const mcontext_t& machine) {
  return StoreReader(machine).read();
}

}  // namespace cards
