// What instructions compute, which a real GPU must agree with, and the faults of kernels.

#include <cstdint>
#include <numeric>

#include "tests/cuda_sim/tests/device_test.h"

namespace cuda_sim {
namespace {

using testing::Each;
using testing::ElementsAre;

struct Case {
  const char* code;  // Leaves its result in %r0 or %d0.
  uint64_t expected;
};

class PtxTest : public DeviceTest {
 protected:
  void Check(const std::vector<Case>& cases) {
    CUdeviceptr results = Allocate(33 * sizeof(uint64_t));
    for (const auto& [code, expected] : cases) {
      SCOPED_TRACE(code);
      ASSERT_EQ(Load(Kernel("mov.b32 %r0, 0; mov.b64 %d0, 0;\n" + std::string(code) + R"(
        cvt.u64.u32 %d1, %r0; or.b64 %d0, %d0, %d1;
        mad.wide.u32 %d1, %t, 8, %base; st.global.b64 [%d1], %d0;)")),
                CUDA_SUCCESS);
      // A whole warp, and a lone lane.
      ASSERT_EQ(Launch(results, 33), CUDA_SUCCESS);
      EXPECT_THAT(Download<uint64_t>(results, 33), Each(expected));
    }
  }

  // The word that each thread leaves, starting from its index.
  std::vector<int> Run(const std::string& body, unsigned threads, const std::string& before = "") {
    std::vector<int> words(threads);
    std::iota(words.begin(), words.end(), 0);
    CUdeviceptr address = Upload(words);
    EXPECT_EQ(Load(Kernel(body, before)), CUDA_SUCCESS);
    EXPECT_EQ(Launch(address, threads), CUDA_SUCCESS);
    return Download<int>(address, threads);
  }
};

TEST_F(PtxTest, Integers) {
  Check({
      {"add.s32 %r0, 0x7FFFFFFF, 1;", 0x80000000},
      {"mul.hi.s32 %r0, -2, 0x40000000;", 0xFFFFFFFF},
      {"mul.hi.u64 %d0, -1, 16;", 15},
      {"mul.wide.s32 %d0, -3, 5;", 0xFFFFFFFFFFFFFFF1},
      {"mul.wide.u16 %r0, 65535, 65535;", 0xFFFE0001},
      {"mad.lo.s64 %d0, 1000000, 1000000, -1;", 999999999999},
      {"div.s32 %r0, -7, 2;", 0xFFFFFFFD},
      {"rem.s32 %r0, -7, 2;", 0xFFFFFFFF},
      {"div.u64 %d0, -1, 2;", 0x7FFFFFFFFFFFFFFF},
      {"abs.s32 %r0, -5;", 5},
      {"min.u32 %r0, -1, 7;", 7},
      {"max.s16 %h0, -1, 7; cvt.u32.u16 %r0, %h0;", 7},
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.s32 %r0, -8, 40;", 0xFFFFFFFF},
      {"shr.u16 %h0, -8, 1; cvt.u32.u16 %r0, %h0;", 0x7FFC},
      {"clz.b64 %r0, 1;", 63},
      {"popc.b32 %r0, 0xF0F0;", 8},
      {"brev.b32 %r0, 3;", 0xC0000000},
      {"bfe.u32 %r0, 0xABCD, 4, 8;", 0xBC},
      {"bfe.s32 %r0, 0xABCD, 4, 8;", 0xFFFFFFBC},
      {"bfe.s32 %r0, 0x80000000, 28, 8;", 0xFFFFFFF8},
      {"bfi.b32 %r0, 0x12, 0xFFFF, 4, 8;", 0xF12F},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;", 6},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
      {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;", 0xFFFFFFFF},
      {"setp.lt.s32 %p0, -1, 0; setp.lt.and.u32 %p1|%p2, -1, 0, %p0; selp.b32 %r0, 1, 2, %p2;", 1},
  });
}

TEST_F(PtxTest, Bits) {
  Check({
      {"prmt.b32 %r0, 0x33221100, 0x77665584, 0xC471;", 0xFF847711},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x96;", 0x96},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 %r0, 1, 2, 33;", 2},
      {"mov.b32 %r1, 1; mov.b32 %r2, 2; mov.b64 %d0, {%r1, %r2};", 0x200000001},
      {"mov.b64 %d1, 0x500000004; { .reg .b32 low; mov.b64 {low, %r0}, %d1; }", 5},
      {"mov.b32 %r1, 0x80010002; mov.b32 {%h0, %h1}, %r1; mov.b32 %r0, {%h1, %h0};", 0x28001},
      {"mov.pred %p0, -1; not.pred %p0, %p0; @%p0 mov.b32 %r0, 1; @!%p0 mov.b64 %d0, 2;", 2},
  });
}

TEST_F(PtxTest, Floats) {
  Check({
      // 1 + 2^-30 is between two floats.
      {"add.rn.f32 %r0, 0f3F800000, 0f30800000;", 0x3F800000},
      {"add.rp.f32 %r0, 0f3F800000, 0f30800000;", 0x3F800001},
      {"fma.rm.f32 %r0, 0fBF800000, 0f3F800000, 0fB0800000;", 0xBF800001},
      {"fma.rz.f32 %r0, 0f3F800000, 0f3F800000, 0fB0800000;", 0x3F7FFFFF},
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"div.rn.f64 %d0, 0d3FF0000000000000, 0d4008000000000000;", 0x3FD5555555555555},
      {"mul.f32 %r0, 0f00000001, 0f40000000;", 2},
      {"mul.ftz.f32 %r0, 0f80000001, 0f7F000000;", 0x80000000},
      {"add.sat.f32 %r0, 0f3F800000, 0f3F800000;", 0x3F800000},
      {"min.f32 %r0, 0f7FC00000, 0f40000000;", 0x40000000},
      {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
      {"max.NaN.f32 %r1, 0f7FC00000, 0f40000000; testp.notanumber.f32 %p0, %r1; @%p0 mov.b32 %r0, "
       "1;",
       1},
      {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;", 2},
      {"setp.geu.f32 %p0, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p0;", 1},
      {"copysign.f32 %r0, 0fBF800000, 0f40000000;", 0xC0000000},
      {"sqrt.rn.f32 %r0, 0f41100000;", 0x40400000},
      {"ex2.approx.f32 %r0, 0f40400000;", 0x41000000},
      // The halves are 1 and 2, then 3 and 4.
      {"mov.b32 %r1, 0x40003C00; mov.b32 %r2, 0x44004200; fma.rn.f16x2 %r0, %r1, %r2, %r1;",
       0x49004400},
      {"mov.b32 %r1, 0x40003C00; mov.b32 %r2, 0x3C004200; setp.lt.f16x2 %p0|%p1, %r1, %r2;"
       "@%p0 mov.b32 %r0, 1; @%p1 mov.b64 %d0, 2;",
       1},
  });
}

TEST_F(PtxTest, Conversions) {
  Check({
      {"mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1;", 0xFFFFFF80},
      {"mov.b64 %d1, 0x180000000; cvt.s64.s32 %d0, %d1;", 0xFFFFFFFF80000000},
      {"mov.b64 %d1, 0x100028000; cvt.u16.u64 %h0, %d1; cvt.u32.u16 %r0, %h0;", 0x8000},
      {"cvt.rni.s32.f32 %r0, 0f40200000;", 2},
      {"cvt.rmi.s32.f32 %r0, 0fC0200000;", 0xFFFFFFFD},
      {"cvt.rzi.s32.f32 %r0, 0f7F000000;", 0x7FFFFFFF},
      {"cvt.rzi.u32.f32 %r0, 0fC0200000;", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rpi.f32.f32 %r0, 0f40200000;", 0x40400000},
      {"cvt.rn.f32.u32 %r0, 0xFFFFFFFF;", 0x4F800000},
      {"cvt.rz.f32.s32 %r0, 0x7FFFFFFF;", 0x4EFFFFFF},
      // Rounding to a float first would make this a tie, and round it down.
      {"cvt.rn.f16.f64 %h0, 0d3FF0020000000001; cvt.u32.u16 %r0, %h0;", 0x3C01},
      {"cvt.rn.f16x2.f32 %r0, 0f3F800000, 0f40000000;", 0x3C004000},
  });
}

TEST_F(PtxTest, MemoryInEverySpace) {
  Check({
      {".local .align 16 .b8 frame[16]; mov.u64 %d1, frame; cvta.local.u64 %d1, %d1;"
       "st.v4.b32 [%d1], {1, 2, 0x80, 4}; ld.local.s8 %d0, [frame+8];",
       0xFFFFFFFFFFFFFF80},
      {".shared .align 4 .b8 words[256]; mov.u64 %d1, words; mad.wide.u32 %d1, %t, 4, %d1;"
       "cvta.shared.u64 %d2, %d1; st.b32 [%d2], 0x12345678; ld.shared.v2.b16 {%h0, %h1}, [%d1];"
       "cvt.u32.u16 %r0, %h1;",
       0x1234},
  });
  EXPECT_THAT(Run("mov.u64 %d0, table; mad.wide.u32 %d0, %t, 2, %d0;"
                  "ld.global.nc.u16 %r0, [%d0]; st.b32 [%word], %r0;",
                  3, ".global .align 2 .b8 table[6] = {1, 1, 7};"),
              ElementsAre(257, 7, 0));
  EXPECT_EQ(Run("atom.global.add.u32 %r0, [%base], %t;", 100)[0], 4950);
}

TEST_F(PtxTest, LanesPartAndMeetAgain) {
  // Each lane loops as often as its index, and then a shuffle needs them all.
  std::vector<int> sums = Run(R"(
      mov.b32 %r0, 0; mov.b32 %r1, %t; bra test;
      done: shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; st.b32 [%word], %r0; ret;
      test: setp.eq.b32 %p0, %r1, 0; @%p0 bra done;
      add.s32 %r0, %r0, %r1; sub.s32 %r1, %r1, 1; bra test;)",
                              64);
  for (int i = 0; i < 64; ++i) EXPECT_EQ(sums[i ^ 1], i * (i + 1) / 2);

  EXPECT_THAT(Run(R"(targets: .branchtargets a, b, c;
                     brx.idx %t, targets;
                     a: st.b32 [%word], 10; ret;
                     c: st.b32 [%word], 30; ret;
                     b: st.b32 [%word], 20;)",
                  3),
              ElementsAre(10, 20, 30));
}

TEST_F(PtxTest, ShufflesKeepToTheirSegments) {
  auto shuffle = [&](const std::string& how) {
    std::vector<int> all = Run("shfl.sync." + how + ", -1; st.b32 [%word], %r0;", 32);
    return std::vector(all.begin(), all.begin() + 6);
  };
  EXPECT_THAT(shuffle("down.b32 %r0, %t, 1, 0x1C1F"), ElementsAre(1, 2, 3, 3, 5, 6));
  EXPECT_THAT(shuffle("up.b32 %r0, %t, 2, 0x1C00"), ElementsAre(0, 1, 0, 1, 4, 5));
  EXPECT_THAT(shuffle("idx.b32 %r0|%p0, %t, 1, 0x1C1F"), ElementsAre(1, 1, 1, 1, 5, 5));
}

TEST_F(PtxTest, CallsFunctions) {
  const char* callee = R"(.func (.param .b32 result) twice_if_odd(.param .b32 x) {
      .reg .b32 %r<2>; .reg .pred %p;
      ld.param.b32 %r0, [x]; and.b32 %r1, %r0, 1; setp.eq.b32 %p, %r1, 0; @%p bra even;
      add.s32 %r0, %r0, %r0; st.param.b32 [result], %r0; ret;
      even: st.param.b32 [result], %r0; ret;
    })";
  EXPECT_THAT(Run(R"({ .param .b32 in; .param .b32 out; st.param.b32 [in], %t;
                       call.uni (out), twice_if_odd, (in); ld.param.b32 %r0, [out]; }
                     st.b32 [%word], %r0;)",
                  4, callee),
              ElementsAre(0, 2, 2, 6));
}

