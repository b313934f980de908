#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <string>
#include <vector>

#include "tests/cuda_sim/counters.h"

// The headers rename some functions with macros, which must expand before they are quoted.
#define QUOTE(name) #name
#define API(name) reinterpret_cast<decltype(&(name))>(::cuda_sim::FindFunction(QUOTE(name)))
#define OK(name, ...) ASSERT_EQ(static_cast<int>(API(name)(__VA_ARGS__)), 0)

// Expects the status, and one line on standard error that has `text` in it.
#define EXPECT_FAULT(call, status, text)                               \
  do {                                                                 \
    testing::internal::CaptureStderr();                                \
    auto returned = (call);                                            \
    std::string printed = testing::internal::GetCapturedStderr();      \
    EXPECT_EQ(returned, status);                                       \
    EXPECT_THAT(printed, testing::HasSubstr(text));                    \
    EXPECT_THAT(printed, testing::MatchesRegex("cuda-sim: [^\n]*\n")); \
  } while (false)

namespace cuda_sim {

inline void* FindFunction(const std::string& name) {
  const char* library = "libcuda.so.1";
  if (name.starts_with("cublas")) library = "libcublasLt.so.13";
  if (name.starts_with("cudnn")) library = "libcudnn.so.9";
  if (name.starts_with("nccl")) library = "libnccl.so.2";
  return dlsym(dlopen(library, RTLD_NOW), name.c_str());
}

inline void* Pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

// A new context and a stream, on whichever device the library path leads to.
class DeviceTest : public testing::Test {
 protected:
  void SetUp() override {
    OK(cuInit, 0);
    OK(cuDevicePrimaryCtxRetain, &context, 0);
    OK(cuCtxPushCurrent, context);
    OK(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  }

  void TearDown() override {
    if (!context) return;
    OK(cuCtxPopCurrent, nullptr);
    OK(cuDevicePrimaryCtxRelease, 0);
  }

  // The only way past a failure that sticks.
  void Reset() {
    TearDown();
    SetUp();
  }

  static CUdeviceptr Allocate(size_t bytes) {
    CUdeviceptr address = 0;
    EXPECT_EQ(API(cuMemAlloc)(&address, bytes), CUDA_SUCCESS);
    return address;
  }

  template <typename T>
  CUdeviceptr Upload(const std::vector<T>& values) {
    size_t bytes = values.size() * sizeof(T);
    CUdeviceptr address = Allocate(bytes);
    EXPECT_EQ(API(cuMemcpyHtoDAsync)(address, values.data(), bytes, stream), CUDA_SUCCESS);
    return address;
  }

  template <typename T>
  std::vector<T> Download(CUdeviceptr address, size_t count) {
    std::vector<T> values(count);
    EXPECT_EQ(API(cuMemcpyDtoHAsync)(values.data(), address, count * sizeof(T), stream),
              CUDA_SUCCESS);
    EXPECT_EQ(Synchronize(), CUDA_SUCCESS);
    return values;
  }

  CUresult Synchronize() { return API(cuStreamSynchronize)(stream); }

  // A kernel `k` of one pointer, %base. %t is the thread's index, and %word is the address of the
  // word of that index.
  static std::string Kernel(const std::string& body, const std::string& before = "",
                            const std::string& attributes = "") {
    return ".version 8.0\n.target sm_80\n.address_size 64\n" + before +
           "\n.visible .entry k(.param .u64 pointer) " + attributes + R"( {
      .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<4>; .reg .b64 %d<4>;
      .reg .b32 %t; .reg .b64 %base, %word;
      ld.param.u64 %base, [pointer];
      mov.u32 %t, %tid.x;
      mad.wide.u32 %word, %t, 4, %base;
    )" + body +
           "\nret;\n}\n";
  }

  CUresult Load(const std::string& ptx) {
    CUresult result = API(cuModuleLoadDataEx)(&module, ptx.c_str(), 0, nullptr, nullptr);
    return result == CUDA_SUCCESS ? API(cuModuleGetFunction)(&function, module, "k") : result;
  }

  CUresult Launch(CUdeviceptr pointer, unsigned threads = 1, unsigned blocks = 1,
                  unsigned shared_bytes = 0) {
    void* parameter = &pointer;
    return API(cuLaunchKernel)(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream,
                               &parameter, nullptr);
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
};

// For what a real device lets pass, or does not promise.
class SimulatorTest : public DeviceTest {
 protected:
  void SetUp() override {
    if (!ReadCounters()) GTEST_SKIP() << "the device is not simulated";
    DeviceTest::SetUp();
  }
};

}  // namespace cuda_sim
