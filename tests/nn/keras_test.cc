// Holds layers, optimisers, losses and schedules against keras_values.txt. Each case has a twin of
// the same name in record_keras_values.py. It trains for a few steps, and compares the loss of each
// step, all the weights after the last, and then an output in the inference phase.

#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

constexpr int kSteps = 4;
constexpr int64_t kScheduleSteps = 12;
constexpr int64_t kVocabulary = 40;
// Both sides compute in f32, in different orders, and the numbers are near 1.
constexpr double kTolerance = 2e-5;

const Dims kRows = {5, 3};
const Dims kSequences = {3, 4, 2};
const Dims kImages = {2, 5, 4, 2};

Tensor Pattern(const Dims& dims, int salt) {
  Tensor tensor = Tensor::Uninitialized(kF64, dims);
  double i = 0;
  for (double& element : tensor.mutable_data<double>()) {
    element = 0.7 * std::sin((0.37 * i * i) + (1.3 * i) + salt);
    ++i;
  }
  return tensor.Cast(kF32);
}

void Append(std::vector<float>& numbers, const Tensor& tensor) {
  std::ranges::copy(tensor.data<float>(), std::back_inserter(numbers));
}

void ExpectRecorded(const std::string& label, const std::vector<float>& actual) {
  std::ifstream file("tests/nn/keras_values.txt");
  std::string line;
  while (std::getline(file, line) && !line.starts_with(label + " ")) continue;
  ASSERT_TRUE(file) << label << " is not recorded";
  std::istringstream numbers(line.substr(label.size()));
  const std::vector<double> expected(std::istream_iterator<double>(numbers), {});
  ASSERT_EQ(actual.size(), expected.size()) << label;
  for (size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], kTolerance) << label << ", element " << i;
}

struct Training {
  Dims input;
  std::function<Value(Value)> model;
  Optimizer optimizer = SGD(0.1);
  MinimizeOptions options;
  std::function<Value(Value y, Value targets)> loss = [](Value y, Value targets) {
    return MeanSquaredError(y, targets);
  };
};

class KerasTest : public EngineTest {
 protected:
  static void Check(const std::string& name, const Training& training) {
    Graph own;
    const Value x = own.Placeholder("x", kF32, training.input);
    const Value y = training.model(x);
    const Value targets = own.Placeholder("targets", kF32, y.shape());
    const Value loss = training.loss(y, targets);
    const Effect train = training.optimizer.Minimize(loss, training.options);
    const Value phase = own.TrainingPhase();
    ASSERT_TRUE(own.status().ok()) << own.status().message();

    const Session session(own, {.engine = GetParam()});
    int salt = 20;
    for (const Variable& weight : own.TrainableVariables())
      ASSERT_TRUE(session.Set(weight, Pattern(weight.shape().sizes(), salt++)).ok());
    std::vector<float> losses;
    for (int step = 0; step < kSteps; ++step) {
      const std::vector<Feed> feeds = {{x, Pattern(training.input, step)},
                                       {targets, Pattern(y.shape().sizes(), 10 + step)},
                                       {phase, true}};
      Append(losses, Unwrap(session.Run(feeds, {loss}, {train}))[0]);
    }
    ExpectRecorded(name + ".losses", losses);
    std::vector<float> weights;
    for (const Variable& weight : own.TrainableVariables())
      Append(weights, Unwrap(session.Get(weight)));
    ExpectRecorded(name + ".weights", weights);
    std::vector<float> inference;
    Append(inference,
           Unwrap(session.Run({{x, Pattern(training.input, kSteps)}, {phase, false}}, {y}))[0]);
    ExpectRecorded(name + ".inference", inference);
  }

  static void CheckLayer(const std::string& name, const Dims& input,
                         const std::function<Value(Value)>& model) {
    Check(name, {input, model});
  }

  // The gradient of the table is sparse, with repeated rows, and that of the rest is dense.
  static void CheckOptimizer(const std::string& name, const Optimizer& optimizer,
                             const MinimizeOptions& options = {}) {
    const auto model = [](Value x) {
      return Dense(Embedding(Cast((x + 1) * 4, kI32), kVocabulary, 2), 1);
    };
    Check(name, {{3, 2}, model, optimizer, options});
  }

