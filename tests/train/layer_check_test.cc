// A checkpoint gives each layer its own weights or an error, and ordinary changes raise no alarm.

#include <gmock/gmock.h>

#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::Not;

// Builds on `x`, f32["batch", 3], and gives what is to be the same after a restore.
using Model = std::function<Value(Value x)>;

// Layers on chosen lines of a file that cannot be read, at the end of this one.
Value OnLine(int line, Value x, const DenseOptions& options = {});
// Two results from one line, made from left to right or from right to left, as compilers may.
Value LeftOfPair(Value x, bool right_first);

void Train(Value result) { Adam(0.1).Minimize(Mean(Square(result))); }

class LayerCheckTest : public testing::Test {
 protected:
  static std::pair<Session, Value> Build(const Model& model, uint64_t seed) {
    Graph graph;
    graph.set_seed(seed);
    const Value result = model(graph.Placeholder("x", kF32, {"batch", 3}, Counting({2, 3})));
    return {Session(graph, {.engine = Engine::kReference}), result};
  }

  static Tensor ResultOf(const Session& session, Value result) {
    Graph graph = session.graph();
    return Unwrap(session.Run({{graph.TrainingPhase(), false}}, {result}))[0];
  }

  absl::Status Restore(const Model& saved, const Model& restored,
                       const RestoreOptions& options = {}) {
    const auto [before, old_result] = Build(saved, 1);
    EXPECT_TRUE(SaveCheckpoint(before, file).ok());
    const auto [after, new_result] = Build(restored, 2);
    absl::Status status = RestoreCheckpoint(after, file, options).status();
    if (status.ok()) is_same_ = Matches(ResultOf(after, new_result), ResultOf(before, old_result));
    return status;
  }

  testing::AssertionResult Restores(const Model& saved, const Model& restored,
                                    const RestoreOptions& options = {}) {
    const absl::Status status = Restore(saved, restored, options);
    return status.ok() ? is_same_ : testing::AssertionFailure() << status.message();
  }

  testing::AssertionResult IsRefused(const Model& saved, const Model& restored,
                                     const RestoreOptions& options = {}) {
    return FailsWith(Restore(saved, restored, options), "checkpoint-mismatch", "the one that");
  }

 public:
  ScratchFolder folder;
  std::filesystem::path file = folder / "model.safetensors";

 private:
  testing::AssertionResult is_same_ = testing::AssertionFailure();
};

// `join(first(x), second(x))`, with the operands made in either order.
Model Joined(const Model& first, const Model& second,
             const std::function<Value(Value, Value)>& join, bool second_first) {
  return [=](Value x) {
    const std::array makers = {first, second};
    std::array<Value, 2> operands;
    for (const int i : {0, 1})
      operands.at(second_first ? 1 - i : i) = makers.at(second_first ? 1 - i : i)(x);
    return join(operands[0], operands[1]);
  };
}

Value One(Value x) { return OnLine(1, x); }
Value Gate(Value a, Value b) { return Silu(a) * b; }
Value Difference(Value a, Value b) { return a - b; }
Value Total(Value a, Value b) { return a + b; }

Value Tower(Value x) {
  for (int i = 0; i < 20; ++i) x = Tanh(One(x));
  return x;
}

Value Sequence(Value x) { return ExpandDims(x, 1); }

