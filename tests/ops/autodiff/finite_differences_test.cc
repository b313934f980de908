// Every gradient rule, in generated code, against central differences in f64.

#include <functional>
#include <random>
#include <set>

#include "absl/strings/match.h"
#include "frontend/op_def.h"
#include "ops/primitives/dequantize.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using Inputs = std::vector<Value>;

struct GradientCase {
  std::string name;
  std::vector<Dims> shapes;
  std::function<Value(const Inputs&)> build;  // The inputs are in (0.15, 0.85).
  bool has_loop = false;
};

using UnaryOp = Value (*)(Value, Location);
using BinaryOp = Value (*)(Operand, Operand, Location);

void AddElementwise(std::vector<GradientCase>& cases) {
  const std::vector<std::pair<const char*, UnaryOp>> positive = {
      {"Sqrt", Sqrt}, {"Log", Log}, {"Rsqrt", Rsqrt}};
  const std::vector<std::pair<const char*, UnaryOp>> either_sign = {
      {"Neg", Neg},   {"Abs", Abs},          {"Exp", Exp},   {"Expm1", Expm1}, {"Log1p", Log1p},
      {"Sin", Sin},   {"Cos", Cos},          {"Tan", Tan},   {"Asin", Asin},   {"Acos", Acos},
      {"Atan", Atan}, {"Sinh", Sinh},        {"Cosh", Cosh}, {"Tanh", Tanh},   {"Sigmoid", Sigmoid},
      {"Erf", Erf},   {"Erfc", Erfc},        {"Relu", Relu}, {"Elu", Elu},     {"Selu", Selu},
      {"Gelu", Gelu}, {"Softplus", Softplus}};
  const std::vector<std::pair<const char*, BinaryOp>> binary = {
      {"Add", Add}, {"Sub", Sub},     {"Mul", Mul},         {"Div", Div},        {"Rem", Rem},
      {"Pow", Pow}, {"Atan2", Atan2}, {"Maximum", Maximum}, {"Minimum", Minimum}};
  for (const auto& [name, op] : positive)
    cases.push_back({name, {{5}}, [op](const Inputs& x) { return op(x[0], {}); }});
  for (const auto& [name, op] : either_sign)
    cases.push_back({name, {{7}}, [op](const Inputs& x) { return op((x[0] * 2) - 1, {}); }});
  // Alone, these would be refused as having no gradient.
  const std::vector<std::pair<const char*, UnaryOp>> flat = {
      {"Floor", Floor}, {"Ceil", Ceil}, {"Round", Round}};
  for (const auto& [name, op] : flat)
    cases.push_back({name, {{7}}, [op](const Inputs& x) { return x[0] * op((x[0] * 2) - 1, {}); }});
  for (const auto& [name, op] : binary)
    cases.push_back(
        {name, {{2, 1, 3}, {4, 1}}, [op](const Inputs& x) { return op(x[0], x[1], {}); }});
  cases.push_back(
      {"Where", {{2, 3}, {3}}, [](const Inputs& x) { return Where(x[0] > 0.5, x[0], x[1]); }});
  cases.push_back({"Cast", {{4}}, [](const Inputs& x) {
                     return Cast(x[0], kF64) * Cast(Cast(x[0] * 3, kI32), kF64);
                   }});
  cases.push_back({"SoftplusAtZero", {{3}}, [](const Inputs& x) {
                     return Softplus(x[0] * 0) + Softplus(x[0] - Reverse(x[0], 0));
                   }});
}

