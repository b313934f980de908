// Independent loops, with enough work in each iteration that they get a thread each.

#include "absl/strings/match.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

constexpr int64_t kWidth = 96;

class ConcurrentLoops : public testing::Test {
 protected:
  Value In(const Tensor& tensor) {
    const Value input = graph_.Placeholder("x", tensor.dtype(), tensor.dims());
    feeds_.push_back({input, tensor});
    return input;
  }

  Value Waves(const Dims& dims) {
    Tensor tensor = Tensor::Zeros(kF32, dims);
    for (float& element : tensor.mutable_data<float>()) element = std::sin(phase_ += 1.7F) / 8;
    return In(tensor);
  }

  // A recurrent layer over so many rows of a table. Without a limit, it reads the first for ever.
  Value Recur(Value weights, std::optional<int64_t> steps) {
    const Value table = Waves({6, 8, kWidth});
    const Value limit = In(steps.value_or(1));
    const int64_t step = steps ? 1 : 0;
    return While(
        {In(int64_t{0}), Waves({8, kWidth})}, [&](Value i, Value) { return i < limit; },
        [&](Value i, Value state) {
          return std::array{i + step, Tanh(MatMul(state, weights) + Gather(table, i))};
        })[1];
  }

  bool RunSideBySide(const std::vector<Endpoint>& fetches) {
    std::vector<FeedShape> shapes;
    for (const Feed& feed : feeds_) shapes.push_back({feed.endpoint});
    return absl::StrContains(
        Unwrap(Session(graph_, {.threads = 2}).Emit("kernels", shapes, fetches)), "@strands");
  }

  absl::StatusOr<Fetched> Run(const SessionOptions& options, const std::vector<Endpoint>& fetches) {
    return Session(graph_, options).Run(feeds_, fetches);
  }

 private:
  Graph graph_;
  std::vector<Feed> feeds_;
  float phase_ = 0;
};

TEST_F(ConcurrentLoops, BothDirectionsAndTheirGradientsMatchTheReference) {
  const Value forward = Waves({kWidth, kWidth});
  const Value backward = Waves({kWidth, kWidth});
  const Value first = Exp(Recur(forward, 6));
  const Value loss = Sum(first * Recur(backward * 2, 4));
  const std::vector<Value> gradients = Gradients(loss, {forward, backward});
  const std::vector<Endpoint> fetches = {first, gradients[0], gradients[1]};
  EXPECT_TRUE(RunSideBySide(fetches));
  const Fetched expected = Unwrap(Run({.engine = Engine::kReference}, fetches));
  for (const int threads : {1, 2, 3}) {
    const Fetched found = Unwrap(Run({.threads = threads}, fetches));
    for (size_t i = 0; i < fetches.size(); ++i) {
      for (int64_t j = 0; j < found[i].size(); ++j)
        ASSERT_NEAR(found[i].data<float>()[j], expected[i].data<float>()[j], 1e-5) << i << " " << j;
    }
  }
}

TEST_F(ConcurrentLoops, OneThatNeedsAnotherWaitsForIt) {
  const Value weights = Waves({kWidth, kWidth});
  EXPECT_FALSE(RunSideBySide({Recur(weights + Sum(Recur(weights, 3)), 3)}));
}

TEST_F(ConcurrentLoops, AFailureIsReportedAsIfTheyRanInTurn) {
  const Value weights = Waves({kWidth, kWidth});
  const Value sound = Recur(weights, 5);
  const Value failing = Recur(weights, 7);
  const Value also_failing = Recur(weights, 9);
  const Value endless = Recur(weights, std::nullopt);
  for (const std::vector<Endpoint>& fetches : std::vector<std::vector<Endpoint>>{
           {sound, failing}, {failing, also_failing}, {failing, endless}}) {
    EXPECT_TRUE(RunSideBySide(fetches));
    const absl::Status expected = Run({.engine = Engine::kReference}, fetches).status();
    EXPECT_FALSE(expected.ok());
    EXPECT_EQ(Run({.threads = 2}, fetches).status().message(), expected.message());
  }
}

}  // namespace
}  // namespace sluice
