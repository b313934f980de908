// The steps of a random graph. Each makes a value from `x`, and says how much rounding error it can
// have. It may ask for something impossible, such as the root of a bool: it is then not taken.

#include <array>
#include <cmath>
#include <numeric>

#include "ops/bitcast.h"
#include "ops/primitives/dequantize.h"
#include "ops/primitives/tree_ensemble.h"
#include "tests/compiler/random/generator.h"

namespace sluice::testing {
namespace {

using BinaryOp = Value (*)(Operand, Operand, Location);
using UnaryOp = Value (*)(Value, Location);
using ReductionOp = Value (*)(Value, const Axes&, KeepDims, Location);

void Require(bool condition) {
  if (!condition) throw Generator::Rejected();
}

DType DTypeOf(const Sample& x) { return x.expected.dtype(); }
int RankOf(const Sample& x) { return x.expected.rank(); }

int64_t AnyAxis(Generator& g, const Sample& x) {
  Require(RankOf(x) > 0);
  return g.OneIn(3) ? RankOf(x) - 1 : g.Between(0, RankOf(x) - 1);
}

// Of a sum of so many terms, each at most `size` and off by `slack`, formed in any order.
double SumSlack(DType dtype, int64_t terms, double size, double slack) {
  if (!IsFloat(dtype)) return 0;
  const auto count = static_cast<double>(terms);
  const double adding = Epsilon(IsHalf(dtype) ? kF32 : dtype) * (2 + std::sqrt(count));
  Require(size < 1e4);
  return (count * (slack + (adding * size))) + 1e-300;
}

double ProductSlack(const Sample& a, const Sample& b) {
  if (a.slack + b.slack == 0) return 0;
  return (a.slack * (Magnitude(b.expected) + b.slack)) + (b.slack * Magnitude(a.expected)) + 1e-300;
}

double DotSlack(const Sample& a, const Sample& b, int64_t terms) {
  return SumSlack(DTypeOf(a), terms, Magnitude(a.expected) * Magnitude(b.expected),
                  ProductSlack(a, b));
}

Sample Arithmetic(Generator& g, const Sample& x) {
  const Sample y = g.Partner(x);
  const bool swapped = g.OneIn(3);
  const auto apply = [&](BinaryOp op) {
    return swapped ? op(y.value, x.value, {}) : op(x.value, y.value, {});
  };
  if (g.OneIn(3)) return g.Measure(apply(Mul), ProductSlack(x, y));
  return g.Measure(apply(g.AnyOf<BinaryOp>({Add, Add, Sub, Maximum, Minimum})), x.slack + y.slack);
}

Sample ExactBinary(Generator& g, const Sample& x) {
  const Sample y = g.Partner(x);
  Require(x.slack + y.slack == 0);
  return g.Measure(g.AnyOf<BinaryOp>({Equal, NotEqual, Less, LessEqual, GreaterEqual, And, Or,
                                      Xor})(x.value, y.value, {}),
                   0);
}

// The divisor is a leaf: the sign of a computed zero may depend on the order of a reduction.
Sample Division(Generator& g, const Sample& x) {
  Require(x.slack == 0 && DTypeOf(x) != kBool);
  Value y = g.Leaf(DTypeOf(x), g.OneIn(2) ? x.expected.dims() : Dims(), g.OneIn(3)).value;
  if (IsFloat(DTypeOf(x)))
    return g.Measure(g.AnyOf<BinaryOp>({Div, Rem, FloorDiv, FloorMod})(x.value, y, {}), 0);
  y = Where(Equal(y, 0), 3, y);
  return g.Measure(g.AnyOf<BinaryOp>({Div, Rem, FloorDiv, FloorMod, Pow})(x.value, y, {}), 0);
}

Sample Unary(Generator& g, const Sample& x) {
  if (x.slack > 0 || g.OneIn(2))
    return g.Measure(g.AnyOf<UnaryOp>({Neg, Abs, Relu, Relu6})(x.value, {}), x.slack);
  return g.Measure(
      g.AnyOf<UnaryOp>({Sign, Square, Floor, Ceil, Round, Sqrt, Not, IsNan, IsFinite})(x.value, {}),
      0);
}

// None of these is steeper than 1.2.
Sample Smooth(Generator& g, const Sample& x) {
  const auto op =
      g.AnyOf<UnaryOp>({Tanh, Sigmoid, Erf, Erfc, Sin, Atan, Softplus, Gelu, Silu, Elu});
  return g.Measure(op(x.value, {}), (1.2 * x.slack) + (6 * Epsilon(DTypeOf(x)) *
                                                       std::max(Magnitude(x.expected), 1.0)));
}

// These are steep or undefined elsewhere, so `x` is first clipped to where the slope has a bound.
Sample Steep(Generator& g, const Sample& x) {
  struct Function {
    UnaryOp op;
    double low;
    double high;
    double slope;
  };
  const auto [op, low, high, slope] = g.AnyOf<Function>({{Exp, -9, 2, 8},
                                                         {Expm1, -9, 2, 8},
                                                         {Sinh, -2, 2, 4},
                                                         {Cosh, -2, 2, 4},
                                                         {Cos, -99, 99, 1},
                                                         {Log, 0.25, 99, 4},
                                                         {Log1p, -0.75, 99, 4},
                                                         {Rsqrt, 0.25, 99, 4},
                                                         {Tan, -1.25, 1.25, 11},
                                                         {Asin, -0.875, 0.875, 3},
                                                         {Acos, -0.875, 0.875, 3}});
  Require(IsFloat(DTypeOf(x)));
  Value y = op(Clip(x.value, low, high), {});
  double spread = slope * x.slack;
  if (g.OneIn(3)) {  // Neither of these is steeper than 4 here.
    const Value positive = Clip(x.value, 0.5, 2);
    const Value other = Clip(g.Leaf(DTypeOf(x), x.expected.dims()).value, -1, 2);
    y = g.OneIn(2) ? Pow(positive, other) : Atan2(positive, other);
    spread = 4 * x.slack;
  }
  const double size = std::max(Magnitude(g.Measure(y, 0).expected), 1.0);
  return g.Measure(y, spread + (6 * Epsilon(DTypeOf(x)) * size));
}

Sample Conversion(Generator& g, const Sample& x) {
  const DType dtype = g.AnyDType();
  Require(x.slack == 0 || IsFloat(dtype));
  return g.Measure(Cast(x.value, dtype), x.slack);
}

// Few floats keep their bits through arithmetic, so only integers are reinterpreted, and then
// compared, as a NaN may come of it.
Sample Reinterpretation(Generator& g, const Sample& x) {
  Require(IsInteger(DTypeOf(x)) && SizeOf(DTypeOf(x)) >= 4);
  return g.Measure(Bitcast(x.value, SizeOf(DTypeOf(x)) == 4 ? kF32 : kF64) < 0, 0);
}

// The tables are noise, which the primitive must take too. Extremes of the leaves are exact.
Sample Trees(Generator& g, const Sample& leaves) {
  Require((DTypeOf(leaves) == kF32 || DTypeOf(leaves) == kF64) && leaves.expected.rank() == 2 &&
          leaves.expected.size() > 0);
  const DType word = g.AnyOf({kU32, kU64});
  const int64_t count = g.AnyOf({1, 4, 16});
  const Value x = g.Leaf(word, {g.AnySize(), g.AnyOf({1, 2, 8})}).value;
  const Value nodes = g.Leaf(word, {count, primitive::kTreeFields}).value;
  const Value roots = g.Leaf(word, {g.Between(1, 3), g.Between(1, 25)}).value;
  const int64_t depth = g.Between(0, count);
  return g.Measure(primitive::TreeEnsemble(x, nodes, roots, leaves.value, depth,
                                           g.AnyOf({Combine::kMin, Combine::kMax})),
                   leaves.slack);
}

// Weights of a few bits, alone or in a product.
Sample Dequantizing(Generator& g, const Sample& x) {
  Require(DTypeOf(x) == kF32 && RankOf(x) > 0 && x.expected.dims().back() % 4 == 0 &&
          x.expected.size() > 0);
  const int64_t depth = x.expected.dims().back();
  const int64_t block = std::gcd(depth, g.AnyOf({4, 16, 64}));
  const int64_t bits = g.AnyOf({2, 4, 8});
  const Dims blocks = {g.AnySize(), depth / block};
  const Value codes = g.Leaf(kU8, {blocks[0], blocks[1], block * bits / 8}).value;
  const Value scales = g.Leaf(kF32, blocks).value;
  Sample weights =
      g.Measure(primitive::Dequantize(codes, scales, g.Leaf(kF32, blocks).value, {bits}), 0);
  if (RankOf(x) < 2 || g.OneIn(4)) return weights;
  return g.Measure(MatMul(x.value, SwapAxes(weights.value)), DotSlack(x, weights, depth));
}

Sample Selection(Generator& g, const Sample& x) {
  const Sample y = g.Partner(x);
  const Value condition = g.Leaf(kBool, (g.OneIn(2) ? x : y).expected.dims()).value;
  return g.Measure(Where(condition, x.value, y.value), x.slack + y.slack);
}

Sample Reshaping(Generator& g, const Sample& x) {
  Dims dims(g.Between(1, 4), 1);
  int64_t rest = x.expected.size();
  if (rest == 0) dims[0] = 0;
  for (int64_t factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) dims[g.Between(0, std::ssize(dims) - 1)] *= factor;
  }
  return g.Measure(Reshape(x.value, dims), x.slack);
}

Sample Transposing(Generator& g, const Sample& x) {
  Dims order(RankOf(x));
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < RankOf(x); ++i) std::swap(order[i], order[g.Between(0, i)]);
  return g.Measure(Transpose(x.value, order), x.slack);
}