// Reverses 64 words through shared memory.
std::string Reverse(const std::string& barrier) {
  return R"(.shared .align 4 .b8 words[256]; mov.u64 %d0, words;
            mad.wide.u32 %d1, %t, 4, %d0; st.shared.b32 [%d1], %t;)" +
         barrier +
         "mad.wide.s32 %d1, %t, -4, %d0; ld.shared.b32 %r0, [%d1+252]; st.b32 [%word], %r0;";
}

TEST_F(PtxTest, BarriersOrderWarps) {
  std::vector<int> words = Run(Reverse("bar.sync 0;"), 64);
  for (int i = 0; i < 64; ++i) EXPECT_EQ(words[i], 63 - i);
}

TEST_F(PtxTest, GridsAndBlocksHaveThreeAxes) {
  std::string digits = "mov.b32 %r0, 0;";
  for (const char* name : {"ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"}) {
    digits += std::string("mov.u32 %r1, %") + name + "; mov.u32 %r2, %n" + name +
              "; mad.lo.u32 %r0, %r0, %r2, %r1;";
  }
  ASSERT_EQ(Load(Kernel(digits + "mad.wide.u32 %d0, %r0, 4, %base; st.b32 [%d0], %r0;")),
            CUDA_SUCCESS);
  std::vector<int> expected(size_t{2} * 3 * 4 * 3 * 5 * 7);
  std::iota(expected.begin(), expected.end(), 0);
  CUdeviceptr words = Allocate(4 * expected.size());
  void* parameter = &words;
  OK(cuLaunchKernel, function, 2, 3, 4, 3, 5, 7, 0, stream, &parameter, nullptr);
  EXPECT_EQ(Download<int>(words, expected.size()), expected);
}

