#include "ops/complex/transforms.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "ops/array.h"
#include "ops/complex/complex.h"
#include "ops/matmul.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

// Up to here one matrix product beats a transform in stages.
constexpr int64_t kDirectLength = 512;
// The same for a prime length, which needs three transforms of over twice its size.
constexpr int64_t kDirectPrimeLength = 1024;
constexpr int64_t kMaxTableElements = int64_t{1} << 26;

// [rows, parts, columns, 2]: multiplying by e^(-2 pi i row column / n), as a real matrix. The
// inverse transform has the other sign.
Tensor Rotations(int64_t rows, int64_t parts, int64_t columns, int64_t n, bool inverse) {
  const Dims sizes = {rows, parts, columns, 2};
  CheckTableSize(sizes);
  std::vector<double> elements;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t column = 0; column < columns; ++column) {
        const Turn turn = TurnOf(row * column, n);
        const double sin = inverse ? turn.sin : -turn.sin;
        elements.insert(elements.end(), {part == 0 ? turn.cos : -sin, part == 0 ? sin : turn.cos});
      }
    }
  }
  return Tensor::Of(sizes, elements);
}

Value Part(Value x, int64_t part) { return Slice(x, -1, {part, part + 1}); }

// The complex product. `x` may have only a real part.
Value Times(Value x, Value factor) {
  if (x.shape()[-1] == Dim(1)) return x * factor;
  return (Part(x, 0) * factor) + (Part(x, 1) * Concat({-Part(factor, 1), Part(factor, 0)}, -1));
}

// Bluestein's: the transform as a convolution with a chirp, which may have any greater length.
Value ByConvolution(Value x, int64_t bins, bool inverse) {
  const int64_t n = x.shape()[1].size();
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>((2 * n) - 1)));
  CheckTableSize({length, 2});
  std::vector<double> chirp;
  std::vector<double> filter(2 * length);
  for (int64_t k = 0; k < n; ++k) {
    const Turn turn = TurnOf(k * k, 2 * n);
    const double sin = inverse ? turn.sin : -turn.sin;
    chirp.insert(chirp.end(), {turn.cos, sin});
    for (const int64_t position : {k, (length - k) % length}) {
      filter[2 * position] = turn.cos / static_cast<double>(length);
      filter[(2 * position) + 1] = -sin / static_cast<double>(length);
    }
  }
  const auto constant = [&](const std::vector<double>& pairs) {
    return x.node()->store->Constant(
        Tensor::Of({1, std::ssize(pairs) / 2, 2}, pairs).Cast(x.dtype()));
  };
  const Value padded = Pad(Times(x, constant(chirp)), {0, 0, 0}, {0, length - n, 0});
  const Value spectrum = Times(FourierTransform(padded, length, /*inverse=*/false),
                               FourierTransform(constant(filter), length, /*inverse=*/false));
  return Times(FourierTransform(spectrum, bins, /*inverse=*/true),
               Slice(constant(chirp), 1, {0, bins}));
}

}  // namespace

Turn TurnOf(int64_t k, int64_t n) {
  k %= n;
  const double angle = 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  if ((4 * k) % n == 0) return {std::round(std::cos(angle)), std::round(std::sin(angle))};
  return {std::cos(angle), std::sin(angle)};
}

void CheckTableSize(const Dims& sizes) {
  if (ElementCount(sizes) > kMaxTableElements) {
    Fail("invalid-argument", "the op would need a table of %s, which is over the limit of 2^26",
         ToString(sizes));
  }
}

// A long one splits into two shorter ones with a rotation between them (Cooley and Tukey).
Value FourierTransform(Value x, int64_t bins, bool inverse) {
  const Size batch = SizeAt(x, 0);
  const int64_t n = x.shape()[1].size();
  const int64_t parts = x.shape()[2].size();
  auto inner = static_cast<int64_t>(std::sqrt(n));
  while (n % inner != 0) --inner;
  if (inner == 1 && n > kDirectPrimeLength) return ByConvolution(x, bins, inverse);
  if (n <= kDirectLength || inner == 1) {
    const Tensor matrix = Rotations(n, parts, bins, n, inverse).Cast(x.dtype());
    return Reshape(MatMul(Reshape(x, {batch, n * parts}), matrix.Reshaped({n * parts, bins * 2})),
                   {batch, bins, 2});
  }
  const int64_t outer = n / inner;
  // Transforms axis 1 of [batch, a, b, parts], and gives [batch, b, a, 2].
  const auto stage = [&](Value y) {
    const Sizes sizes = SizesOf(y);
    const Value rows = Reshape(SwapAxes(y, 1, 2), {batch * sizes[2], sizes[1], sizes[3]});
    return Reshape(FourierTransform(rows, sizes[1], inverse), {batch, sizes[2], sizes[1], 2});
  };
  const Tensor turns = Rotations(inner, 1, outer, n, inverse).Reshaped({inner, outer, 2});
  const Value turned = Times(stage(Reshape(x, {batch, outer, inner, parts})),
                             x.node()->store->Constant(turns.Cast(x.dtype())));
  return Slice(Reshape(SwapAxes(stage(turned), 1, 2), {batch, n, 2}), 1, {0, bins});
}

Value Transformed(Value x, int axis, bool inverse, std::optional<int64_t> bins) {
  x = SwapAxes(x, axis, -1);
  Sizes sizes = SizesOf(x);
  const int64_t n = sizes.back();
  const Size batch = Product(sizes, 0, sizes.size() - 1);
  sizes.back() = bins.value_or(n);
  if (n == 0) return SwapAxes(primitive::Filled(Cast(x, kC64), 0, sizes), axis, -1);
  const Value rows = primitive::Reshape(WithoutComplex(x), {batch, n, x.dtype() == kC64 ? 2 : 1});
  const Value pairs = FourierTransform(rows, sizes.back(), inverse);
  return SwapAxes(primitive::Reshape(Deinterleaved(inverse ? pairs / n : pairs), sizes), axis, -1);
}

// The bins that are left out mirror the others, so those count twice in the real part.
Value RealsFromHalfSpectrum(Value x, int64_t length) {
  const Value bins = primitive::Iota(*x.node()->store, HalfSpectrum(length));
  const Value counts = Where((bins > 0) & (2 * bins < length), 2.0F, 1.0F);
  const auto [real, imaginary] = Complex::From(x);
  Dims missing(x.rank(), 0);
  missing.back() = length - HalfSpectrum(length);
  x = Pad(Complex{real * counts, imaginary * counts}.AsValue(), Dims(x.rank(), 0), missing);
  return Complex::From(Transformed(x, -1, /*inverse=*/true)).real;
}

}  // namespace sluice
