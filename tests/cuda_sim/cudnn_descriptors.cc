// The stand-in for cuDNN: handles and descriptors.

#include "tests/cuda_sim/cudnn_descriptors.h"

#include <algorithm>
#include <utility>

namespace cuda_sim::cudnn {

Handles<cudnnHandle_t, CUstream> handles("cuDNN handle");
Handles<cudnnTensorDescriptor_t, Array> tensors("tensor descriptor");
Handles<cudnnFilterDescriptor_t, Array> filters("filter descriptor");
Handles<cudnnConvolutionDescriptor_t, Window> windows("convolution descriptor");
Handles<cudnnActivationDescriptor_t, Activation> activations("activation descriptor");

cudnnStatus_t Status(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS:
      return CUDNN_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return CUDNN_STATUS_BAD_PARAM;
    case CUDA_ERROR_NOT_SUPPORTED:
      return CUDNN_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
      return CUDNN_STATUS_NOT_INITIALIZED;
    default:
      return CUDNN_STATUS_EXECUTION_FAILED;
  }
}

namespace {

template <typename Body>
cudnnStatus_t OnHost(const char* name, Body body) {
  return Status(CallWithoutContext(name, [&](Device&) { body(); }));
}

// From cuDNN's order of axes, which has the channels second.
Array ChannelsLast(cudnnDataType_t type, int rank, const int* sizes, const int* strides) {
  Array array;
  if (type == CUDNN_DATA_HALF) array.element_size = 2;
  if (type == CUDNN_DATA_FLOAT) array.element_size = 4;
  if (type == CUDNN_DATA_DOUBLE) array.element_size = 8;
  if (!array.element_size) Fail(CUDA_ERROR_NOT_SUPPORTED, "data type ", type, " is not simulated");
  Require(rank >= 3 && rank <= CUDNN_DIM_MAX, "a descriptor cannot have ", rank, " axes");
  for (int i = 0; i < rank; ++i) {
    Require(sizes[i] > 0, "axis ", i, " has size ", sizes[i]);
    Require(strides == nullptr || strides[i] > 0, "axis ", i, " has a stride that is not positive");
    array.axes.push_back({sizes[i], strides ? strides[i] : 0});
  }
  std::rotate(array.axes.begin() + 1, array.axes.begin() + 2, array.axes.end());
  return array;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (status) {
    case CUDNN_STATUS_SUCCESS:
      return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_BAD_PARAM:
      return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_NOT_SUPPORTED:
      return "CUDNN_STATUS_NOT_SUPPORTED";
    case CUDNN_STATUS_NOT_INITIALIZED:
      return "CUDNN_STATUS_NOT_INITIALIZED";
    default:
      return "CUDNN_STATUS_EXECUTION_FAILED";
  }
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return Status(Call(__func__, [&](Device& device) {
    device.RequireNoCapture("creating a handle");
    *handle = handles.Add(nullptr);
  }));
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  AbortIfExiting(__func__);
  return OnHost(__func__, [&] { handles.Remove(handle); });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return Status(Call(__func__, [&](Device& device) {
    device.StreamOf(stream);
    handles[handle] = stream;
  }));
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  return OnHost(__func__, [&] { *tensor = tensors.Add({}); });
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return OnHost(__func__, [&] { tensors.Remove(tensor); });
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int* sizes, const int* strides) {
  return OnHost(__func__, [&] {
    Require(strides != nullptr, "the strides are a null pointer");
    tensors[tensor] = ChannelsLast(type, rank, sizes, strides);
  });
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* filter) {
  return OnHost(__func__, [&] { *filter = filters.Add({}); });
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter) {
  return OnHost(__func__, [&] { filters.Remove(filter); });
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int* sizes) {
  return OnHost(__func__, [&] {
    Require(format == CUDNN_TENSOR_NHWC || format == CUDNN_TENSOR_NCHW, "the format is unknown");
    Array array = ChannelsLast(type, rank, sizes, nullptr);
    int64_t stride = 1;
    auto place = [&](Array::Axis& axis) {
      axis.stride = std::exchange(stride, stride * axis.size);
    };
    if (format == CUDNN_TENSOR_NHWC) place(array.axes.back());
    for (int i = rank - 2; i > 0; --i) place(array.axes[i]);
    if (format == CUDNN_TENSOR_NCHW) place(array.axes.back());
    place(array.axes.front());
    filters[filter] = array;
  });
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* window) {
  return OnHost(__func__, [&] { *window = windows.Add({}); });
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t window) {
  return OnHost(__func__, [&] { windows.Remove(window); });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t handle, int rank,
                                              const int* padding, const int* strides,
                                              const int* dilations, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  return OnHost(__func__, [&] {
    if (mode != CUDNN_CROSS_CORRELATION || (rank != 2 && rank != 3)) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "only cross-correlation over 2 or 3 axes is simulated");
    }
    for (int i = 0; i < rank; ++i) {
      Require(padding[i] >= 0 && strides[i] > 0 && dilations[i] > 0, "axis ", i, " has padding ",
              padding[i], ", stride ", strides[i], " and dilation ", dilations[i]);
    }
    Window& window = windows[handle];
    window.padding.assign(padding, padding + rank);
    window.strides.assign(strides, strides + rank);
    window.dilations.assign(dilations, dilations + rank);
    window.compute = compute;
  });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t window, int groups) {
  return OnHost(__func__, [&] {
    Require(groups > 0, "there cannot be ", groups, " groups");
    windows[window].groups = groups;
  });
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t window,
                                          cudnnMathType_t math) {
  return OnHost(__func__, [&] { windows[window].math = math; });
}

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t* activation) {
  return OnHost(__func__, [&] { *activation = activations.Add({}); });
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activation) {
  return OnHost(__func__, [&] { activations.Remove(activation); });
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nan,
                                           double /*ceiling*/) {
  return OnHost(__func__, [&] { activations[activation] = {mode, nan == CUDNN_PROPAGATE_NAN}; });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim::cudnn
