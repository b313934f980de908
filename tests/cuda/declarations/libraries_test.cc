// Sluice's descriptors, held against NVIDIA's own libraries as far as they answer with no device.

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

#include <cublasLt.h>
#include <cudnn.h>
#include <gtest/gtest.h>

#include "executor/cuda/blas.cc"  // NOLINT(bugprone-suspicious-include): they are private to it.
#include "executor/cuda/dnn.cc"   // NOLINT(bugprone-suspicious-include)

namespace sluice::cuda {
namespace {

// What cuDNN's heuristics know of an H100.
constexpr std::string_view kDevice = R"({"deviceVer": 900, "multiProcessorCount": 132,
  "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
  "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536, "maxCtasPerSM": 32,
  "maxThreadsPerBlock": 1024, "maxBlockSize": [1024, 1024, 64], "maxThreadsPerSM": 2048,
  "regsPerBlock": 65536, "totalGlobalMem": 85017493504, "smClockRateKHz": 1980000,
  "l2CacheSize": 52428800, "maxGridSize": [2147483647, 65535, 65535], "memClockRateKHz": 2619000,
  "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0,
  "driverVer": 13000, "deviceName": "NVIDIA H100 80GB HBM3"})";

bool HasEngine(const Convolution& convolution, bool allows_tf32) {
  Descriptor device(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  device
      .Set({CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR},
           std::vector(kDevice.begin(), kDevice.end() + 1))
      .Finalize();
  ConvolutionGraph graph(convolution, allows_tf32);
  graph.graph().Finalize();
  return std::ranges::any_of(
      std::array{Cudnn::kQuickHeuristic, Cudnn::kFallbackHeuristic}, [&](int effort) {
        Descriptor heuristic(Cudnn::kHeuristic);
        heuristic.Set(Cudnn::kEffort, effort)
            .Set({CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, Cudnn::kDescriptor}, device.handle());
        return !graph.Rank(heuristic).empty();
      });
}

TEST(Cudnn, HasAnAcceptableEngineForUsualLayersOnAnH100) {
  using enum Convolution::Direction;
  const std::vector<Convolution> layers = {
      {{}, {}, {32, 56, 56, 64}, {64, 3, 3, 64}, {32, 56, 56, 64}, {1, 1}, {1, 1}, {1, 1}},
      {{}, {}, {8, 224, 224, 3}, {64, 7, 7, 3}, {8, 112, 112, 64}, {3, 3}, {2, 2}, {1, 1}},
      {{}, {}, {2, 14, 14, 128}, {128, 3, 3, 32}, {2, 7, 7, 128}, {1, 1}, {2, 2}, {1, 1}, 4},
      {{}, {}, {3, 1, 999, 80}, {256, 1, 5, 80}, {3, 1, 995, 256}, {0, 0}, {1, 1}, {1, 1}}};
  for (Convolution layer : layers) {
    for (const Convolution::Direction direction : {kForward, kInputGradient, kFilterGradient}) {
      layer.direction = direction;
      for (const Element element : {Element::kF16, Element::kBF16, Element::kF32}) {
        layer.element = element;
        EXPECT_TRUE(HasEngine(layer, /*allows_tf32=*/false)) << layer.input[2];
      }
      EXPECT_TRUE(HasEngine(layer, /*allows_tf32=*/true)) << layer.input[2];
    }
  }
}

TEST(Cudnn, RefusesSizesThatDoNotAgree) {
  const Convolution layer = {{},           Element::kF32, {1, 9, 9, 8}, {8, 3, 3, 8},
                             {1, 9, 9, 8}, {0, 0},        {1, 1},       {1, 1}};
  EXPECT_THROW(HasEngine(layer, /*allows_tf32=*/false), Failure);
}

template <typename T>
T AttributeOf(Handle layout, cublasLtMatrixLayoutAttribute_t attribute) {
  const Cublas::Call<Handle, int, void*, size_t, size_t*> get(&Cublas::Get(),
                                                              "cublasLtMatrixLayoutGetAttribute");
  T value = 0;
  size_t bytes = 0;
  get(layout, attribute, &value, sizeof(value), &bytes);
  return value;
}

// Its heuristic needs a device.
TEST(Cublas, TakesEveryAttributeOfAProduct) {
  for (const auto& [element, type] :
       {std::pair(Element::kF16, CUDA_R_16F), std::pair(Element::kBF16, CUDA_R_16BF),
        std::pair(Element::kF32, CUDA_R_32F), std::pair(Element::kF64, CUDA_R_64F)}) {
    const GemmPlan plan({element, 3, 10, 20, 30, {false, 32, 320}, {true, 40, 800}, true},
                        /*allows_tf32=*/true);
    Handle rhs = plan.layouts()[0];
    EXPECT_EQ(AttributeOf<uint32_t>(rhs, CUBLASLT_MATRIX_LAYOUT_TYPE), type);
    EXPECT_EQ(AttributeOf<uint64_t>(rhs, CUBLASLT_MATRIX_LAYOUT_ROWS), 30);
    EXPECT_EQ(AttributeOf<int64_t>(rhs, CUBLASLT_MATRIX_LAYOUT_LD), 40);
    EXPECT_EQ(AttributeOf<int32_t>(rhs, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT), 3);
    EXPECT_EQ(AttributeOf<int64_t>(rhs, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), 800);
  }
}

}  // namespace
}  // namespace sluice::cuda
