// Fourier transforms over the last one, two or three axes, and the audio features built on them.

#include <bit>
#include <cmath>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/complex/complex.h"
#include "ops/complex/transforms.h"
#include "ops/matmul.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"

#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

template <int kAxes, bool kInverse>
Value ExpandComplex(const Expansion& op) {
  RequireMinimumRank(op[0].type(), kAxes, "the input");
  Value x = Complex::From(op[0]).AsValue();
  for (int axis = -kAxes; axis < 0; ++axis) x = Transformed(x, axis, kInverse);
  return x;
}

Dims Lengths(const Expansion& op, int axes) {
  RequireMinimumRank(op[0].type(), axes, "the input");
  Dims lengths = KnownIntegers(op, 1, axes, "the transform's lengths");
  ElementCount(lengths);
  return lengths;
}

// With these sizes along its last axes. It may be longer than that, or empty.
Value Cropped(Value x, const Dims& lengths) {
  Sizes sizes = SizesOf(x);
  const int64_t first = x.rank() - std::ssize(lengths);
  for (int64_t axis = first; axis < x.rank(); ++axis) {
    const int64_t length = lengths[axis - first];
    if (sizes[axis] != 0 && sizes[axis] < length) {
      Fail("shape-mismatch", "the transform needs %s along axis %d, but the input is %s",
           CountOf(length, "element"), axis, ToString(x.type()));
    }
    sizes[axis] = length;
  }
  if (ElementCount(SizesOf(x)) == 0) return primitive::Filled(x, 0, sizes);
  return primitive::Slice(x, Dims(sizes.size(), 0), Dims(sizes.size(), 1), sizes);
}

template <int kAxes>
Value ExpandOfReals(const Expansion& op) {
  const Dims lengths = Lengths(op, kAxes);
  Value x = Transformed(Cropped(op[0], lengths), -1, false, HalfSpectrum(lengths.back()));
  for (int axis = -kAxes; axis < -1; ++axis) x = Transformed(x, axis, false);
  return x;
}

template <int kAxes>
Value ExpandToReals(const Expansion& op) {
  Dims lengths = Lengths(op, kAxes);
  const int64_t n = std::exchange(lengths.back(), HalfSpectrum(lengths.back()));
  Value x = Cropped(Complex::From(op[0]).AsValue(), lengths);
  for (int axis = -kAxes; axis < -1; ++axis) x = Transformed(x, axis, true);
  return RealsFromHalfSpectrum(x, n);
}

// From [samples, channels] to [channels, frames, bins], with a periodic Hann window.
Value ExpandSpectrogram(const Expansion& op) {
  const Value signal = SwapAxes(OfRank(op[0], 2, "the audio"));
  const int64_t size = op.Get<int64_t>("window_size");
  const int64_t stride = op.Get<int64_t>("stride");
  if (size < 2 || stride < 1)
    Fail("invalid-argument", "cannot take windows of %d samples every %d", size, stride);
  CheckTableSize({size});
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  if (SizeAt(signal, 1) < size)
    return Zeros(op, kF32, {SizeAt(signal, 0), 0, HalfSpectrum(length)});

  std::vector<double> window(size);
  for (int64_t i = 0; i < size; ++i) window[i] = (1 - TurnOf(i, size).cos) / 2;
  const Value frames =
      primitive::Windows(signal, 1, size, stride, 1) * Tensor::Vector(window).Cast(kF32);
  const auto [real, imaginary] = Complex::From(
      Transformed(Pad(frames, {0, 0, 0}, {0, 0, length - size}), -1, false, HalfSpectrum(length)));
  const Value power = Square(real) + Square(imaginary);
  return op.attributes.GetOr("magnitude_squared", false) ? power : Sqrt(power);
}

double Mels(double hertz) { return 1127 * std::log1p(hertz / 700); }