void AddLayouts(std::vector<GradientCase>& cases) {
  const Tensor rows = Ints({2, 0, 2});
  cases.insert(
      cases.end(),
      {
          {"Transpose",
           {{2, 3, 4}},
           [](const Inputs& x) { return Reshape(Transpose(x[0], {1, 2, 0}), {6, 4}); }},
          {"Tile", {{2, 3}}, [](const Inputs& x) { return Tile(x[0], {2, 2}); }},
          {"Slice",
           {{7, 8}},
           [](const Inputs& x) { return Slice(Slice(x[0], 0, {1, 7, 2}), 1, {6, 0, -3}); }},
          {"Pad", {{2, 3}, {}}, [](const Inputs& x) { return Pad(x[0], {1, 0}, {2, 1}, x[1]); }},
          {"MirrorPad",
           {{4}},
           [](const Inputs& x) { return MirrorPad(x[0], {2}, {1}, Mirror::kReflect); }},
          {"Concat",
           {{2, 3}, {2, 1}, {2, 0}},
           [](const Inputs& x) { return Concat({x[0], x[1], x[2], x[0]}, 1); }},
          {"Split",
           {{2, 6}},
           [](const Inputs& x) {
             const std::vector<Value> parts = Split(x[0], 1, 3);
             return (parts[2] * parts[0]) + Tanh(parts[1]);
           }},
          {"Gather", {{2, 3, 2}}, [=](const Inputs& x) { return Gather(x[0], rows, {.axis = 1}); }},
          {"GatherTwice",
           {{9, 2}},
           [=](const Inputs& x) { return Gather(x[0], rows) * Gather(x[0], Ints({1, 2, 8})); }},
          {"TopK", {{2, 5}}, [](const Inputs& x) { return TopK(x[0], 2).values; }},
      });
  for (const Combine combine :
       {Combine::kReplace, Combine::kAdd, Combine::kMul, Combine::kMax, Combine::kMin}) {
    cases.push_back({"Scatter" + std::to_string(static_cast<int>(combine)),
                     {{4, 2}, {3, 2}},
                     [=](const Inputs& x) { return Scatter(x[0], rows, x[1], combine); }});
  }
}

void AddReductions(std::vector<GradientCase>& cases) {
  const Tensor with_zeros = Floats({1, 0, 1, 1, 0}).Cast(kF64);
  cases.insert(
      cases.end(),
      {
          {"Sum", {{2, 3, 4}}, [](const Inputs& x) { return Square(Sum(x[0], {0, 2})); }},
          {"Prod", {{2, 3, 2}}, [](const Inputs& x) { return Prod(x[0], {0, 1}); }},
          {"MaxAndMin", {{3, 4}}, [](const Inputs& x) { return Max(x[0], 1) * Min(x[0]); }},
          {"Variance",
           {{3, 4}},
           [](const Inputs& x) { return Variance(x[0], 0) + LogSumExp(x[0], 0); }},
          {"CumSum",
           {{2, 4}},
           [](const Inputs& x) { return CumSum(x[0], 1, {.exclusive = true, .reverse = true}); }},
          {"CumProd",
           {{2, 5}},
           [=](const Inputs& x) { return CumProd(x[0], 1) + CumProd(x[0] * with_zeros, 1); }},
          {"Softmax", {{2, 5}}, [](const Inputs& x) { return Softmax(x[0]); }},
          {"CrossEntropy",
           {{3, 4}},
           [](const Inputs& x) { return SoftmaxCrossEntropy(x[0], Ints({3, 0, 1})); }},
          {"LayerNorm",
           {{2, 5}, {5}, {5}},
           [](const Inputs& x) { return LayerNormalization(x[0], x[1], x[2]); }},
          {"MaxPool",
           {{1, 5, 4, 2}},
           [](const Inputs& x) {
             return MaxPool(x[0], {3, 2}, {.strides = {2}, .padding = Padding::kSame});
           }},
          {"PoolGradient",
           {{2, 5, 2}},
           [](const Inputs& x) {
             return Gradients(Sum(Square(AveragePool(x[0], {3}, {.strides = {1}}))), {x[0]})[0];
           }},
          {"AveragePool",
           {{2, 5, 2}},
           [](const Inputs& x) { return AveragePool(x[0], {3}, {.padding = Padding::kSame}); }},
      });
}

