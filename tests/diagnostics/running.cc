// Mistakes that show only in the data.

#include "tests/diagnostics/mistakes.h"

namespace {

[[gnu::noinline]] Value Embed(Value ids) {
  const Scope scope(ids, "embedding");
  return Gather(Tensor::Zeros(kF32, {137, 8}), ids);
}

absl::Status IndexOutOfRange() {
  Graph graph;
  const Value ids = graph.Placeholder("ids", kI32, {"batch", 2});
  const Value vectors = Embed(ids);
  return Run(graph, {{ids, Tensor::Of<int32_t>({2, 2}, {1, 136, 4096, 0})}}, {Sum(vectors)});
}

absl::Status DivisionByZero() {
  Graph graph;
  const Value parts = graph.Placeholder("parts", kI32, {2});
  const Value share = 100 / parts;
  return Run(graph, {{parts, Tensor::Vector<int32_t>({4, 0})}}, {share});
}

absl::Status IndexInNestedLoops() {
  Graph graph;
  const Value sentences = graph.Placeholder("sentences", kI32, {2, 3});
  const auto word = [](Value id) { return Sum(Exp(Gather(Tensor::Zeros(kF32, {10, 4}), id))); };
  const auto sentence = [&](Value ids) { return Map(ids, word); };
  const Value scores = Map(sentences, sentence);
  return Run(graph, {{sentences, Tensor::Of<int32_t>({2, 3}, {1, 2, 3, 4, 5, 10})}}, {scores});
}

absl::Status AssertionInALoop() {
  Graph graph;
  const Value start = graph.Placeholder("start", kF32, {});
  const auto spend = [](Value funds) {
    Assert(funds >= 3, "the funds are too low", {funds});
    return funds - 3;
  };
  const Value rest = While({start}, [](Value funds) { return funds > 0; }, spend)[0];
  return Run(graph, {{start, 10.0F}}, {rest});
}

absl::Status ReshapeInALoop() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"length"});
  const auto pairs = [&](Value total) { return total + Sum(Max(Reshape(x, {-1, 2}), {1})); };
  const Value total = While({Sum(x)}, [](Value sum) { return sum < 1; }, pairs)[0];
  return Run(graph, {{x, Tensor::Zeros(kF32, {5})}}, {total});
}

absl::Status NanInALoop() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {3});
  const Value safe = Where(x > 0, Log(x), 0);
  const auto step = [](Value state, Value element) { return Sqrt(state + element) * 2; };
  const Value states = Scan(0, x, step);
  const Value loss = Sum(states + safe).Named("loss");
  return RunCheckingNumerics(graph, {{x, Tensor::Vector<float>({4, 0, -5})}}, {loss});
}

absl::Status NanInAGradient() {
  Graph graph;
  const Variable point = graph.Variable("point", Tensor::Zeros(kF32, {2}));
  const Value squares = Sum(Square(point));
  const Value distance = Sqrt(squares);
  const Effect train = SGD(0.1).Minimize(distance);
  return RunCheckingNumerics(graph, {}, {distance}, {train});
}

absl::Status CustomOpFailed() {
  const auto same_type = [](absl::Span<const TensorType> inputs) { return inputs[0]; };
  const auto refuse = [](auto, Tensor&) { return absl::InvalidArgumentError("it is not sorted"); };
  const CustomOp median("acme.Median", {same_type, refuse});
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {2});
  const Value y = median({x});
  return Run(graph, {{x, Tensor::Vector<float>({2, 1})}}, {y});
}

absl::Status UnregisteredOp() {
  return Run(Open("custom_op.sluice"), {{"x", Tensor::Vector<float>({2, 1})}}, {"y"});
}

absl::Status TrainEstimator(const InputFunction& input) {
  const auto model = [](const Features& batch, Mode) -> ModelSpec {
    const Value logs = Log(Cast(batch[0], kF32) - 1);
    const Value loss = Mean(Dense(ExpandDims(logs, 1), 1));
    return {.loss = loss, .train = SGD(0.1).Minimize(loss)};
  };
  const std::filesystem::path folder = std::filesystem::temp_directory_path() / "model";
  return Estimator(model, folder, {.log = [](std::string_view) {}}).Train(input).status();
}

absl::Status EstimatorWithoutFeeds() {
  const auto input = [](Graph& graph) {
    const Value rows = graph.Placeholder("rows", kF32, {"count"});
    return Dataset::FromSlices(graph, {rows}).Batch(2);
  };
  return TrainEstimator(input);
}

absl::Status EstimatorNan() {
  return TrainEstimator([](Graph& graph) { return Dataset::Range(graph, 4).Batch(2); });
}

const bool kRegistered = Register({
    {"custom_op_failed", CustomOpFailed},
    {"unregistered_op", UnregisteredOp},
    {"estimator_without_feeds", EstimatorWithoutFeeds},
    {"estimator_nan", EstimatorNan},
    {"index_out_of_range", IndexOutOfRange},
    {"division_by_zero", DivisionByZero},
    {"index_in_nested_loops", IndexInNestedLoops},
    {"assertion_in_a_loop", AssertionInALoop},
    {"reshape_in_a_loop", ReshapeInALoop},
    {"nan_in_a_loop", NanInALoop},
    {"nan_in_a_gradient", NanInAGradient},
});

}  // namespace
