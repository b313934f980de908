// Fourier transforms and their windows. A signal's last axis holds a real part, and perhaps an
// imaginary one.

#include <algorithm>
#include <cmath>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/complex/transforms.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// Along the last axis but one.
Value Spectrum(Value x, bool onesided, bool inverse) {
  Sizes sizes = SizesOf(x);
  const size_t axis = sizes.size() - 2;
  const int64_t n = sizes[axis];
  if (n == 0 || (sizes.back() != 1 && sizes.back() != 2)) {
    Fail("shape-mismatch", "a signal needs samples, each of one or two parts, but is %s",
         ToString(x.type()));
  }
  const Value rows = primitive::Reshape(Widened(x), {Product(sizes, 0, axis), n, sizes.back()});
  sizes[axis] = onesided ? (n / 2) + 1 : n;
  sizes.back() = 2;
  const Value y = Reshape(FourierTransform(rows, sizes[axis], inverse), sizes);
  return As(inverse ? y / n : y, x.dtype());
}

Value WithSamples(Value x, int64_t count) { return WithLength(x, -2, count); }

// The `n` real samples that have this half of a spectrum. A bin that has a conjugate in the other
// half counts twice in the real part, so that half need not be made.
Value RealSignal(Value half, int64_t n) {
  CheckTableSize({n});
  std::vector<double> counts((n / 2) + 1, 2);
  counts[0] = 1;
  if (n % 2 == 0) counts.back() = 1;
  const Value bins = Widened(WithSamples(half, std::ssize(counts)));
  const Value weighted = bins * Tensor::Of({std::ssize(counts), 1}, counts).Cast(bins.dtype());
  const Value signal = Spectrum(WithSamples(weighted, n), /*onesided=*/false, /*inverse=*/true);
  return As(Slice(signal, -1, {0, 1}), half.dtype());
}

Value ExpandDFT(const Invocation& op) {
  const int rank = op[0].rank();
  const int64_t given =
      op.HasInput(2) ? KnownInteger(op, 2, "the axis") : op.Int("axis", op.opset() < 20 ? 1 : -2);
  const int axis = NormalizeAxis(given, rank);
  if (axis == rank - 1) Fail("invalid-argument", "the last axis holds the parts of each sample");
  const Value x = SwapAxes(op[0], axis, -2);
  const bool to_reals = op.Flag("inverse") && op.Flag("onesided");
  const Size samples = SizeAt(x, -2);
  const Size usual = to_reals ? 2 * std::max<Size>(samples - 1, 0) : samples;
  const int64_t n =
      op.HasInput(1) ? Size(ElementCount(Dims{KnownInteger(op, 1, "the length")})) : usual;
  const Value y = to_reals ? RealSignal(x, n)
                           : Spectrum(WithSamples(x, n), op.Flag("onesided"), op.Flag("inverse"));
  return SwapAxes(y, axis, -2);
}

Value ExpandSTFT(const Invocation& op) {
  const Value signal = OfRank(op[0].rank() == 2 ? ExpandDims(op[0], 2) : op[0], 3, "the signal");
  const int64_t length = op.HasInput(3)
                             ? KnownInteger(op, 3, "the frame length")
                             : int64_t{op.HasInput(2) ? SizeAt(op[2], 0) : SizeAt(signal, 1)};
  Value frames = primitive::Windows(signal, 1, length, KnownInteger(op, 1, "the step"), 1);
  if (op.HasInput(2)) frames *= ExpandDims(OfSizes(op[2], {length}, "the window"), 1);
  return Spectrum(frames, op.Flag("onesided", true), /*inverse=*/false);
}

// a0 - a1 cos(t) + a2 cos(2t), for t over one period.
auto CosineWindow(double a0, double a1, double a2) {
  return [=](const Invocation& op) {
    const int64_t size = KnownInteger(op, 0, "the size");
    CheckTableSize({size});
    const int64_t period = std::max<int64_t>(op.Flag("periodic", true) ? size : size - 1, 1);
    std::vector<double> window(size);
    for (int64_t i = 0; i < size; ++i) {
      window[i] = a0 - (a1 * TurnOf(i, period).cos) + (a2 * TurnOf(2 * i, period).cos);
    }
    return op.Constant(Tensor::Vector(window).Cast(op.Type("output_datatype", kF32)));
  };
}

// Until opset 29 its coefficients were fixed, and were not today's defaults.
Value ExpandHammingWindow(const Invocation& op) {
  const bool is_early = op.opset() < 29;
  return CosineWindow(op.Float("alpha", is_early ? 25.0 / 46 : 0.54),
                      op.Float("beta", is_early ? 21.0 / 46 : 0.46), 0)(op);
}

// Triangles whose corners are evenly spaced in mels, rounded down to whole bins.
Value ExpandMelWeightMatrix(const Invocation& op) {
  const int64_t bands = KnownInteger(op, 0, "the number of bands");
  const int64_t length = ElementCount(Dims{KnownInteger(op, 1, "the length")});
  const int64_t bins = (length / 2) + 1;
  CheckTableSize({bins, bands});
  const double bins_per_hertz = static_cast<double>(length + 1) / op.KnownNumber(2, "the rate");
  const double lowest = std::log1p(op.KnownNumber(3, "the lower edge") / 700);
  const double highest = std::log1p(op.KnownNumber(4, "the upper edge") / 700);
  const auto corner = [&](int64_t i) {
    const double mels =
        std::lerp(lowest, highest, static_cast<double>(i) / static_cast<double>(bands + 2));
    const double bin = std::floor(700 * std::expm1(mels) * bins_per_hertz);
    if (std::isnan(bin) || bin < 0 || bin > static_cast<double>(bins)) {
      Fail("invalid-argument", "the edges must lie between zero and half the sample rate");
    }
    return bin;
  };
  std::vector<double> weights(bins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double centre = corner(band + 1);
    const double high = corner(band + 2);
    for (int64_t i = 0; i < bins; ++i) {
      const auto bin = static_cast<double>(i);
      double& weight = weights[(i * bands) + band];
      if (bin == centre) weight = 1;
      if (bin > low && bin < centre) weight = (bin - low) / (centre - low);
      if (bin > centre && bin < high) weight = (high - bin) / (high - centre);
    }
  }
  return op.Constant(Tensor::Of({bins, bands}, weights).Cast(op.Type("output_datatype", kF32)));
}

constexpr const char* kWindow = "_ -> output_datatype|f32";

const bool kRegistered = RegisterOnnxOps({
    {"DFT", 17, "T, _?, i64? -> T", "axis inverse onesided", ExpandDFT},
    {"STFT", 17, "T, _, T?, _? -> T", "onesided", ExpandSTFT},
    {"HannWindow", 17, kWindow, "output_datatype periodic", CosineWindow(0.5, 0.5, 0)},
    {"HammingWindow", 17, kWindow, "alpha beta output_datatype periodic", ExpandHammingWindow},
    {"BlackmanWindow", 17, kWindow, "output_datatype periodic", CosineWindow(0.42, 0.5, 0.08)},
    {"MelWeightMatrix", 17, "_, _, _, _, _ -> output_datatype|f32", "output_datatype",
     ExpandMelWeightMatrix},
});

}  // namespace
}  // namespace sluice::onnx
