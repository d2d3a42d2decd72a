// The stand-in GPUs' rules, and their memory on the card.

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "tests/cards/selftest/srd_rig.hpp"
#include "tests/gpus/libraries.hpp"

namespace cards::selftest {
namespace {

namespace cuda = gpus::cuda;
namespace hip = gpus::hip;
namespace hsa = gpus::hsa;

constexpr uint64_t host_page = 4096;
constexpr uint64_t gpu_bytes = 16 * host_page;
constexpr int every_right =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

// Whole pages of CUDA memory, in a context that is current on this thread.
struct CudaPages {
  explicit CudaPages(unsigned syncs_copies = 1) {
    void* context = nullptr;
    EXPECT_EQ(cuda::init(0), cuda::success);
    EXPECT_EQ(cuda::device_get(&device, 1), cuda::success);
    EXPECT_EQ(cuda::retain_context(&context, device), cuda::success);
    EXPECT_EQ(cuda::set_context(context), cuda::success);
    EXPECT_EQ(cuda::allocate(&allocation, gpu_bytes + host_page), cuda::success);
    EXPECT_EQ(cuda::set_pointer_attribute(&syncs_copies, cuda::pointer_sync_memops, allocation),
              cuda::success);
    address = (allocation + host_page - 1) / host_page * host_page;
  }
  CudaPages(const CudaPages&) = delete;
  CudaPages& operator=(const CudaPages&) = delete;
  ~CudaPages() {
    if (mr != nullptr) ibv_dereg_mr(mr);
    cuda::release_context(device);
  }

  // Gives the errno.
  int register_with(const Rig& rig, uint64_t offset = 0, uint64_t length = gpu_bytes,
                    int access = every_right) {
    int descriptor = -1;
    EXPECT_EQ(cuda::export_range(&descriptor, address, gpu_bytes, cuda::handle_dma_buf, 0), cuda::success);
    mr = ibv_reg_dmabuf_mr(rig.pd, offset, length, address, descriptor, access);
    const int error = mr == nullptr ? errno : 0;
    close(descriptor);
    return error;
  }

  auto as_target() const {
    return [this](ibv_send_wr& wr) { wr.wr.rdma = {address, mr->rkey}; };
  }
  auto as_local() const {
    return [this](ibv_send_wr& wr) { *wr.sg_list = {address, wr.sg_list->length, mr->lkey}; };
  }

  uint8_t first_byte() const {
    uint8_t byte = 0;
    EXPECT_EQ(cuda::copy_out(&byte, address, 1), cuda::success);
    return byte;
  }