Sample Slicing(Generator& g, const Sample& x) {
  const int64_t axis = AnyAxis(g, x);
  const int64_t size = x.expected.dims()[axis];
  SliceRange range = {g.Between(0, size / 2), g.Between((size / 2) + 1, size + 1),
                      g.AnyOf({1, 1, 1, 2, 3, -1, -2})};
  if (range.step < 0) std::swap(range.start, range.stop);
  return g.Measure(Slice(x.value, axis, range), x.slack);
}

Sample Padding(Generator& g, const Sample& x) {
  Dims low(RankOf(x));
  Dims high(RankOf(x));
  Dims repeats(RankOf(x));
  for (int axis = 0; axis < RankOf(x); ++axis) {
    low[axis] = g.AnyOf({0, 0, 1, 3});
    high[axis] = g.AnyOf({0, 0, 1, 2});
    repeats[axis] = g.AnyOf({1, 1, 2, 3});
  }
  if (g.OneIn(4)) return g.Measure(Tile(x.value, repeats), x.slack);
  if (g.OneIn(4))
    return g.Measure(MirrorPad(x.value, low, high, g.AnyOf({Mirror::kReflect, Mirror::kSymmetric})),
                     x.slack);
  return g.Measure(Pad(x.value, low, high, g.Leaf(DTypeOf(x), {}).value), x.slack);
}