class KernelFaultTest : public SimulatorTest {
 protected:
  // Runs on 256 bytes.
  CUresult Run(const std::string& body, unsigned threads, unsigned blocks = 1) {
    Reset();
    EXPECT_EQ(Load(Kernel(body)), CUDA_SUCCESS);
    EXPECT_EQ(Launch(Allocate(256), threads, blocks), CUDA_SUCCESS);
    return Synchronize();
  }
};

TEST_F(KernelFaultTest, UnknownInstructionsAreNamed) {
  for (std::string opcode : {"dp4a.u32.u32", "add.bf16", "add.sat.s32", "prmt.b32.f4e"}) {
    EXPECT_FAULT(Load(Kernel(opcode + " %r0, 1, 2;")), CUDA_ERROR_INVALID_PTX, "`" + opcode + "`");
  }
  EXPECT_FAULT(Load(Kernel("add.s64 %r0, 1, 2;")), CUDA_ERROR_INVALID_PTX, "of the wrong size");
  EXPECT_FAULT(Load(Kernel("mov.b32 %r4, 1;")), CUDA_ERROR_INVALID_PTX, "`%r4`");
  EXPECT_FAULT(Load(Kernel("call.uni __nv_expf, ();", ".extern .func __nv_expf();")),
               CUDA_ERROR_INVALID_PTX, "`__nv_expf`, which is not defined");
  EXPECT_FAULT(Load(Kernel("{")), CUDA_ERROR_INVALID_PTX, "expected");
}

