// The stand-in for cuDNN: convolutions.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "tests/cuda_sim/convolution.h"
#include "tests/cuda_sim/cudnn_descriptors.h"

namespace cuda_sim::cudnn {
namespace {

// In each direction algorithm 1 needs room for a copy of x, and algorithm 0 needs none. Algorithm
// 5, which is an FFT or Winograd's, is ranked above both, and is a fault to use.
constexpr int kSpreadingAlgorithm = 5;
constexpr std::array kRanking = {kSpreadingAlgorithm, 1, 0};
constexpr int kAlgorithmCount = kRanking.size();

size_t WorkspaceFor(int algorithm, const Array& x) {
  if (std::ranges::count(kRanking, algorithm) == 0) {
    Fail(CUDA_ERROR_NOT_SUPPORTED, "algorithm ", algorithm, " was not offered");
  }
  return algorithm == 1 ? std::max<size_t>(4096, x.PackedBytes()) : 0;
}

Array Named(Array array, const char* name, const void* pointer = nullptr) {
  Require(!array.axes.empty(), "the descriptor of ", name, " has not been set");
  array.name = name;
  array.address = AddressOf(pointer);
  return array;
}

bool SameShape(const Array& a, const Array& b) {
  return a.element_size == b.element_size &&
         std::ranges::equal(a.axes, b.axes, {}, &Array::Axis::size, &Array::Axis::size);
}

// One call, with its descriptors checked against each other.
struct Problem {
  Problem(cudnnTensorDescriptor_t input, cudnnFilterDescriptor_t filter,
          cudnnConvolutionDescriptor_t described, cudnnTensorDescriptor_t output)
      : x(Named(tensors[input], "x")),
        w(Named(filters[filter], "w")),
        y(Named(tensors[output], "y")),
        window(windows[described]) {
    size_t rank = window.padding.size();
    Require(x.axes.size() == rank + 2 && w.axes.size() == rank + 2 && y.axes.size() == rank + 2,
            "the descriptors' ranks do not match");
    Require(x.element_size == w.element_size && x.element_size == y.element_size,
            "the descriptors' data types do not match");
    if (window.compute != (is_double() ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "the compute type does not match the data type");
    }
    shape = {x.axes[0].size, x.axes.back().size, w.axes[0].size, window.groups};
    Require(y.axes[0].size == shape.batch, "the batch sizes of x and y do not match");
    Require(shape.channels == w.axes.back().size * shape.groups &&
                shape.features == y.axes.back().size && shape.features % shape.groups == 0,
            "the channels do not match: x has ", shape.channels, ", y has ", y.axes.back().size,
            ", and w takes ", w.axes.back().size, " to ", shape.features, " in ", shape.groups,
            " groups");
    for (size_t i = 0; i < rank; ++i) {
      Convolution::Axis& axis = shape.axes[3 - rank + i];
      axis = {x.axes[i + 1].size, w.axes[i + 1].size, y.axes[i + 1].size,
              window.padding[i],  window.strides[i],  window.dilations[i]};
      int64_t room = axis.input + (2 * axis.padding) - ((axis.window - 1) * axis.dilation) - 1;
      int64_t expected = room < 0 ? 0 : (room / axis.stride) + 1;
      Require(axis.output == expected, "the sizes do not match: spatial axis ", i, " of y is ",
              axis.output, ", and the convolution gives ", expected);
    }
  }

  bool is_double() const { return x.element_size == 8; }

  const Array& result() const {
    if (direction == Direction::kForward) return y;
    return direction == Direction::kBackwardData ? x : w;
  }

