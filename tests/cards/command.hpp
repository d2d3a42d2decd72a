// The two forms in which libibverbs calls the kernel: a command through write(), and a method through
// ioctl().
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "tests/cards/messages.hpp"

namespace cards {

// Thrown to fail the call with this errno.
struct Refusal {
  int error;
};

// For a call that a program may make to find a limit.
template <typename... Arguments>
[[noreturn]] void refuse(int error, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  note("refused: {}", fmt::format(format, std::forward<Arguments>(arguments)...));
  throw Refusal{error};
}

// For a call that is a mistake on any card.
template <typename... Arguments>
[[noreturn]] void forbid(int error, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  broken_rule(format, std::forward<Arguments>(arguments)...);
  throw Refusal{error};
}

// Either side may know a longer version of a struct, so what is missing reads as zero.
template <typename Struct>
Struct read_struct(std::span<const std::byte> bytes) {
  Struct value{};
  std::copy_n(bytes.data(), std::min(sizeof value, bytes.size()), reinterpret_cast<std::byte*>(&value));
  return value;
}

template <typename Struct>
void write_struct(std::span<std::byte> room, const Struct& value) {
  std::copy_n(reinterpret_cast<const std::byte*>(&value), std::min(sizeof value, room.size()), room.data());
}

class Command {
 public:
  explicit Command(std::span<const std::byte> bytes);

  uint32_t number() const { return number_; }

  // This comes first. A classic command does not say where the core's structs end and the driver's begin.
  template <typename Input, typename Output = void>
  Input input() {
    if constexpr (std::is_void_v<Output>) {
      split(sizeof(Input), 0);
    } else {
      split(sizeof(Input), sizeof(Output));
    }
    return read_struct<Input>(input_);
  }

  // For a command whose classic struct is the response's address and then the start of the extended one.
  template <typename Extended, typename Classic, typename Output>
  Extended extended_input() {
    split(sizeof(Classic), sizeof(Output));
    return read_struct<Extended>(input_.subspan(is_extended_ ? 0 : sizeof(uint64_t)));
  }

  template <typename Input>
  Input driver_input() const {
    return read_struct<Input>(driver_input_);
  }

  // The provider ignores the fields of a response that lie beyond its response_length.
  template <typename Output>
  void reply(Output output) const {
    if constexpr (requires { output.response_length; })
      output.response_length = std::min(sizeof output, output_.size());
    write_struct(output_, output);
  }

  template <typename Output>
  void driver_reply(Output output) const {
    if constexpr (requires { output.response_length; })
      output.response_length = std::min(sizeof output, driver_output_.size());
    write_struct(driver_output_, output);
  }

 private:
  void split(size_t input_size, size_t output_size);

  uint32_t number_;
  bool is_extended_;
  std::span<const std::byte> input_;
  std::span<const std::byte> driver_input_;
  std::span<std::byte> output_;
  std::span<std::byte> driver_output_;
};

class Method {
 public:
  explicit Method(ib_uverbs_ioctl_hdr& header) : header_(header) {}

  bool is(uint16_t object, uint16_t method) const {
    return header_.object_id == object && header_.method_id == method;
  }

  bool has(uint16_t id) const { return find(id) != nullptr; }
  // An object's handle or a constant.
  __u64& value(uint16_t id) const { return attribute(id).data; }
  std::span<const std::byte> input(uint16_t id) const;
  std::span<std::byte> output(uint16_t id) const;

 private:
  ib_uverbs_attr* find(uint16_t id) const;
  ib_uverbs_attr& attribute(uint16_t id) const;

  ib_uverbs_ioctl_hdr& header_;
};

}  // namespace cards