  static void CheckLoss(const std::string& name, const std::function<Value(Value, Value)>& loss) {
    Check(name, {.input = kRows, .model = [](Value x) { return Dense(x, 3); }, .loss = loss});
  }

  void CheckSchedule(const std::string& name, const Schedule& schedule) {
    std::vector<float> rates;
    Append(rates, Unwrap(Fetch(schedule(In(Counting({kScheduleSteps}, kI64)))))[0].Cast(kF32));
    ExpectRecorded(name + ".rates", rates);
  }
};
SLUICE_TEST_ON_BOTH_ENGINES(KerasTest);

Value At(Value x, int64_t axis, int64_t position) {
  return Squeeze(Slice(x, axis, {position, position + 1}), {axis});
}

Value MaskOf(Value x) { return At(x, 2, 0) > -0.3; }

TEST_P(KerasTest, Dense) {
  CheckLayer("dense", kRows, [](Value x) {
    return Dense(Dense(x, 4, {.activation = Relu}), 2, {.use_bias = false});
  });
  CheckLayer("dense_on_sequences", kSequences,
             [](Value x) { return Dense(x, 3, {.activation = Tanh}); });
}

TEST_P(KerasTest, Convolutions) {
  CheckLayer("conv1d", kSequences, [](Value x) {
    x = Conv1D(x, 3, 2, {.dilations = 2, .padding = Padding::kSame});
    return AveragePool1D(MaxPool1D(x, 2), 2);
  });
  CheckLayer("conv2d", kImages, [](Value x) {
    x = Conv2D(x, 3, {3, 2}, {.strides = 2, .padding = Padding::kSame, .activation = Elu});
    return Conv2D(x, 2, 2);
  });
  CheckLayer("depthwise", kImages, [](Value x) {
    return DepthwiseConv2D(DepthwiseConv2D(x, 2, 2), 1, 3,
                           {.strides = 2, .padding = Padding::kSame});
  });
  CheckLayer("transposed", kImages, [](Value x) {
    x = Conv2DTranspose(x, 3, 3, {.strides = 2, .padding = Padding::kSame});
    return AveragePool2D(Conv2DTranspose(x, 1, {2, 3}), 4);
  });
}

TEST_P(KerasTest, Pooling) {
  CheckLayer("pooling", kImages, [](Value x) {
    x = MaxPool2D(Dense(x, 3), 3, {.strides = 2, .padding = Padding::kSame});
    return GlobalAveragePool(AveragePool2D(x, 2, {.strides = 1, .padding = Padding::kSame}));
  });
}

TEST_P(KerasTest, Normalization) {
  CheckLayer("batch_norm", kImages,
             [](Value x) { return BatchNorm(Conv2D(x, 3, 2), {.momentum = 0.8}); });
  CheckLayer("layer_norm", kSequences, [](Value x) { return LayerNorm(Dense(x, 4)); });
}

TEST_P(KerasTest, SubModels) {
  CheckLayer("shared", kRows, [](Value x) {
    const Shared model(Graph::Of(x), "model",
                       [](Value in) { return BatchNorm(Dense(in, 3), {.momentum = 0.8}); });
    return model(Tanh(model(x)));
  });
  CheckLayer("time_distributed", kImages, [](Value x) {
    return TimeDistributed(x, [](Value frame) {
      return GlobalMaxPool(BatchNorm(Conv1D(frame, 3, 2), {.momentum = 0.8}));
    });
  });
}

TEST_P(KerasTest, Lstm) {
  CheckLayer("lstm", kSequences, [](Value x) { return LSTM(x, 3).sequence; });
  CheckLayer("lstm_from_state", kSequences, [](Value x) {
    const Recurrence lstm =
        LSTM(x, 3, {.initial_state = {Dense(At(x, 1, 0), 3), Dense(At(x, 1, 1), 3)}});
    return lstm.sequence + ExpandDims(lstm.state[1], 1);
  });
  CheckLayer("lstm_masked", kSequences,
             [](Value x) { return LSTM(x, 3, {.mask = MaskOf(x)}).sequence; });
  CheckLayer("lstm_stateful", kSequences,
             [](Value x) { return LSTM(x, 3, {.stateful = true, .activation = Softsign}).last; });
}