Sample Joining(Generator& g, const Sample& x) {
  const int64_t axis = AnyAxis(g, x);
  std::vector<Operand> parts = {x.value};
  for (int64_t count = g.AnyOf({1, 1, 2, 5}); count > 0; --count) {
    Dims dims = x.expected.dims();
    dims[axis] = g.AnySize();
    parts.insert(parts.begin() + g.Between(0, std::ssize(parts)),
                 g.OneIn(3) ? Maximum(x.value, g.Leaf(DTypeOf(x), {}).value)
                            : g.Leaf(DTypeOf(x), dims).value);
  }
  return g.Measure(Concat(parts, axis), x.slack);
}

Value Indices(Generator& g, const Dims& dims, int64_t limit) {
  Require(limit > 0);
  std::vector<int64_t> indices(ElementCount(dims));
  for (int64_t& index : indices) index = g.Between(0, limit - 1);
  return g.Leaf(Tensor::Of(dims, indices).Cast(g.AnyOf({kI32, kI64, kU32}))).value;
}

Sample Gathering(Generator& g, const Sample& x) {
  const int64_t axis = AnyAxis(g, x);
  const int64_t batch_axes = g.OneIn(3) ? g.Between(0, axis) : 0;
  Dims dims(x.expected.dims().begin(), x.expected.dims().begin() + batch_axes);
  for (int64_t extra = g.Between(0, 2); extra > 0; --extra) dims.push_back(g.AnyOf({1, 3, 4, 19}));
  return g.Measure(Gather(x.value, Indices(g, dims, x.expected.dims()[axis]), {axis, batch_axes}),
                   x.slack);
}

