// Graphs whose feeds have open sizes, compiled at one set of sizes and run at others.

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "core/elements.h"
#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "tests/compiler/random/generator.h"
#include "tests/compiler/random/seeds.h"
#include "tests/support/checks.h"
#include "tests/support/device.h"

namespace sluice::testing {
namespace {

struct Lengths {
  int64_t batch;
  int64_t time;
  int64_t past;
};

class RandomModel {
 public:
  Graph graph;
  std::vector<Endpoint> fetches;
  std::string listing;

 protected:
  explicit RandomModel(uint64_t seed) : g_(seed) {}

  Tensor Numbers(const Dims& dims, double scale = 1) {
    std::vector<double> elements(ElementCount(dims));
    for (double& x : elements) x = scale * static_cast<double>(g_.Between(-9973, 9973)) / 9973;
    return FromElements(dtype_, dims, elements);
  }

  Value Weights(const Dims& dims) {
    const Tensor tensor = Numbers(dims, std::sqrt(static_cast<double>(dims.back()) /
                                                  static_cast<double>(ElementCount(dims))));
    return weights_.emplace_back(g_.OneIn(2) ? graph.Constant(tensor)
                                             : graph.Variable("w", tensor).at_start());
  }

  void MaybeFetchGradients(Value result, Value input) {
    if (g_.OneIn(2)) return;
    weights_.push_back(input);
    for (const Value gradient : Gradients(Sum(Sin(result)), weights_))
      fetches.emplace_back(gradient);
  }

  Generator g_;
  DType dtype_ = g_.OneIn(4) ? kF64 : kF32;
  std::vector<Value> weights_;
};

// Each step takes [batch, time, width] to a tensor of the same shape, with values near 1.
class SequenceModel : public RandomModel {
 public:
  explicit SequenceModel(uint64_t seed) : RandomModel(seed) {
    Value h = x_;
    for (int64_t steps = g_.Between(1, 4); steps > 0; --steps) h = AnyStep(h);
    fetches.emplace_back(h);
    if (g_.OneIn(2)) fetches.emplace_back(AnyEnding(h));
    MaybeFetchGradients(h, x_);
  }

  std::vector<Feed> FeedsFor(const Lengths& lengths) {
    return {{x_, Numbers({lengths.batch, lengths.time, width_})},
            {past_, Numbers({lengths.batch, lengths.past, width_})}};
  }

 private:
  Value AnyStep(Value h) {
    const int64_t step = g_.Between(0, 13);
    listing += " " + std::to_string(step);
    const int64_t axis = g_.Between(0, 2);
    switch (step) {
      case 0: {
        const int64_t hidden = g_.AnyOf({1, 7, 64, 100});
        return Tanh(MatMul(Tanh(MatMul(h, Weights({width_, hidden}))), Weights({hidden, width_})) +
                    h);
      }
      case 1: {
        const Value memory = g_.OneIn(2) ? h : Concat({past_, h}, 1);
        return MatMul(Softmax(MatMul(h, SwapAxes(memory))), memory);
      }
      case 2: {
        const Value is_past = Positions(h, 1) <= ExpandDims(Positions(h, 1), 1);
        return MatMul(Softmax(Where(is_past, Einsum("bqd,bkd->bqk", {h, h}), -1e9)), h);
      }
      case 3:
        return Softmax(h, axis) + h;
      case 4:
        return LayerNormalization(h, Weights({width_}), 0.5, /*epsilon=*/0.1);
      case 5:
        return Tanh(
            h - Mean(h, g_.AnyOf<Dims>({{axis}, {0, 1}, {1, 2}, {0, 2}, {0, 1, 2}}), kKeepDims));
      case 6:
        return Tanh(h + Sum(past_ * 0.1, 1, kKeepDims));
      case 7:
        return Reverse(h, axis) * Cos(h);
      case 8:
        return Slice(Pad(h, {0, 2, 0}, {0, 1, 0}), 1, {.start = 1, .stop = -2});
      case 9:
        return Sin(CumSum(h * 0.1, axis));
      case 10:
        return Gather(h, Positions(h, 1) / 2, {.axis = 1});
      case 11:
        return Transpose(Exp(-Square(Transpose(h, {2, 0, 1}))), {1, 2, 0}) /
               (Cast(Gather(ShapeOf(h), axis), dtype_) + 1);
      case 12:
        return Cond(Gather(ShapeOf(h), 1) > 4, [&] { return Sin(h); }, [&] { return -h; });
      default: {
        const Value w = Weights({width_, width_});
        return While(
            {0, h}, [](Value i, Value) { return i < 2; },
            [&](Value i, Value u) { return std::tuple{i + 1, Tanh(MatMul(u, w) + u)}; })[1];
      }
    }
  }