TEST_F(LayerCheckTest, OperandsThatAreMadeInAnotherOrderAreRefused) {
  const Model own_variable = [](Value x) {
    return MatMul(x, Graph::Of(x).Variable("w", kF32, {3, 3}, HeNormal()));
  };
  const Model activated = [](Value x) { return OnLine(1, x, {.activation = Relu}); };
  const Model of_other_input = [](Value x) { return One(Exp(x)); };
  const Model both_ways = [](Value x) { return Bidirectional(GRU, Sequence(x), 2).last; };
  const Model heads = [](Value x) { return MultiHeadAttention(Sequence(x), Sequence(x), 1, 2); };
  const Model normalized = [](Value x) { return BatchNorm(x); };
  const std::vector<std::tuple<Model, Model, decltype(&Gate)>> cases = {
      {One, One, Gate},
      {One, One, Difference},
      {Tower, Tower, Difference},
      {One, activated, Total},
      {One, of_other_input, Total},
      {own_variable, own_variable, Gate},
      {both_ways, both_ways, Gate},
      {heads, heads, Difference},
      {normalized, normalized, Gate}};
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [first, second, join] = cases[i];
    const Model forwards = Joined(first, second, join, false);
    const Model backwards = Joined(first, second, join, true);
    const Model trained = [&](Value x) {
      const Value result = forwards(x);
      Train(result);
      return result;
    };
    EXPECT_TRUE(IsRefused(forwards, backwards)) << i;
    EXPECT_TRUE(IsRefused(trained, backwards)) << i;
    EXPECT_TRUE(Restores(forwards, forwards)) << i;
    EXPECT_TRUE(Restores(trained, forwards)) << i;
  }
}

TEST_F(LayerCheckTest, ResultsThatAreUsedAlikeAreToldApartByWhereTheyAreWritten) {
  const auto pair = [](bool right_first) -> Model {
    return [=](Value x) { return LeftOfPair(x, right_first); };
  };
  EXPECT_TRUE(IsRefused(pair(false), pair(true)));
  EXPECT_TRUE(Restores(pair(true), pair(true)));
}

// A head on `main_line`, and if there is an `extra_line`, another that only training uses.
Model Heads(int main_line, int extra_line = 0) {
  return [=](Value x) {
    std::vector<Value> heads;
    std::set<int> lines = {main_line, extra_line};
    lines.erase(0);
    for (const int line : lines) heads.push_back(OnLine(line, x));
    if (extra_line == 0) return heads[0];
    Train(heads[0] + heads[1]);
    return heads[main_line < extra_line ? 0 : 1];
  };
}

TEST_F(LayerCheckTest, AHeadThatOnlyTrainingBuildsIsRefusedIfItCameFirst) {
  const absl::Status status = Restore(Heads(2, 1), Heads(2));
  ASSERT_TRUE(FailsWith(status, "checkpoint-mismatch", "`dense_1` seems to be"));
  std::vector<int> lines;
  const std::vector<Diagnostic> errors = Diagnostics(status);
  for (const Subject& subject : errors[0].subjects) lines.push_back(subject.location.line);
  EXPECT_THAT(lines, testing::ElementsAre(2, 1, 2));

  EXPECT_TRUE(Restores(Heads(1, 2), Heads(1)));
  // Once the lines have moved too, nothing says which of the two it is.
  EXPECT_TRUE(FailsWith(Restore(Heads(2, 1), Heads(5)), "checkpoint-mismatch", "could be"));
}

TEST_F(LayerCheckTest, ANameOrARenameSettlesIt) {
  const Model named = [](Value x) { return OnLine(5, x, {.name = "dense_2"}); };
  EXPECT_TRUE(Restores(Heads(2, 1), named));
  EXPECT_TRUE(Restores(Heads(2, 1), Heads(5), {.renames = {{"dense_2", "dense_1"}}}));
  EXPECT_TRUE(Restores(Heads(1, 2), Heads(5), {.renames = {{"dense_1", "dense_1"}}}));
  EXPECT_TRUE(Restores(Joined(One, One, Gate, false), Joined(One, One, Gate, true),
                       {.renames = {{"dense_1", "dense_2"}, {"dense_2", "dense_1"}}}));
  const Model gate = [](Value x) { return OnLine(1, x, {.name = "part_1"}); };
  const Model up = [](Value x) { return OnLine(1, x, {.name = "part_2"}); };
  EXPECT_TRUE(Restores(Joined(gate, up, Gate, false), Joined(gate, up, Gate, true)));
}

