// Both ranks of `mpirun -n 2` run these tests, together. Each has a scratch folder of its own.

#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/checks.h"
#include "tests/support/device.h"
#include "tests/support/scratch.h"
#include "tests/train/small_model.h"

namespace sluice {
namespace {

class TwoRanksTest : public testing::Test {
 public:
  Estimator NewEstimator(ModelFunction model = SmallModel(0)) const {
    return {std::move(model),
            folder.path(),
            {.session = {.device = DeviceUnderTest()}, .log = [](std::string_view) {}}};
  }

  Session NewSession(Engine engine = Engine::kCompiled) const {
    return Session(graph, {.engine = engine, .device = DeviceUnderTest(engine)});
  }

  // `action` is for rank 1 alone.
  TrainOptions AtStep(int64_t step, const HookBody& action) const {
    return {.until_step = 100, .hooks = {AfterEachRun([=, this](TrainingRun& run) {
                                 return rank == 1 && run.step() == step ? action(run)
                                                                        : absl::OkStatus();
                               })}};
  }

  const int rank = ThisReplica().rank;
  ScratchFolder folder;
  Graph graph;

 protected:
  void SetUp() override { ASSERT_EQ(ThisReplica().count, 2); }
};

TEST_F(TwoRanksTest, AllReduceSumsAveragesAndDifferentiatesOnBothEngines) {
  const Value x = graph.Placeholder("x", kF32, {2});
  const Value wide = graph.Placeholder("wide", kF32, {1 << 17});
  const std::vector<Value> means =
      AllReduceMean({x, wide, Cast(x, kF16), Cast(x, kF64), x * 2, Slice(x, 0, {0, 0})});
  const Value in_loop = While(
      {graph.Constant(1)}, [](Value i) { return i < 5; },
      [](Value i) { return i + AllReduceSum(i); })[0];
  const float own = rank == 0 ? 1 : 5;
  const Tensor own_wide = Tensor::Vector(std::vector(1 << 17, own));
  for (const Engine engine : {Engine::kCompiled, Engine::kReference}) {
    const Fetched out = Unwrap(NewSession(engine).Run(
        {{x, Floats({own, -own})}, {wide, own_wide}},
        {means[0], Min(means[1]), means[2], means[3], means[4], means[5],
         AllReduceSum(graph.Constant(uint8_t{3})), in_loop, Gradient(Square(AllReduceSum(x)), x)}));
    EXPECT_TRUE(Matches(out[0], Floats({3, -3})));
    EXPECT_TRUE(Matches(out[1], 3.0F));
    EXPECT_TRUE(Matches(out[2], Floats({3, -3}).Cast(kF16)));
    EXPECT_TRUE(Matches(out[3], Floats({3, -3}).Cast(kF64)));
    EXPECT_TRUE(Matches(out[4], Floats({6, -6})));
    EXPECT_EQ(out[5].size(), 0);
    EXPECT_TRUE(Matches(out[6], uint8_t{6}));
    EXPECT_TRUE(Matches(out[7], 9));
    EXPECT_TRUE(Matches(out[8], Floats({24, -24})));  // Of the sum of both ranks' squares.
  }
}

TEST_F(TwoRanksTest, SmallGradientsShareOneMessage) {
  MirrorAcrossReplicas(graph);
  const Value x = graph.Placeholder("x", kF32, {2, 4});
  const Effect train = SGD(0.1).Minimize(Mean(Dense(Dense(Dense(x, 8), 8), 1)));
  const std::string text = Unwrap(Session(graph).Emit("planned", {{x}}, {}, {train}));
  EXPECT_NE(text.find("sluice.all_reduce"), std::string::npos);
  EXPECT_EQ(text.find("sluice.all_reduce"), text.rfind("sluice.all_reduce"));
}

TEST_F(TwoRanksTest, ShapesThatDifferFailInBothAndChangeNothing) {
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Variable count = graph.Variable("count", 0);
  const Effect increment = AssignAdd(count, 1);
  const Value sum = AllReduceSum(x);
  for (const Engine engine : {Engine::kCompiled, Engine::kReference}) {
    const Session session = NewSession(engine);
    EXPECT_TRUE(FailsWith(session.Run({{x, Counting({2 + rank})}}, {sum}, {increment}),
                          "replica-mismatch", "f32[3]"));
    EXPECT_TRUE(Matches(Unwrap(session.Get(count)), 0));
    EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Counting({2})}}, {sum}))[0], Floats({0, 2})));
  }
}

TEST_F(TwoRanksTest, RanksDrawTheirOwnNumbersButStartFromTheChiefsWeights) {
  const Value common = RandomUniform({graph, kF64, {8}});
  MirrorAcrossReplicas(graph);
  const Value own = RandomUniform({graph, kF64, {8}});
  const Variable weights = graph.Variable("w", kF32, {4, 4}, GlorotUniform());
  const auto spread = [](Value x) { return Max(Abs(x - AllReduceMean(x))) > 0; };
  const Session session = NewSession();
  const std::vector<Endpoint> differ = {spread(common), spread(own), spread(weights)};
  Fetched out = Unwrap(session.Run({}, differ));
  EXPECT_FALSE(out[0].item<bool>());
  EXPECT_TRUE(out[1].item<bool>());
  EXPECT_TRUE(out[2].item<bool>());

  const Tensor before = Unwrap(session.Get(weights));
  ASSERT_TRUE(BroadcastVariables(session).ok());
  EXPECT_FALSE(Unwrap(session.Run({}, differ))[2].item<bool>());
  EXPECT_EQ(Unwrap(session.Get(weights)).IdenticalTo(before), rank == 0);
}

