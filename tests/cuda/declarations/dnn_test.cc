#pragma clang diagnostic ignored "-Wdeprecated-declarations"

#include <cudnn.h>

#include "core/cuda/dnn.cc"  // NOLINT(bugprone-suspicious-include): they are private to it.
#include "tests/cuda/declarations/declarations.h"

namespace sluice::cuda {
namespace {

static_assert(Cudnn::kFloat == CUDNN_DATA_FLOAT);
static_assert(Cudnn::kDouble == CUDNN_DATA_DOUBLE);
static_assert(Cudnn::kHalf == CUDNN_DATA_HALF);
static_assert(Cudnn::kChannelsLast == CUDNN_TENSOR_NHWC);
static_assert(Cudnn::kCrossCorrelation == CUDNN_CROSS_CORRELATION);
static_assert(Cudnn::kDefaultMath == CUDNN_DEFAULT_MATH);
static_assert(Cudnn::kTensorCoreMath == CUDNN_TENSOR_OP_MATH);
static_assert(Cudnn::kPlainMath == CUDNN_FMA_MATH);
static_assert(Cudnn::kGeneralAlgorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
static_assert(Cudnn::kGeneralAlgorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1);
static_assert(Cudnn::kGeneralAlgorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1);
static_assert(Cudnn::kLastDirectForward + 1 == CUDNN_CONVOLUTION_FWD_ALGO_FFT);
static_assert(Cudnn::kLastDirectBackward + 1 == CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT);
static_assert(Cudnn::kLastDirectBackward + 1 == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT);
static_assert(Cudnn::kDeviceAllocationFailed ==
              CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);

template <typename Theirs>
struct LaidOutAsChoice {
  ASSERT_SAME_FIELD(Choice, algorithm, Theirs, algo);
  ASSERT_SAME_FIELD(Choice, status, Theirs, status);
  ASSERT_SAME_FIELD(Choice, workspace_bytes, Theirs, memory);
  ASSERT_SAME_FIELD(Choice, is_deterministic, Theirs, determinism);
  ASSERT_SAME_FIELD(Choice, math, Theirs, mathType);
};
template struct LaidOutAsChoice<cudnnConvolutionFwdAlgoPerf_t>;
template struct LaidOutAsChoice<cudnnConvolutionBwdDataAlgoPerf_t>;
template struct LaidOutAsChoice<cudnnConvolutionBwdFilterAlgoPerf_t>;

TEST(Declarations, OfCudnn) {
  const Cudnn& api = Cudnn::Get();
  EXPECT_DECLARED_AS(api.create, cudnnCreate);
  EXPECT_DECLARED_AS(api.set_stream, cudnnSetStream);
  EXPECT_DECLARED_AS(api.create_tensor, cudnnCreateTensorDescriptor);
  EXPECT_DECLARED_AS(api.destroy_tensor, cudnnDestroyTensorDescriptor);
  EXPECT_DECLARED_AS(api.set_tensor, cudnnSetTensorNdDescriptor);
  EXPECT_DECLARED_AS(api.create_filter, cudnnCreateFilterDescriptor);
  EXPECT_DECLARED_AS(api.destroy_filter, cudnnDestroyFilterDescriptor);
  EXPECT_DECLARED_AS(api.set_filter, cudnnSetFilterNdDescriptor);
  EXPECT_DECLARED_AS(api.create_convolution, cudnnCreateConvolutionDescriptor);
  EXPECT_DECLARED_AS(api.destroy_convolution, cudnnDestroyConvolutionDescriptor);
  EXPECT_DECLARED_AS(api.set_convolution, cudnnSetConvolutionNdDescriptor);
  EXPECT_DECLARED_AS(api.set_groups, cudnnSetConvolutionGroupCount);
  EXPECT_DECLARED_AS(api.set_math, cudnnSetConvolutionMathType);
  EXPECT_DECLARED_AS(api.directions[0].rank, cudnnGetConvolutionForwardAlgorithm_v7);
  EXPECT_DECLARED_AS(api.directions[0].measure, cudnnGetConvolutionForwardWorkspaceSize);
  EXPECT_DECLARED_AS(api.directions[0].run, cudnnConvolutionForward);
  EXPECT_DECLARED_AS(api.directions[1].rank, cudnnGetConvolutionBackwardDataAlgorithm_v7);
  EXPECT_DECLARED_AS(api.directions[1].measure, cudnnGetConvolutionBackwardDataWorkspaceSize);
  EXPECT_DECLARED_AS(api.directions[1].run, cudnnConvolutionBackwardData);
  EXPECT_DECLARED_AS(api.directions[2].rank, cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  EXPECT_DECLARED_AS(api.directions[2].measure, cudnnGetConvolutionBackwardFilterWorkspaceSize);
  EXPECT_DECLARED_AS(api.directions[2].run, cudnnConvolutionBackwardFilter);
}

}  // namespace
}  // namespace sluice::cuda