Sample Scattering(Generator& g, const Sample& x) {
  Require(RankOf(x) > 0 && x.slack == 0);
  Dims dims = x.expected.dims();
  const Value indices = Indices(g, {g.Between(0, 6)}, dims[0]);
  dims[0] = indices.shape()[0].size();
  const Combine combine =
      g.AnyOf({Combine::kReplace, Combine::kAdd, Combine::kMul, Combine::kMax, Combine::kMin});
  return g.Measure(Scatter(x.value, indices, g.Leaf(DTypeOf(x), dims).value, combine), 0);
}

Sample Reduction(Generator& g, const Sample& x) {
  Dims axes;
  int64_t terms = 1;
  const int64_t first_trailing = g.OneIn(2) ? AnyAxis(g, x) : -1;
  for (int axis = 0; axis < RankOf(x); ++axis) {
    if (first_trailing >= 0 ? axis < first_trailing : g.OneIn(2)) continue;
    axes.push_back(axis);
    terms *= x.expected.dims()[axis];
  }
  const bool is_used_by_rows = g.OneIn(2);
  const KeepDims keep = is_used_by_rows || g.OneIn(3) ? kKeepDims : kDropDims;
  const auto op = g.AnyOf<ReductionOp>({Sum, Sum, Mean, Max, Min, Prod, All, Any});
  Require(op != Prod || !IsFloat(DTypeOf(x)));
  double slack = x.slack;
  if (op == Sum || op == Mean) slack = SumSlack(DTypeOf(x), terms, Magnitude(x.expected), x.slack);
  if (op == Mean) slack /= static_cast<double>(std::max<int64_t>(terms, 1));
  Sample reduced = g.Measure(op(x.value, axes, keep, {}), slack);
  if (!is_used_by_rows) return reduced;
  return g.Measure(DTypeOf(x) == kBool ? x.value ^ reduced.value : x.value - reduced.value,
                   x.slack + reduced.slack);
}

Sample Normalizing(Generator& g, const Sample& x) {
  const int64_t axis = AnyAxis(g, x);
  const double size = Magnitude(x.expected);
  Require(size < 50);
  const double slack =
      (3 * x.slack) + (Epsilon(DTypeOf(x)) * (8 + (2 * size) + std::sqrt(x.expected.dims()[axis])));
  return g.Measure(g.OneIn(2) ? Softmax(x.value, axis) : LogSoftmax(x.value, axis), slack);
}

Sample Ordering(Generator& g, const Sample& x) {
  const int64_t axis = AnyAxis(g, x);
  const int64_t extent = x.expected.dims()[axis];
  if (g.OneIn(3)) {
    const CumulativeOptions options = {.exclusive = g.OneIn(2), .reverse = g.OneIn(2)};
    if (!IsFloat(DTypeOf(x)) && g.OneIn(2)) return g.Measure(CumProd(x.value, axis, options), 0);
    return g.Measure(CumSum(x.value, axis, options),
                     SumSlack(DTypeOf(x), extent, Magnitude(x.expected), x.slack));
  }
  if (g.OneIn(4)) return g.Measure(TopK(x.value, g.Between(0, 3)).values, x.slack);
  Require(x.slack == 0);
  if (g.OneIn(3))
    return g.Measure(Sort(x.value, g.AnyOf({Order::kAscending, Order::kDescending})).indices, 0);
  return g.Measure(g.OneIn(2) ? ArgMax(x.value, axis) : ArgMin(x.value, axis), 0);
}

// A scale and a bias for each channel, as a batch norm leaves them, or neither.
Sample MaybeAffine(Generator& g, Sample y) {
  for (int64_t count = g.Between(-1, 3); count > 0; --count) {
    const Sample channels = g.Leaf(DTypeOf(y), {y.expected.dims().back()});
    y = count % 2 == 0 ? g.Measure(y.value * channels.value, ProductSlack(y, channels))
                       : g.Measure(y.value + channels.value, y.slack);
  }
  return y;
}

