// cuBLASLt, cuDNN and NCCL.

#include <cublasLt.h>
#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "tests/cuda_sim/tests/device_test.h"

namespace cuda_sim {
namespace {

using testing::Each;
using testing::ElementsAre;

// Small integers, whose sums of products are exact in every order.
std::vector<float> Values(size_t count, int step) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<int>(i * step % 11) - 5;
  return values;
}

// One more than this has too many bits for TF32.
constexpr float kTf32Limit = 4096;

class MatmulTest : public SimulatorTest {
 protected:
  static cublasLtMatrixLayout_t Layout(int rows, int columns, int leading, int batch = 1,
                                       int64_t stride = 0, cudaDataType type = CUDA_R_32F) {
    cublasLtMatrixLayout_t layout = nullptr;
    API(cublasLtMatrixLayoutCreate)(&layout, type, rows, columns, leading);
    API(cublasLtMatrixLayoutSetAttribute)(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, 4);
    API(cublasLtMatrixLayoutSetAttribute)(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                          &stride, 8);
    return layout;
  }

  void Describe(cublasComputeType_t compute = CUBLAS_COMPUTE_32F) {
    OK(cublasLtCreate, &handle);
    OK(cublasLtMatmulDescCreate, &product, compute, CUDA_R_32F);
  }

  cublasStatus_t Plan(cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                      cublasLtMatrixLayout_t d) {
    layouts = {a, b, d};
    cublasLtMatmulPreference_t preference = nullptr;
    API(cublasLtMatmulPreferenceCreate)(&preference);
    API(cublasLtMatmulPreferenceSetAttribute)(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                              &workspace_size, 8);
    workspace = Allocate(workspace_size);
    int found = 0;
    return API(cublasLtMatmulAlgoGetHeuristic)(handle, product, a, b, d, d, preference, 1, &plan,
                                               &found);
  }

  cublasStatus_t Multiply(CUdeviceptr a, CUdeviceptr b, CUdeviceptr d, CUdeviceptr c = 0) {
    float alpha = 1;
    float beta = c ? 1 : 0;
    return API(cublasLtMatmul)(handle, product, &alpha, Pointer(a), layouts[0], Pointer(b),
                               layouts[1], &beta, Pointer(c ? c : d), layouts[2], Pointer(d),
                               layouts[2], &plan.algo, Pointer(workspace), workspace_size, stream);
  }

  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t product = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts{};
  cublasLtMatmulHeuristicResult_t plan{};
  CUdeviceptr workspace = 0;
  size_t workspace_size = 1 << 20;
};

TEST_F(MatmulTest, TransposesBatchesAndAppliesTheEpilogue) {
  constexpr size_t kM = 23;
  constexpr size_t kN = 7;
  constexpr size_t kK = 300;
  constexpr size_t kLeading = kK + 2;
  std::vector<float> a = Values(kLeading * kM, 3);
  std::vector<float> b = Values(2 * kK * kN, 7);
  std::vector<float> c = Values(2 * kM * kN, 5);
  std::vector<float> bias = Values(kM, 2);
  std::vector<float> expected = c;
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < kK; ++k)
      expected[i] += a[(i % kM * kLeading) + k] * b[(i / kM * kK) + k];
    expected[i] = std::max(expected[i] + bias[i % kM], 0.0F);
  }

  Describe();
  cublasOperation_t transpose = CUBLAS_OP_T;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  CUdeviceptr biases = Upload(bias);
  OK(cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, 4);
  OK(cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4);
  OK(cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &biases, 8);
  ASSERT_EQ(Plan(Layout(kK, kM, kLeading, 2), Layout(kK, kN, kK, 2, kK * kN),
                 Layout(kM, kN, kM, 2, kM * kN)),
            0);
  CUdeviceptr d = Allocate(4 * expected.size());
  OK(cuMemsetD8Async, workspace, 0, 4, stream);
  ASSERT_EQ(Multiply(Upload(a), Upload(b), d, Upload(c)), 0);
  EXPECT_EQ(Download<float>(d, expected.size()), expected);
  EXPECT_NE(Download<int>(workspace, 1)[0], 0);
}