TEST_F(KernelFaultTest, BadAccesses) {
  constexpr CUresult kIllegal = CUDA_ERROR_ILLEGAL_ADDRESS;
  EXPECT_FAULT(Run("st.b32 [%word], 0;", 65), kIllegal,
               "a store is out of bounds: 4 bytes at offset 256 of an allocation of 256");
  EXPECT_FAULT(Run("ld.b32 %r0, [%word+-4];", 1), kIllegal, "out of bounds");
  EXPECT_FAULT(Run("ld.v2.b32 {%r0, %r1}, [%word];", 2), CUDA_ERROR_MISALIGNED_ADDRESS,
               "a load of 8 bytes is misaligned");
  EXPECT_FAULT(Run(".shared .b32 a[2]; .shared .b32 b[2]; st.shared.b32 [a+8], 0;", 1), kIllegal,
               "offset 8 of a shared array of 8");
  EXPECT_FAULT(Run(".local .b32 a[4]; ld.local.b32 %r0, [a+16];", 1), kIllegal, "local frame");
  EXPECT_FAULT(Run("trap;", 1), CUDA_ERROR_LAUNCH_FAILED, "trapped");
}

TEST_F(KernelFaultTest, Races) {
  constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;
  EXPECT_FAULT(Run(Reverse(""), 64), kFailed, "a race in shared memory");
  EXPECT_FAULT(Run(Reverse("bar.sync 0;") + "mov.u64 %d0, words; mad.wide.u32 %d0, %t, 4, %d0;"
                                            "st.shared.b32 [%d0], 99;",
                   64),
               kFailed, "with no barrier between");
  EXPECT_FAULT(Run("mov.u32 %r0, %ctaid.x; st.b32 [%word], %r0;", 1, 2), kFailed,
               "a store at offset 0 of what another block wrote");
  EXPECT_FAULT(Run("mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 4, %base;"
                   "ld.b32 %r1, [%d0+4]; st.b32 [%d0], %r1;",
                   1, 2),
               kFailed, "a load at offset 4 of what another block wrote");
  EXPECT_FAULT(Run("st.b32 [%word], 1; ld.global.nc.b32 %r0, [%word];", 1), kFailed,
               "non-coherent");

  // Neighbouring bytes, one value from all, and an update in place are no races.
  EXPECT_EQ(Run("mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 1, %base; st.b8 [%d0], %r0;", 1, 8),
            CUDA_SUCCESS);
  EXPECT_EQ(Run("st.b32 [%base], 1;", 64, 2), CUDA_SUCCESS);
  EXPECT_EQ(Run("ld.b32 %r0, [%word]; st.b32 [%word], %t;", 64), CUDA_SUCCESS);
}