void AddContractions(std::vector<GradientCase>& cases) {
  const auto convolution = [&](const char* name, const Dims& x, const Dims& filter,
                               const WindowOptions& options, int64_t groups) {
    cases.push_back({name, {x, filter}, [=](const Inputs& in) {
                       return Convolution(in[0], in[1], options, groups);
                     }});
  };
  convolution("ConvolutionSame", {1, 4, 3, 8}, {3, 2, 8, 2}, {.padding = Padding::kSame}, 1);
  convolution("ConvolutionDilatedAndOverPadded", {1, 7, 8}, {2, 8, 3},
              {.dilations = {2}, .low = {4}, .high = {1}}, 1);
  convolution("ConvolutionStrided", {2, 6, 5, 2}, {3, 3, 2, 3},
              {.strides = {2, 3}, .low = {1, 0}, .high = {0, 2}}, 1);
  convolution("ConvolutionGrouped", {1, 5, 8}, {2, 4, 6}, {}, 2);
  convolution("ConvolutionGroupedStrided", {2, 7, 4}, {3, 2, 6}, {.strides = {2}, .dilations = {2}},
              2);
  convolution("Depthwise", {1, 3, 4, 8}, {3, 3, 1, 8}, {.padding = Padding::kSame}, 8);
  convolution("DepthwiseStrided", {2, 5, 4, 2}, {2, 3, 1, 4},
              {.strides = {2}, .padding = Padding::kSame}, 2);
  cases.insert(
      cases.end(),
      {
          {"MatMul", {{2, 1, 3, 4}, {2, 4, 2}}, [](const Inputs& x) { return MatMul(x[0], x[1]); }},
          {"FilterGradient",
           {{2, 5, 4}, {2, 2, 6}},
           [](const Inputs& x) {
             const Value y = Convolution(x[0], x[1], {.strides = {2}, .low = {1}}, 2);
             return Gradients(Sum(Square(y)), {x[1]})[0];
           }},
          {"Transposed",
           {{1, 3, 2, 2}, {3, 3, 2, 2}},
           [](const Inputs& x) {
             return TransposedConvolution(x[0], x[1], {.strides = {2}, .padding = Padding::kSame});
           }},
      });
}

// Far from singular, and positive definite.
Value Heavy(Value x) { return x + Floats({3, 3}, {3, 0, 0, 0, 3, 0, 0, 0, 3}).Cast(kF64); }

void AddMatrices(std::vector<GradientCase>& cases) {
  cases.insert(
      cases.end(),
      {
          {"Triangles",
           {{2, 3, 4}},
           [](const Inputs& x) { return LowerTriangle(x[0], 1) * UpperTriangle(x[0], -1); }},
          {"Cholesky", {{2, 3, 3}}, [](const Inputs& x) { return Cholesky(Heavy(x[0])); }, true},
          {"Solve",
           {{2, 3, 3}, {3, 2}},
           [](const Inputs& x) { return Solve(Heavy(x[0]), x[1]); },
           true},
          {"TriangularSolve",
           {{3, 3}, {2, 3, 2}},
           [](const Inputs& x) {
             return TriangularSolve(Heavy(x[0]), x[1]) +
                    TriangularSolve(Heavy(x[0]), x[1], Triangle::kUpper);
           },
           true},
          {"Inverse", {{3, 3}}, [](const Inputs& x) { return Inverse(Heavy(x[0])); }, true},
          {"Determinants",
           {{2, 3, 3}},
           [](const Inputs& x) { return Determinant(x[0]) + LogDeterminant(Heavy(x[0])).log; },
           true},
      });
}

