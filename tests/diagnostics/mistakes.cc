// Makes the mistake that its argument names, and prints the diagnostic. With no argument it lists
// them. It is a user's program, built optimised, so that the callers shown are what a user gets.
// The golden files hold its line numbers: add to the end, and keep each node on one line.

#include <iostream>
#include <map>

#include "sluice/sluice.h"
#include "tests/diagnostics/math.h"

namespace {

using sluice::Graph;
using sluice::kF32;
using sluice::kI32;
using sluice::Session;
using sluice::Tensor;
using sluice::Value;

absl::Status Run(const Graph& graph, absl::Span<const sluice::Feed> feeds,
                 absl::Span<const sluice::Endpoint> fetches) {
  return Session(graph).Run(feeds, fetches).status();
}

[[gnu::always_inline]] inline Value Dropout(Graph& graph, Value x) {
  const Value keep = graph.Placeholder("keep", kF32, {});
  return x * keep;
}

[[gnu::always_inline]] inline Value InlinedBlock(Graph& graph, Value x) {
  const sluice::Scope scope(graph, "block");
  return Relu(Dropout(graph, x));
}

[[gnu::noinline]] Value Network(Graph& graph, Value x) {
  x = InlinedBlock(graph, x);
  for (int layer = 0; layer < 5; ++layer) x = Tanh(x);
  return x + 1;
}

absl::Status MissingFeeds() {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {"batch", 4});
  const Value labels = graph.Placeholder("labels", kI32, {"batch"});
  const Value spare = graph.Placeholder("spare", kI32, {"batch"});
  graph.Placeholder("never_needed", kF32, {});
  const Value logits = Network(graph, images);
  const Value loss = Mean(SoftmaxCrossEntropy(logits, labels)).Named("loss");
  return Run(graph, {{images, Tensor::Zeros(kF32, {2, 4})}, {spare, Tensor::Zeros(kI32, {2})}},
             {loss});
}

absl::Status WrongShapeAndType() {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {"batch", 784});
  const Value mask = graph.Placeholder("mask", kF32, {"batch", 1});
  const Value gain = graph.Placeholder("gain", kF32, {});
  return Run(graph,
             {{images, Tensor::Zeros(kF32, {2, 613})}, {mask, Tensor::Zeros(kF32, {2})}, {gain, 2}},
             {images * mask * gain});
}

absl::Status NamedDimensions() {
  Graph graph;
  const Value logits = graph.Placeholder("logits", kF32, {"batch", 10});
  const Value labels = graph.Placeholder("labels", kI32, {"batch"});
  return Run(graph, {{logits, Tensor::Zeros(kF32, {32, 10})}, {labels, Tensor::Zeros(kI32, {31})}},
             {SoftmaxCrossEntropy(logits, labels)});
}

absl::Status MisspeltNames() {
  Graph graph;
  const Value features = graph.Placeholder("features", kF32, {3});
  const sluice::Scope scope(graph, "head");
  Softmax(features).Named("probabilities");
  return Run(graph, {{"faetures", Tensor::Zeros(kF32, {3})}, {"rate", 1.0F}},
             {"head/probabilites", "probabilities", "head/probabilities:1"});
}

[[gnu::noinline]] Value Embed(Value ids) {
  const sluice::Scope scope(ids, "embedding");
  return Gather(Tensor::Zeros(kF32, {137, 8}), ids);
}

absl::Status IndexOutOfRange() {
  Graph graph;
  const Value ids = graph.Placeholder("ids", kI32, {"batch", 2});
  const Value vectors = Embed(ids);
  return Run(graph, {{ids, Tensor::Of<int32_t>({2, 2}, {1, 136, 4096, 0})}}, {Sum(vectors)});
}

// Its own frame is gone by the time that the node is made.
[[gnu::noinline]] Value TailCall(Value x) { return Sqrt(x); }

absl::Status BadNodes() {
  Graph graph;
  const Value counts = graph.Placeholder("counts", kI32, {2, 3});
  const Value roots = TailCall(counts);
  const Value product = MatMul(counts, counts);
  const Value halves = counts * 0.5;
  return Run(graph, {{counts, Tensor::Zeros(kI32, {2, 3})}}, {Relu(roots), product, halves});
}

absl::Status ShapeKnownOnlyWhenFed() {
  Graph graph;
  const Value a = graph.Placeholder("a", kF32, {"rows"});
  const Value b = graph.Placeholder("b", kF32, {"columns"});
  const Value sum = a + b;
  return Run(graph, {{a, Tensor::Zeros(kF32, {2})}, {b, Tensor::Zeros(kF32, {3})}}, {Exp(sum)});
}

absl::Status DivisionByZero() {
  Graph graph;
  const Value parts = graph.Placeholder("parts", kI32, {2});
  const Value share = 100 / parts;
  return Run(graph, {{parts, Tensor::Vector<int32_t>({4, 0})}}, {share});
}

absl::Status HelpersInAnotherFile() {
  Graph graph;
  const Value counts = graph.Placeholder("counts", kI32, {});
  const Value half = Halve(counts);
  const Value squashed = Squash(counts);
  return Run(graph, {{counts, 1}}, {half, squashed});
}

absl::Status ControlFlow() {
  Graph graph;
  const Value x = graph.Constant(Tensor::Zeros(kF32, {2}));
  Value inner;
  const auto doubled = [&] { return inner = x * 2; };
  const auto rounded = [&] { return Cast(x, kI32); };
  const Value either = Cond(Sum(x) > 0, doubled, rounded);
  const auto is_large = [](Value carried) { return Sum(carried) > 1; };
  const auto shrink = [](Value carried) { return Mean(carried); };
  const Value last = sluice::While({x}, is_large, shrink)[0];
  const Value escaped = inner + 1;
  return Run(graph, {}, {either, last, escaped});
}

absl::Status UnorderedWrites() {
  Graph graph;
  const sluice::Variable count = graph.Variable("count", 0);
  const Value added = AssignAdd(count, 1);
  const Value cleared = Assign(count, 0);
  return Run(graph, {}, {added, cleared});
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, absl::Status (*)()> mistakes = {
      {"missing_feeds", MissingFeeds},
      {"wrong_shape_and_type", WrongShapeAndType},
      {"named_dimensions", NamedDimensions},
      {"misspelt_names", MisspeltNames},
      {"index_out_of_range", IndexOutOfRange},
      {"bad_nodes", BadNodes},
      {"control_flow", ControlFlow},
      {"unordered_writes", UnorderedWrites},
      {"shape_known_only_when_fed", ShapeKnownOnlyWhenFed},
      {"division_by_zero", DivisionByZero},
      {"helpers_in_another_file", HelpersInAnotherFile},
  };
  if (argc < 2) {
    for (const auto& [name, mistake] : mistakes) std::cout << name << "\n";
    return 0;
  }
  const absl::Status status = mistakes.at(argv[1])();
  std::cout << status.message();
  return status.ok() ? 1 : 0;
}