TEST_F(MatmulTest, RoundsAsTheTypesSay) {
  CUdeviceptr d = Allocate(4);
  for (bool tf32 : {false, true}) {
    Describe(tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F);
    ASSERT_EQ(Plan(Layout(1, 1, 1), Layout(1, 1, 1), Layout(1, 1, 1)), 0);
    ASSERT_EQ(Multiply(Upload<float>({kTf32Limit + 1}), Upload<float>({1}), d), 0);
    EXPECT_THAT(Download<float>(d, 1), ElementsAre(tf32 ? kTf32Limit : kTf32Limit + 1));
  }
  // A sum in halves would lose the ones.
  Describe();
  auto halves = [](int rows, int columns) { return Layout(rows, columns, rows, 1, 0, CUDA_R_16F); };
  ASSERT_EQ(Plan(halves(1, 3), halves(3, 1), halves(1, 1)), 0);
  ASSERT_EQ(Multiply(Upload<_Float16>({2048, 1, 1}), Upload<_Float16>({1, 1, 1}), d), 0);
  EXPECT_EQ(static_cast<float>(Download<_Float16>(d, 1)[0]), 2050);
}

TEST_F(MatmulTest, RejectsMisuse) {
  constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;
  Describe();
  cublasLtMatrixLayout_t square = Layout(4, 4, 4);
  EXPECT_FAULT(Plan(Layout(4, 4, 3), square, square), kInvalid, "the leading dimension of A is 3");
  EXPECT_FAULT(Plan(square, Layout(5, 4, 5), square), kInvalid, "the shapes do not match");
  EXPECT_FAULT(Plan(square, Layout(4, 4, 4, 2), square), kInvalid, "batch counts");
  EXPECT_FAULT(Plan(square, Layout(4, 4, 4, 1, 0, CUDA_R_16F), square), CUBLAS_STATUS_NOT_SUPPORTED,
               "data types");
  ASSERT_EQ(Plan(square, square, square), 0);
  CUdeviceptr a = Allocate(128);
  CUdeviceptr d = Allocate(64);
  std::array<float, 16> host{};
  EXPECT_FAULT(Multiply(a + 16, a, d), kInvalid, "misaligned");
  EXPECT_FAULT(Multiply(a, Allocate(60), d), kInvalid, "B is out of bounds");
  EXPECT_FAULT(Multiply(a, reinterpret_cast<CUdeviceptr>(host.data()), d), kInvalid,
               "a host pointer");
  EXPECT_FAULT(Multiply(a, d, d), kInvalid, "D overlaps B");
  workspace_size = plan.workspaceSize - 1;
  EXPECT_FAULT(Multiply(a, a, d), kInvalid, "the workspace is too small");
}

class AllReduceTest : public SimulatorTest {
 protected:
  // Runs `body` as rank 0 here, and as rank 1 in a copy of this process.
  static void OnTwoRanks(const std::function<void(int, ncclComm_t)>& body) {
    ncclUniqueId id;
    OK(ncclGetUniqueId, &id);
    pid_t child = fork();
    ASSERT_GE(child, 0);
    int rank = child == 0 ? 1 : 0;
    ncclComm_t communicator = nullptr;
    EXPECT_EQ(API(ncclCommInitRank)(&communicator, 2, id, rank), ncclSuccess);
    body(rank, communicator);
    EXPECT_EQ(API(ncclCommDestroy)(communicator), ncclSuccess);
    if (child == 0) _exit(HasFailure() ? 1 : 0);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
};

TEST_F(AllReduceTest, SumsOverProcesses) {
  OnTwoRanks([&](int rank, ncclComm_t communicator) {
    constexpr size_t kCount = 100'000;
    CUdeviceptr many = Upload(std::vector<float>(kCount, rank + 1.5F));
    CUdeviceptr counts = Upload<int64_t>({int64_t{1} << 60, -rank});
    CUdeviceptr sums = Allocate(16);
    OK(ncclAllReduce, Pointer(many), Pointer(many), kCount, ncclFloat32, ncclSum, communicator,
       stream);
    OK(ncclAllReduce, Pointer(counts), Pointer(sums), 2, ncclInt64, ncclSum, communicator, stream);
    EXPECT_THAT(Download<float>(many, kCount), Each(4));
    EXPECT_THAT(Download<int64_t>(sums, 2), ElementsAre(int64_t{1} << 61, -1));
  });
}

TEST_F(AllReduceTest, RanksMustAgree) {
  OnTwoRanks([&](int rank, ncclComm_t communicator) {
    void* values = Pointer(Allocate(8));
    OK(ncclAllReduce, values, values, rank + 1, ncclFloat32, ncclSum, communicator, stream);
    EXPECT_FAULT(Synchronize(), CUDA_ERROR_LAUNCH_FAILED, "counts or types do not match");
  });
  Reset();
  OnTwoRanks([&](int rank, ncclComm_t communicator) {
    if (rank == 1) return;
    void* values = Pointer(Allocate(8));
    OK(ncclAllReduce, values, values, 1, ncclFloat64, ncclSum, communicator, stream);
    EXPECT_FAULT(Synchronize(), CUDA_ERROR_LAUNCH_FAILED, "rank 1 has left");
  });
}

}  // namespace
}  // namespace cuda_sim
