// The program and the simulated NIC share abi/, so only the real headers can show a mistake in it.
#include <gtest/gtest.h>

#include "abi/efadv.hpp"
#include "abi/mlx5dv.hpp"
#include "abi/verbs.hpp"

namespace {

TEST(Abi, AGidEntryIsLibibverbs) {
  using verbs_abi::GidEntry;
  using verbs_abi::GidType;
  EXPECT_EQ(sizeof(GidEntry), sizeof(ibv_gid_entry));
  EXPECT_EQ(offsetof(GidEntry, gid_type), offsetof(ibv_gid_entry, gid_type));
  EXPECT_EQ(offsetof(GidEntry, ndev_ifindex), offsetof(ibv_gid_entry, ndev_ifindex));
  EXPECT_EQ(static_cast<int>(GidType::ib), IBV_GID_TYPE_IB);
  EXPECT_EQ(static_cast<int>(GidType::roce_v1), IBV_GID_TYPE_ROCE_V1);
  EXPECT_EQ(static_cast<int>(GidType::roce_v2), IBV_GID_TYPE_ROCE_V2);
}

TEST(Abi, ThePortCountIsLibibverbs) {
  EXPECT_EQ(verbs_abi::port_count_offset, offsetof(ibv_device_attr_ex, phys_port_cnt_ex));
}

TEST(Abi, StreamsAreLibmlx5s) {
  using mlx5_abi::Context;
  EXPECT_EQ(mlx5_abi::asks_streams, MLX5DV_CONTEXT_MASK_DCI_STREAMS);
  EXPECT_EQ(mlx5_abi::gives_streams, MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS);
  EXPECT_EQ(offsetof(Context, comp_mask), offsetof(mlx5dv_context, comp_mask));
  EXPECT_EQ(offsetof(Context, max_log_streams), offsetof(mlx5dv_context, dci_streams_caps));
  EXPECT_EQ(offsetof(mlx5dv_dc_init_attr, dct_access_key), offsetof(mlx5dv_dc_init_attr, dci_streams));
  EXPECT_EQ(offsetof(mlx5_abi::Builders, wr_set_dc_addr_stream),
            offsetof(mlx5dv_qp_ex, wr_set_dc_addr_stream));
}

// Debian 12's header ends before them.
TEST(Abi, ReadDepthsFollowTheCryptoCaps) {
  EXPECT_EQ(offsetof(mlx5_abi::Context, dc_read_depths),
            (offsetof(mlx5dv_context, crypto_caps) + sizeof(mlx5dv_crypto_caps) + 7) / 8 * 8);
}

TEST(Abi, TheRnrRetryBitIsLibefas) {
  EXPECT_EQ(efa_abi::sets_rnr_retry, EFADV_DEVICE_ATTR_CAPS_RNR_RETRY);
}

}  // namespace
