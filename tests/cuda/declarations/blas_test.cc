#include <cublasLt.h>

#include "executor/cuda/blas.cc"  // NOLINT(bugprone-suspicious-include): they are private to it.
#include "tests/cuda/declarations/declarations.h"

namespace sluice::cuda {
namespace {

static_assert(Cublas::kAllocationFailed == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(Cublas::kReal32 == CUDA_R_32F);
static_assert(Cublas::kReal64 == CUDA_R_64F);
static_assert(Cublas::kReal16 == CUDA_R_16F);
static_assert(Cublas::kRealBrain16 == CUDA_R_16BF);
static_assert(Cublas::kNotSupported == CUBLAS_STATUS_NOT_SUPPORTED);
static_assert(Cublas::kCompute32 == CUBLAS_COMPUTE_32F);
static_assert(Cublas::kCompute64 == CUBLAS_COMPUTE_64F);
static_assert(Cublas::kComputeTf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(Cublas::kTransposeA == CUBLASLT_MATMUL_DESC_TRANSA);
static_assert(Cublas::kTransposeB == CUBLASLT_MATMUL_DESC_TRANSB);
static_assert(Cublas::kEpilogue == CUBLASLT_MATMUL_DESC_EPILOGUE);
static_assert(Cublas::kBiasPointer == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
static_assert(Cublas::kAddBias == CUBLASLT_EPILOGUE_BIAS);
static_assert(Cublas::kBatchCount == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
static_assert(Cublas::kBatchStride == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
static_assert(Cublas::kMaxWorkspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(Cublas::kReductionSchemes == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
static_assert(Cublas::kReduceInComputeType == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
static_assert(Cublas::kAlignmentOfA == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
static_assert(Cublas::kAlignmentOfB == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);

ASSERT_SAME_FIELD(Choice, algorithm, cublasLtMatmulHeuristicResult_t, algo);
ASSERT_SAME_FIELD(Choice, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize);
ASSERT_SAME_FIELD(Choice, status, cublasLtMatmulHeuristicResult_t, state);

TEST(Declarations, OfCublas) {
  const Cublas& api = Cublas::Get();
  EXPECT_DECLARED_AS(api.create, cublasLtCreate);
  EXPECT_DECLARED_AS(api.create_product, cublasLtMatmulDescCreate);
  EXPECT_DECLARED_AS(api.destroy_product, cublasLtMatmulDescDestroy);
  EXPECT_DECLARED_AS(api.set_product, cublasLtMatmulDescSetAttribute);
  EXPECT_DECLARED_AS(api.create_layout, cublasLtMatrixLayoutCreate);
  EXPECT_DECLARED_AS(api.destroy_layout, cublasLtMatrixLayoutDestroy);
  EXPECT_DECLARED_AS(api.set_layout, cublasLtMatrixLayoutSetAttribute);
  EXPECT_DECLARED_AS(api.create_preference, cublasLtMatmulPreferenceCreate);
  EXPECT_DECLARED_AS(api.destroy_preference, cublasLtMatmulPreferenceDestroy);
  EXPECT_DECLARED_AS(api.set_preference, cublasLtMatmulPreferenceSetAttribute);
  EXPECT_DECLARED_AS(api.choose, cublasLtMatmulAlgoGetHeuristic);
  EXPECT_DECLARED_AS(api.multiply, cublasLtMatmul);
}

}  // namespace
}  // namespace sluice::cuda
