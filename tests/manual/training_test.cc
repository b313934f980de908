// The blocks that leave out `sluice::`.

#include "frontend/op_def.h"
#include "ops/primitives/type_rules.h"
#include "tests/manual/manual.h"

namespace sluice {
namespace {

using std::chrono_literals::operator""s;

#define ADDING_AN_OP_1
#include "tests/manual/blocks.inc"
#define ESTIMATOR_1
#include "tests/manual/blocks.inc"

Tensor Compute(Value value) { return Unwrap(Session(Graph::Of(value)).Run({}, {value}))[0]; }

TEST_BLOCKS(AddingAnOp) {
  Graph graph;
  const Value x = graph.Constant(Floats({-4, 0, 4}));
  const Value y = HardSwish(x, Location::current());
  EXPECT_TRUE(Matches(Compute(y), Floats({0, 0, 4})));
  EXPECT_TRUE(Matches(Compute(Gradient(y, x)), Floats({0, 0.5, 1})));
  return graph.status();
}

TEST_BLOCKS(ControlFlow) {
  Graph graph;
  const Value x = graph.Constant(Floats({-8, -1}));
#define STATE_AND_CONTROL_FLOW_2
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Compute(steps), 3));
  EXPECT_TRUE(Matches(Compute(rest), Floats({1, 0.125})));
  return graph.status();
}

TEST_BLOCKS(Derivatives) {
  Graph graph;
  const Variable weights = graph.Variable("weights", 3.0F);
  const Variable bias = graph.Variable("bias", 1.0F);
  const Value x = graph.Constant(2.0F);
  const Value y = (weights * x * x) + bias;
  const Value loss = Square(y);
#define STATE_AND_CONTROL_FLOW_3
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Compute(gradients[1]), 26.0F));
  EXPECT_TRUE(Matches(Compute(curvature), 6.0F));
  return graph.status();
}

TEST_BLOCKS(Training) {
  Graph graph;
#define DIAGNOSTICS_1
#include "tests/manual/blocks.inc"
  const Tensor x = Tensor::Zeros(kF32, {1, 784});
  const Tensor y = Ints({4});
#define TRAINING_1
#include "tests/manual/blocks.inc"
  EXPECT_NEAR(Unwrap(out)[0].item<float>(), std::log(10), 1e-6);
  return absl::OkStatus();
}

TEST_BLOCKS(Deadlines) {
  Graph graph;
  const Session session(graph);
  const Value loss = Square(graph.Variable("weight", 3.0F));
  const Effect train = SGD(0.1).Minimize(loss);
#define INPUT_5
#include "tests/manual/blocks.inc"
  // A busy machine may really take that long.
  EXPECT_TRUE(absl::IsDeadlineExceeded(out.status()) || Matches(Unwrap(out)[0], 9.0F));
  return absl::OkStatus();
}

TEST_BLOCKS(SharedWeights) {
  Graph graph;
  const Value left = graph.Constant(Counting({1, 3}));
  const Value right = -left;
#define TRAINING_2
#include "tests/manual/blocks.inc"
  EXPECT_EQ(encode.TrainableVariables().size(), 4);
  return Session(graph).Run({}, {}, {train}).status();
}

TEST_BLOCKS(Checkpoints) {
  EXPECT_TRUE(
      WriteSafetensors("pretrained", {{{"body/weight", 7}, {"global_step", int64_t{9}}}}).ok());
  Graph graph;
  const Variable weight = graph.Variable("encoder/weight", 1);
  graph.Variable("head/weight", 2);
  GlobalStep(graph);
  {
    const Session session(graph);
#define CHECKPOINTS_2
#include "tests/manual/blocks.inc"
    EXPECT_EQ(Unwrap(restored).untouched, std::vector<std::string>{"head/weight"});
    EXPECT_TRUE(CheckpointFolder("model").Save(session).ok());
  }
  const Session session(graph);
  absl::Status status;
#define CHECKPOINTS_1
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(session.Get(weight)), 7));
  status.Update(saved.status());
  return status;
}

TEST_BLOCKS(Estimators) {
  for (const char* file : {"train.npz", "test.npz"})
    EXPECT_TRUE(WriteNpz(file, {{"x", Floats({2, 1}, {-1, 1})}, {"y", Ints({0, 1})}}).ok());
#define ESTIMATOR_2
#include "tests/manual/blocks.inc"
  EXPECT_EQ(Unwrap(scores)["accuracy"], 1);
  return absl::OkStatus();
}

TEST_BLOCKS(Datasets) {
  Graph graph;
  const Session session(graph);
  const Tensor all_images = Tensor::Zeros(kU8, {64, 28, 28});
  const Tensor all_labels = Tensor::Zeros(kI32, {64});
#define INPUT_1
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(session.Get(GlobalStep(graph))), int64_t{5}));
  return absl::OkStatus();
}

TEST_BLOCKS(Files) {
  folder.Write("iris.csv", "petal length,species\n,virginica\n");
  std::filesystem::copy(root / "tests/runtime/data/records/examples.tfrecord", "train.tfrecord");
  Graph graph;
#define INPUT_2
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Compute(Iterator(rows).Next()["species"]), 2));
#define INPUT_3
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Compute(Iterator(examples).Next()["label"]), -7));
  return graph.status();
}

TEST_BLOCKS(Queues) {
  Graph graph;
  const Session session(graph);
  const Value image = graph.Constant(Counting({28, 28}));
  const Value label = graph.Constant(2);
#define INPUT_4
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {Sum(batch["label"])}))[0], 64));
  return runner.Stop();
}

}  // namespace
}  // namespace sluice
