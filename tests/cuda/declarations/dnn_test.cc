#pragma clang diagnostic ignored "-Wdeprecated-declarations"

#include <cudnn.h>

#include "executor/cuda/dnn.cc"  // NOLINT(bugprone-suspicious-include): they are private to it.
#include "tests/cuda/declarations/declarations.h"

namespace sluice::cuda {
namespace {

// The simulator, and the real library in libraries_test, take the other attributes by their
// numbers.
static_assert(Cudnn::kHandle == CUDNN_TYPE_HANDLE);
static_assert(Cudnn::kDataType == CUDNN_TYPE_DATA_TYPE);
static_assert(Cudnn::kInteger == CUDNN_TYPE_INT64);
static_assert(Cudnn::kSingle == CUDNN_TYPE_FLOAT);
static_assert(Cudnn::kPointer == CUDNN_TYPE_VOID_PTR);
static_assert(Cudnn::kMode == CUDNN_TYPE_CONVOLUTION_MODE);
static_assert(Cudnn::kHeuristicMode == CUDNN_TYPE_HEUR_MODE);
static_assert(Cudnn::kNumericalNote == CUDNN_TYPE_NUMERICAL_NOTE);
static_assert(Cudnn::kDescriptor == CUDNN_TYPE_BACKEND_DESCRIPTOR);
static_assert(Cudnn::kBehaviorNote == CUDNN_TYPE_BEHAVIOR_NOTE);
static_assert(Cudnn::kWindow == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
static_assert(Cudnn::kEngine == CUDNN_BACKEND_ENGINE_DESCRIPTOR);
static_assert(Cudnn::kConfiguration == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
static_assert(Cudnn::kHeuristic == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
static_assert(Cudnn::kPlan == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
static_assert(Cudnn::kGraph == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
static_assert(Cudnn::kArguments == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
static_assert(Cudnn::kTensor == CUDNN_BACKEND_TENSOR_DESCRIPTOR);
static_assert(Cudnn::kFloat == CUDNN_DATA_FLOAT);
static_assert(Cudnn::kHalf == CUDNN_DATA_HALF);
static_assert(Cudnn::kBrainFloat == CUDNN_DATA_BFLOAT16);
static_assert(Cudnn::kCrossCorrelation == CUDNN_CROSS_CORRELATION);
static_assert(Cudnn::kQuickHeuristic == CUDNN_HEUR_MODE_A);
static_assert(Cudnn::kFallbackHeuristic == CUDNN_HEUR_MODE_FALLBACK);
static_assert(Cudnn::kTensorCores == CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
static_assert(Cudnn::kNarrowsInputs == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
static_assert(Cudnn::kNarrowSums == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
static_assert(Cudnn::kFft == CUDNN_NUMERICAL_NOTE_FFT);
static_assert(Cudnn::kNotDeterministic == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
static_assert(Cudnn::kWinograd == CUDNN_NUMERICAL_NOTE_WINOGRAD);
static_assert(Cudnn::kCompilesAtRunTime == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
static_assert(Cudnn::kNotSupported == CUDNN_STATUS_NOT_SUPPORTED);
static_assert(Cudnn::kDeviceAllocationFailed ==
              CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
static_assert(Cudnn::kPlanHandle.name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
static_assert(Cudnn::kGraphHandle.name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE);

TEST(Declarations, OfCudnn) {
  const Cudnn& api = Cudnn::Get();
  EXPECT_DECLARED_AS(api.create, cudnnCreate);
  EXPECT_DECLARED_AS(api.set_stream, cudnnSetStream);
  EXPECT_DECLARED_AS(api.create_descriptor, cudnnBackendCreateDescriptor);
  EXPECT_DECLARED_AS(api.destroy_descriptor, cudnnBackendDestroyDescriptor);
  EXPECT_DECLARED_AS(api.set, cudnnBackendSetAttribute);
  EXPECT_DECLARED_AS(api.get, cudnnBackendGetAttribute);
  EXPECT_DECLARED_AS(api.finalize, cudnnBackendFinalize);
  EXPECT_DECLARED_AS(api.execute, cudnnBackendExecute);
}

}  // namespace
}  // namespace sluice::cuda