  int device = 0;
  cuda::Address allocation = 0;
  cuda::Address address = 0;
  ibv_mr* mr = nullptr;
};

class Gpu : public CardTest {
 protected:
  static void expect_gpu_rule(const std::string& text) {
    EXPECT_THAT(take_messages(),
                testing::AllOf(testing::StartsWith("stand-in GPU: broken rule: "), testing::HasSubstr(text)));
  }
};

TEST_F(Gpu, WritesShowOnlyAfterAFlushingRead) {
  CudaPages gpu;
  ASSERT_EQ(gpu.register_with(rig), 0);
  const uint8_t garbage = gpu.first_byte();
  EXPECT_GT(garbage, 1);
  const End end = rig.looped();
  rig.post(end, IBV_WR_RDMA_WRITE, 64, gpu.as_target());
  rig.post(end, IBV_WR_RDMA_READ, 0, gpu.as_target());
  rig.post(end, IBV_WR_RDMA_READ, 1, [&](ibv_send_wr& wr) { wr.sg_list->addr += 100; });
  EXPECT_EQ(cuda::synchronize(), cuda::success);
  EXPECT_EQ(gpu.first_byte(), garbage);
  rig.post(end, IBV_WR_RDMA_READ, 1, gpu.as_target());
  for (int each = 0; each < 4; ++each) EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
  EXPECT_EQ(gpu.first_byte(), 1);
}

TEST_F(Gpu, CopiesFinishLateWithoutSyncMemops) {
  for (const unsigned syncs_copies : {0, 1}) {
    CudaPages gpu(syncs_copies);
    ASSERT_EQ(gpu.register_with(rig), 0);
    const End end = rig.looped();
    EXPECT_EQ(cuda::copy_in(gpu.address, rig.memory.data(), 64), cuda::success);
    rig.post(end, IBV_WR_RDMA_WRITE, 64, gpu.as_local());
    EXPECT_EQ(rig.has_arrived(64), syncs_copies == 1);
    if (syncs_copies == 0) expect_gpu_rule("may not have finished");
    EXPECT_EQ(cuda::synchronize(), cuda::success);
    rig.post(end, IBV_WR_RDMA_WRITE, 64, gpu.as_local());
    EXPECT_TRUE(rig.has_arrived(64));
    rig.memory[target_at] = 0;
  }
}

TEST_F(Gpu, CudaNeedsACurrentContextOnEachThread) {
  const CudaPages gpu;
  std::thread([&] { EXPECT_EQ(cuda::fill(gpu.address, 0, 1), cuda::invalid_context); }).join();
  expect_gpu_rule("no current context");
}

TEST_F(Gpu, CudaNeedsALiveContextAndADeviceHandle) {
  const int device = CudaPages().device;
  EXPECT_EQ(cuda::synchronize(), cuda::context_is_destroyed);
  expect_gpu_rule("has been released");
  EXPECT_EQ(cuda::release_context(device), cuda::invalid_context);
  expect_gpu_rule("not retained");
  size_t bytes = 0;
  EXPECT_EQ(cuda::device_memory(&bytes, 0), cuda::invalid_device);
  expect_gpu_rule("cuDeviceGet");
}

TEST_F(Gpu, RangesMustLieInsideAnAllocation) {
  const CudaPages gpu;
  EXPECT_EQ(cuda::fill(gpu.allocation, 0, gpu_bytes + host_page), cuda::success);
  EXPECT_EQ(cuda::fill(gpu.allocation + 1, 0, gpu_bytes + host_page), cuda::invalid_value);
  expect_gpu_rule("not inside one allocation");
  EXPECT_EQ(cuda::free(gpu.address), cuda::invalid_value);
  expect_gpu_rule("no allocation starts");
  int descriptor = -1;
  EXPECT_EQ(cuda::export_range(&descriptor, gpu.allocation, host_page, cuda::handle_dma_buf, 0),
            cuda::invalid_value);
  expect_gpu_rule("whole host pages");
}

TEST_F(Gpu, MemoryMustNotBeFreedWhileItIsRegistered) {
  CudaPages gpu;
  ASSERT_EQ(gpu.register_with(rig), 0);
  cuda::free(gpu.allocation);
  expect_gpu_rule("freed while it is registered");
}

TEST_F(Gpu, ADmaBufRegionFollowsTheKernelsRules) {
  CudaPages gpu;
  EXPECT_EQ(gpu.register_with(rig, 8, 8), EINVAL);
  expect_broken_rule("differ within a page");
  EXPECT_EQ(gpu.register_with(rig, 0, 8, IBV_ACCESS_MW_BIND), EINVAL);
  expect_broken_rule("cannot have the flags");
  EXPECT_EQ(gpu.register_with(rig, 0, gpu_bytes + 1), EINVAL);
  expect_gpu_rule("past the end");
  EXPECT_EQ(ibv_reg_dmabuf_mr(rig.pd, 0, 0, 0, -1, 0), nullptr);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(ibv_reg_dmabuf_mr(rig.pd, 0, 8, 0, STDERR_FILENO, 0), nullptr);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(gpu.register_with(rig, 0, 8, IBV_ACCESS_RELAXED_ORDERING), 0);
}

TEST_F(Gpu, WithoutTheModuleAGpuAddressCannotBePinned) {
  const CudaPages gpu;
  EXPECT_EQ(ibv_reg_mr(rig.pd, reinterpret_cast<void*>(gpu.address), gpu_bytes, every_right), nullptr);
  EXPECT_EQ(errno, EFAULT);
}

TEST_F(Gpu, RocmExportsWithAnOffsetAndFillsLate) {
  void* memory = nullptr;
  int descriptor = -1;
  uint64_t offset = 0;
  ASSERT_EQ(hip::set_device(1), hip::success);
  ASSERT_EQ(hip::allocate(&memory, 64), hip::success);
  ASSERT_EQ(hsa::export_range(memory, 64, &descriptor, &offset), hsa::success);
  EXPECT_GT(offset, host_page);
  const auto address = reinterpret_cast<uintptr_t>(memory);
  ibv_mr* mr = ibv_reg_dmabuf_mr(rig.pd, offset, 64, address, descriptor, every_right);
  close(descriptor);
  ASSERT_NE(mr, nullptr);
  const End end = rig.looped();
  const auto send_it = [&] {
    rig.post(end, IBV_WR_RDMA_WRITE, 64, [&](ibv_send_wr& wr) { *wr.sg_list = {address, 64, mr->lkey}; });
  };
  EXPECT_EQ(hip::copy(memory, rig.memory.data(), 64, hip::host_to_device), hip::success);
  send_it();
  EXPECT_TRUE(rig.has_arrived(64));
  EXPECT_EQ(hip::fill(memory, 9, 64), hip::success);
  send_it();
  expect_gpu_rule("may not have finished");
  EXPECT_EQ(hip::synchronize(), hip::success);
  send_it();
  EXPECT_EQ(rig.memory[target_at], 9);
  EXPECT_EQ(hip::reset(), hip::success);
  expect_gpu_rule("freed while it is registered");
}

TEST(EfaGpu, ReadsThroughADmaBufAndThroughTheModule) {
  expect_with_setting("STAND_IN_PEER_MEMORY", "1", [] {
    constexpr int rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;
    for (const bool is_dma_buf : {true, false}) {
      Rig rig(efa_rights);
      CudaPages gpu;
      EXPECT_EQ(gpu.register_with(rig), EOPNOTSUPP);
      if (is_dma_buf) {
        ASSERT_EQ(gpu.register_with(rig, 0, gpu_bytes, rights), 0);
      } else {
        gpu.mr =
            must(ibv_reg_mr(rig.pd, reinterpret_cast<void*>(gpu.address), gpu_bytes, rights), "ibv_reg_mr");
      }
      const uint8_t sent = 77;
      EXPECT_EQ(cuda::copy_in(gpu.address, &sent, 1), cuda::success);
      const auto from_gpu = [&](SrdRequest& request) {
        request.remote_address = gpu.address;
        request.rkey = gpu.mr->rkey;
      };
      EXPECT_EQ(SrdQp(rig).outcome(IBV_WR_RDMA_READ, 1, from_gpu), efa_ok);
      EXPECT_EQ(rig.memory[0], sent);
    }
  });
}

TEST(GpuSetting, CudaMustBeInitializedFirst) {
  const auto count = [] {
    int gpus = 0;
    EXPECT_EQ(cuda::device_count(&gpus), cuda::not_initialized);
  };
  expect_with_setting("STAND_IN_LOG", "0", count, "broken rule: cuDeviceGetCount: cuInit has not");
}

TEST(GpuSetting, AnOldKernelHasNoDmaBuf) {
  expect_with_setting("CARD_DMA_BUF", "0", [] {
    const Rig rig;
    EXPECT_EQ(CudaPages().register_with(rig), EPROTONOSUPPORT);
  });
}

TEST(GpuSetting, TheModuleLetsAGpuAddressBePinned) {
  expect_with_setting("STAND_IN_PEER_MEMORY", "1", [] {
    const Rig rig;
    CudaPages gpu;
    gpu.mr = ibv_reg_mr(rig.pd, reinterpret_cast<void*>(gpu.address), gpu_bytes, every_right);
    ASSERT_NE(gpu.mr, nullptr);
    EXPECT_EQ(cuda::copy_in(gpu.address, rig.memory.data(), 64), cuda::success);
    rig.post(rig.looped(), IBV_WR_RDMA_WRITE, 64, gpu.as_local());
    EXPECT_TRUE(rig.has_arrived(64));
  });
}

TEST(GpuSetting, Bar1BoundsWhatIsRegistered) {
  expect_with_setting("STAND_IN_BAR1", "65536", [] {
    const Rig rig;
    CudaPages second;
    {
      CudaPages first;
      EXPECT_EQ(first.register_with(rig, 0, 8), 0);
      EXPECT_EQ(second.register_with(rig, 0, 8), ENOMEM);
    }
    EXPECT_EQ(second.register_with(rig, 0, 8), 0);
  });
}

// Moves that many bytes into GPU memory, and polls. It says what it does next, to show where it crashed.
void land_in_gpu(ibv_wr_opcode opcode, uint32_t length) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const Rig rig;
  CudaPages gpu;
  ASSERT_EQ(gpu.register_with(rig), 0);
  const End end = rig.looped({.signals_all = true});
  if (opcode == IBV_WR_SEND) {
    ibv_sge segment{gpu.address, length, gpu.mr->lkey};
    ibv_recv_wr receive{.sg_list = &segment, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_recv(end.qp, &receive, &refused), 0);
    rig.post(end, opcode, length);
  } else {
    rig.post(end, opcode, length, gpu.as_local());
  }
  std::cerr << "polling";
  EXPECT_EQ(next_status(end), IBV_WC_SUCCESS);
}

class ScatterToCqe : public testing::TestWithParam<ibv_wr_opcode> {};

TEST_P(ScatterToCqe, CrashesTheProviderOnGpuMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(land_in_gpu(GetParam(), 8), testing::KilledBySignal(SIGSEGV), "^polling$");
}

TEST_P(ScatterToCqe, CanBeTurnedOff) {
  expect_with_setting("MLX5_SCATTER_TO_CQE", "0", [] { land_in_gpu(GetParam(), 8); }, "^polling$");
}

INSTANTIATE_TEST_SUITE_P(Gpu, ScatterToCqe,
                         testing::Values(IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD));

TEST(GpuCrash, ALargerSendIsNotScattered) {
  expect_with_setting("MLX5_SCATTER_TO_CQE", "1", [] { land_in_gpu(IBV_WR_SEND, 65); }, "^polling$");
}

TEST(GpuCrash, InliningTouchesTheMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto send_inline = [] {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    const Rig rig;
    const CudaPages gpu;
    const End end = rig.looped();
    std::cerr << "posting";
    rig.post(end, IBV_WR_RDMA_WRITE, 8, [&](ibv_send_wr& wr) {
      wr.sg_list->addr = gpu.address;
      wr.send_flags |= IBV_SEND_INLINE;
    });
  };
  EXPECT_EXIT(send_inline(), testing::KilledBySignal(SIGSEGV), "^posting$");
}

}  // namespace
}  // namespace cards::selftest
