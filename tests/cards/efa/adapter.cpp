#include "tests/cards/efa/adapter.hpp"

#include <rdma/efa-abi.h>

#include "tests/cards/efa/kernel_driver.hpp"

namespace cards::efa {

Model adapter(std::string name) {
  // The provider finds a QP by as many low bits of its number as max_qp needs.
  constexpr uint32_t qp_bits = 8;
  const bool has_rdma = settings().has(Feature::read) || settings().has(Feature::write);
  return {
      .name = std::move(name),
      .device = "efa_0",
      .kernel_module = "efa",
      .driver_abi = EFA_UVERBS_ABI_VERSION,
      .pci_vendor = 0x1d0f,
      .hardware_counters = {"tx_bytes", "tx_pkts", "rx_bytes", "rx_pkts", "rx_drops", "send_bytes",
                            "send_wrs", "recv_bytes", "recv_wrs", "rdma_read_wrs", "rdma_read_bytes",
                            "rdma_read_wr_err", "rdma_read_resp_bytes", "rdma_write_wrs", "rdma_write_bytes",
                            "rdma_write_wr_err", "rdma_write_recv_bytes"},
      .device_counters = {"submitted_cmds", "completed_cmds", "cmds_err", "no_completion_cmds",
                          "keep_alive_rcvd", "alloc_pd_err", "create_qp_err", "create_cq_err", "reg_mr_err",
                          "alloc_ucontext_err", "create_ah_err", "mmap_err"},
      .attributes = {.max_mr_size = uint64_t{96} << 30,
                     .page_size_cap = 0xfffff000,
                     .vendor_id = 0x1d0f,
                     // perftest 4.5 posts no READ to a later part, which it does not know.
                     .vendor_part_id = 0xefa1,
                     .max_qp = 1 << qp_bits,
                     .max_qp_wr = largest_send_queue,
                     .max_sge = most_segments,
                     .max_sge_rd = 1,
                     .max_cq = 512,
                     .max_cqe = 1 << 20,
                     .max_mr = 1 << 15,
                     .max_pd = 256,
                     .max_ah = 1 << 15},
      .largest_rdma = has_rdma ? 1U << 30 : 0,
      .qp_bits = qp_bits,
      // A key has 24 bits and an address handle's number 16, of which all ones stands for none.
      .handle_limit = 0xffff,
      .completion_vectors = 2,
      .port = {.link = Link::efa,
               .guid = 0x0823a1fffe00efa1,
               .largest_message = 8928,
               .gid_table_length = 1,
               .pkey_table_length = 1},
      .make_driver = make_kernel_driver,
  };
}

}  // namespace cards::efa
