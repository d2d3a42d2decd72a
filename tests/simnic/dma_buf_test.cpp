// Regions whose addresses are not the CPU's.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "tests/simnic/fixture.hpp"

namespace simnic_test {
namespace {

class DmaBuf : public Simnic {
 protected:
  DmaBuf() { EXPECT_EQ(ftruncate(fd, bytes), 0); }
  ~DmaBuf() override {
    close(fd);
    munmap(hidden, bytes);
    munmap(forbidden, bytes);
  }

  int error_of(uint64_t offset, size_t length, uint64_t address, int descriptor, int access = all_rights) {
    ibv_mr* region = ibv_reg_dmabuf_mr(pd, offset, length, address, descriptor, access);
    return region ? ibv_dereg_mr(region) : errno;
  }

  // The region starts `offset` bytes into the memory.
  void expect_both_ways(ibv_mr* region, uint64_t offset) {
    ASSERT_NE(region, nullptr);
    std::memcpy(a->memory.data(), "payload", 8);
    ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 8);
    wr.wr.rdma = {iova + offset + 16, region->rkey};
    EXPECT_EQ(a->run(wr), IBV_WC_SUCCESS);
    EXPECT_STREQ(hidden + offset + 16, "payload");

    wr = a->request(IBV_WR_RDMA_WRITE, 8);
    a->sge = {iova + offset + 19, 5, region->lkey};
    EXPECT_EQ(a->run(wr), IBV_WC_SUCCESS);
    EXPECT_STREQ(reinterpret_cast<char*>(b->memory.data()), "load");

    a->sge.addr = reinterpret_cast<uint64_t>(hidden + offset);
    expect_broken(31, [&] { EXPECT_EQ(a->run(wr), IBV_WC_LOC_PROT_ERR); });
    ibv_dereg_mr(region);
  }

  static constexpr size_t bytes = 1 << 18;
  int fd = memfd_create("sim-gpu:0", MFD_CLOEXEC);
  char* hidden = static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  void* forbidden = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uint64_t iova = reinterpret_cast<uint64_t>(forbidden);
};

TEST_F(DmaBuf, AddressesFollowTheIovaAndTheDescriptorMayBeClosed) {
  open(R"({"memlock_bytes": 262144})");
  connect_pair();
  constexpr uint64_t offset = 65536 + 100;
  ibv_mr* region = ibv_reg_dmabuf_mr(pd, offset, bytes - offset, iova + offset, fd, all_rights);
  close(std::exchange(fd, -1));
  expect_both_ways(region, offset);
}

TEST_F(DmaBuf, AMappingMayHaveAnIovaToo) {
  connect_pair();
  expect_both_ways(ibv_reg_mr_iova2(pd, hidden, bytes, iova, all_rights), 0);
}

TEST_F(DmaBuf, IsRefusedAsLinuxRefusesIt) {
  open();
  EXPECT_EQ(error_of(0, 0, 0, -1, 0), EBADF);
  EXPECT_EQ(error_of(0, bytes, iova, fd, all_rights | IBV_ACCESS_RELAXED_ORDERING), 0);
  EXPECT_EQ(error_of(0, bytes + 1, iova, fd), EINVAL);
  EXPECT_EQ(error_of(8, SIZE_MAX, iova + 8, fd), EINVAL);
  EXPECT_EQ(error_of(0, 0, iova, fd), EINVAL);
  const int file = ::open(write_temporary_file("no dma-buf").c_str(), O_RDWR);
  EXPECT_EQ(error_of(0, 1, iova, file), EINVAL);
  close(file);
  expect_broken(31, [&] { EXPECT_EQ(error_of(8, 8, iova, fd), EINVAL); });
  expect_broken(31, [&] { EXPECT_EQ(error_of(0, 8, iova, fd, IBV_ACCESS_ZERO_BASED), EINVAL); });
  expect_broken(31, [&] { EXPECT_EQ(error_of(0, 8, iova, fd, IBV_ACCESS_REMOTE_WRITE), EINVAL); });
}

TEST_F(DmaBuf, AProfileMayLackIt) {
  open(R"({"dma_buf": false})");
  EXPECT_EQ(error_of(0, 0, 0, -1, 0), EOPNOTSUPP);
}

TEST_F(DmaBuf, InlineDataIsReadByTheCpuAndFaults) {
  connect_pair();
  ibv_mr* region = ibv_reg_dmabuf_mr(pd, 0, bytes, iova, fd, all_rights);
  ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 8);
  a->sge = {iova, 8, region->lkey};
  EXPECT_EQ(a->run(wr), IBV_WC_SUCCESS);
  wr.send_flags |= IBV_SEND_INLINE;
  EXPECT_DEATH(std::ignore = a->post(wr), "");
  ibv_dereg_mr(region);
}

}  // namespace
}  // namespace simnic_test