void AddRunTimeShapes(std::vector<GradientCase>& cases) {
  const Tensor along = Ints({2, 2}, {2, 0, 1, 1});
  const auto one = [](Value x) { return Cast(Max(x) + 1, kI64); };
  cases.insert(
      cases.end(),
      {
          {"ReshapeAndBroadcastToValues",
           {{2, 3}, {3}},
           [](const Inputs& x) {
             return Reshape(x[0], {SizeAlong(x[0], 1), 2}) *
                    SwapAxes(BroadcastTo(x[1], {SizeAlong(x[0], 0), 3}));
           }},
          {"SplitBySizes",
           {{2, 5}},
           [](const Inputs& x) {
             const std::vector<Value> parts = Split(x[0], 1, {1, -1, 2});
             return parts[0] * parts[1] * Sin(parts[2]);
           }},
          {"DynamicSlice",
           {{2, 5}},
           [=](const Inputs& x) { return DynamicSlice(x[0], 1, one(x[0]), 3); }},
          {"DynamicUpdateSlice",
           {{2, 5}, {2, 2}},
           [=](const Inputs& x) { return DynamicUpdateSlice(x[0], 1, one(x[0]), x[1]); }},
          {"ScatterOnAnAxis",
           {{2, 4}, {2, 3}},
           [](const Inputs& x) {
             return Scatter(x[0], Ints({3, 0, 3}), x[1], {.axis = 1, .combine = Combine::kAdd});
           }},
          {"GatherAlong", {{2, 3}}, [=](const Inputs& x) { return GatherAlong(x[0], along, 1); }},
          {"ScatterAlong",
           {{2, 3}, {2, 2}},
           [=](const Inputs& x) {
             return ScatterAlong(x[0], along, x[1], {.axis = 1, .combine = Combine::kAdd});
           }},
          {"BooleanMask",
           {{5, 2}},
           [](const Inputs& x) { return Sum(Square(BooleanMask(x[0], Mean(x[0], 1) > 0.5)), 0); }},
          {"Unique",
           {{5}},
           [](const Inputs& x) { return Sum(CumSum(Square(Unique(x[0]).values), 0)); }},
      });
}

const CustomOp kProduct("test.Product",
                        {.type_rule = [](absl::Span<const TensorType> inputs) { return inputs[0]; },
                         .kernel =
                             [](absl::Span<const Tensor> inputs, Tensor& result) {
                               std::ranges::transform(
                                   inputs[0].data<double>(), inputs[1].data<double>(),
                                   result.mutable_data<double>().begin(), std::multiplies());
                               return absl::OkStatus();
                             },
                         .gradient =
                             [](const Inputs& inputs, Value, Value gradient) {
                               return Inputs{kProduct({gradient, inputs[1]}),
                                             kProduct({gradient, inputs[0]})};
                             }});

void AddModelParts(std::vector<GradientCase>& cases) {
  cases.insert(
      cases.end(),
      {
          {"TanhGelu", {{7}}, [](const Inputs& x) { return TanhGelu((x[0] * 4) - 2); }},
          {"RmsNorm", {{2, 5}, {5}}, [](const Inputs& x) { return RmsNormalization(x[0], x[1]); }},
          {"GroupNorm",
           {{2, 3, 4}, {4}, {4}},
           [](const Inputs& x) { return GroupNormalization(x[0], 2, x[1], x[2]); }},
          {"Rotary",
           {{2, 3, 4}},
           [](const Inputs& x) {
             const Value at = Positions(x[0], 1);
             return RotaryEmbedding(x[0], at) * RotaryEmbedding(x[0], at, {.interleaved = true});
           }},
          {"GroupedHeads",
           {{1, 4, 2, 2}, {1, 2, 3, 2}, {1, 2, 3, 2}},
           [](const Inputs& x) { return Attention(x[0], x[1], x[2]); }},
          {"IgnoredLabel",
           {{3, 4}},
           [](const Inputs& x) {
             return MeanSoftmaxCrossEntropy(x[0], Ints({3, -100, 1}), {.ignored_label = -100});
           }},
          {"Dequantize",
           {{2, 3}, {2, 3}},
           [](const Inputs& x) {
             return primitive::Dequantize(Graph::Of(x[0]).Constant(Counting({2, 3, 2}, kU8)), x[0],
                                          x[1], {4});
           }},
          {"CustomOp", {{4}, {4}}, [](const Inputs& x) { return kProduct({Sin(x[0]), x[1]}); }},
          {"Jvp",
           {{2, 3}, {2, 3}},
           [](const Inputs& x) { return Jvp(Softmax(Square(x[0])), {x[0]}, {x[1]}); }},
          {"Vmap",
           {{3, 2, 2}, {2, 4}},
           [](const Inputs& x) {
             return Vmap(x[0], [&](Value each) { return Max(Tanh(MatMul(each, x[1])), 0); });
           }},
          {"Recompute",
           {{2, 3}, {3, 3}},
           [](const Inputs& x) {
             return Recompute(Sin(x[0]), [&](Value h) { return Tanh(MatMul(h, x[1])) * h; });
           }},
      });
  for (const Sampling sampling : {Sampling::kLinear, Sampling::kCubic}) {
    cases.push_back(
        {"GridSample" + std::to_string(static_cast<int>(sampling)),
         {{1, 3, 4, 2}, {1, 2, 2, 2}},
         [=](const Inputs& x) { return GridSample(x[0], (x[1] * 3) - 1.5, {sampling}); }});
  }
}