TEST_P(KerasTest, Gru) {
  CheckLayer("gru", kSequences, [](Value x) { return GRU(x, 3).sequence; });
  CheckLayer("gru_masked_reversed", kSequences,
             [](Value x) { return GRU(x, 3, {.mask = MaskOf(x), .reverse = true}).last; });
}

TEST_P(KerasTest, Bidirectional) {
  CheckLayer("bidirectional_masked", kSequences,
             [](Value x) { return Bidirectional(LSTM, x, 3, {.mask = MaskOf(x)}).sequence; });
  CheckLayer("bidirectional_stateful", kSequences,
             [](Value x) { return Bidirectional(GRU, x, 3, {.stateful = true}).last; });
}

TEST_P(KerasTest, Attention) {
  CheckLayer("attention", kSequences,
             [](Value x) { return Attention(Dense(x, 2), x, x * x, {.scale = 1}); });
  CheckLayer("causal_heads", kSequences,
             [](Value x) { return MultiHeadAttention(x, x, 2, 3, {.causal = true}); });
  CheckLayer("masked_heads", kSequences, [](Value x) {
    const Value memory = Slice(x, 1, {1});
    return MultiHeadAttention(x, memory, 2, 3, {.key_mask = At(memory, 2, 0) > -0.6});
  });
}

TEST_P(KerasTest, Optimizers) {
  CheckOptimizer("sgd", SGD(0.3));
  CheckOptimizer("sgd_clipped", SGD(0.3), {.clip_norm = 0.2});
  CheckOptimizer("momentum", Momentum(0.1));
  CheckOptimizer("nesterov", Momentum(0.1, {.momentum = 0.8, .nesterov = true}));
  CheckOptimizer("adagrad", Adagrad(0.3));
  CheckOptimizer("rms_prop", RMSProp(0.02));
  CheckOptimizer("rms_prop_centered",
                 RMSProp(0.02, {.rho = 0.8, .momentum = 0.5, .centered = true}));
  CheckOptimizer("adam", Adam(0.05));
  CheckOptimizer("adam_scheduled", Adam(ExponentialDecay(0.1, 2, 0.5), {.beta1 = 0.5}));
  CheckOptimizer("adam_w", AdamW(0.05, 0.5));
}

TEST_P(KerasTest, Losses) {
  CheckLoss("absolute_error", [](Value y, Value t) { return MeanAbsoluteError(y, t); });
  CheckLoss("huber", [](Value y, Value t) { return Mean(Huber(y, t, 0.4)); });
  CheckLoss("sigmoid_cross_entropy",
            [](Value y, Value t) { return Mean(SigmoidCrossEntropy(5 * y, Abs(t))); });
  CheckLoss("hinge", [](Value y, Value t) { return Mean(Hinge(3 * y, Sign(t))); });
  CheckLoss("kl_divergence", [](Value y, Value t) { return Mean(KlDivergence(y, Softmax(t))); });
  CheckLoss("penalties", [](Value y, Value t) {
    const std::vector<Variable> weights = Graph::Of(y).TrainableVariables();
    return MeanSquaredError(y, t) + L1Penalty(weights, 0.02) + L2Penalty(weights, 0.1);
  });
}

TEST_P(KerasTest, Schedules) {
  CheckSchedule("exponential", ExponentialDecay(0.5, 3, 0.7));
  CheckSchedule("staircase", ExponentialDecay(0.5, 3, 0.7, kStaircase));
  CheckSchedule("cosine", CosineDecay(0.5, 6, {.warmup_steps = 3, .final_rate = 0.05}));
  CheckSchedule("polynomial", PolynomialDecay(0.5, 8, 2, {.final_rate = 0.1}));
  CheckSchedule("piecewise", PiecewiseConstant({2, 7}, {0.5, 0.2, 0.1}));
}

}  // namespace
}  // namespace sluice
