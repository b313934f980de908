// Mistakes in how a graph is built.

#include "tests/diagnostics/math.h"
#include "tests/diagnostics/mistakes.h"

namespace {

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
  const Value last = While({x}, is_large, shrink)[0];
  const Value escaped = inner + 1;
  return Run(graph, {}, {either, last, escaped});
}

absl::Status UnorderedWrites() {
  Graph graph;
  const Variable count = graph.Variable("count", 0);
  const Value added = AssignAdd(count, 1);
  const Value cleared = Assign(count, 0);
  return Run(graph, {}, {added, cleared});
}

absl::Status LossWouldBroadcast() {
  Graph graph;
  const Value features = graph.Placeholder("features", kF32, {"batch", 3});
  const Value prices = graph.Placeholder("prices", kF32, {"batch"});
  const Value predicted = Dense(features, 1);
  MeanSquaredError(predicted, prices);
  return graph.status();
}

absl::Status OperandOfAnotherGraph() {
  Graph training;
  Graph serving;
  const Value weights = training.Constant(Tensor::Zeros(kF32, {2, 2}));
  MatMul(serving.Placeholder("x", kF32, {1, 2}), weights);
  return serving.status();
}

absl::Status NoGradient() {
  Graph graph;
  const Variable unused = graph.Variable("unused", 1.0F);
  const Variable teacher = graph.Variable("teacher", 1.0F);
  const Variable logits = graph.Variable("logits", Tensor::Zeros(kF32, {3}));
  const Variable bins = graph.Variable("bins", 1.0F);
  const Value target = StopGradient(teacher * 2);
  const Value choice = Cast(ArgMax(logits, 0), kF32);
  const Value level = Round(bins);
  const Value loss = Square(choice + level - target).Named("loss");
  Gradients(loss, {unused, teacher, logits, bins});
  return graph.status();
}

absl::Status NothingToTrain() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 3});
  const Value is_positive = Dense(x, 1, {.use_bias = false}) > 0;
  SGD(0.1).Minimize(Mean(Cast(is_positive, kF32)));
  return graph.status();
}

absl::Status ErrorInAGradient() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {3});
  const auto multiply = [](Value product, Value factor) { return product * factor; };
  const Value slope = Gradient(Scan(1, x, multiply), x);
  const Value curvature = Gradient(slope, x);
  return Run(graph, {{x, Tensor::Zeros(kF32, {3})}}, {curvature});
}

const bool kRegistered = Register({
    {"bad_nodes", BadNodes},
    {"shape_known_only_when_fed", ShapeKnownOnlyWhenFed},
    {"helpers_in_another_file", HelpersInAnotherFile},
    {"control_flow", ControlFlow},
    {"unordered_writes", UnorderedWrites},
    {"loss_would_broadcast", LossWouldBroadcast},
    {"operand_of_another_graph", OperandOfAnotherGraph},
    {"no_gradient", NoGradient},
    {"nothing_to_train", NothingToTrain},
    {"error_in_a_gradient", ErrorInAGradient},
});

}  // namespace