  template <typename T>
  void Run(const Memory& memory) const {
    auto read = [&](const Array& array) {
      if (&array == &result()) return std::vector<T>(array.Count());
      std::vector<T> values = array.Read<T>(memory);
      if (array.element_size == 4 && window.math != CUDNN_FMA_MATH) RoundToTf32(values);
      return values;
    };
    std::array<std::vector<T>, 3> values = {read(x), read(w), read(y)};
    Convolve(shape, direction, values[0], values[1], values[2]);
    std::vector<T>& sums = values[std::array{2, 0, 1}[static_cast<int>(direction)]];
    std::vector<T> added =
        beta != 0 ? z.value_or(result()).template Read<T>(memory) : std::vector<T>();
    std::vector<T> biases = bias ? bias->Read<T>(memory) : std::vector<T>();
    bool relu = activation.mode == CUDNN_ACTIVATION_RELU;
    for (size_t i = 0; i < sums.size(); ++i) {
      T value = T(alpha) * sums[i];
      if (!added.empty()) value += T(beta) * added[i];
      if (!biases.empty()) value += biases[i % biases.size()];
      bool cut = value < 0 || (std::isnan(value) && !activation.keeps_nan);
      sums[i] = relu && cut ? 0 : value;
    }
    result().Write(memory, sums);
  }

  Array x, w, y;
  Window window;
  Convolution shape;
  Direction direction = Direction::kForward;
  double alpha = 1;
  double beta = 0;
  std::optional<Array> z, bias;
  Activation activation{CUDNN_ACTIVATION_IDENTITY};
};

struct Descriptors {
  Problem Check() const { return {x, w, window, y}; }

