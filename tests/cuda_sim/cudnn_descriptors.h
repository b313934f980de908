#pragma once

#include <cudnn.h>

#include <vector>

#include "tests/cuda_sim/dense.h"
#include "tests/cuda_sim/device.h"

namespace cuda_sim::cudnn {

struct Window {
  std::vector<int> padding;
  std::vector<int> strides;
  std::vector<int> dilations;
  cudnnDataType_t compute = CUDNN_DATA_FLOAT;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
  int groups = 1;
};

struct Activation {
  cudnnActivationMode_t mode = CUDNN_ACTIVATION_SIGMOID;
  bool keeps_nan = false;
};

// Tensors and filters have their channels as their last axis, wherever those are in memory.
extern Handles<cudnnHandle_t, CUstream> handles;
extern Handles<cudnnTensorDescriptor_t, Array> tensors;
extern Handles<cudnnFilterDescriptor_t, Array> filters;
extern Handles<cudnnConvolutionDescriptor_t, Window> windows;
extern Handles<cudnnActivationDescriptor_t, Activation> activations;

cudnnStatus_t Status(CUresult result);

}  // namespace cuda_sim::cudnn