// A layer on each of `lines`, in series, and the result of the first `kept`.
Model Series(const std::vector<int>& lines, size_t kept, const std::string& scope = "body") {
  return [=](Value x) {
    const Scope inside(x, scope);
    Value result;
    for (size_t i = 0; i < lines.size(); ++i) {
      x = Tanh(OnLine(lines[i], x));
      if (i < kept) result = x;
    }
    return result;
  };
}

TEST_F(LayerCheckTest, ALayerThatComesOrGoesInTheMiddleIsRefused) {
  EXPECT_TRUE(IsRefused(Series({1, 2, 3}, 3), Series({1, 3}, 2)));
  EXPECT_TRUE(IsRefused(Series({1, 3}, 2), Series({1, 2, 3}, 3), {.partial = true}));
}

TEST_F(LayerCheckTest, ASeriesFromOnePlaceMayNotChangeItsLength) {
  EXPECT_TRUE(IsRefused(Series({1, 1, 1}, 2), Series({1, 1}, 2)));
  EXPECT_TRUE(IsRefused(Series({1, 1}, 2), Series({2, 2, 2}, 2), {.partial = true}));
}

TEST_F(LayerCheckTest, LinesMayMoveAndModelsMayGrowOrShrinkAtTheEnd) {
  EXPECT_TRUE(Restores(Series({1, 2, 3}, 3), Series({2, 3, 4}, 3)));
  EXPECT_TRUE(Restores(Series({2, 3, 4}, 3), Series({1, 2, 3}, 3)));
  EXPECT_TRUE(Restores(Series({1, 1, 1}, 3), Series({4, 4, 4}, 3)));
  EXPECT_TRUE(Restores(Series({1, 2, 3}, 2), Series({1, 2}, 2)));
  EXPECT_TRUE(Restores(Series({1, 2, 3}, 2), Series({4, 5}, 2)));
  EXPECT_TRUE(Restores(Series({1, 2}, 1), Series({4, 5}, 1), {.skip = {"body/dense_2"}}));
}

TEST_F(LayerCheckTest, ARenamedScopeIsStillChecked) {
  const RestoreOptions options = {.renames = {{"body", "encoder"}}};
  EXPECT_TRUE(Restores(Series({1, 2, 3}, 3), Series({3, 4, 5}, 3, "encoder"), options));
  EXPECT_TRUE(IsRefused(Series({1, 2, 3}, 3), Series({1, 3}, 2, "encoder"), options));
}

TEST_F(LayerCheckTest, AProgramForInferenceMayHaveOtherInputsAndNoDropout) {
  const Model training = [](Value x) {
    const Features batch = Iterator(Dataset::FromElement(Graph::Of(x), {{"rows", x}})).Next();
    const Value hidden = Dropout(Relu(BatchNorm(Dense(batch["rows"], 3))), 0.5);
    const Value logits = Dense(Relu(BatchNorm(Dense(hidden, 3))), 3);
    Train(logits + Dense(hidden, 3));
    return logits;
  };
  const Model serving = [](Value x) {
    const Value h = Relu(BatchNorm(OnLine(1, x * 1)));
    const Value scores = OnLine(3, Relu(BatchNorm(OnLine(2, h))));
    ArgMax(Softmax(scores));
    return scores;
  };
  EXPECT_TRUE(Restores(training, serving));
}

TEST_F(LayerCheckTest, ALineIsRecognisedByItsTextWhereTheSourceIsAtHand) {
  const Model training = [](Value x) {
    const Value mean = Dense(x, 3);
    const Value spread = Dense(x, 3);
    Train(mean + spread);
    return mean;
  };
  const Model first = [](Value x) {
    const Value mean = Dense(x, 3);  // A comment changes nothing.
    return mean;
  };
  const Model second = [](Value x) {
    const Value spread = Dense(x, 3);
    return spread;
  };
  EXPECT_TRUE(Restores(training, first));
  EXPECT_TRUE(FailsWith(Restore(training, second), "checkpoint-mismatch", "seems to be"));
  EXPECT_THAT(folder.Read("model.safetensors"), Not(HasSubstr("spread")));
  EXPECT_THAT(folder.Read("model.safetensors"), Not(HasSubstr("tests/train")));
}

