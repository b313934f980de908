// Making complex numbers and taking them apart, and which other ops accept them.

#include "importers/tensorflow/ops/complex_numbers.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/complex/complex.h"
#include "ops/primitives/math.h"

namespace sluice::tensorflow {
namespace {

// The ops whose names begin so only move elements.
constexpr const char* kFamilies =
    "BatchToSpace Concat FakeParam Gather Identity MatrixDiag MatrixSetDiag Optional Placeholder "
    "Reverse "
    "Select Shape SpaceTo Split Stack StridedSlice TensorArray TensorList TensorStridedSlice";
constexpr const char* kOps =
    "AccumulateNV2 Add AddN AddV2 Angle Assert BatchMatMul BatchMatMulV2 BatchMatMulV3 BiasAdd "
    "BroadcastTo Cast Complex ComplexAbs Conj ConjugateTranspose Const Cumsum DeepCopy "
    "DepthToSpace "
    "Diag DiagPart Div DivNoNan DynamicPartition DynamicStitch Eig Einsum Empty EnsureShape Equal "
    "Exp "
    "ExpandDims FFT FFT2D FFT3D Fill GuaranteeConst IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D Imag "
    "Inv Log MatMul MatrixBandPart Mean MirrorPad Mul MulNoNan Neg NotEqual OneHot OnesLike Pack "
    "Pad PadV2 ParallelDynamicStitch Pow PreventGradient Print PrintV2 RFFT RFFT2D RFFT3D Rank "
    "Real "
    "RealDiv Reciprocal Reshape Roll Rsqrt ScatterNd SegmentSum Sign Size Slice Snapshot Sqrt "
    "Square Squeeze StopGradient Sub Sum TensorScatterAdd TensorScatterSub TensorScatterUpdate "
    "Tile Transpose Unpack UnsortedSegmentSum Xdivy ZerosLike";

Value ExpandAngle(const Expansion& op) {
  const auto [real, imaginary] = Complex::From(op[0]);
  return Atan2(imaginary, real);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Complex", "f32, f32 -> Tout=c64",
     [](const Expansion& op) { return Complex{op[0], op[1]}.AsValue(); }},
    {"Real", "T=c64 -> f32", [](const Expansion& op) { return Complex::From(op[0]).real; }},
    {"Imag", "T=c64 -> f32", [](const Expansion& op) { return Complex::From(op[0]).imaginary; }},
    {"Angle", "T=c64 -> f32", ExpandAngle},
    {"ComplexAbs", "T=c64 -> f32",
     [](const Expansion& op) { return Magnitude(Complex::From(op[0]).AsValue()); }},
    {"Conj", "T -> T", [](const Expansion& op) { return Conjugate(op[0]); }},
    {"ConjugateTranspose", "T, Tperm -> T",
     [](const Expansion& op) {
       return Transpose(Conjugate(op[0]), KnownIntegers(op, 1, "the permutation"));
     }},
});

}  // namespace

void RequireComplexSupport(std::string_view op) {
  for (const auto family : absl::StrSplit(kFamilies, ' ')) {
    if (op.starts_with(std::string_view(family.data(), family.size()))) return;
  }
  const std::vector<std::string> names = absl::StrSplit(kOps, ' ');
  if (std::ranges::count(names, op) == 0)
    Fail("unsupported-dtype", "the TensorFlow op `%s` is not supported for complex numbers", op);
}

}  // namespace sluice::tensorflow
