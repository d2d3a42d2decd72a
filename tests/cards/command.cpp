#include "tests/cards/command.hpp"

#include <rdma/ib_user_verbs.h>

namespace cards {

// A classic command counts 4-byte words, its header included. An extended one counts 8-byte words without.
Command::Command(std::span<const std::byte> bytes) {
  const auto header = read_struct<ib_uverbs_cmd_hdr>(bytes);
  number_ = header.command & IB_USER_VERBS_CMD_COMMAND_MASK;
  is_extended_ = (header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0;
  if (bytes.size() < sizeof header) forbid(EINVAL, "a command of {} B has no header", bytes.size());
  const auto body = bytes.subspan(sizeof header);
  if (!is_extended_) {
    if (bytes.size() != header.in_words * size_t{4}) forbid(EINVAL, "command {} misstates its size", number_);
    input_ = body;
    output_ = {reinterpret_cast<std::byte*>(read_struct<uint64_t>(body)), header.out_words * size_t{4}};
    return;
  }
  constexpr size_t word = 8;
  const auto more = read_struct<ib_uverbs_ex_cmd_hdr>(body);
  if (body.size() != sizeof more + word * (header.in_words + more.provider_in_words))
    forbid(EINVAL, "extended command {} misstates its size", number_);
  input_ = body.subspan(sizeof more, word * header.in_words);
  driver_input_ = body.last(word * more.provider_in_words);
  output_ = {reinterpret_cast<std::byte*>(more.response), word * header.out_words};
  driver_output_ = {output_.data() + output_.size(), word * more.provider_out_words};
}

void Command::split(size_t input_size, size_t output_size) {
  if (is_extended_) return;
  if (input_.size() < input_size || output_.size() < output_size)
    forbid(ENOSPC, "command {} is too short, or has no room for its response", number_);
  driver_input_ = input_.subspan(input_size);
  input_ = input_.first(input_size);
  driver_output_ = output_.subspan(output_size);
  output_ = output_.first(output_size);
}

ib_uverbs_attr* Method::find(uint16_t id) const {
  for (ib_uverbs_attr& each : std::span(&header_.attrs[0], header_.num_attrs))
    if (each.attr_id == id) return &each;
  return nullptr;
}

ib_uverbs_attr& Method::attribute(uint16_t id) const {
  if (ib_uverbs_attr* found = find(id)) return *found;
  forbid(EINVAL, "method {:#x} of object {:#x} lacks attribute {:#x}", header_.method_id, header_.object_id,
         id);
}

std::span<const std::byte> Method::input(uint16_t id) const {
  const ib_uverbs_attr& found = attribute(id);
  const bool is_inside = found.len <= sizeof found.data;
  return {is_inside ? reinterpret_cast<const std::byte*>(&found.data)
                    : reinterpret_cast<const std::byte*>(found.data),
          found.len};
}

std::span<std::byte> Method::output(uint16_t id) const {
  ib_uverbs_attr& found = attribute(id);
  found.flags |= UVERBS_ATTR_F_VALID_OUTPUT;
  return {reinterpret_cast<std::byte*>(found.data), found.len};
}

}  // namespace cards
