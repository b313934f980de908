// Matrix products through cuBLASLt. Its matrices are column-major, so it is asked for the
// transpose: the right operand times the left.

#include <algorithm>
#include <array>

#include "executor/cuda/library_call.h"

namespace sluice::cuda {
namespace {

constexpr uint64_t kWorkspaceOffered = 32 << 20;

struct Choice {
  std::array<uint64_t, 8> algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

struct Cublas {
  template <typename... Parameters>
  using Call = Function<Cublas, Parameters...>;
  using Setter = Call<Handle, int, const void*, size_t>;

  static constexpr int kAllocationFailed = 3;
  static constexpr int kNotSupported = 15;
  static constexpr int kReal32 = 0;
  static constexpr int kReal64 = 1;
  static constexpr int kReal16 = 2;
  static constexpr int kRealBrain16 = 14;
  static constexpr int kCompute32 = 68;
  static constexpr int kCompute64 = 70;
  static constexpr int kComputeTf32 = 77;
  static constexpr int kTransposeA = 3;
  static constexpr int kTransposeB = 4;
  static constexpr int kEpilogue = 7;
  static constexpr int kBiasPointer = 8;
  static constexpr uint32_t kAddBias = 4;
  static constexpr int kBatchCount = 5;
  static constexpr int kBatchStride = 6;
  static constexpr int kMaxWorkspace = 1;
  static constexpr int kReductionSchemes = 3;
  static constexpr uint32_t kReduceInComputeType = 2;
  static constexpr int kAlignmentOfA = 5;
  static constexpr int kAlignmentOfB = 6;

  // A driver runs the libraries of its own major version, and of earlier ones. The first call
  // counts.
  static const Cublas& Get(int driver_version = 13000) {
    static const auto names = [](int version) -> std::vector<std::string> {
      if (version < 13000) return {"libcublasLt.so.12"};
      return {"libcublasLt.so.13", "libcublasLt.so.12"};
    };
    static const auto* const cublas = new Cublas{Library(
        names(driver_version),
        Failure(
            Failure::Kind::kMissingLibrary,
            "a matrix product on a GPU needs cuBLAS 12, or with a driver for CUDA 13, cuBLAS 13",
            "install it with pip, or name its folder in `LD_LIBRARY_PATH` or its toolkit in "
            "`CUDA_HOME`"))};
    return *cublas;
  }

  void Check(int status, const char* call) const {
    if (status == 0) return;
    const auto name_of =
        reinterpret_cast<const char* (*)(int)>(library.Find("cublasLtGetStatusName"));
    throw Failure(status == kAllocationFailed ? Failure::Kind::kOutOfMemory : Failure::Kind::kFault,
                  std::string("`") + call + "` failed with " + name_of(status));
  }

  Library library;

  Call<Handle*> create{this, "cublasLtCreate"};
  Call<Handle*, int, int> create_product{this, "cublasLtMatmulDescCreate"};
  Call<Handle> destroy_product{this, "cublasLtMatmulDescDestroy"};
  Setter set_product{this, "cublasLtMatmulDescSetAttribute"};
  Call<Handle*, int, uint64_t, uint64_t, int64_t> create_layout{this, "cublasLtMatrixLayoutCreate"};
  Call<Handle> destroy_layout{this, "cublasLtMatrixLayoutDestroy"};
  Setter set_layout{this, "cublasLtMatrixLayoutSetAttribute"};
  Call<Handle*> create_preference{this, "cublasLtMatmulPreferenceCreate"};
  Call<Handle> destroy_preference{this, "cublasLtMatmulPreferenceDestroy"};
  Setter set_preference{this, "cublasLtMatmulPreferenceSetAttribute"};
  Call<Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, Choice*, int*> choose{
      this, "cublasLtMatmulAlgoGetHeuristic"};
  Call<Handle, Handle, const void*, Address, Handle, Address, Handle, const void*, Address, Handle,
       Address, Handle, const void*, Address, size_t, Handle>
      multiply{this, "cublasLtMatmul"};
};

template <typename Value>
void Set(const Cublas::Setter& set, Handle object, int attribute, Value value) {
  set(object, attribute, &value, sizeof(value));
}

int TypeOf(Element element) {
  if (element == Element::kF16) return Cublas::kReal16;
  if (element == Element::kBF16) return Cublas::kRealBrain16;
  return element == Element::kF64 ? Cublas::kReal64 : Cublas::kReal32;
}

// It takes its scalars in the type in which it computes.
const void* ScalarFor(Element element, bool is_one) {
  static constexpr std::array<float, 2> kSingles = {0, 1};
  static constexpr std::array<double, 2> kDoubles = {0, 1};
  if (element == Element::kF64) return &kDoubles[is_one ? 1 : 0];
  return &kSingles[is_one ? 1 : 0];
}

class GemmPlan final : public LibraryCall {
 public:
  // Only describes it, which needs no device.
  GemmPlan(const Gemm& gemm, bool allows_tf32) : gemm_(gemm) {
    const bool is_double = gemm.element == Element::kF64;
    const int single =
        allows_tf32 && gemm.element == Element::kF32 ? Cublas::kComputeTf32 : Cublas::kCompute32;
    api_.create_product(product_.out(), is_double ? Cublas::kCompute64 : single,
                        is_double ? Cublas::kReal64 : Cublas::kReal32);
    Set<int32_t>(api_.set_product, product_, Cublas::kTransposeA, gemm.rhs.is_transposed ? 1 : 0);
    Set<int32_t>(api_.set_product, product_, Cublas::kTransposeB, gemm.lhs.is_transposed ? 1 : 0);
    if (gemm.has_bias) Set(api_.set_product, product_, Cublas::kEpilogue, Cublas::kAddBias);
    Describe(rhs_, gemm.k, gemm.n, gemm.rhs);
    Describe(lhs_, gemm.m, gemm.k, gemm.lhs);
    Describe(result_, gemm.m, gemm.n, {.leading = gemm.n, .batch_stride = gemm.m * gemm.n});
  }