TEST_F(KernelFaultTest, ThreadsThatDoNotArrive) {
  constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;
  EXPECT_FAULT(Run("setp.lt.u32 %p0, %t, 8; @%p0 ret; bar.sync 0;", 32), kFailed,
               "not all threads reach this barrier");
  EXPECT_FAULT(Run("setp.lt.u32 %p0, %t, 32; @%p0 ret; bar.sync 0;", 64), kFailed,
               "some warps end");
  EXPECT_FAULT(Run("setp.lt.u32 %p0, %t, 8; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", 32),
               kFailed, "not all threads reach this shuffle");
  EXPECT_EQ(Run("setp.lt.u32 %p0, %t, 8; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, 255;", 32),
            CUDA_SUCCESS);
}

TEST_F(KernelFaultTest, BlocksDoNotRunInOrder) {
  CUdeviceptr words = Upload<int>({0, 0, 0, 0});
  ASSERT_EQ(Load(Kernel("atom.add.u32 %r0, [%base], 1; mov.u32 %r1, %ctaid.x;"
                        "mad.wide.u32 %d0, %r1, 4, %base; st.b32 [%d0+4], %r0;")),
            CUDA_SUCCESS);
  ASSERT_EQ(Launch(words, 1, 3), CUDA_SUCCESS);
  EXPECT_THAT(Download<int>(words, 4), ElementsAre(3, 2, 1, 0));
}

TEST_F(KernelFaultTest, LaunchesPastTheLimits) {
  constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;
  ASSERT_EQ(Load(Kernel("")), CUDA_SUCCESS);
  EXPECT_FAULT(Launch(0, 1025), kInvalid, "a block of 1025x1x1");
  EXPECT_FAULT(Launch(0, 1, 0), kInvalid, "a grid of 0x1x1");
  EXPECT_FAULT(Launch(0, 1, 1U << 31), kInvalid, "a grid of 2147483648x1x1");
  EXPECT_FAULT(Launch(0, 1, 1, 49153), kInvalid, "shared memory");
  ASSERT_EQ(Load(Kernel("", "", ".maxntid 128")), CUDA_SUCCESS);
  EXPECT_FAULT(Launch(0, 129), kInvalid, ".maxntid");
  ASSERT_EQ(Load(Kernel("", "", ".reqntid 128")), CUDA_SUCCESS);
  EXPECT_FAULT(Launch(0, 64), kInvalid, ".reqntid");
  EXPECT_FAULT(Load(Kernel(".shared .b8 a[49153];")), CUDA_ERROR_INVALID_PTX, "shared memory");
  EXPECT_FAULT(Load(Kernel("", ".entry big(.param .b8 a[4097]) { ret; }")), CUDA_ERROR_INVALID_PTX,
               "4097 bytes of parameters");
}

}  // namespace
}  // namespace cuda_sim
