// The stand-in for cuBLASLt.

#include <cublasLt.h>

#include <algorithm>
#include <cstring>

#include "tests/cuda_sim/dense.h"
#include "tests/cuda_sim/device.h"

namespace cuda_sim {
namespace {

struct Product {
  cublasComputeType_t compute;
  cudaDataType_t scale;
  int32_t transpose_a = CUBLAS_OP_N;
  int32_t transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  uint64_t bias = 0;
};

struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  bool operator==(const Layout&) const = default;
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};

// What the heuristic keeps in a `cublasLtMatmulAlgo_t`.
struct Algorithm {
  static constexpr uint64_t kMark = 0x5EED'A160;
  uint64_t mark = kMark;
  uint64_t workspace = 0;
  std::array<uint32_t, 4> alignments{};
};

Handles<cublasLtHandle_t, bool> handles("cuBLASLt handle");
Handles<cublasLtMatmulDesc_t, Product> products("matmul descriptor");
Handles<cublasLtMatrixLayout_t, Layout> layouts("matrix layout");
Handles<cublasLtMatmulPreference_t, Preference> preferences("preference");

cublasStatus_t Status(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS:
      return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED:
      return CUBLAS_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
      return CUBLAS_STATUS_NOT_INITIALIZED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

// Descriptors are host memory, and need no context.
template <typename Body>
cublasStatus_t OnHost(const char* name, Body body) {
  return Status(CallWithoutContext(name, [&](Device&) { body(); }));
}

template <typename T>
void Set(T& field, const void* value, size_t size) {
  Require(value && size == sizeof(T), "the attribute has ", sizeof(T), " bytes, not ", size);
  std::memcpy(&field, value, size);
}

[[noreturn]] void NotSimulated(const char* what, int value) {
  Fail(CUDA_ERROR_NOT_SUPPORTED, what, " ", value, " is not simulated");
}

int ElementSize(cudaDataType type) {
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return 2;
  if (type == CUDA_R_32F) return 4;
  if (type == CUDA_R_64F) return 8;
  NotSimulated("data type", type);
}

// Indexed by batch, then by the column and the row of the matrix as it is used.
Array ArrayOf(const char* name, const Layout& layout, bool transposed, const void* pointer) {
  Require(layout.leading >= std::max<int64_t>(layout.rows, 1), "the leading dimension of ", name,
          " is ", layout.leading, ", and it has ", layout.rows, " rows");
  Require(layout.batch > 0 && layout.batch_stride >= 0, name, " has a bad batch count or stride");
  Array array{
      name,
      AddressOf(pointer),
      ElementSize(layout.type),
      {{layout.batch, layout.batch_stride}, {layout.columns, layout.leading}, {layout.rows, 1}},
      layout.type == CUDA_R_16BF};
  if (transposed) std::swap(array.axes[1], array.axes[2]);
  return array;
}

// D = epilogue(alpha A B + beta C), with its descriptors checked against each other.
struct Matmul {
  Matmul(const Product& product, const std::array<Layout, 4>& of,
         const std::array<const void*, 4>& at = {})
      : product(product),
        a(ArrayOf("A", of[0], product.transpose_a != CUBLAS_OP_N, at[0])),
        b(ArrayOf("B", of[1], product.transpose_b != CUBLAS_OP_N, at[1])),
        c(ArrayOf("C", of[2], false, at[2])),
        d(ArrayOf("D", of[3], false, at[3])),
        m(of[3].rows),
        n(of[3].columns),
        k(a.axes[1].size) {
    Require(a.axes[2].size == m && b.axes[1].size == n && b.axes[2].size == k && of[2].rows == m &&
                of[2].columns == n,
            "the shapes do not match: A is ", a.axes[2].size, "x", k, ", B is ", b.axes[2].size,
            "x", b.axes[1].size, ", C is ", of[2].rows, "x", of[2].columns, " and D is ", m, "x",
            n);
    for (const Layout& layout : of) {
      Require(layout.batch == of[3].batch, "the batch counts do not match");
      if (layout.type != of[3].type) Fail(CUDA_ERROR_NOT_SUPPORTED, "the data types do not match");
    }
    Require(!d.OverlapsItself(), "the matrices of D overlap");
    bool single = product.compute == CUBLAS_COMPUTE_32F ||
                  product.compute == CUBLAS_COMPUTE_32F_PEDANTIC ||
                  (product.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && d.element_size == 4);
    if (is_double() ? product.compute != CUBLAS_COMPUTE_64F || product.scale != CUDA_R_64F
                    : !single || product.scale != CUDA_R_32F) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "the compute type or scale type does not match the data type");
    }
    if (product.epilogue != CUBLASLT_EPILOGUE_DEFAULT &&
        (product.epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS)) {
      NotSimulated("epilogue", product.epilogue);
    }
    bias = {"the bias", product.bias, d.element_size, {{has_bias() ? m : 0, 1}}, d.is_bfloat};
  }

