#include "tests/cards/mlx5/connectx.hpp"

#include <rdma/mlx5-abi.h>

#include "tests/cards/mlx5/kernel_driver.hpp"

namespace cards::mlx5 {

Model connectx6(std::string name, Link link) {
  constexpr uint32_t qp_bits = 18;
  constexpr int qps = 1 << qp_bits;
  constexpr int reads_at_once = 1 << log_reads_at_once;
  const uint32_t xrc = settings().has(Feature::xrc) ? uint32_t{IBV_DEVICE_XRC} : 0;
  const bool roce = link == Link::roce;
  return {
      .name = std::move(name),
      .device = "mlx5_0",
      .kernel_module = "mlx5_core",
      .driver_abi = MLX5_IB_UVERBS_ABI_VERSION,
      .pci_vendor = 0x15b3,
      .firmware = {20, 36, 1010},
      .chip = "MT4123",
      .hardware_counters = {"out_of_buffer", "out_of_sequence", "packet_seq_err", "local_ack_timeout_err",
                            "rnr_nak_retry_err", "duplicate_request"},
      .attributes = {.max_mr_size = UINT64_MAX,
                     .page_size_cap = ~uint64_t{0xfff},
                     .vendor_id = 0x2c9,
                     .vendor_part_id = 4123,
                     .max_qp = qps,
                     // Newer kernels count requests of four blocks. Each link plays one kind of kernel.
                     .max_qp_wr = static_cast<int>(roce ? largest_queue / 4 : largest_queue),
                     .device_cap_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
                                         IBV_DEVICE_CHANGE_PHY_PORT | IBV_DEVICE_PORT_ACTIVE_EVENT |
                                         IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN | xrc,
                     // A control segment and a remote address come before the data segments.
                     .max_sge = largest_read_wqe / segment_size - 2,
                     .max_sge_rd = largest_read_wqe / segment_size - 2,
                     .max_cq = 1 << 24,
                     .max_cqe = (1 << 22) - 1,
                     .max_mr = 1 << 24,
                     .max_pd = 1 << 24,
                     .max_qp_rd_atom = reads_at_once,
                     .max_res_rd_atom = reads_at_once * qps,
                     .max_qp_init_rd_atom = reads_at_once,
                     .atomic_cap = IBV_ATOMIC_HCA,
                     .max_ah = INT32_MAX,
                     .max_srq = qps,
                     .max_srq_wr = largest_queue - 1,
                     .max_srq_sge = largest_receive_wqe / segment_size - 1,
                     .local_ca_ack_delay = 16},
      .largest_rdma = 1U << 30,
      .qp_bits = qp_bits,
      .handle_limit = 1U << 24,
      .has_clock = true,
      .completion_vectors = 2,
      .port = {.link = link,
               .guid = 0x0c42a10300e40001,
               // That is what fits in Ethernet's usual 1500 bytes.
               .active_mtu = roce ? IBV_MTU_1024 : IBV_MTU_4096,
               .largest_message = 1U << 30,
               .gid_table_length = static_cast<uint16_t>(roce ? 256 : 8),
               .pkey_table_length = static_cast<uint16_t>(roce ? 1 : 128)},
      .make_driver = make_kernel_driver,
  };
}

}  // namespace cards::mlx5
