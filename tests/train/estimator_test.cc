#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/checks.h"
#include "tests/support/scratch.h"
#include "tests/train/small_model.h"

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

// A step adds the batch's sum to `total`, and the loss is how far that is from 10.
ModelSpec Adder(const Features& batch, Mode mode) {
  const Variable total = Graph::Of(batch[0]).Variable("total", 0.0F);
  const Value x = Cast(batch[0], kF32);
  return {.predictions = {{"shifted", x + total}},
          .loss = Abs(total - 10).Named("distance"),
          .metrics = {{"mean", StreamingMean(x)}},
          .train = AssignAdd(total, Sum(x))};
}

InputFunction Numbers(int64_t count, int64_t batch = 1) {
  return [=](Graph& graph) { return Dataset::Range(graph, count).Batch(batch); };
}

class EstimatorTest : public testing::Test {
 public:
  Estimator New(ModelFunction model, EstimatorOptions options = {},
                const std::string& name = "model") {
    options.session.engine = Engine::kReference;
    options.log = [this](std::string_view line) { (log += line) += "\n"; };
    return {std::move(model), folder / name, options};
  }

  auto Checkpoints() const { return Unwrap(CheckpointFolder(folder / "model").List()); }

  static float Total(const Estimator& estimator) {
    return Unwrap(estimator.Predict(Numbers(1))).at("shifted").item<float>();
  }

  ScratchFolder folder;
  std::string log;
};

TEST_F(EstimatorTest, TrainsEvaluatesAndPredicts) {
  const Estimator estimator = New(SmallModel(0.1));
  EXPECT_TRUE(FailsWith(estimator.Evaluate(OnePass(7)), "no-checkpoint"));
  EXPECT_EQ(Unwrap(estimator.Train(ShuffledBatches(10), {.until_step = 40})), 40);
  const Scores scores = Unwrap(estimator.Evaluate(OnePass(7)));
  EXPECT_EQ(scores.step, 40);
  EXPECT_GT(scores["accuracy"], 0.9);

  // Without labels, and with other batches.
  const Tensor logits = Unwrap(estimator.Predict([](Graph& graph) {
                          return Examples(graph)
                              .Map([](const Features& f) { return Features({{"x", f["x"]}}); })
                              .Batch(16);
                        })).at("logits");
  ASSERT_EQ(logits.dims(), (Dims{kExamples, 3}));
  double loss = 0;
  double right = 0;
  for (int64_t i = 0; i < kExamples; ++i) {
    const std::span<const float> row = logits.data<float>().subspan(i * 3, 3);
    loss += std::log(std::exp(row[0]) + std::exp(row[1]) + std::exp(row[2])) - row[i % 3];
    right += std::ranges::max_element(row) - row.begin() == i % 3 ? 1 : 0;
  }
  EXPECT_NEAR(scores["loss"], loss / kExamples, 1e-6);
  EXPECT_NEAR(scores["accuracy"], right / kExamples, 1e-6);
  const auto refuse = [](const Predictions&) { return absl::AbortedError("enough"); };
  EXPECT_EQ(estimator.Predict(OnePass(7), refuse), absl::AbortedError("enough"));
}

TEST_F(EstimatorTest, TheInputGoesOnFromWhereItWasUntilItHasEnded) {
  const Estimator estimator = New(Adder, {.checkpoint_every = 2, .keep_checkpoints = 3});
  EXPECT_EQ(Unwrap(estimator.Train(Numbers(5), {.until_step = 3})), 3);
  EXPECT_EQ(Total(estimator), 0 + 1 + 2);
  EXPECT_EQ(Unwrap(estimator.Train(Numbers(5), {.until_step = 2})), 3);
  EXPECT_EQ(Unwrap(estimator.Train(Numbers(5))), 5);
  EXPECT_EQ(Total(estimator), 10);
  EXPECT_THAT(log, HasSubstr("the input ended at step 5"));
  EXPECT_EQ(Unwrap(estimator.Train(Numbers(5))), 10);
  EXPECT_EQ(Total(estimator), 20);
  EXPECT_THAT(Checkpoints(), ElementsAre(Key(6), Key(8), Key(10)));
}