// [bins, bands]: triangles that are evenly spaced in mels, each reaching to its neighbours' peaks.
Tensor MelFilters(const Expansion& op, int64_t bins, int64_t bands) {
  const double lowest = op.attributes.GetOr("lower_frequency_limit", 20.0);
  const double highest = op.attributes.GetOr("upper_frequency_limit", 4000.0);
  const int64_t rate = KnownInteger(op, 1, "the sample rate");
  if (bins < 2 || bands < 1 || rate < 1 || lowest < 0 || !std::isgreater(highest, lowest)) {
    Fail("invalid-argument", "cannot make %d bands from %g to %g Hz out of %d bins at %d Hz", bands,
         lowest, highest, bins, rate);
  }
  CheckTableSize({bins, bands});
  const double hertz_per_bin = static_cast<double>(rate) / static_cast<double>(2 * (bins - 1));
  const double spacing = (Mels(highest) - Mels(lowest)) / static_cast<double>(bands + 1);
  std::vector<double> weights(bins * bands);
  for (int64_t i = 0; i < bins; ++i) {
    const auto bin = static_cast<double>(i);
    if (bin < std::floor(1.5 + (lowest / hertz_per_bin)) || bin > highest / hertz_per_bin) continue;
    const double position = (Mels(bin * hertz_per_bin) - Mels(lowest)) / spacing;
    for (int64_t band = 0; band < bands; ++band)
      weights[(i * bands) + band] =
          std::max(1 - std::abs(position - static_cast<double>(band + 1)), 0.0);
  }
  return Tensor::Of({bins, bands}, weights);
}

Value ExpandMfcc(const Expansion& op) {
  const Value power = Cast(OfRank(op[0], 3, "the spectrogram"), kF64);
  const auto bands = op.attributes.GetOr<int64_t>("filterbank_channel_count", 40);
  const auto count = op.attributes.GetOr<int64_t>("dct_coefficient_count", 13);
  const Tensor filters = MelFilters(op, power.shape()[2].size(), bands);
  if (count < 1 || count > bands)
    Fail("invalid-argument", "cannot take %d coefficients from %d bands", count, bands);
  CheckTableSize({bands, count});
  std::vector<double> cosines;
  for (int64_t band = 0; band < bands; ++band) {
    for (int64_t i = 0; i < count; ++i) {
      cosines.push_back(std::sqrt(2 / static_cast<double>(bands)) *
                        TurnOf(i * ((2 * band) + 1), 4 * bands).cos);
    }
  }
  const Value energies = Log(Maximum(MatMul(Sqrt(power), filters), 1e-12));
  return Cast(MatMul(energies, Tensor::Of({bands, count}, cosines)), kF32);
}

constexpr const char* kComplex = "Tcomplex=c64 -> Tcomplex=c64";
constexpr const char* kOfReals = "f32, i32 -> Tcomplex=c64";
constexpr const char* kToReals = "Tcomplex=c64, i32 -> f32";

const bool kRegistered = RegisterTensorFlowOps({
    {"FFT", kComplex, ExpandComplex<1, false>},
    {"FFT2D", kComplex, ExpandComplex<2, false>},
    {"FFT3D", kComplex, ExpandComplex<3, false>},
    {"IFFT", kComplex, ExpandComplex<1, true>},
    {"IFFT2D", kComplex, ExpandComplex<2, true>},
    {"IFFT3D", kComplex, ExpandComplex<3, true>},
    {"RFFT", kOfReals, ExpandOfReals<1>},
    {"RFFT2D", kOfReals, ExpandOfReals<2>},
    {"RFFT3D", kOfReals, ExpandOfReals<3>},
    {"IRFFT", kToReals, ExpandToReals<1>},
    {"IRFFT2D", kToReals, ExpandToReals<2>},
    {"IRFFT3D", kToReals, ExpandToReals<3>},
    {"AudioSpectrogram", "f32 -> f32", ExpandSpectrogram},
    {"Mfcc", "f32, i32 -> f32", ExpandMfcc},
});

}  // namespace
}  // namespace sluice::tensorflow