Sample Product(Generator& g, const Sample& x) {
  Require(RankOf(x) >= 2);
  const bool on_the_right = g.OneIn(4);
  const int64_t depth = x.expected.dims()[RankOf(x) - (on_the_right ? 2 : 1)];
  Dims dims(x.expected.dims().begin() + g.Between(0, RankOf(x) - 2), x.expected.dims().end() - 2);
  const bool is_transposed = g.OneIn(3);
  const int64_t other = g.OneIn(8) ? g.Between(100, 400) : g.AnySize();
  dims.insert(dims.end(), {depth, other});
  if (is_transposed != on_the_right) std::swap(dims[dims.size() - 2], dims.back());
  const Sample y = g.Leaf(DTypeOf(x), dims);
  const Value matrix = is_transposed ? SwapAxes(y.value) : y.value;
  return MaybeAffine(g, g.Measure(on_the_right ? MatMul(matrix, x.value) : MatMul(x.value, matrix),
                                  DotSlack(x, y, depth)));
}

Sample Windowing(Generator& g, const Sample& x) {
  Require(RankOf(x) >= 3);
  WindowOptions options = {.padding = g.AnyOf({sluice::Padding::kValid, sluice::Padding::kSame})};
  Dims window;
  for (int axis = 2; axis < RankOf(x); ++axis) {
    window.push_back(g.AnyOf({1, 2, 3, 3, 3, 3, 5, 10}));
    options.strides.push_back(g.AnyOf({1, 1, 1, 1, 2, 3}));
    options.dilations.push_back(g.AnyOf({1, 1, 1, 1, 2, 3}));
    if (options.padding == sluice::Padding::kSame) continue;
    options.low.push_back(g.AnyOf({0, 1, 1, 4}));
    options.high.push_back(g.AnyOf({0, 1, 2}));
  }
  const int64_t taps = ElementCount(window);
  const int64_t channels = x.expected.dims().back();
  Require(taps * x.expected.size() < 500'000);
  const auto filter = [&](int64_t inputs, int64_t outputs) {
    Dims dims = window;
    dims.insert(dims.end(), {inputs, outputs});
    return g.Leaf(DTypeOf(x), dims);
  };
  switch (g.Between(0, 8)) {
    case 0:
      return g.Measure(MaxPool(x.value, window, options), x.slack);
    case 1:
      return g.Measure(AveragePool(x.value, window, options),
                       SumSlack(DTypeOf(x), taps, Magnitude(x.expected), x.slack));
    case 2:
    case 3: {
      const Sample w = filter(channels, g.AnyOf({1, 1, 1, 2}));
      return MaybeAffine(
          g, g.Measure(DepthwiseConvolution(x.value, w.value, options), DotSlack(x, w, taps)));
    }
    case 4: {
      const Sample w = filter(g.Between(1, 18), channels);
      return g.Measure(TransposedConvolution(x.value, w.value, options),
                       DotSlack(x, w, taps * channels));
    }
    case 5:
    case 6: {  // Either gradient of a convolution.
      Require(IsFloat(DTypeOf(x)));
      const auto groups = g.AnyOf<int64_t>({1, 1, channels, std::gcd(channels, int64_t{6})});
      Require(groups > 0);
      const int64_t outputs = groups > 6 ? g.Between(1, 2) : g.AnySize();
      const Sample w = filter(channels / groups, groups * outputs);
      const Value y = Convolution(x.value, w.value, options, groups);
      const Sample seed = g.Leaf(DTypeOf(x), g.Measure(y, 0).expected.dims());
      const Value loss = Sum(y * seed.value);
      if (g.OneIn(2))
        return g.Measure(Gradients(loss, {x.value})[0], DotSlack(seed, w, taps * outputs));
      return g.Measure(
          Gradients(loss, {w.value})[0],
          DotSlack(x, seed, seed.expected.size() / std::max<int64_t>(groups * outputs, 1)));
    }
    default: {
      const int64_t groups = g.OneIn(4) ? std::gcd(channels, int64_t{6}) : 1;
      const Sample w = filter(channels / groups, groups * g.AnySize());
      return MaybeAffine(g, g.Measure(Convolution(x.value, w.value, options, groups),
                                      DotSlack(x, w, taps * channels)));
    }
  }
}

// Of a step that moves elements, or of pooling. Sums of small integers are exact in any order.
Sample Differentiating(Generator& g, const Sample& x) {
  Require(IsFloat(DTypeOf(x)) && x.slack == 0 && Magnitude(x.expected) < 1e4);
  Value y;
  int64_t taps = 0;
  if (RankOf(x) >= 3 && g.OneIn(2)) {
    const Dims window(RankOf(x) - 2, g.Between(1, 3));
    const WindowOptions options = {
        .strides = Dims(window.size(), g.Between(1, 3)),
        .padding = g.AnyOf({sluice::Padding::kValid, sluice::Padding::kSame})};
    y = g.AnyOf({MaxPool, AveragePool})(x.value, window, options, {});
    taps = ElementCount(window);
  } else {
    y = g.AnyOf({Transposing, Slicing, Padding, Joining, Gathering, Selection})(g, x).value;
  }
  const Value seed = Cast(g.Leaf(kI8, g.Measure(y, 0).expected.dims()).value % 3, DTypeOf(x));
  // In f16 each share of a window is rounded.
  const double slack = SumSlack(DTypeOf(x), taps, 2, 2 * Epsilon(DTypeOf(x)));
  return g.Measure(Gradient(Sum(y * seed), x.value), taps > 0 ? slack : 0);
}

// Regions of any type and shape. Their ops are exact, and random_program_test.cc nests them.
Sample Flow(Generator& g, const Sample& x) {
  const int64_t axis = AnyAxis(g, x);
  const Value other = g.Leaf(DTypeOf(x), x.expected.dims()).value;
  const Value number = g.Leaf(Tensor(static_cast<int32_t>(g.Between(0, 3)))).value;
  const auto step = [&](Value y) { return Maximum(Reverse(y, axis), other); };
  switch (g.Between(0, 3)) {
    case 0:
      return g.Measure(
          Cond(number > 1, [&] { return step(x.value); }, [&] { return x.value; }), x.slack);
    case 1:
      return g.Measure(Switch(number, {[&] { return other; }, [&] { return step(x.value); },
                                       [&] { return x.value; }})[0],
                       x.slack);
    case 2:
      return g.Measure(While(
                           {0, x.value}, [&](Value i, Value) { return i < number; },
                           [&](Value i, Value y) { return std::tuple{i + 1, step(y)}; })[1],
                       x.slack);
    default: {
      Require(x.expected.dims()[0] <=
              200);  // The reference evaluator copies all rows in each step.
      const Dims row(x.expected.dims().begin() + 1, x.expected.dims().end());
      const Value first = g.Leaf(DTypeOf(x), row).value;
      return g.Measure(
          Scan(first, x.value, [](Value state, Value each) { return Minimum(state, each); },
               {.reverse = g.OneIn(2)}),
          x.slack);
    }
  }
}

struct Step {
  const char* name;
  Sample (*take)(Generator&, const Sample&);
  int weight;
};

constexpr auto kSteps = std::to_array<Step>({
    {"arithmetic", Arithmetic, 6},
    {"exact binary", ExactBinary, 2},
    {"division", Division, 1},
    {"unary", Unary, 3},
    {"smooth", Smooth, 2},
    {"conversion", Conversion, 2},
    {"bitcast", Reinterpretation, 1},
    {"trees", Trees, 2},
    {"dequantize", Dequantizing, 3},
    {"selection", Selection, 1},
    {"reshape", Reshaping, 3},
    {"transpose", Transposing, 3},
    {"slice", Slicing, 2},
    {"pad", Padding, 2},
    {"concat", Joining, 2},
    {"gather", Gathering, 2},
    {"scatter", Scattering, 1},
    {"reduce", Reduction, 5},
    {"softmax", Normalizing, 2},
    {"order", Ordering, 2},
    {"matmul", Product, 6},
    {"window", Windowing, 10},
    {"steep", Steep, 3},
    {"gradient", Differentiating, 4},
    {"flow", Flow, 3},
});

}  // namespace

void TakeRandomStep(Generator& generator) {
  const Sample x = generator.Recent();
  int total = 0;
  for (const Step& step : kSteps) total += step.weight;
  int64_t ticket = generator.Between(0, total - 1);
  for (const Step& step : kSteps) {
    if (ticket -= step.weight; ticket < 0)
      return generator.Keep(step.name, step.take(generator, x));
  }
}

}  // namespace sluice::testing