TEST_F(EstimatorTest, AnotherInputStartsFromItsBeginning) {
  const Estimator estimator = New(Adder);
  Unwrap(estimator.Train(Numbers(9), {.until_step = 3}));
  const auto other = [](Graph& graph) {
    return Dataset::Range(graph, int64_t{5}).Shuffle(5).Batch(1);
  };
  EXPECT_EQ(Unwrap(estimator.Train(other)), 8);
  EXPECT_EQ(Total(estimator), 3 + 10);
  EXPECT_THAT(log, HasSubstr("warning[position-lost]"));
}

TEST_F(EstimatorTest, ADamagedNewestCheckpointIsReportedAndItsStepsAreRedone) {
  const Estimator estimator = New(Adder, {.checkpoint_every = 2});
  Unwrap(estimator.Train(Numbers(9), {.until_step = 4}));
  std::filesystem::resize_file(Checkpoints().at(4), 50);
  EXPECT_EQ(Unwrap(estimator.Train(Numbers(9))), 9);
  EXPECT_THAT(log,
              testing::ContainsRegex("damaged-checkpoint.*00000004.*resuming from .*00000002"));
  EXPECT_EQ(Total(estimator), 36);
}

TEST_F(EstimatorTest, HooksAreCalledInOrderAndCanFeedFetchSaveAndStop) {
  struct Recorder : Hook {
    absl::Status Note(const char* what, const TrainingRun& run) {
      absl::StrAppend(&story, what, run.step(), " ");
      return absl::OkStatus();
    }
    absl::Status AfterCreateSession(TrainingRun& run) override { return Note("create", run); }
    absl::Status BeforeRun(TrainingRun& run) override {
      run.Feed("gain", 10.0F);
      position = run.Fetch("gained");
      return Note("before", run);
    }
    absl::Status AfterRun(TrainingRun& run) override {
      EXPECT_EQ(run.fetched()[position].item<float>(), 10 * run.loss());
      if (run.step() == 1) run.RequestCheckpoint();
      if (run.step() == 3) run.RequestStop("three will do");
      return Note("after", run);
    }
    absl::Status AfterEvaluation(TrainingRun& run, const Scores& scores) override {
      EXPECT_EQ(scores["mean"], 2);
      return Note("evaluated", run);
    }
    absl::Status End(TrainingRun& run) override { return Note("end", run); }
    std::string story;
    size_t position = 0;
  };
  const auto model = [](const Features& batch, Mode mode) {
    ModelSpec spec = Adder(batch, mode);
    (spec.loss * Graph::Of(spec.loss).Placeholder("gain", kF32, {})).Named("gained");
    return spec;
  };
  const auto recorder = std::make_shared<Recorder>();
  Unwrap(New(model).TrainAndEvaluate(
      Numbers(9), Numbers(5, 2),
      {.evaluate_every = 2, .hooks = {recorder, LoggingHook(3, {"total"})}}));
  EXPECT_EQ(recorder->story,
            "create0 before0 after1 before1 after2 evaluated2 before2 after3 evaluated3 end3 ");
  EXPECT_THAT(Checkpoints(), ElementsAre(Key(1), Key(2), Key(3)));
  EXPECT_THAT(log, HasSubstr("step 3: loss 9, total 1\nstopping at step 3: three will do\n"));
  EXPECT_THAT(log, HasSubstr("evaluated step 3: loss 7.000, mean 2.000\n"));
}

TEST_F(EstimatorTest, EarlyStoppingRemembersAcrossRestarts) {
  // The losses are 10, 9, 7, 4, 0, 5, 11.
  const Estimator estimator = New(Adder);
  TrainOptions options = {
      .until_step = 6, .evaluate_every = 1, .hooks = {EarlyStoppingHook({.patience = 2})}};
  EXPECT_EQ(Unwrap(estimator.TrainAndEvaluate(Numbers(99), Numbers(1), options)).step, 6);
  options.until_step = 99;
  for (int again = 0; again < 2; ++again)
    EXPECT_EQ(Unwrap(estimator.TrainAndEvaluate(Numbers(99), Numbers(1), options)).step, 7);
  EXPECT_THAT(log, HasSubstr("`loss` has not improved on 0 since step 5"));

  options.hooks = {EarlyStoppingHook({.higher_is_better = true, .patience = 3})};
  EXPECT_EQ(Unwrap(New(Adder, {}, "other").TrainAndEvaluate(Numbers(99), Numbers(1), options)).step,
            4);
  options.hooks = {EarlyStoppingHook({.score = "acuracy"})};
  EXPECT_TRUE(
      FailsWith(estimator.TrainAndEvaluate(Numbers(99), Numbers(1), options), "unknown-name"));
}