  Value AnyEnding(Value h) {
    const int64_t step = g_.Between(0, 6);
    listing += " end " + std::to_string(step);
    switch (step) {
      case 0:
        return Transpose(h, {2, 1, 0});
      case 1:
        return Concat({past_, h, past_}, 1);
      case 2:
        return Slice(h, 1, {.start = g_.AnyOf({-3, 1}), .step = g_.AnyOf({1, 2, 3})});
      case 3:
        return Max(Reshape(h, {Dim()}), 0);
      case 4:
        return Einsum("btd,bpe->de", {h, past_}) * 0.01;
      case 5:
        return MatMul(h, SwapAxes(past_));
      default:
        return Cast(Sum(Cast(x_ > 0, kI32), 1), kF32);
    }
  }

  int64_t width_ = g_.AnyOf({3, 16, 40, 64});
  Value x_ = graph.Placeholder("x", dtype_, {"batch", "time", width_});
  Value past_ = graph.Placeholder("past", dtype_, {"batch", "past", width_});
};

// Its images are [batch, time, past, channels], of at least one pixel.
class ImageModel : public RandomModel {
 public:
  explicit ImageModel(uint64_t seed) : RandomModel(seed) {
    Value h = x_;
    for (int64_t steps = g_.Between(1, 3); steps > 0; --steps) h = AnyStep(h);
    fetches.emplace_back(h);
    MaybeFetchGradients(h, x_);
  }

  std::vector<Feed> FeedsFor(const Lengths& lengths) {
    const auto extent = [](int64_t length) { return std::max<int64_t>(length % 23, 1); };
    return {{x_, Numbers({lengths.batch, extent(lengths.time), extent(lengths.past), channels_})}};
  }

 private:
  Value AnyStep(Value h) {
    const int64_t step = g_.Between(0, 6);
    listing += " " + std::to_string(step);
    const int64_t inputs = h.shape()[-1].size();
    const int64_t outputs = g_.AnyOf({3, 16, 24});
    const int64_t window = g_.AnyOf({1, 2, 3, 3, 5});
    WindowOptions options = {.strides = {g_.AnyOf({1, 1, 2})}, .padding = Padding::kSame};
    if (g_.OneIn(2))
      options = {.strides = options.strides, .low = {window / 2}, .high = {window / 2}};
    switch (step) {
      case 0:
        return Tanh(Convolution(h, Weights({window, window, inputs, outputs}), options));
      case 1:
        return Tanh(DepthwiseConvolution(h, Weights({window, window, inputs, 1}), options));
      case 2:
        return AveragePool(h, {window}, options);
      case 3:
        return Tanh(TransposedConvolution(h, Weights({window, window, outputs, inputs}),
                                          {.strides = options.strides}));
      case 4:
        // Rounding must not decide which of two elements gets a gradient.
        return h + StopGradient(MaxPool(h, {window}, {.padding = Padding::kSame}));
      default:  // These suit Winograd's form.
        return Tanh(Convolution(h, Weights({3, 3, inputs, 32}), {.padding = Padding::kSame}));
    }
  }

