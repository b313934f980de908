// The driver's entry points for loading and launching kernels.

#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/cuda_sim/device.h"
#include "tests/cuda_sim/ptx/kernel.h"
#include "tests/cuda_sim/ptx/syntax.h"

namespace cuda_sim {
namespace {

constexpr uint64_t kMaxParameterBytes = 4096;
constexpr uint64_t kMaxSharedBytes = uint64_t{48} << 10;
// Of the GPUs that Sluice runs on, those of capability 8.6 and 8.9 have the least.
constexpr uint64_t kMaxRaisedSharedBytes = uint64_t{99} << 10;
constexpr uint64_t kMaxThreads = 1024;
constexpr ptx::Dim3 kMaxBlock = {1024, 1024, 64};
constexpr ptx::Dim3 kMaxGrid = {0x7FFFFFFF, 65535, 65535};

struct Module {
  std::map<std::string, CUfunction> functions;
  std::vector<uint64_t> globals;
};

Handles<CUmodule, Module> modules("module");
Handles<CUfunction, ptx::Kernel> kernels("kernel's module");

void CheckTarget(const ptx::Source& source) {
  // PTX 8 came with CUDA 12.
  if ((source.version / 10) + 4 > DriverVersion() / 1000) {
    Fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX ", source.version / 10, ".", source.version % 10,
         " is newer than the driver");
  }
  if (source.target > ComputeCapability()) {
    Fail(CUDA_ERROR_INVALID_PTX, "sm_", source.target, " is newer than the device");
  }
}

void CheckLimits(const ptx::Kernel& kernel) {
  if (kernel.parameter_bytes > kMaxParameterBytes) {
    Fail(CUDA_ERROR_INVALID_PTX, "`", kernel.name, "` has ", kernel.parameter_bytes,
         " bytes of parameters, and the limit is ", kMaxParameterBytes);
  }
  if (kernel.shared_bytes > kMaxSharedBytes) {
    Fail(CUDA_ERROR_INVALID_PTX, "`", kernel.name, "` has ", kernel.shared_bytes,
         " bytes of shared memory, and the limit is ", kMaxSharedBytes);
  }
}

Module Load(Device& device, std::string_view text) {
  ptx::Source source = ptx::Parse(text);
  CheckTarget(source);
  Module module;
  std::map<std::string_view, uint64_t> globals;
  for (const ptx::Variable& variable : source.variables) {
    if (variable.space != ptx::Space::kGlobal) continue;
    const Allocation& allocation = device.memory.Allocate(MemoryKind::kModule, variable.size);
    std::fill_n(allocation.data, variable.size, std::byte{0});
    std::ranges::copy(variable.initial, allocation.data);
    module.globals.push_back(globals[variable.name] = allocation.address);
  }
  for (const ptx::Function& function : source.functions) {
    if (!function.is_entry) continue;
    ptx::Kernel kernel = ptx::Decode(source, function, globals);
    CheckLimits(kernel);
    module.functions[std::string(function.name)] = kernels.Add(std::move(kernel));
  }
  return module;
}

void WriteErrorLog(std::span<CUjit_option> options, void** values, const char* message) {
  auto buffer = std::ranges::find(options, CU_JIT_ERROR_LOG_BUFFER);
  auto size = std::ranges::find(options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  if (buffer == options.end() || size == options.end()) return;
  void*& capacity = values[size - options.begin()];
  auto* log = static_cast<char*>(values[buffer - options.begin()]);
  if (!capacity) return;
  std::snprintf(log, static_cast<uint32_t>(AddressOf(capacity)), "%s", message);
  capacity = std::bit_cast<void*>(std::strlen(log));
}

std::string Describe(const ptx::Dim3& dims) { return Join(dims[0], "x", dims[1], "x", dims[2]); }

uint64_t Count(const ptx::Dim3& dims) { return uint64_t{dims[0]} * dims[1] * dims[2]; }

void CheckLaunch(const ptx::Kernel& kernel, const ptx::Launch& launch) {
  auto within = [](const ptx::Dim3& dims, const ptx::Dim3& limits) {
    return Count(dims) > 0 && std::ranges::equal(dims, limits, std::less_equal());
  };
  auto reject = [&](const auto&... parts) {
    Fail(CUDA_ERROR_INVALID_VALUE, "`", kernel.name, "`: ", parts...);
  };
  if (!within(launch.grid, kMaxGrid)) {
    reject("a grid of ", Describe(launch.grid), " is empty or past the limits");
  }
  if (!within(launch.block, kMaxBlock) || Count(launch.block) > kMaxThreads) {
    reject("a block of ", Describe(launch.block), " is empty or past the limits");
  }
  if (kernel.max_threads && Count(launch.block) > Count(*kernel.max_threads)) {
    reject("a block of ", Describe(launch.block), " is past its .maxntid");
  }
  if (kernel.required_threads && launch.block != *kernel.required_threads) {
    reject("a block of ", Describe(launch.block), " is not its .reqntid");
  }
  if (uint64_t shared = kernel.shared_bytes + launch.dynamic_shared_bytes;
      shared > kernel.shared_limit) {
    reject(shared, " bytes of shared memory are past the limit of ", kernel.shared_limit);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned option_count,
                            CUjit_option* options, void** values) {
  return Call(__func__, [&](Device& device) {
    device.RequireNoCapture("loading a module");
    Require(image != nullptr, "the image is a null pointer");
    try {
      *module = modules.Add(Load(device, static_cast<const char*>(image)));
      ++device.counters.modules_loaded;
      WriteErrorLog({options, option_count}, values, "");
    } catch (const Fault& fault) {
      WriteErrorLog({options, option_count}, values, fault.what());
      throw;
    }
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return Call(__func__, [&](Device& device) {
    device.RequireNoCapture("unloading a module");
    device.DrainAll();
    for (const auto& [name, function] : modules[module].functions) kernels.Remove(function);
    for (uint64_t address : modules[module].globals)
      device.memory.Free(MemoryKind::kModule, address);
    modules.Remove(module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Call(__func__, [&](Device&) {
    const auto& functions = modules[module].functions;
    if (!functions.contains(name)) Fail(CUDA_ERROR_NOT_FOUND, "there is no kernel `", name, "`");
    *function = functions.at(name);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return Call(__func__, [&](Device&) {
    Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            "that attribute is not simulated");
    ptx::Kernel& kernel = kernels[function];
    Require(kernel.shared_bytes + value <= kMaxRaisedSharedBytes,
            "the device has less shared memory");
    kernel.shared_limit = kernel.shared_bytes + value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return Call(__func__, [&](Device& device) {
    if (extra) Fail(CUDA_ERROR_NOT_SUPPORTED, "`extra` is not simulated");
    const ptx::Kernel& kernel = kernels[function];
    ptx::Launch launch{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    launch.find_races = FindsRaces();
    CheckLaunch(kernel, launch);
    Require(parameters || kernel.parameters.empty(), "the kernel's parameters are missing");
    launch.parameters.resize(kernel.parameter_bytes);
    for (size_t i = 0; i < kernel.parameters.size(); ++i) {
      std::memcpy(&launch.parameters[kernel.parameters[i].offset], parameters[i],
                  kernel.parameters[i].size);
    }
    auto run = [&device, function, launch = std::move(launch)] {
      ptx::Execute(kernels[function], launch, device.memory);
    };
    device.counters.kernel_launches += device.Submit(stream, {"kernel `" + kernel.name + "`", run});
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
