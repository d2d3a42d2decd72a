#include "tests/cards/mlx5/receive_queue.hpp"

#include <infiniband/mlx5dv.h>

#include "tests/cards/command.hpp"
#include "tests/cards/mlx5/connectx.hpp"
#include "tests/cards/mlx5/record.hpp"
#include "tests/cards/mlx5/wqe.hpp"

namespace cards::mlx5 {

uint16_t ReceiveQueue::posted() const {
  return read_record(layout_.record);
}

std::optional<Receive> ReceiveQueue::take() {
  const uint32_t waiting = available();
  // An SRQ's list keeps one entry as its tail.
  const uint32_t most = layout_.entries - (layout_.is_shared ? 1 : 0);
  if (waiting > most && !has_overrun_) {
    broken_rule("{} {:#x}: the receive queue overran: its record announces {} RECVs, and it holds {}",
                layout_.is_shared ? "SRQ" : "QP", number_, waiting, most);
    has_overrun_ = true;
  }
  if (waiting == 0 || has_overrun_) return std::nullopt;

  Receive receive{.index = layout_.is_shared ? next_in_list_ : taken_};
  ++taken_;
  Bytes wqe(layout_.ring + size_t{receive.index % layout_.entries} * layout_.stride, layout_.stride);
  if (layout_.is_shared) {
    next_in_list_ = be16toh(read_struct<mlx5_wqe_srq_next_seg>(wqe).next_wqe_index) % layout_.entries;
    wqe = wqe.subspan(sizeof(mlx5_wqe_srq_next_seg));
  }
  for (; !wqe.empty(); wqe = wqe.subspan(segment_size)) {
    const Segment segment = read_data_segment(wqe);
    if (segment.key == MLX5_INVALID_LKEY) break;
    receive.segments.push_back(segment);
  }
  return receive;
}

void ReceiveQueue::reset() {
  taken_ = 0;
  has_overrun_ = false;
}

}  // namespace cards::mlx5
