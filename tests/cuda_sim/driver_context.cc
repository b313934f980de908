// The driver's entry points for devices, contexts and errors.

#include <cuda.h>

#include <algorithm>
#include <cstdio>

#include "tests/cuda_sim/device.h"

namespace cuda_sim {
namespace {

void RequireDevice(const Device& device, CUdevice ordinal) {
  device.RequireInitialized();
  if (ordinal < 0 || ordinal >= DeviceCount()) {
    Fail(CUDA_ERROR_INVALID_DEVICE, "there is no device ", ordinal);
  }
}

struct Description {
  CUresult code;
  const char* name;
  const char* text;
};

#define DESCRIBE(code, text) \
  Description { code, #code, text }
constexpr std::array kDescriptions = {
    DESCRIBE(CUDA_SUCCESS, "no error"),
    DESCRIBE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    DESCRIBE(CUDA_ERROR_NO_DEVICE, "there is no device"),
    DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    DESCRIBE(CUDA_ERROR_INVALID_PTX, "the PTX does not compile"),
    DESCRIBE(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_STATE, "the object is in the wrong state"),
    DESCRIBE(CUDA_ERROR_NOT_FOUND, "no such symbol"),
    DESCRIBE(CUDA_ERROR_NOT_READY, "the work has not finished"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    DESCRIBE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    DESCRIBE(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    DESCRIBE(CUDA_ERROR_INVALID_PC, "invalid program counter"),
    DESCRIBE(CUDA_ERROR_LAUNCH_FAILED, "the launch failed"),
    DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
};
#undef DESCRIBE

CUresult Describe(CUresult code, const char* Description::* part, const char** out) {
  *out = nullptr;
  for (const Description& description : kDescriptions) {
    if (description.code == code) *out = description.*part;
  }
  return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuGetErrorName(CUresult error, const char** name) {
  return Describe(error, &Description::name, name);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return Describe(error, &Description::text, text);
}

CUresult cuInit(unsigned flags) {
  return CallWithoutContext(__func__, [&](Device& device) {
    Require(flags == 0, "the flags must be 0");
    if (DeviceCount() == 0) Fail(CUDA_ERROR_NO_DEVICE);
    device.initialized = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return CallWithoutContext(__func__, [&](Device&) { *version = DriverVersion(); });
}

CUresult cuDeviceGetCount(int* count) {
  return CallWithoutContext(__func__, [&](Device& device) {
    device.RequireInitialized();
    *count = DeviceCount();
  });
}

CUresult cuDeviceGet(CUdevice* found, int ordinal) {
  return CallWithoutContext(__func__, [&](Device& device) {
    RequireDevice(device, ordinal);
    *found = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice ordinal) {
  return CallWithoutContext(__func__, [&](Device& device) {
    RequireDevice(device, ordinal);
    std::snprintf(name, size, "Simulated device");
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice ordinal) {
  return CallWithoutContext(__func__, [&](Device& device) {
    RequireDevice(device, ordinal);
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = ComputeCapability() / 10;
        break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = ComputeCapability() % 10;
        break;
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = 108;
        break;
      default:
        Fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", attribute, " is not simulated");
    }
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice ordinal) {
  return CallWithoutContext(__func__, [&](Device& device) {
    RequireDevice(device, ordinal);
    ++device.context_references;
    while (std::ssize(device.contexts) <= ordinal)
      device.contexts.push_back(NewHandle<CUcontext>());
    *context = device.contexts[ordinal];
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return CallWithoutContext(__func__, [&](Device& device) {
    RequireDevice(device, ordinal);
    if (device.context_references == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "it is not retained");
    if (--device.context_references > 0) return;
    device.streams.all().clear();
    device.default_stream = {};
    device.memory.FreeAll();
    device.failure = CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return CallWithoutContext(__func__, [&](Device& device) {
    device.RequireInitialized();
    if (std::ranges::count(device.contexts, context) == 0)
      Fail(CUDA_ERROR_INVALID_CONTEXT, "that is not a context");
    ContextStack& stack = Contexts();
    Require(stack.depth < stack.contexts.size(), "contexts are pushed and never popped");
    stack.contexts[stack.depth++] = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return CallWithoutContext(__func__, [&](Device&) {
    ContextStack& stack = Contexts();
    if (stack.depth == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    --stack.depth;
    if (context) *context = stack.contexts[stack.depth];
  });
}

void CudaSimReadCounters(Counters* counters) {
  CallWithoutContext(__func__, [&](Device& device) {
    *counters = device.counters;
    counters->live_allocations = device.memory.live_allocations();
    counters->live_device_bytes = device.memory.live_device_bytes();
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