  bool is_double() const { return d.element_size == 8; }
  bool has_bias() const { return (product.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0; }

  template <typename T>
  void Run(const Memory& memory) const {
    std::vector<T> left = a.Read<T>(memory);
    std::vector<T> right = b.Read<T>(memory);
    if (product.compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
      RoundToTf32(left);
      RoundToTf32(right);
    }
    std::vector<T> result(d.Count());
    for (int64_t i = 0; i < d.axes[0].size; ++i) {
      MultiplyAdd<T>(n, m, k, {right.data() + (i * n * k), k}, {left.data() + (i * k * m), m},
                     {result.data() + (i * n * m), m});
    }
    std::vector<T> added = beta != 0 ? c.Read<T>(memory) : std::vector<T>();
    std::vector<T> biases = bias.Read<T>(memory);
    bool relu = (product.epilogue & CUBLASLT_EPILOGUE_RELU) != 0;
    for (size_t first = 0; first < result.size(); first += m) {
      for (int64_t row = 0; row < m; ++row) {
        T value = T(alpha) * result[first + row];
        if (!added.empty()) value += T(beta) * added[first + row];
        if (!biases.empty()) value += biases[row];
        result[first + row] = relu && value < 0 ? 0 : value;
      }
    }
    d.Write(memory, result);
  }

  Product product;
  Array a, b, c, d, bias;
  int64_t m, n, k;
  double alpha = 1;
  double beta = 0;
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* cublasLtGetStatusName(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS:
      return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_INVALID_VALUE:
      return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return "CUBLAS_STATUS_NOT_SUPPORTED";
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "CUBLAS_STATUS_NOT_INITIALIZED";
    default:
      return "CUBLAS_STATUS_EXECUTION_FAILED";
  }
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return Status(Call(__func__, [&](Device& device) {
    device.RequireNoCapture("creating a handle");
    *handle = handles.Add(true);
  }));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  AbortIfExiting(__func__);
  return OnHost(__func__, [&] { handles.Remove(handle); });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return OnHost(__func__, [&] { *product = products.Add({compute, scale}); });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  return OnHost(__func__, [&] { products.Remove(product); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  return OnHost(__func__, [&] {
    Product& product = products[handle];
    if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return Set(product.transpose_a, value, size);
    if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return Set(product.transpose_b, value, size);
    if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return Set(product.epilogue, value, size);
    if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return Set(product.bias, value, size);
    NotSimulated("attribute", attribute);
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return OnHost(__func__, [&] {
    *layout =
        layouts.Add({type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return OnHost(__func__, [&] { layouts.Remove(layout); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t size) {
  return OnHost(__func__, [&] {
    Layout& layout = layouts[handle];
    if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return Set(layout.batch, value, size);
    if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) {
      return Set(layout.batch_stride, value, size);
    }
    NotSimulated("attribute", attribute);
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return OnHost(__func__, [&] { *preference = preferences.Add({}); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return OnHost(__func__, [&] { preferences.Remove(preference); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t size) {
  return OnHost(__func__, [&] {
    Preference& preference = preferences[handle];
    switch (attribute) {
      case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
        return Set(preference.workspace, value, size);
      case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
        return Set(preference.reduction_schemes, value, size);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
        return Set(preference.alignments[attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES],
                   value, size);
      default:
        NotSimulated("attribute", attribute);
    }
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preferred, int requested,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* returned) {
  return Status(Call(__func__, [&](Device&) {
    handles[handle];
    Require(requested > 0, "no algorithm is asked for");
    Matmul checked(products[product], {layouts[a], layouts[b], layouts[c], layouts[d]});
    const Preference& preference = preferences[preferred];
    Algorithm algorithm{.workspace = std::min<uint64_t>(preference.workspace, 4096),
                        .alignments = preference.alignments};
    results[0] = {.workspaceSize = algorithm.workspace, .wavesCount = 1};
    static_assert(sizeof(algorithm) <= sizeof(results[0].algo));
    std::memcpy(&results[0].algo, &algorithm, sizeof(algorithm));
    *returned = RefusesProducts() ? 0 : 1;
  }));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* scratch, size_t scratch_size, cudaStream_t stream) {
  return Status(Call(__func__, [&](Device& device) {
    handles[handle];
    Matmul matmul(products[product],
                  {layouts[a_layout], layouts[b_layout], layouts[c_layout], layouts[d_layout]},
                  {a, b, c, d});
    if (FailsProducts()) Fail(CUDA_ERROR_LAUNCH_FAILED);
    matmul.alpha = ReadScale(alpha, matmul.is_double(), "alpha");
    matmul.beta = ReadScale(beta, matmul.is_double(), "beta");
    Algorithm algorithm;
    if (chosen) std::memcpy(static_cast<void*>(&algorithm), chosen, sizeof(algorithm));
    Require(algorithm.mark == Algorithm::kMark, "the algorithm is not from the heuristic");

    const Memory& memory = device.memory;
    matmul.a.Check(memory, algorithm.alignments[0]);
    matmul.b.Check(memory, algorithm.alignments[1]);
    if (matmul.beta != 0) matmul.c.Check(memory, algorithm.alignments[2]);
    matmul.d.Check(memory, algorithm.alignments[3]);
    matmul.bias.Check(memory, 1);
    for (const Array* input : {&matmul.a, &matmul.b, &matmul.bias}) {
      Require(!matmul.d.Overlaps(*input), "D overlaps ", input->name);
    }
    if (matmul.beta != 0 && (c != d || layouts[c_layout] != layouts[d_layout])) {
      Require(!matmul.d.Overlaps(matmul.c), "D overlaps C without being the same matrix");
    }
    Workspace workspace{AddressOf(scratch), scratch_size};
    workspace.Check(memory, algorithm.workspace, 256, {&matmul.a, &matmul.b, &matmul.d});

    auto run = [&memory, matmul, workspace] {
      workspace.Use(memory);
      matmul.is_double() ? matmul.Run<double>(memory) : matmul.Run<float>(memory);
    };
    device.counters.library_calls += device.Submit(stream, {"cublasLtMatmul", run});
  }));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
