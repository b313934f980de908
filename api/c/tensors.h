#pragma once

#include "runtime/session/session.h"
#include "sluice/c_api.h"

struct sluice_tensor {
  // A wrapped one has its type and its address here, even if that is on a GPU.
  sluice::Tensor tensor;
  bool is_wrapped = false;
  bool wraps_gpu_memory = false;
};

namespace sluice::c {

sluice_dtype CodeOf(DType dtype);

// For one call of the session.
Tensor Lend(const sluice_tensor& tensor, const Session& session);

}  // namespace sluice::c
