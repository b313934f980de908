// Sums and contractions of awkward data. Each op here is linear in each operand, so the same op on
// the operands' magnitudes gives every element a bound on its rounding from its own terms alone.
// That bound is zero for a sum of zeros, and knows nothing of an outlier that the element does not
// read.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "core/elements.h"
#include "tests/compiler/random/generator.h"
#include "tests/compiler/random/seeds.h"
#include "tests/support/device.h"

namespace sluice::testing {
namespace {

// What a few hundred roundings of f32 can come to.
constexpr double kBlockedSum = 1e-5;
// Its transforms also mix the taps of the second operand, which so counts at its largest
// throughout.
constexpr double kWinograd = 3e-5;

struct Problem {
  const char* name;
  std::vector<Dims> operands;
  std::function<Value(const std::vector<Value>&)> apply;
  double tolerance = kBlockedSum;
};

Problem AnyConvolution(Generator& g) {
  const int64_t window = g.AnyOf({3, 3, 5});
  const Dims input = {g.Between(2, 5), g.Between(11, 20), g.Between(11, 20), g.AnyOf({17, 32, 40})};
  const Dims filter = {window, window, input[3], g.AnyOf({32, 33, 48})};
  const bool is_padded = g.OneIn(2);
  const WindowOptions options = {.padding = is_padded ? Padding::kSame : Padding::kValid};
  const int64_t lost = is_padded ? 0 : window - 1;
  const Dims result = {input[0], input[1] - lost, input[2] - lost, filter[3]};
  const auto zeros = [](Value like, const Dims& dims) {
    return Graph::Of(like).Constant(Tensor::Zeros(like.dtype(), dims));
  };
  if (g.OneIn(3)) {
    return {"convolution",
            {input, filter},
            [=](const auto& v) { return Convolution(v[0], v[1], options); },
            kWinograd};
  }
  if (g.OneIn(2)) {
    return {"input gradient",
            {result, filter},
            [=](const auto& v) {
              const Value x = zeros(v[0], input);
              return Gradient(Convolution(x, v[1], options) * v[0], x);
            },
            kWinograd};
  }
  return {"filter gradient",
          {input, result},
          [=](const auto& v) {
            const Value w = zeros(v[0], filter);
            return Gradient(Convolution(v[0], w, options) * v[1], w);
          },
          kWinograd};
}

Problem AnyProduct(Generator& g) {
  const int64_t rows = g.AnyOf({1, 2, 7, 17});
  const int64_t columns = g.AnyOf({1, 2, 19});
  const int64_t depth = g.Between(500, 3'000'000 / (rows + columns));
  if (g.OneIn(2))
    return {"matmul", {{rows, depth}, {depth, columns}}, [](const auto& v) {
              return MatMul(v[0], v[1]);
            }};
  return {"transposed matmul", {{depth, rows}, {depth, columns}}, [](const auto& v) {
            return MatMul(SwapAxes(v[0]), v[1]);
          }};
}

Problem AnyReduction(Generator& g) {
  const int64_t kept = g.AnyOf({1, 3, 15, 16, 40});
  const int64_t terms = g.Between(500, 3'000'000 / kept);
  const int64_t run = g.AnyOf({2, 5, 70});
  switch (g.Between(0, 4)) {
    case 0:
      return {"rows", {{kept, terms}}, [](const auto& v) { return Sum(v[0], 1); }};
    case 1:
      return {"columns", {{terms, kept}}, [](const auto& v) { return Mean(v[0], 0); }};
    case 2:
      return {
          "two axes", {{terms / run, kept, run}}, [](const auto& v) { return Sum(v[0], {0, 2}); }};
    case 3:
      return {"running rows", {{kept, terms}}, [](const auto& v) { return CumSum(v[0], 1); }};
    default:
      return {"running columns", {{terms, kept}}, [](const auto& v) { return CumSum(v[0], 0); }};
  }
}

// Most updates go to a few rows.
Problem AnyScatter(Generator& g) {
  const int64_t rows = g.AnyOf({1, 5, 300, 30'000});
  const int64_t width = g.AnyOf({1, 3, 8, 37});
  std::vector<int64_t> indices(g.Between(2, 20'000));
  for (int64_t& index : indices)
    index = g.Between(0, g.OneIn(4) ? rows - 1 : std::min<int64_t>(rows - 1, 2));
  return {"scatter", {{rows, width}, {std::ssize(indices), width}}, [=](const auto& v) {
            return Scatter(v[0], Tensor::Vector(indices), v[1], Combine::kAdd);
          }};
}

std::vector<double> EvenElements(Generator& g, int64_t count, double scale) {
  const double offset = g.OneIn(3) ? g.AnyOf({1.0, 1000.0}) : 0;
  const double spread = offset != 0 && g.OneIn(2) ? 0 : 1;
  std::vector<double> elements(count);
  for (double& x : elements)
    x = scale * (offset + (spread * static_cast<double>(g.Between(-9973, 9973)) / 9973));
  return elements;
}

// Adds a stretch of zeros, or a few outliers.
void Disturb(Generator& g, std::vector<double>& elements, double outlier) {
  const auto anywhere = [&] { return g.Between(0, std::ssize(elements) - 1); };
  if (g.OneIn(3)) {
    const auto [from, to] = std::minmax({anywhere(), anywhere()});
    std::fill(elements.begin() + from, elements.begin() + to, 0);
  }
  for (int64_t count = g.Between(0, 3); count > 0; --count)
    elements[anywhere()] = g.AnyOf<double>({outlier, -outlier, outlier / 1000, INFINITY, NAN});
}

Tensor Evaluate(const Problem& problem, const std::vector<Tensor>& operands,
                const SessionOptions& options) {
  Graph graph;
  std::vector<Value> values;
  std::vector<Feed> feeds;
  for (const Tensor& operand : operands) {
    values.push_back(graph.Placeholder("operand", operand.dtype(), operand.dims()));
    feeds.push_back({values.back(), operand});
  }
  const Value result = problem.apply(values);
  return Session(graph, options).Run(feeds, {result}).value()[0];
}

void ExpectWithinOwnRounding(Generator& g, const Problem& problem) {
  const DType dtype = g.OneIn(5) ? kF16 : kF32;
  SCOPED_TRACE(problem.name);
  std::vector<Tensor> operands;
  std::vector<Tensor> wide;
  std::vector<Tensor> magnitudes;
  for (const Dims& dims : problem.operands) {
    std::vector<double> elements = EvenElements(g, ElementCount(dims), dtype == kF16 ? 1e-4 : 0.1);
    if (operands.empty()) Disturb(g, elements, dtype == kF16 ? 100 : 1e9);
    operands.push_back(FromElements(dtype, dims, elements));
    wide.push_back(operands.back().Cast(kF64));
    elements = Elements<double>(wide.back());
    for (double& x : elements) x = std::abs(x);
    if (problem.tolerance == kWinograd && operands.size() == 2)
      std::ranges::fill(elements, std::ranges::max(elements));
    magnitudes.push_back(FromElements(kF64, dims, elements));
  }
  const SessionOptions reference = {.engine = Engine::kReference};
  const std::vector<double> exact = Elements<double>(Evaluate(problem, wide, reference));
  const std::vector<double> sizes = Elements<double>(Evaluate(problem, magnitudes, reference));
  // The narrowest vectors are the surest to choose Winograd's form.
  const char* cpu = g.OneIn(2) ? "" : kBaselineCpu;
  const std::vector<double> found = Elements<double>(
      Evaluate(problem, operands, {.threads = 2, .cpu = cpu, .device = DeviceUnderTest()}));
  for (size_t i = 0; i < exact.size(); ++i) {
    if (!std::isfinite(exact[i])) {
      ASSERT_TRUE(std::isnan(exact[i]) ? std::isnan(found[i]) : found[i] == exact[i])
          << "element " << i << " is " << found[i];
      continue;
    }
    // A result in f16 is rounded once more, perhaps to a subnormal number.
    const double last_rounding =
        dtype == kF16 && sizes[i] > 0 ? (Epsilon(kF16) * std::abs(exact[i])) + 0x1p-24 : 0;
    if (dtype == kF16 && std::abs(exact[i]) > 6e4) continue;
    ASSERT_NEAR(found[i], exact[i], (problem.tolerance * sizes[i]) + last_rounding)
        << "element " << i << " of operands " << operands[0].type() << ", "
        << operands.back().type();
  }
}

void ForEachSeed(uint64_t count, Problem (*draw)(Generator&)) {
  for (const uint64_t seed : Seeds(0, count)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Generator generator(seed);
    ExpectWithinOwnRounding(generator, draw(generator));
  }
}

TEST(Accuracy, OfConvolutionsAndTheirGradients) { ForEachSeed(90, AnyConvolution); }
TEST(Accuracy, OfDeepProducts) { ForEachSeed(40, AnyProduct); }
TEST(Accuracy, OfLongSums) { ForEachSeed(50, AnyReduction); }
TEST(Accuracy, OfScatteredSums) { ForEachSeed(50, AnyScatter); }

}  // namespace
}  // namespace sluice::testing
