#include <cuda.h>

#include "executor/cuda/driver.h"
#include "tests/cuda/declarations/declarations.h"

namespace sluice::cuda {
namespace {

static_assert(Driver::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(Driver::kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(Driver::kNotReady == CUDA_ERROR_NOT_READY);
static_assert(Driver::kEventInGraph == CU_EVENT_RECORD_EXTERNAL);
static_assert(Driver::kMaxDynamicShared == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(Driver::kMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(Driver::kMemoryDevice == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(Driver::kAllocationStart == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
static_assert(Driver::kAllocationSize == CU_POINTER_ATTRIBUTE_RANGE_SIZE);
static_assert(Driver::kPinnedMemory == CU_MEMORYTYPE_HOST);
static_assert(Driver::kDeviceMemory == CU_MEMORYTYPE_DEVICE);
static_assert(Driver::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(Driver::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(Driver::kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(Driver::kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(Driver::kSetDependencies == CU_STREAM_SET_CAPTURE_DEPENDENCIES);
static_assert(Driver::kJitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(Driver::kJitErrorLogSize == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);

TEST(Declarations, OfTheDriver) {
  const Driver& api = Driver::Get();
  EXPECT_DECLARED_AS(api.error_name, cuGetErrorName);
  EXPECT_DECLARED_AS(api.error_text, cuGetErrorString);
  EXPECT_DECLARED_AS(api.initialize, cuInit);
  EXPECT_DECLARED_AS(api.count_devices, cuDeviceGetCount);
  EXPECT_DECLARED_AS(api.get_device, cuDeviceGet);
  EXPECT_DECLARED_AS(api.get_name, cuDeviceGetName);
  EXPECT_DECLARED_AS(api.get_attribute, cuDeviceGetAttribute);
  EXPECT_DECLARED_AS(api.retain_context, cuDevicePrimaryCtxRetain);
  EXPECT_DECLARED_AS(api.push_context, cuCtxPushCurrent);
  EXPECT_DECLARED_AS(api.pop_context, cuCtxPopCurrent);
  EXPECT_DECLARED_AS(api.allocate, cuMemAlloc);
  EXPECT_DECLARED_AS(api.free, cuMemFree);
  EXPECT_DECLARED_AS(api.get_memory, cuMemGetInfo);
  EXPECT_DECLARED_AS(api.allocate_pinned, cuMemHostAlloc);
  EXPECT_DECLARED_AS(api.free_pinned, cuMemFreeHost);
  EXPECT_DECLARED_AS(api.upload, cuMemcpyHtoDAsync);
  EXPECT_DECLARED_AS(api.download, cuMemcpyDtoHAsync);
  EXPECT_DECLARED_AS(api.copy, cuMemcpyDtoDAsync);
  EXPECT_DECLARED_AS(api.create_stream, cuStreamCreate);
  EXPECT_DECLARED_AS(api.synchronize, cuStreamSynchronize);
  EXPECT_DECLARED_AS(api.create_event, cuEventCreate);
  EXPECT_DECLARED_AS(api.destroy_event, cuEventDestroy);
  EXPECT_DECLARED_AS(api.record_event, cuEventRecordWithFlags);
  EXPECT_DECLARED_AS(api.query_stream, cuStreamQuery);
  EXPECT_DECLARED_AS(api.describe_pointer, cuPointerGetAttributes);
  EXPECT_DECLARED_AS(api.set_function, cuFuncSetAttribute);
  EXPECT_DECLARED_AS(api.elapsed_time, cuEventElapsedTime);
  EXPECT_DECLARED_AS(api.load_module, cuModuleLoadDataEx);
  EXPECT_DECLARED_AS(api.unload_module, cuModuleUnload);
  EXPECT_DECLARED_AS(api.get_function, cuModuleGetFunction);
  EXPECT_DECLARED_AS(api.launch, cuLaunchKernel);
  EXPECT_DECLARED_AS(api.begin_capture, cuStreamBeginCapture);
  EXPECT_DECLARED_AS(api.end_capture, cuStreamEndCapture);
  EXPECT_DECLARED_AS(api.get_capture, cuStreamGetCaptureInfo);
  EXPECT_DECLARED_AS(api.set_dependencies, cuStreamUpdateCaptureDependencies);
  EXPECT_DECLARED_AS(api.destroy_graph, cuGraphDestroy);
  EXPECT_DECLARED_AS(api.instantiate, cuGraphInstantiateWithFlags);
  EXPECT_DECLARED_AS(api.launch_graph, cuGraphLaunch);
  EXPECT_DECLARED_AS(api.destroy_instance, cuGraphExecDestroy);
}

}  // namespace
}  // namespace sluice::cuda
