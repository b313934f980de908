// What computes a product that a library has refused: a kernel for all sizes, with a thread for
// each element. It is slow, and seldom needed.

#pragma once

#include <array>

#include "executor/cuda/gpu.h"
#include "executor/cuda/library_call.h"

namespace sluice::cuda {

// The kernels' parameters are the addresses of the two operands, of a matmul's bias or else zero,
// and of the result; and then the fields of one of these.
struct GemmParameters {
  int64_t count, m, n, k;
  std::array<int64_t, 3> lhs_strides, rhs_strides;
};
struct ConvolutionParameters {
  struct Axis {
    int64_t input = 1, window = 1, output = 1, padding = 0, stride = 1, dilation = 1;
  };
  int64_t count, batch, groups;
  int64_t inputs, outputs;  // The channels of a group.
  std::array<Axis, 3> axes;
};

// The descriptions have no open sizes.
std::unique_ptr<LibraryCall> FallBack(const Gemm& gemm, std::shared_ptr<const Module> kernel,
                                      Handle stream);
std::unique_ptr<LibraryCall> FallBack(const Convolution& convolution,
                                      std::shared_ptr<const Module> kernel, Handle stream);

// For messages: "a matmul of [1, 8, 4] by [1, 4, 2]".
std::string ToString(const Gemm& gemm);
std::string ToString(const Convolution& convolution);

}  // namespace sluice::cuda