// The trip count depends on the data.
Value Grow(Value start, Value rate) {
  return While(
      {start}, [](Value x) { return Sum(x) < 9; },
      [&](Value x) { return (x * (1 + rate)) + Sin(x) * 0.1; })[0];
}

void AddControlFlow(std::vector<GradientCase>& cases) {
  const auto cond = [](Value holds, const Inputs& x) {
    return Cond(holds, [&] { return Exp(x[0]) * x[1]; }, [&] { return x[0]; });
  };
  cases.insert(
      cases.end(),
      {
          {"CondTaken", {{3}, {}}, [=](const Inputs& x) { return cond(x[1] > 0, x); }},
          {"CondNotTaken", {{3}, {}}, [=](const Inputs& x) { return cond(x[1] < 0, x); }},
          {"Switch",
           {{3}, {}},
           [](const Inputs& x) {
             return Switch(Cast(x[1] + 1, kI32),
                           {[&] { return x[0]; }, [&] { return Log(x[0] * x[1]); },
                            [&] { return -x[0]; }})[0];
           }},
          {"While", {{3}, {}}, [](const Inputs& x) { return Grow(x[0], x[1]); }, true},
          {"WhileThatNeverRuns",
           {{3}, {}},
           [](const Inputs& x) { return Grow(x[0] + 9, x[1]); },
           true},
          {"WhileThatSwaps",
           {{2}, {2}},
           [](const Inputs& x) {
             return While(
                 {0, x[0], x[1]}, [](Value i, Value, Value) { return i < 5; },
                 [](Value i, Value a, Value b) {
                   return std::tuple{i + 1, b, Tanh(a * b) + a};
                 })[1];
           },
           true},
          {"WhileInCond",
           {{2}, {}},
           [](const Inputs& x) {
             return Cond(x[1] > 0, [&] { return Grow(x[0], x[1]); }, [&] { return x[0]; });
           },
           true},
          {"CondAndWhileInScan",
           {{4, 2}, {}},
           [](const Inputs& x) {
             return Scan(x[1], x[0], [&](Value state, Value row) {
               return Cond(
                   Sum(row) > 1, [&] { return Mean(Grow(row, state)) * 0.1; },
                   [&] { return Sigmoid(state * x[1]); });
             });
           },
           true},
          {"WhileThatFillsRows",
           {{5, 2}},
           [](const Inputs& x) {
             return While(
                 {0, x[0]}, [](Value i, Value) { return i < 4; },
                 [](Value i, Value rows) {
                   const Value at = ExpandDims(i, 0);
                   return std::tuple{
                       i + 1, Scatter(rows, at + 1, Tanh(Gather(rows, at)) * Gather(rows, at + 1))};
                 })[1];
           },
           true},
          {"RecurrentCell",
           {{4, 2, 3}, {3, 3}, {2, 3}},
           [](const Inputs& x) {
             return Scan(x[2], x[0],
                         [&](Value h, Value input) { return Tanh(MatMul(h, x[1]) + input); },
                         {.reverse = true});
           },
           true},
          {"MapInMap",
           {{2, 3}, {}},
           [](const Inputs& x) {
             return Map(x[0], [&](Value row) {
               return Map(row, [&](Value element) { return Sin(element * x[1]) * Sum(row); });
             });
           },
           true},
      });
}

std::vector<GradientCase> AllCases() {
  std::vector<GradientCase> cases;
  for (const auto add : {AddElementwise, AddLayouts, AddReductions, AddContractions, AddMatrices,
                         AddRunTimeShapes, AddModelParts, AddControlFlow})
    add(cases);
  return cases;
}

class Experiment {
 public:
  explicit Experiment(const GradientCase& subject) {
    for (const Dims& dims : subject.shapes) {
      inputs_.push_back(graph_.Placeholder("x", kF64, dims));
      feeds_.push_back({inputs_.back(), Random(dims)});
    }
    result_ = subject.build(inputs_);
  }

