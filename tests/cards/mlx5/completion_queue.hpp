// The ring of CQEs, in version 1 of their format.
#pragma once

#include "tests/cards/rings.hpp"

namespace cards::mlx5 {

class CompletionQueue final : public CompletionRing {
 public:
  struct Layout {
    std::byte* ring;
    const uint32_t* records;  // the consumer index, and the last request for an event
    uint32_t entries;
    uint32_t stride;
    uint32_t uar_page;
  };

  CompletionQueue(const Layout& layout, const Port& port) : layout_(layout), port_(port) {}

  uint32_t capacity() const override { return layout_.entries - 1; }
  bool is_full() const override;
  void push(const Completion& completion) override;

  // The most data that a CQE can hold.
  uint32_t room_for_data() const { return layout_.stride / 2; }
  uint32_t uar_page() const { return layout_.uar_page; }
  uint32_t arming_record() const;
  bool has_entries_from(uint32_t consumer_index) const { return entries_from(consumer_index) > 0; }
  bool has_solicited_from(uint32_t consumer_index) const;

 private:
  uint32_t entries_from(uint32_t consumer_index) const { return (produced_ - consumer_index) & 0xffffff; }

  Layout layout_;
  const Port& port_;
  uint32_t produced_ = 0;
  std::optional<uint32_t> last_solicited_;
};

}  // namespace cards::mlx5
