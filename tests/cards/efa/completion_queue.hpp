// A CQ is several rings, each as large as the whole. Each work queue completes on one of them.
#pragma once

#include "tests/cards/efa/adapter.hpp"
#include "tests/cards/rings.hpp"

namespace cards::efa {

// A QP's two queues get different rings, so that no order holds between them.
inline uint16_t sub_queue_of(uint32_t qp_number, bool is_send) {
  return (qp_number + (is_send ? 0 : 1)) % sub_queues;
}

class CompletionQueue final : public CompletionRing {
 public:
  struct Layout {
    std::byte* rings;
    uint32_t entries;
    uint32_t stride;
    bool with_source_gid;
  };

  CompletionQueue(const Layout& layout, const Port& port) : layout_(layout), port_(port) {}

  uint32_t capacity() const override { return layout_.entries; }
  // The provider need not tell the card what it has consumed, so an overrun overwrites entries unnoticed.
  bool is_full() const override { return false; }
  void push(const Completion& completion) override;

  bool has_entries_from(uint16_t consumed) const { return consumed != produced_in_all_; }

 private:
  Layout layout_;
  const Port& port_;
  std::array<uint32_t, sub_queues> produced_{};
  uint16_t produced_in_all_ = 0;
};

}  // namespace cards::efa
