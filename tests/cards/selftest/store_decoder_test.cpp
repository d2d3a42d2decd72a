// Each form of store is run twice: on ordinary memory, and on a page where it faults and is decoded instead.

#include "tests/cards/store_decoder.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>

namespace cards::selftest {
namespace {

using Page = std::array<std::byte, 4096>;
using StoreForms = void (*)(std::byte* page, const uint8_t* pattern);

Page decoded_page;

void decode_into_page(int /*number*/, siginfo_t* info, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const std::optional<Store> store = decode_store(machine);
  if (!store) std::abort();
  std::ranges::copy(store->bytes(), &decoded_page[reinterpret_cast<uintptr_t>(info->si_addr) % sizeof(Page)]);
  machine.gregs[REG_RIP] += store->instruction_length;
}

void expect_same_as_the_cpu(StoreForms forms) {
  std::array<uint8_t, 128> pattern{};
  std::iota(pattern.begin(), pattern.end(), 1);
  alignas(64) Page expected{};
  forms(expected.data(), pattern.data());

  void* closed = mmap(nullptr, sizeof(Page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(closed, MAP_FAILED);
  struct sigaction action{};
  struct sigaction earlier{};
  action.sa_sigaction = decode_into_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &earlier);
  decoded_page = {};
  forms(static_cast<std::byte*>(closed), pattern.data());
  sigaction(SIGSEGV, &earlier, nullptr);
  munmap(closed, sizeof(Page));
  EXPECT_EQ(decoded_page, expected);
}

TEST(StoreDecoder, TakesIntegerStoresWithAnyAddress) {
  expect_same_as_the_cpu([](std::byte* page, const uint8_t* pattern) {
    asm volatile(R"(
        mov (%1), %%rax;  mov 8(%1), %%r9;  mov %0, %%r12;  mov %0, %%r13;  mov $8, %%ecx
        mov %%rax, (%0);  mov %%eax, 8(%0);  mov %%r9, 16(%%r12);  mov %%r9d, 24(%%r13)
        mov %%rax, (%0,%%rcx,4);  mov %%r9, 1024(%0,%%rcx,8);  add $2048, %%r13;  mov %%rax, (,%%r13,1)
        movq $-2, 40(%0);  movl $0x12345678, 1000(%0);  movnti %%r9, 48(%0);  movnti %%eax, 56(%0)
        sfence)"
                 :
                 : "D"(page), "S"(pattern)
                 : "rax", "rcx", "r9", "r12", "r13", "memory");
  });
}

TEST(StoreDecoder, TakesSseStores) {
  expect_same_as_the_cpu([](std::byte* page, const uint8_t* pattern) {
    asm volatile(R"(
        movups (%1), %%xmm1;  movups 16(%1), %%xmm10
        movaps %%xmm1, (%0);  movups %%xmm10, 16(%0);  movdqa %%xmm10, 32(%0);  movdqu %%xmm1, 48(%0)
        movapd %%xmm1, 64(%0);  movupd %%xmm10, 80(%0);  movntdq %%xmm1, 96(%0);  movntps %%xmm10, 112(%0)
        movq %%xmm10, 128(%0);  movd %%xmm1, 144(%0);  movss %%xmm10, 160(%0);  movsd %%xmm1, 176(%0)
        movlps %%xmm1, 192(%0);  movhps %%xmm10, 208(%0);  pextrq $1, %%xmm1, 224(%0)
        pextrd $3, %%xmm10, 240(%0);  extractps $2, %%xmm1, 256(%0)
        sfence)"
                 :
                 : "D"(page), "S"(pattern)
                 : "xmm1", "xmm10", "memory");
  });
}

TEST(StoreDecoder, TakesVexStoresAndMovbe) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  expect_same_as_the_cpu([](std::byte* page, const uint8_t* pattern) {
    asm volatile(R"(
        vmovups (%1), %%ymm1;  vmovups 32(%1), %%ymm10;  mov %0, %%r9;  mov (%1), %%rax
        vmovaps %%ymm1, (%0);  vmovups %%ymm10, 32(%%r9);  vmovdqa %%ymm10, 64(%0);  vmovdqu %%ymm1, 96(%%r9)
        vmovntdq %%ymm10, 128(%0);  vmovdqa %%xmm1, 160(%0);  vmovups %%xmm10, 192(%%r9);  vmovq %%xmm10, 224(%0)
        vmovd %%xmm1, 256(%0);  vpextrq $1, %%xmm10, 288(%0);  vmovhps %%xmm1, 320(%0)
        vextracti128 $1, %%ymm10, 352(%0);  vextractf128 $0, %%ymm1, 384(%%r9)
        movbe %%rax, 416(%0);  movbe %%eax, 432(%%r9)
        vzeroupper;  vmovdqu %%ymm1, 448(%0)
        sfence)"
                 :
                 : "D"(page), "S"(pattern)
                 : "rax", "r9", "xmm1", "xmm10", "memory");
  });
}

}  // namespace
}  // namespace cards::selftest
