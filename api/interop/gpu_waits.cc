#include "api/interop/gpu_waits.h"

#include "core/diagnostics/error.h"
#include "executor/cuda/gpu.h"

namespace sluice::interop {

void AwaitDefaultStream(int gpu) try {
  const cuda::Gpu::Use use(cuda::Gpu::Open(gpu));
  cuda::Driver::Get().synchronize(nullptr);
} catch (const cuda::Failure& failure) {
  throw Error(
      Diagnostic{.code = failure.code(), .message = failure.what(), .help = failure.help()});
}

void AwaitAllStreams(int gpu) noexcept try {
  static const cuda::Driver::Call<> synchronize(&cuda::Driver::Get(), "cuCtxSynchronize");
  cuda::Gpu& device = cuda::Gpu::Open(gpu);
  const std::scoped_lock lock(device.capture_mutex());
  const cuda::Gpu::Use use(device);
  synchronize();
} catch (...) {
  return;
}

}  // namespace sluice::interop