  int64_t channels_ = g_.AnyOf({3, 16, 40});
  Value x_ = graph.Placeholder("x", dtype_, {"batch", "height", "width", channels_});
};

void ExpectNear(const Fetched& found, const Fetched& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(found[i].type(), expected[i].type()) << "fetch " << i;
    const std::vector<double> actual = Elements<double>(found[i]);
    const std::vector<double> wanted = Elements<double>(expected[i]);
    const double tolerance =
        2000 * Epsilon(expected[i].dtype()) * std::max(Magnitude(expected[i]), 1.0);
    for (size_t j = 0; j < wanted.size(); ++j) {
      if (actual[j] == wanted[j] || (std::isnan(actual[j]) && std::isnan(wanted[j]))) continue;
      ASSERT_NEAR(actual[j], wanted[j], tolerance) << "element " << j << " of fetch " << i;
    }
  }
}

// The program that a run has used.
const Plan* ProgramOf(const Session& session, const std::vector<Feed>& feeds,
                      const std::vector<Endpoint>& fetches,
                      const std::vector<Endpoint>& targets = {}) {
  SessionState& state = SessionState::Of(session);
  return &state.PlanFor(Resolve(state.graph(), {feeds, {}, fetches, targets}))->compiled();
}

const WarningOptions kQuiet = {.others = WarningLevel::kAllow};

template <typename Model>
void ExpectToMatchTheReferenceWhateverSizesCameBefore(int models) {
  // They agree at first, and differ later.
  const std::vector<Lengths> usual = {{5, 5, 5},   {3, 17, 7},  {2, 2, 2},  {7, 31, 97},
                                      {4, 64, 32}, {2, 131, 3}, {11, 7, 13}};
  const std::vector<Lengths> corners = {{1, 19, 5}, {3, 1, 37}, {1, 1, 2}, {2, 6, 0},
                                        {0, 3, 2},  {2, 0, 3},  {3, 3, 1}};
  for (const uint64_t seed : Seeds(0, models)) {
    Model model(seed);
    const SessionOptions options = {.threads = 2,
                                    .cpu = seed % 3 == 0 ? kBaselineCpu : "",
                                    .warnings = kQuiet,
                                    .device = DeviceUnderTest()};
    const Session session(model.graph, options);
    const Session reference(model.graph, {.engine = Engine::kReference, .warnings = kQuiet});
    std::vector<Lengths> runs = usual;
    runs.insert(runs.begin() + 2, corners[seed % corners.size()]);
    std::vector<Feed> feeds;
    Fetched found;
    for (const Lengths& lengths : runs) {
      SCOPED_TRACE(absl::StrFormat("seed %d, steps%s, at %d, %d, %d", seed, model.listing,
                                   lengths.batch, lengths.time, lengths.past));
      feeds = model.FeedsFor(lengths);
      const absl::StatusOr<Fetched> results = session.Run(feeds, model.fetches);
      ASSERT_TRUE(results.ok()) << results.status().message();
      found = *results;
      ExpectNear(found, reference.Run(feeds, model.fetches).value());
    }
    const Fetched afresh = Session(model.graph, options).Run(feeds, model.fetches).value();
    EXPECT_TRUE(std::ranges::equal(found, afresh, &Tensor::IdenticalTo)) << "seed " << seed;
  }
}

TEST(OpenSizes, RandomSequenceModels) {
  ExpectToMatchTheReferenceWhateverSizesCameBefore<SequenceModel>(60);
}

TEST(OpenSizes, RandomImageModels) {
  ExpectToMatchTheReferenceWhateverSizesCameBefore<ImageModel>(30);
}

TEST(OpenSizes, AConvolutionalNetworkIsCompiledOnceForAllImages) {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {1, "height", "width", 3});
  const WindowOptions halving = {.strides = {2}, .padding = Padding::kSame};
  const auto filter = [&](const Dims& dims) { return RandomNormal({graph, kF32, dims}); };
  Value h = Convolution(images, graph.Variable("first", filter({3, 3, 3, 32})), halving);
  h = Convolution(MaxPool(h, {3}, halving), graph.Variable("second", filter({3, 3, 32, 32})),
                  {.padding = Padding::kSame});
  const Value features = Mean(
      DepthwiseConvolution(h, graph.Variable("third", filter({3, 3, 32, 1})), halving), {1, 2});
  const Session session(graph, {.device = DeviceUnderTest()});
  std::set<const Plan*> programs;
  for (int64_t height = 40; height < 70; ++height)
    programs.insert(ProgramOf(
        session, {{images, Tensor::Zeros(kF32, {1, height, 200 - (2 * height) - (height / 3), 3})}},
        {features}));
  EXPECT_EQ(programs.size(), 1);
}