  // A scalar in which each element of the result has a weight of its own.
  Value Loss() { return Sum(Weighted(result_)); }

  // The same, from all the gradients of `loss`.
  Value OfGradients(Value loss) {
    for (const Value gradient : Gradients(loss, inputs_)) loss += Sum(Weighted(gradient));
    return loss;
  }

  void ExpectGradientsMatch(Value loss) {
    const std::vector<Value> gradients = Gradients(loss, inputs_);
    const Fetched found = Unwrap(
        Session(graph_).Run(feeds_, std::vector<Endpoint>(gradients.begin(), gradients.end())));
    const Session reference(graph_, {.threads = 1, .engine = Engine::kReference});
    for (size_t input = 0; input < feeds_.size(); ++input) {
      ASSERT_EQ(found[input].type(), feeds_[input].tensor.type());
      for (int64_t i = 0; i < found[input].size(); ++i) {
        const auto at = [&](double shift) {
          std::vector<Feed> feeds = feeds_;
          feeds[input].tensor.mutable_data<double>()[i] += shift;
          return Unwrap(reference.Run(feeds, {loss}))[0].item<double>();
        };
        const double slope = (at(kStep) - at(-kStep)) / (2 * kStep);
        EXPECT_NEAR(found[input].data<double>()[i], slope, 1e-6 * (1 + std::abs(slope)))
            << "input " << input << ", element " << i;
      }
    }
  }

  std::string Primitives() {
    std::vector<FeedShape> shapes;
    for (const Value input : inputs_) shapes.push_back({input});
    const absl::StatusOr<std::string> text = Session(graph_).Emit("primitives", shapes, {result_});
    return FailsWith(text, "unsupported-dynamic-shape") ? "" : Unwrap(text);
  }

 private:
  static constexpr double kStep = 1e-6;

  Value Weighted(Value value) { return value * Random(value.shape().sizes()); }

  Tensor Random(const Dims& dims) {
    Tensor tensor = Tensor::Zeros(kF64, dims);
    for (double& element : tensor.mutable_data<double>())
      element = 0.15 + (0.7 * static_cast<double>(random_()) / std::mt19937::max());
    return tensor;
  }

  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): the cases must repeat.
  Graph graph_;
  Inputs inputs_;
  std::vector<Feed> feeds_;
  Value result_;
};

using FiniteDifferences = testing::TestWithParam<GradientCase>;

TEST_P(FiniteDifferences, MatchFirstAndSecondDerivatives) {
  Experiment experiment(GetParam());
  const Value loss = experiment.Loss();
  experiment.ExpectGradientsMatch(loss);
  if (!GetParam().has_loop)
    experiment.ExpectGradientsMatch(experiment.OfGradients(Square(loss) * 0.1));
}

INSTANTIATE_TEST_SUITE_P(, FiniteDifferences, testing::ValuesIn(AllCases()),
                         [](const auto& info) { return info.param.name; });

TEST(GradientRules, CoverEveryPrimitiveFromFloatsToFloatsAndAreAllTested) {
  const std::set<std::string> never_floats_to_floats = {
      "and",        "arg_reduce", "arg_sort", "assert", "constant", "equal",    "iota",  "less",
      "less_equal", "not_equal",  "or",       "print",  "size",     "threefry", "top_k", "xor"};
  std::string tested;
  for (const GradientCase& each : AllCases()) tested += Experiment(each).Primitives();
  for (const OpDef* op : RegisteredOps()) {
    if (!op->evaluate || never_floats_to_floats.contains(op->name)) continue;
    if (op->name == "tree_ensemble") continue;  // Its only floats are constants.
    EXPECT_TRUE(op->gradient) << op->name << " has no rule";
    if (op->name == "bitcast") continue;     // It is a step function.
    if (op->name == "all_reduce") continue;  // It takes two processes: see tests/train.
    EXPECT_TRUE(absl::StrContains(tested, "sluice." + op->name + " ") ||
                absl::StrContains(tested, "sluice.math \"" + op->name + "\""))
        << op->name << " is in no case";
  }
}

}  // namespace
}  // namespace sluice