TEST_F(LayerCheckTest, AnEstimatorNeverEvaluatesWithAnotherHead) {
  const auto run = [&](const std::string& extra_name) {
    const ModelFunction model = [=](const Features& batch, Mode mode) -> ModelSpec {
      Value extra;
      if (mode == Mode::kTrain) extra = Dense(batch[0], 1, {.name = extra_name});
      const Value loss = MeanSquaredError(Dense(batch[0], 1), 1);
      if (mode != Mode::kTrain) return {.loss = loss};
      return {.loss = loss, .train = SGD(0.25).Minimize(loss + MeanSquaredError(extra, -1))};
    };
    const auto input = [](Graph& graph) {
      return Dataset::FromElement(graph, {Floats({1, 1}, {1})});
    };
    return Estimator(model, folder / ("run" + extra_name), {.log = [](std::string_view) {}})
        .TrainAndEvaluate(input, input, {});
  };
  EXPECT_TRUE(FailsWith(run(""), "checkpoint-mismatch", "seems to be"));
  EXPECT_NEAR(Unwrap(run("extra"))["loss"], 0, 1e-10);  // One step at this rate is exact.
}

TEST_F(LayerCheckTest, ALoadedGraphIsCheckedToo) {
  ASSERT_TRUE(SaveCheckpoint(Build(Joined(One, One, Gate, false), 1).first, file).ok());
  for (const bool is_swapped : {false, true}) {
    ASSERT_TRUE(Save(Build(Joined(One, One, Gate, is_swapped), 2).first, folder / "g").ok());
    EXPECT_EQ(CodesOf(Load(folder / "g", {.checkpoint = file}).status()),
              is_swapped ? "checkpoint-mismatch" : "");
  }
}

TEST_F(LayerCheckTest, ARecordThatCannotBeReadIsAnError) {
  const Session session = Build(One, 1).first;
  ASSERT_TRUE(SaveCheckpoint(session, file).ok());
  Safetensors edited = {Unwrap(ReadSafetensors(file)).tensors};
  edited.tensors.at("sluice:layer:dense_1/kernel") = 1.5;
  ASSERT_TRUE(WriteSafetensors(file, edited).ok());
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(session, file), "invalid-file", "describe a layer"));
}

TEST_F(LayerCheckTest, ACounterThatWasStoredAsI32LoadsIfItFits) {
  Graph graph;
  const Variable wide = graph.Variable("wide", int64_t{0});
  graph.Variable("narrow", uint8_t{0});
  const Session session(graph);
  ASSERT_TRUE(WriteSafetensors(file, {{{"wide", -7}, {"narrow", 255}}}).ok());
  Unwrap(RestoreCheckpoint(session, file));
  EXPECT_TRUE(Matches(Unwrap(session.Get(wide)), int64_t{-7}));
  ASSERT_TRUE(WriteSafetensors(file, {{{"wide", -7}, {"narrow", 256}}}).ok());
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(session, file), "checkpoint-mismatch", "narrow"));
}

// clang-format off
Value OnLine(int line, Value x, const DenseOptions& options) {
#line 1 "model.cc"
  if (line == 1) return Dense(x, 3, options);
  if (line == 2) return Dense(x, 3, options);
  if (line == 3) return Dense(x, 3, options);
  if (line == 4) return Dense(x, 3, options);
  return Dense(x, 3, options);
}

Value LeftOfPair(Value x, bool right_first) {
  std::array<Value, 2> pair;
  for (const bool is_right : {right_first, !right_first})
    pair.at(is_right ? 1 : 0) = is_right ? Dense(x, 3) : Dense(x, 3);  // NOLINT(*-branch-clone, misc-redundant-expression)
  return pair[0];
}
// clang-format on

}  // namespace
}  // namespace sluice