TEST(OpenSizes, ADepthwiseConvolutionTakesEveryWidth) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {1, 3, "width", 19});
  const auto filter = [](int64_t window) { return Counting({window, window, 19, 1}); };
  const Value scaled = x * 1e-3;
  const std::vector<Endpoint> fetches = {
      DepthwiseConvolution(scaled, filter(5), {.padding = Padding::kSame}) + Tanh(x),
      DepthwiseConvolution(scaled, filter(3), {.strides = {2}, .low = {1}, .high = {1}}),
      DepthwiseConvolution(scaled, filter(3), {.dilations = {6}, .padding = Padding::kSame})};
  const Session session(graph, {.device = DeviceUnderTest()});
  const Session reference(graph, {.engine = Engine::kReference, .warnings = kQuiet});
  for (int64_t width = 26; width > 0; --width) {
    SCOPED_TRACE(width);
    const std::vector<Feed> feeds = {{x, Counting({1, 3, width, 19})}};
    ExpectNear(session.Run(feeds, fetches).value(), reference.Run(feeds, fetches).value());
  }
}

Tensor Waves(const Dims& dims, double scale = 1) {
  std::vector<double> elements(ElementCount(dims));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = scale * std::sin(i);
  return FromElements(kF32, dims, elements);
}

// Weights larger than the caches are taken in chunks, with a block's sums on the stack.
TEST(OpenSizes, DeepWeightsTakeEveryBatch) {
  for (const Dims& dims : {Dims{3000, 192}, Dims{40000, 20}}) {
    Graph graph;
    const Value x = graph.Placeholder("x", kF32, {"batch", dims[0]});
    const Value weights = graph.Placeholder("weights", kF32, {dims[0], dims[1]});
    const Value skip = graph.Placeholder("skip", kF32, {"batch", dims[1]});
    const std::vector<Endpoint> fetches = {MatMul(x, weights) + Cos(skip)};
    const Session session(graph, {.device = DeviceUnderTest()});
    const Session reference(graph, {.engine = Engine::kReference, .warnings = kQuiet});
    for (const int64_t batch : {7, 2, 0, 1, 13, 271}) {
      SCOPED_TRACE(batch);
      const std::vector<Feed> feeds = {{x, Waves({batch, dims[0]})},
                                       {weights, Waves(dims, 0.05)},
                                       {skip, Waves({batch, dims[1]})}};
      ExpectNear(session.Run(feeds, fetches).value(), reference.Run(feeds, fetches).value());
    }
  }
}

TEST(OpenSizes, TheGradientOfNarrowWeightsTakesEveryBatch) {
  for (const int64_t columns : {3, 10, 17, 23, 37, 61}) {
    Graph graph;
    const Value x = graph.Placeholder("x", kF32, {"batch", 25});
    const Value weights = graph.Placeholder("weights", kF32, {25, columns});
    const Value y = MatMul(x, weights);
    const std::vector<Endpoint> fetches = {y, Gradients(Sum(Sin(y)), {weights})[0]};
    const Session session(graph, {.device = DeviceUnderTest()});
    const Session reference(graph, {.engine = Engine::kReference, .warnings = kQuiet});
    for (const int64_t batch : {9, 2, 3, 4, 31}) {
      SCOPED_TRACE(::testing::Message() << batch << " by " << columns);
      const std::vector<Feed> feeds = {{x, Waves({batch, 25})}, {weights, Waves({25, columns})}};
      ExpectNear(session.Run(feeds, fetches).value(), reference.Run(feeds, fetches).value());
    }
  }
}

