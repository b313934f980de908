// The part of NVIDIA's driver that Sluice calls.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "executor/cuda/library.h"

namespace sluice::cuda {

using Address = uint64_t;

struct Driver {
  template <typename... Parameters>
  using Call = Function<Driver, Parameters...>;

  // How a node of a graph depends on another. By default, it starts when that has ended.
  struct Edge {
    uint8_t from_port;
    uint8_t to_port;
    uint8_t type;
    std::array<uint8_t, 5> reserved;
  };
  static constexpr Edge kProgrammaticEdge = {1, 0, 1, {}};

  static constexpr int kOutOfMemory = 2;
  static constexpr int kNoDevice = 100;
  static constexpr int kNotReady = 600;
  static constexpr int kCapabilityMajor = 75;
  static constexpr int kCapabilityMinor = 76;
  static constexpr unsigned kNonBlockingStream = 1;
  static constexpr int kRelaxedCapture = 2;
  static constexpr unsigned kSetDependencies = 1;
  static constexpr unsigned kEventInGraph = 1;
  static constexpr int kMaxDynamicShared = 8;
  static constexpr int kMemoryType = 2;
  static constexpr int kMemoryDevice = 9;
  static constexpr int kAllocationStart = 11;
  static constexpr int kAllocationSize = 12;
  static constexpr unsigned kPinnedMemory = 1;
  static constexpr unsigned kDeviceMemory = 2;
  static constexpr int kJitErrorLog = 5;
  static constexpr int kJitErrorLogSize = 6;

  // Loads and initialises it, unless that has been done.
  static const Driver& Get();

  void Check(int status, const char* call) const;

  Library library;
  int version = 0;  // Of CUDA: 12080 for 12.8.

  Call<int, const char**> error_name{this, "cuGetErrorName"};
  Call<int, const char**> error_text{this, "cuGetErrorString"};
  Call<unsigned> initialize{this, "cuInit"};
  Call<int*> count_devices{this, "cuDeviceGetCount"};
  Call<int*, int> get_device{this, "cuDeviceGet"};
  Call<char*, int, int> get_name{this, "cuDeviceGetName"};
  Call<int*, int, int> get_attribute{this, "cuDeviceGetAttribute"};
  Call<Handle*, int> retain_context{this, "cuDevicePrimaryCtxRetain"};
  Call<Handle> push_context{this, "cuCtxPushCurrent_v2"};
  Call<Handle*> pop_context{this, "cuCtxPopCurrent_v2"};

  Call<Address*, size_t> allocate{this, "cuMemAlloc_v2"};
  Call<Address> free{this, "cuMemFree_v2"};
  Call<size_t*, size_t*> get_memory{this, "cuMemGetInfo_v2"};
  Call<void**, size_t, unsigned> allocate_pinned{this, "cuMemHostAlloc"};
  Call<void*> free_pinned{this, "cuMemFreeHost"};
  Call<unsigned, int*, void**, Address> describe_pointer{this, "cuPointerGetAttributes"};
  Call<Address, const void*, size_t, Handle> upload{this, "cuMemcpyHtoDAsync_v2"};
  Call<void*, Address, size_t, Handle> download{this, "cuMemcpyDtoHAsync_v2"};
  Call<Address, Address, size_t, Handle> copy{this, "cuMemcpyDtoDAsync_v2"};

  Call<Handle*, unsigned> create_stream{this, "cuStreamCreate"};
  Call<Handle> synchronize{this, "cuStreamSynchronize"};
  Call<Handle> query_stream{this, "cuStreamQuery"};
  Call<Handle*, unsigned> create_event{this, "cuEventCreate"};
  Call<Handle> destroy_event{this, "cuEventDestroy_v2"};
  Call<Handle, Handle, unsigned> record_event{this, "cuEventRecordWithFlags"};
  Call<float*, Handle, Handle> elapsed_time{this, "cuEventElapsedTime_v2"};

  Call<Handle*, const void*, unsigned, int*, void**> load_module{this, "cuModuleLoadDataEx"};
  Call<Handle> unload_module{this, "cuModuleUnload"};
  Call<Handle*, Handle, const char*> get_function{this, "cuModuleGetFunction"};
  Call<Handle, int, int> set_function{this, "cuFuncSetAttribute"};
  Call<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
       void**>
      launch{this, "cuLaunchKernel"};

  Call<Handle, int> begin_capture{this, "cuStreamBeginCapture_v2"};
  Call<Handle, Handle*> end_capture{this, "cuStreamEndCapture"};
  Call<Handle, int*, uint64_t*, Handle*, const Handle**, const void**, size_t*> get_capture{
      this, "cuStreamGetCaptureInfo_v3"};
  Call<Handle, Handle*, const Edge*, size_t, unsigned> set_dependencies{
      this, "cuStreamUpdateCaptureDependencies_v2"};
  Call<Handle> destroy_graph{this, "cuGraphDestroy"};
  Call<Handle*, Handle, uint64_t> instantiate{this, "cuGraphInstantiateWithFlags"};
  Call<Handle, Handle> launch_graph{this, "cuGraphLaunch"};
  Call<Handle> destroy_instance{this, "cuGraphExecDestroy"};
};

}  // namespace sluice::cuda