  // Whether there is an algorithm.
  bool Choose(Handle handle, Handle stream) {
    handle_ = handle;
    stream_ = stream;
    Owned<Cublas> preference(api_.destroy_preference);
    api_.create_preference(preference.out());
    Set(api_.set_preference, preference, Cublas::kMaxWorkspace, kWorkspaceOffered);
    Set(api_.set_preference, preference, Cublas::kReductionSchemes, Cublas::kReduceInComputeType);
    Set<uint32_t>(api_.set_preference, preference, Cublas::kAlignmentOfA, gemm_.rhs.alignment);
    Set<uint32_t>(api_.set_preference, preference, Cublas::kAlignmentOfB, gemm_.lhs.alignment);
    int found = 0;
    const int status = api_.choose.Try(handle_, product_, rhs_, lhs_, result_, result_, preference,
                                       1, &choice_, &found);
    if (status == Cublas::kNotSupported) return false;
    api_.Check(status, api_.choose.name());
    return found > 0;
  }

  // Of the operands, in the library's order, and of the result.
  std::array<Handle, 3> layouts() const { return {rhs_, lhs_, result_}; }

  int64_t workspace_bytes() const override { return static_cast<int64_t>(choice_.workspace_bytes); }

  void Enqueue(std::span<const Address> operands, Address workspace) const override {
    if (gemm_.has_bias) Set(api_.set_product, product_, Cublas::kBiasPointer, operands[2]);
    api_.multiply(handle_, product_, ScalarFor(gemm_.element, true), operands[1], rhs_, operands[0],
                  lhs_, ScalarFor(gemm_.element, false), operands.back(), result_, operands.back(),
                  result_, choice_.algorithm.data(), workspace, choice_.workspace_bytes, stream_);
  }

 private:
  void Describe(Owned<Cublas>& layout, int64_t rows, int64_t columns,
                const Gemm::Operand& operand) const {
    if (operand.is_transposed) std::swap(rows, columns);
    api_.create_layout(layout.out(), TypeOf(gemm_.element), columns, rows, operand.leading);
    if (gemm_.batch == 1) return;
    Set<int32_t>(api_.set_layout, layout, Cublas::kBatchCount, gemm_.batch);
    Set<int64_t>(api_.set_layout, layout, Cublas::kBatchStride, operand.batch_stride);
  }

  const Cublas& api_ = Cublas::Get();
  Handle handle_ = nullptr;
  Handle stream_ = nullptr;
  Gemm gemm_;
  Owned<Cublas> product_{api_.destroy_product};
  Owned<Cublas> lhs_{api_.destroy_layout};
  Owned<Cublas> rhs_{api_.destroy_layout};
  Owned<Cublas> result_{api_.destroy_layout};
  Choice choice_ = {};
};

}  // namespace

Blas::Blas(Handle stream) : stream_(stream) { Cublas::Get(Driver::Get().version).create(&handle_); }

std::unique_ptr<LibraryCall> Blas::Plan(const Gemm& gemm, bool allows_tf32) const {
  // The sizes have 64 bits, but few algorithms take more than 32, and some refuse only when run.
  if (std::max({gemm.batch, gemm.m, gemm.n, gemm.k, gemm.lhs.leading, gemm.rhs.leading}) >
      INT32_MAX)
    return nullptr;
  auto plan = std::make_unique<GemmPlan>(gemm, allows_tf32);
  return plan->Choose(handle_, stream_) ? std::move(plan) : nullptr;
}

}  // namespace sluice::cuda
