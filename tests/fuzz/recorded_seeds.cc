#include <functional>

#include "frontend/control_flow.h"
#include "frontend/node_store.h"
#include "ops/activations.h"
#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/autodiff/gradients.h"
#include "ops/convolution.h"
#include "ops/data/dataset.h"
#include "ops/data/iterator.h"
#include "ops/debugging.h"
#include "ops/einsum.h"
#include "ops/image.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/random.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/sorting.h"
#include "tests/fuzz/model_seeds.h"

namespace sluice::fuzz {
namespace {

// Each is given an f32[1, 4, 4, 2].
using Recipe = Value (*)(Value);

Value Ones(Value x, const Dims& dims) {
  return x.node()->store->Constant(Tensor::Of(dims, std::vector<float>(ElementCount(dims), 1)));
}

Value Indices(Value x, const Dims& dims) {
  return x.node()->store->Constant(Tensor::Zeros(kI64, dims));
}

constexpr auto kComposites = std::to_array<Recipe>({
    [](Value x) { return Relu(Exp(x) * x - 1) / Sqrt(Abs(x) + 1); },
    [](Value x) { return Where(x > 0, x, Cast(Cast(x, kI32) / 2, kF32)); },
    [](Value x) { return Squeeze(ExpandDims(Reshape(x, {-1, 8}), 1), {1}); },
    [](Value x) { return Tile(Transpose(Flatten(x), {1, 0}), {1, 2}); },
    [](Value x) { return BroadcastTo(SwapAxes(x), {2, 4, 2, 4}) + Cast(ShapeOf(x), kF32); },
    [](Value x) { return Reverse(Slice(x, 1, {1, 4, 2}), 2); },
    [](Value x) { return Stack({Concat({x, x}, 3), Split(Tile(x, {1, 1, 1, 4}), 3, 2)[1]}); },
    [](Value x) { return Pad(x, {0, 1, 1, 0}, {0, 2, 0, 1}); },
    [](Value x) { return MirrorPad(x, {0, 1, 1, 0}, {0, 2, 0, 1}, Mirror::kReflect); },
    [](Value x) { return Gather(x, Indices(x, {1, 3}), {.axis = 2, .batch_axes = 1}); },
    [](Value x) { return Scatter(x, Indices(x, {1}), x, Combine::kAdd); },
    [](Value x) { return OneHot(ArgMax(x), 2) * x; },
    [](Value x) { return Variance(x, {1, 2}) + LogSumExp(x) + Max(x) + Prod(x) + Mean(x); },
    [](Value x) { return CumSum(x, 1, {.exclusive = true, .reverse = true}); },
    [](Value x) { return TopK(Sort(x).values, 1).values; },
    [](Value x) { return Resize(x, {3, 6}); },
    [](Value x) { return LocalResponseNormalization(DepthToSpace(SpaceToDepth(x, 2), 2)); },
    [](Value x) { return SoftmaxCrossEntropy(LogSoftmax(x), Softmax(x)); },
    [](Value x) { return LayerNormalization(x, Ones(x, {2}), Ones(x, {2})); },
    [](Value x) {
      const Value ones = Ones(x, {2});
      return BatchNormalization(x, ones, ones, ones, ones);
    },
    [](Value x) {
      return Convolution(x, Ones(x, {2, 2, 2, 3}), {.strides = {2, 1}, .padding = Padding::kSame});
    },
    [](Value x) { return DepthwiseConvolution(x, Ones(x, {2, 2, 2, 2}), {.dilations = {2, 1}}); },
    [](Value x) { return TransposedConvolution(x, Ones(x, {2, 2, 2, 2}), {.strides = {2, 2}}); },
    [](Value x) { return AveragePool(MaxPool(x, {2, 2}, {.strides = {1, 1}}), {2, 2}); },
    [](Value x) { return Einsum("abcd,abed->ace", {x, MatMul(x, Ones(x, {2, 2}))}); },
    [](Value x) { return x * RandomUniform(x) + TruncatedNormal(x); },
    [](Value x) { return Print(x, "x is"); },
    [](Value x) { return CustomGradient(Round(x), {x}, [](Value g) { return std::vector{g}; }); },
    [](Value x) { return Cond(Sum(x) > 1, [&] { return x * x; }, [&] { return -x; }); },
    [](Value x) {
      return While({x}, [](Value v) { return Sum(v) > 1; }, [](Value v) { return v / 2; })[0];
    },
    [](Value x) {
      const auto step = [](const std::vector<Value>& state, const std::vector<Value>& row) {
        return ScanStep{{state[0] + row[0]}, {state[0] * row[0]}};
      };
      return Scan(std::vector<Operand>{Ones(x, {4, 4, 2})}, std::vector{x}, step).outputs[0];
    },
});

// No API records these, but a file can name them.
constexpr auto kPrimitives = std::to_array<Recipe>({
    [](Value x) { return primitive::Broadcast(primitive::Reshape(x, {1, 32}), {2, 32}); },
    [](Value x) { return primitive::Transpose(x, {3, 0, 2, 1}); },
    [](Value x) { return primitive::Slice(x, {0, 3, 0, 0}, {1, -1, 2, 1}, {1, 4, 2, 2}); },
    [](Value x) { return primitive::Pad(x, Ones(x, {}), {0, 1, 0, 0}, {0, 0, 2, 0}); },
    [](Value x) { return primitive::Concat({x, x}, 2); },
    [](Value x) { return primitive::Windows(x, 1, 2, 1, 2); },
    [](Value x) { return primitive::OverlapAdd(x, 1, 7, 1, 1); },
    [](Value x) { return primitive::Gather(x, Indices(x, {1, 3})); },
    [](Value x) {
      const Value rows = primitive::Reshape(x, {4, 8});
      return primitive::Scatter(rows, Indices(x, {4}), rows, Combine::kAdd);
    },
    [](Value x) { return primitive::Reduce(x, Combine::kMax, {1, 3}); },
    [](Value x) { return primitive::Cumulative(primitive::Reshape(x, {4, 4, 2}), Combine::kAdd); },
    [](Value x) {
      const Value order = primitive::ArgSort(primitive::Reshape(x, {4, 8}), true);
      return Cast(primitive::ArgReduce(order, Combine::kMin, 0) +
                      primitive::Iota(*x.node()->store, 8),
                  kF32) *
             Sum(x);
    },
    [](Value x) {
      return primitive::MatMul(primitive::Reshape(x, {1, 16, 2}), Ones(x, {1, 2, 3}));
    },
    [](Value x) {
      return primitive::Convolution(x, Ones(x, {2, 2, 1, 2}), {{1, 2}, {2, 1}, {1, 0}, {0, 1}, 2});
    },
});

Graph WithState() {
  Graph graph;
  const Variable total = graph.Variable("total", Tensor::Zeros(kF32, {2, 2}));
  const Value rows = Iterator(Dataset::Range(graph, 4).Batch(2)).Next()[0];
  const Value added = Cond(
      Sum(rows) > 0, [&] { return AssignAdd(total, Ones(rows, {2, 2})); },
      [&] { return AssignRows(total, Indices(rows, {1}), Ones(rows, {1, 2})); });
  graph.set_outputs({added});
  Require(graph.AddSignature({"add", {{"rows", rows}}, {{"total", added}}}));
  return graph;
}

}  // namespace

std::vector<Graph> RecordedGraphs() {
  std::vector<Graph> graphs = {WithState()};
  const auto add = [&](Recipe recipe) {
    Graph& graph = graphs.emplace_back();
    const Value x = graph.Placeholder("x", kF32, {1, 4, 4, 2});
    const Value y = recipe(x);
    graph.set_outputs({y, Gradient(Sum(y), x)});
  };
  std::ranges::for_each(kComposites, add);
  std::ranges::for_each(kPrimitives, add);
  return graphs;
}

}  // namespace sluice::fuzz