  cudnnTensorDescriptor_t x;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t window;
  cudnnTensorDescriptor_t y;
};

template <typename Performance>
cudnnStatus_t ListAlgorithms(const char* name, cudnnHandle_t handle, Descriptors descriptors,
                             int requested, int* returned, Performance* results) {
  return Status(Call(name, [&](Device&) {
    handles[handle];
    Problem problem = descriptors.Check();
    Require(requested > 0, "no algorithm is asked for");
    *returned = std::min(requested, kAlgorithmCount);
    for (int i = 0; i < *returned; ++i) {
      int algorithm = kRanking.at(i);
      bool deterministic =
          algorithm != 0 || std::is_same_v<Performance, cudnnConvolutionFwdAlgoPerf_t>;
      results[i] = {.algo = static_cast<decltype(Performance::algo)>(algorithm),
                    .status = CUDNN_STATUS_SUCCESS,
                    .time = -1,
                    .memory = WorkspaceFor(algorithm, problem.x),
                    .determinism = deterministic ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC,
                    .mathType = problem.window.math};
    }
  }));
}

cudnnStatus_t GetWorkspaceSize(const char* name, cudnnHandle_t handle, Descriptors descriptors,
                               int algorithm, size_t* size) {
  return Status(Call(name, [&](Device&) {
    handles[handle];
    *size = WorkspaceFor(algorithm, descriptors.Check().x);
  }));
}

struct Arguments {
  Direction direction;
  const void* x;
  const void* w;
  const void* y;
  const void* alpha;
  const void* beta;
  int algorithm;
  void* workspace;
  size_t workspace_size;
};

// `fuse` may add an epilogue.
cudnnStatus_t Submit(const char* name, cudnnHandle_t handle, Descriptors descriptors,
                     const Arguments& arguments, const std::function<void(Problem&)>& fuse = {}) {
  return Status(Call(name, [&](Device& device) {
    Problem problem = descriptors.Check();
    problem.direction = arguments.direction;
    problem.x.address = AddressOf(arguments.x);
    problem.w.address = AddressOf(arguments.w);
    problem.y.address = AddressOf(arguments.y);
    problem.alpha = ReadScale(arguments.alpha, problem.is_double(), "alpha");
    problem.beta = ReadScale(arguments.beta, problem.is_double(), "beta");
    if (fuse) fuse(problem);

    const Memory& memory = device.memory;
    const Array& result = problem.result();
    Require(!result.OverlapsItself(), "the strides of ", result.name, " make its elements overlap");
    for (const Array* array : {&problem.x, &problem.w, &problem.y}) {
      array->Check(memory, 1);
      Require(array == &result || !result.Overlaps(*array), result.name, " overlaps ", array->name);
    }
    if (problem.z) problem.z->Check(memory, 1);
    if (problem.bias) problem.bias->Check(memory, 1);
    Workspace workspace{AddressOf(arguments.workspace), arguments.workspace_size};
    Require(arguments.algorithm != kSpreadingAlgorithm,
            "this algorithm spreads a NaN over its tile");
    workspace.Check(memory, WorkspaceFor(arguments.algorithm, problem.x), 16,
                    {&problem.x, &problem.w, &problem.y});

    auto run = [&memory, problem, workspace] {
      workspace.Use(memory);
      problem.is_double() ? problem.Run<double>(memory) : problem.Run<float>(memory);
    };
    device.counters.library_calls += device.Submit(handles[handle], {name, run});
  }));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t window, cudnnTensorDescriptor_t y, int requested, int* returned,
    cudnnConvolutionFwdAlgoPerf_t* results) {
  return ListAlgorithms(__func__, handle, {x, w, window, y}, requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t window, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t* size) {
  return GetWorkspaceSize(__func__, handle, {x, w, window, y}, algorithm, size);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x, const void* x_data,
                                      cudnnFilterDescriptor_t w, const void* w_data,
                                      cudnnConvolutionDescriptor_t window,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t workspace_size, const void* beta,
                                      cudnnTensorDescriptor_t y, void* y_data) {
  return Submit(__func__, handle, {x, w, window, y},
                {Direction::kForward, x_data, w_data, y_data, alpha, beta, algorithm, workspace,
                 workspace_size});
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t window, cudnnTensorDescriptor_t x, int requested, int* returned,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return ListAlgorithms(__func__, handle, {x, w, window, y}, requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t window, cudnnTensorDescriptor_t x,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t* size) {
  return GetWorkspaceSize(__func__, handle, {x, w, window, y}, algorithm, size);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w, const void* w_data,
                                           cudnnTensorDescriptor_t y, const void* y_data,
                                           cudnnConvolutionDescriptor_t window,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_size, const void* beta,
                                           cudnnTensorDescriptor_t x, void* x_data) {
  return Submit(__func__, handle, {x, w, window, y},
                {Direction::kBackwardData, x_data, w_data, y_data, alpha, beta, algorithm,
                 workspace, workspace_size});
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t window, cudnnFilterDescriptor_t w, int requested, int* returned,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return ListAlgorithms(__func__, handle, {x, w, window, y}, requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t window, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* size) {
  return GetWorkspaceSize(__func__, handle, {x, w, window, y}, algorithm, size);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x, const void* x_data,
    cudnnTensorDescriptor_t y, const void* y_data, cudnnConvolutionDescriptor_t window,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t workspace_size,
    const void* beta, cudnnFilterDescriptor_t w, void* w_data) {
  return Submit(__func__, handle, {x, w, window, y},
                {Direction::kBackwardFilter, x_data, w_data, y_data, alpha, beta, algorithm,
                 workspace, workspace_size});
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x, const void* x_data,
    cudnnFilterDescriptor_t w, const void* w_data, cudnnConvolutionDescriptor_t window,
    cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t workspace_size, const void* beta,
    cudnnTensorDescriptor_t z, const void* z_data, cudnnTensorDescriptor_t bias,
    const void* bias_data, cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t y,
    void* y_data) {
  auto fuse = [&](Problem& problem) {
    const Array& added = problem.z.emplace(Named(tensors[z], "z", z_data));
    const Array& biases = problem.bias.emplace(Named(tensors[bias], "the bias", bias_data));
    Require(SameShape(added, problem.y), "the descriptors of z and y do not match");
    Require(biases.axes.size() == problem.y.axes.size() &&
                biases.element_size == problem.y.element_size &&
                biases.Count() == problem.shape.features &&
                biases.axes.back().size == biases.Count(),
            "the descriptor of the bias does not match the channels of y");
    problem.activation = activations[activation];
    cudnnActivationMode_t mode = problem.activation.mode;
    if (mode != CUDNN_ACTIVATION_RELU &&
        (mode != CUDNN_ACTIVATION_IDENTITY ||
         algorithm != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM)) {
      Fail(CUDA_ERROR_NOT_SUPPORTED,
           "the activation must be RELU, or IDENTITY with IMPLICIT_PRECOMP_GEMM");
    }
  };
  return Submit(__func__, handle, {x, w, window, y},
                {Direction::kForward, x_data, w_data, y_data, alpha, beta, algorithm, workspace,
                 workspace_size},
                fuse);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim::cudnn