TEST_F(EstimatorTest, ANanLossFailsAndIsNotSaved) {
  const auto model = [](const Features& batch, Mode mode) {
    ModelSpec spec = Adder(batch, mode);
    spec.loss = Log(spec.loss - 5);
    return spec;
  };
  EXPECT_TRUE(FailsWith(New(model, {.checkpoint_every = 1}).Train(Numbers(9)),
                        "non-finite-training", "in step 5"));
  EXPECT_EQ(Checkpoints().rbegin()->first, 4);
  EXPECT_EQ(Unwrap(New(model, {.fail_on_nan = false}).Train(Numbers(9))), 9);

  const auto steep = [](const Features& batch, Mode) -> ModelSpec {
    const Value loss = Sqrt(Graph::Of(batch[0]).Variable("w", 0.0F));
    return {.loss = loss, .train = SGD(1).Minimize(loss)};
  };
  EXPECT_TRUE(FailsWith(New(steep, {}, "steep").Train(Numbers(1)), "non-finite-training",
                        "`w` is not finite"));
  EXPECT_TRUE(CheckpointFolder(folder / "steep").empty());
}

TEST_F(EstimatorTest, AWarmStartTakesTheWeightsAloneAndOnlyAtFirst) {
  Unwrap(New(Adder, {}, "first").Train(Numbers(9), {.until_step = 4}));
  const Estimator estimator = New(Adder, {.warm_start = WarmStart{folder / "first"}});
  EXPECT_EQ(Unwrap(estimator.Train(Numbers(3))), 3);
  EXPECT_EQ(Total(estimator), 6 + 3);
  Unwrap(estimator.Train(Numbers(3)));
  EXPECT_EQ(Total(estimator), 6 + 3 + 3);
}

TEST_F(EstimatorTest, MistakesAreNamedBeforeAnyTraining) {
  const auto changed = [&](const std::function<void(ModelSpec&, const Features&, Mode)>& change) {
    return New([=](const Features& batch, Mode mode) {
      ModelSpec spec = Adder(batch, mode);
      change(spec, batch, mode);
      return spec;
    });
  };
  const auto train = [](const Estimator& estimator) {
    return estimator.TrainAndEvaluate(Numbers(3), Numbers(3));
  };
  EXPECT_TRUE(FailsWith(train(changed([](ModelSpec& spec, auto&, Mode) { spec.train = {}; })),
                        "empty-value", "no `train`"));
  EXPECT_TRUE(FailsWith(
      train(changed([](ModelSpec& spec, auto& batch, Mode) { spec.loss = Cast(batch[0], kF32); })),
      "shape-mismatch", "float scalar"));
  EXPECT_TRUE(FailsWith(train(changed([](ModelSpec& spec, auto& batch, Mode mode) {
                          if (mode == Mode::kEvaluate) spec.loss = spec.loss + batch[0];
                        })),
                        "type-mismatch", "estimator_test.cc"));
  EXPECT_TRUE(FailsWith(New(Adder).Train(Numbers(0)), "empty-input"));
  EXPECT_TRUE(FailsWith(New(Adder).TrainAndEvaluate(Numbers(3), ShuffledBatches(2)),
                        "invalid-argument", "never ends"));
  EXPECT_TRUE(FailsWith(New(Adder, {.keep_checkpoints = 0}).Train(Numbers(3)), "invalid-argument"));
  EXPECT_TRUE(FailsWith(New(Adder).Train(Numbers(3), {.hooks = {LoggingHook(1, {"totl"})}}),
                        "unknown-name"));
  folder.Write("file", "");
  EXPECT_TRUE(FailsWith(New(Adder, {}, "file").Train(Numbers(3)), "unwritable-file"));
  EXPECT_TRUE(Checkpoints().empty());

  // A model that has changed never starts from random weights.
  Unwrap(New(Adder).Train(Numbers(3)));
  EXPECT_TRUE(FailsWith(New(SmallModel(0)).Train(OnePass(10)), "checkpoint-mismatch"));
  EXPECT_TRUE(FailsWith(New(SmallModel(0)).Evaluate(OnePass(10)), "checkpoint-mismatch"));
  EXPECT_TRUE(FailsWith(New(Adder).Evaluate(Numbers(0)), "empty-input"));
}

}  // namespace
}  // namespace sluice