TEST_F(TwoRanksTest, OneCheckpointHoldsWhatEachRankHasOfItsOwn) {
  MirrorAcrossReplicas(graph);
  const Variable state = graph.Variable("state", 10 + rank);
  const Session session = NewSession();
  ASSERT_TRUE(SaveCheckpoint(session, folder / "both").ok());
  EXPECT_EQ(folder.List(), rank == 0 ? "both" : "");
  ASSERT_TRUE(session.Set(state, 0).ok());
  Unwrap(RestoreCheckpoint(session, folder / "both"));
  EXPECT_TRUE(Matches(Unwrap(session.Get(state)), 10 + rank));
  EXPECT_TRUE(FailsWith(SaveCheckpoint(session, folder / "no/such"),
                        rank == 0 ? "unwritable-file" : "replica-failed", "no/such"));
}

TEST_F(TwoRanksTest, TheyMatchOneProcessWithTheDoubledBatch) {
  constexpr int64_t kSteps = 30;
  const Iterator iterator(ShuffledBatches(16)(graph));
  const Features batch = iterator.Next();
  const ModelSpec alone = SmallModel(0)(batch, Mode::kTrain);
  const Session session(graph);
  for (int64_t i = 0; i < kSteps; ++i) Unwrap(session.Run({{"training", true}}, {}, {alone.train}));

  const auto compare = [&](const TrainingRun& run) {
    for (const Variable& variable : graph.Variables()) {
      if (run.step() < kSteps || !IsFloat(variable.dtype())) continue;
      const Tensor expected = Unwrap(session.Get(variable));
      const Tensor actual = Unwrap(run.session().Get(variable.name()));
      for (int64_t i = 0; i < expected.size(); ++i)
        EXPECT_NEAR(actual.data<float>()[i], expected.data<float>()[i], 1e-5) << variable;
    }
    return absl::OkStatus();
  };
  const Estimator estimator = NewEstimator();
  const TrainOptions options = {.until_step = kSteps, .hooks = {AfterEachRun(compare)}};
  // The ranks have 3 batches and 2, and the last is short.
  const Scores scores =
      Unwrap(estimator.TrainAndEvaluate(ShuffledBatches(8), OnePass(11), options));
  EXPECT_EQ(scores.step, kSteps);
  EXPECT_EQ(folder.List().empty(), rank == 1);

  Graph whole;
  const Dataset examples = Examples(whole).Batch(kExamples);
  const ModelSpec evaluation = SmallModel(0)(Iterator(examples).Next(), Mode::kEvaluate);
  const Session evaluator(whole);
  const ScratchFolder own;
  ASSERT_TRUE(SaveCheckpoint(session, own / "alone").ok());
  Unwrap(RestoreCheckpoint(evaluator, own / "alone", {.positions = false}));
  const Fetched expected = Unwrap(evaluator.Run(
      {{"training", false}}, {evaluation.loss, evaluation.metrics.at("accuracy").update}));
  EXPECT_NEAR(scores["loss"], expected[0].item<float>(), 1e-5);
  EXPECT_EQ(scores["accuracy"], expected[1].item<float>());
  EXPECT_EQ(Unwrap(estimator.Predict(OnePass(25))).at("logits").dims(), (Dims{kExamples, 3}));
}

TEST_F(TwoRanksTest, TheyAgreeOnEveryWayToEnd) {
  const Estimator estimator = NewEstimator();
  // Rank 0 has a third batch, and rank 1 does not.
  EXPECT_EQ(Unwrap(estimator.Train(OnePass(10))), 2);

  const InputFunction input = ShuffledBatches(10);
  const auto stop = [](TrainingRun& run) { return run.RequestStop("enough"), absl::OkStatus(); };
  EXPECT_EQ(Unwrap(estimator.Train(input, AtStep(4, stop))), 4);

  const auto interrupt = [](TrainingRun&) { return raise(SIGTERM), absl::OkStatus(); };
  EXPECT_TRUE(
      FailsWith(estimator.Train(input, AtStep(6, interrupt)), "interrupted", "step 6 is saved"));

  const auto fail = [](TrainingRun&) { return absl::DataLossError("a bad record"); };
  EXPECT_TRUE(FailsWith(estimator.Train(input, AtStep(8, fail)),
                        rank == 1 ? "other" : "replica-failed", "a bad record"));
  EXPECT_EQ(Unwrap(estimator.Train(input, {.until_step = 0})), 6);
}

TEST_F(TwoRanksTest, AStepWithoutAnAllReduceIsRefused) {
  const auto model = [](const Features& batch, Mode) -> ModelSpec {
    const Variable w = Graph::Of(batch[0]).Variable("w", 1.0F);
    const Value loss = Mean(Square(batch["x"] - w));
    return {.loss = loss, .train = AssignSub(w, Gradient(loss, w))};
  };
  EXPECT_TRUE(FailsWith(NewEstimator(model).Train(OnePass(10)), "invalid-argument", "drift apart"));
}

}  // namespace
}  // namespace sluice