// A tap in the padding of a row leaves whole registers of a load without a lane in use.
TEST(OpenSizes, DilatedPoolingReadsNothingBeyondItsRows) {
  for (const DType dtype : {kF32, kI32, kF64}) {
    for (const int64_t dilation : {2, 3}) {
      Graph graph;
      const Value images = graph.Placeholder("images", dtype, {"batch", 8, 6, 5});
      const std::vector<Endpoint> fetches = {MaxPool(
          images, {3, 3}, {.strides = {1}, .dilations = {1, dilation}, .padding = Padding::kSame})};
      const Session session(graph, {.device = DeviceUnderTest()});
      const Session reference(graph, {.engine = Engine::kReference, .warnings = kQuiet});
      const Dims dims = {7, 8, 6, 5};
      std::vector<double> elements(ElementCount(dims));
      for (size_t i = 0; i < elements.size(); ++i) elements[i] = std::round(1000 * std::sin(i));
      const std::vector<Feed> feeds = {{images, FromElements(dtype, dims, elements)}};
      ExpectNear(session.Run(feeds, fetches).value(), reference.Run(feeds, fetches).value());
    }
  }
}

TEST(OpenSizes, ManyVariablesArePackedBeforeTheSizesAreKnown) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 40});
  Value h = x;
  for (int layer = 0; layer < 60; ++layer) h = h + (Tanh(Dense(h, 40)) * 0.1);
  const std::vector<Feed> feeds = {{x, Counting({5, 40})}};
  ExpectNear(Session(graph, {.device = DeviceUnderTest()}).Run(feeds, {h}).value(),
             Session(graph, {.engine = Engine::kReference}).Run(feeds, {h}).value());
}

TEST(OpenSizes, ATransformerIsCompiledOnceForInferenceAndOnceForTraining) {
  Graph graph;
  const Value words = graph.Placeholder("words", kI32, {"batch", "time"});
  Value h = Embedding(words, 50, 32) +
            Gather(graph.Variable("places", Tensor::Zeros(kF32, {200, 32})), Positions(words, 1));
  h = LayerNorm(h + MultiHeadAttention(h, h, 2, 16, {.causal = true}));
  h = LayerNorm(h + Dense(Gelu(Dense(h, 64)), 32));
  const Value logits = Dense(h, 50);
  const Value loss = Mean(SoftmaxCrossEntropy(logits, words));
  const Effect train = Adam(1e-3).Minimize(loss);
  const Session session(graph, {.threads = 2, .device = DeviceUnderTest()});
  const Session reference(graph, {.engine = Engine::kReference, .warnings = kQuiet});
  std::set<const Plan*> programs;
  for (int64_t time = 27; time < 200; time += 23) {
    std::vector<int32_t> ids((2 + (time % 5)) * time);
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int32_t>(i * i % 50);
    const std::vector<Feed> feeds = {{words, Tensor::Of({2 + (time % 5), time}, ids)}};
    ExpectNear(session.Run(feeds, {loss}, {train}).value(),
               reference.Run(feeds, {loss}, {train}).value());
    programs.insert(
        {ProgramOf(session, feeds, {logits}), ProgramOf(session, feeds, {loss}, {train})});
  }
  EXPECT_EQ(programs.size(), 2);
}

TEST(OpenSizes, SizesThatDoNotFitAreRefusedAfterOthersHaveRun) {
  Graph graph;
  const Value a = graph.Placeholder("a", kF32, {Dim(), Dim()});
  const Value b = graph.Placeholder("b", kF32, {Dim(), "n"});
  const Value picks = graph.Placeholder("picks", kI32, {"n"});
  const Value y = Gather(MatMul(a, b), picks);
  const Session session(graph, {.device = DeviceUnderTest()});
  const auto run = [&](int64_t rows, int64_t depth, int64_t other_depth,
                       const std::vector<int32_t>& picked) {
    return session
        .Run({{a, Tensor::Zeros(kF32, {rows, depth})},
              {b, Tensor::Zeros(kF32, {other_depth, 3})},
              {picks, Tensor::Vector(picked)}},
             {y})
        .status();
  };
  ASSERT_TRUE(run(9, 4, 4, {0, 8, 2}).ok());
  EXPECT_TRUE(FailsWith(run(9, 4, 5, {0, 1, 2}), "shape-mismatch", "4 columns against 5 rows"));
  EXPECT_TRUE(FailsWith(run(9, 4, 4, {0, 1}), "feed-dimension"));
  EXPECT_TRUE(FailsWith(run(5, 6, 6, {0, 8, 2}), "index-out-of-range",
                        "8 (at [1] of the indices) is not in [0, 5)"));
}

}  // namespace
}  // namespace sluice::testing
