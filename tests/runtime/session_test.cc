#include <array>
#include <thread>

#include "tests/runtime/allocation_counter.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class SessionTest : public EngineTest {
 public:
  Value x = graph.Placeholder("x", kF32, {"batch"});
  Value twice = (x * 2).Named("twice");
};
SLUICE_TEST_ON_BOTH_ENGINES(SessionTest);

TEST_P(SessionTest, FetchesComeInOrderByValueOrName) {
  const Value constant = graph.Constant(Ints({7}));
  const Fetched out =
      Unwrap(NewSession().Run({{"x:0", Floats({1, 2})}}, {"twice", x, constant, twice}));
  ASSERT_EQ(out.size(), 4);
  EXPECT_TRUE(Matches(out[0], Floats({2, 4})));
  EXPECT_TRUE(Matches(out[1], Floats({1, 2})));
  EXPECT_TRUE(Matches(out[2], Ints({7})));
  EXPECT_TRUE(Matches(out[3], Floats({2, 4})));
}

TEST_P(SessionTest, AFeedCutsOffWhatIsBehindItAndMayGoUnused) {
  const Value spare = graph.Placeholder("spare", kI32, {});
  const Fetched out = Unwrap(NewSession().Run({{twice, Floats({5})}, {spare, 1}}, {twice + 1}));
  EXPECT_TRUE(Matches(out[0], Floats({6})));
}

TEST_P(SessionTest, ADefaultHoldsUnlessFed) {
  const Value gain = graph.Placeholder("gain", kF32, {}, 10);
  const Value y = x * gain;
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Floats({1})}}, {y}))[0], Floats({10})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Floats({1})}, {gain, 3.0F}}, {y}))[0], Floats({3})));
}

TEST_P(SessionTest, RequiredFeedsDoNotDependOnOptimisation) {
  EXPECT_TRUE(FailsWith(NewSession().Run({}, {ZerosLike(x)}), "missing-feed", "`x`"));
  EXPECT_TRUE(FailsWith(NewSession().Run({}, {}, {twice}), "missing-feed", "running `twice`"));
}

TEST_P(SessionTest, EveryMistakeInARequestIsReportedTogether) {
  const Value y = x + graph.Placeholder("bias", kF32, {});
  const std::vector<Feed> feeds = {{x, Ints({1, 1}, {1})}, {"x", Floats({1})}};
  const std::vector<Endpoint> fetches = {y, "twine", Value()};
  const Session session = NewSession();
  const absl::Status status = session.Run(feeds, fetches).status();
  EXPECT_EQ(CodesOf(status),
            "unknown-name empty-value missing-feed feed-type feed-shape duplicate-feed");
  EXPECT_EQ(CodesOf(session.Check(feeds, fetches)), CodesOf(status));
  Graph other;
  EXPECT_TRUE(FailsWith(session.Run({}, {other.Constant(1)}), "foreign-value"));
}

TEST_P(SessionTest, AFailedRunLeavesTheSessionUsable) {
  const Value index = graph.Placeholder("index", kI32, {});
  const Value element = Gather(Floats({5, 6}), index);
  const Session session = NewSession();
  EXPECT_TRUE(session.Check({{index, 2}}, {element}).ok());
  EXPECT_TRUE(FailsWith(session.Run({{index, 2}}, {element}), "index-out-of-range"));
  EXPECT_TRUE(FailsWith(session.Run({{index, -9}}, {}, {element}), "index-out-of-range"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{index, 1}}, {element}))[0], 6.0F));
}

TEST_P(SessionTest, AFetchedTensorNeverChanges) {
  const Session session = NewSession();
  Tensor fed = Floats({1});
  const Fetched first = Unwrap(session.Run({{x, fed}}, {x, twice}));
  fed.mutable_data<float>()[0] = 4;
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, fed}}, {x, twice}))[1], Floats({8})));
  EXPECT_TRUE(Matches(first[0], Floats({1})));
  EXPECT_TRUE(Matches(first[1], Floats({2})));
}

TEST_P(SessionTest, ManyThreadsRunManyShapesWhileTheGraphGrows) {
  const Value total = Sum(twice - Min(x));
  const Session session = NewSession(/*threads=*/3);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 6; ++thread) {
    threads.emplace_back([&, thread] {
      const Value shifted = total + thread % 2;
      for (int run = 0; run < 40; ++run) {
        const int size = 1 + ((thread + run) % 3 * 500);
        const Fetched out = Unwrap(session.Run({{x, Counting({size})}}, {shifted}));
        EXPECT_EQ(out[0].item<float>(), (size * (size - 1)) + (thread % 2));
      }
    });
  }
}

TEST_P(SessionTest, ACallableRunsOnTheCallersBuffersAndOutlivesItsSession) {
  const Callable callable = Unwrap(NewSession().Prepare({{x, Dims{3}}}, {twice}));
  EXPECT_EQ(callable.input_types(), std::vector({TensorType{kF32, {3}}}));
  EXPECT_EQ(callable.output_types(), std::vector({TensorType{kF32, {3}}}));
  // Neither buffer is aligned to a vector, and what lies around the output must stay.
  std::array<float, 9> memory = {0, 1, 2, 3, -1, 0, 0, 0, -1};
  const std::span<float> all = memory;
  ASSERT_TRUE(callable.Run({all.subspan(1, 3)}, {all.subspan(5, 3)}).ok());
  EXPECT_EQ(memory, (std::array<float, 9>{0, 1, 2, 3, -1, 2, 4, 6, -1}));
}

TEST_P(SessionTest, ACallableRefusesUnfitBuffers) {
  const Value any = graph.Placeholder("any", kF32, Shape::UnknownRank());
  EXPECT_TRUE(FailsWith(NewSession().Prepare({{any}}, {-any}), "feed-shape", "is not known"));
  const Callable callable = Unwrap(NewSession().Prepare({{x, Dims{2}}}, {twice}));
  std::vector<float> out(2);
  EXPECT_TRUE(FailsWith(callable.Run({}, {out}), "bad-buffer", "takes 1 input"));
  EXPECT_TRUE(FailsWith(callable.Run({Floats({1})}, {out}), "bad-buffer", "1 element of f32"));
  EXPECT_TRUE(FailsWith(callable.Run({Ints({1, 2})}, {out}), "bad-buffer", "of i32"));
  EXPECT_TRUE(FailsWith(callable.Run({out}, {out}), "bad-buffer", "overlaps"));
}

// Large enough for its kernels to go to the thread pool.
class CompiledSessionTest : public testing::Test {
 public:
  Graph graph;
  Value x = graph.Placeholder("x", kF32, {128, 256});
  Value product = MatMul(x, Counting({256, 192})).Named("product");
  Value y = Softmax(product * 1e-11);
  Tensor input = Counting({128, 256});
};

TEST_F(CompiledSessionTest, ACallableAllocatesNothing) {
  for (const int threads : {1, 3}) {
    const Session session(graph, {.threads = threads});
    const Callable callable = Unwrap(session.Prepare({{x}}, {y}));
    Tensor output = Tensor::Zeros(kF32, {128, 192});

    const int64_t before = AllocationsSoFar();
    bool ok = true;
    for (int run = 0; run < 5; ++run) ok = ok && callable.Run({input}, {output}).ok();
    const int64_t after = AllocationsSoFar();

    EXPECT_TRUE(ok);
    EXPECT_EQ(after, before);
    EXPECT_TRUE(output.IdenticalTo(Unwrap(session.Run({{x, input}}, {y}))[0]));
    EXPECT_GT(AllocationsSoFar(), after) << "the counter is not in use";
  }
}

TEST(OpenCallable, TakesSizesFromItsInputsAndOnceWarmAllocatesNothing) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"rows", "columns"});
  const Value y = MatMul(x, SwapAxes(Tanh(x)));
  const Session session(graph, {.threads = 2});
  const Callable callable = Unwrap(session.Prepare({{x}}, {y}));
  const Tensor elements = Counting({90});
  std::array<float, 81> room = {};
  const auto run = [&](int64_t rows, int64_t columns) {
    return callable.Run({{elements.data<float>().first(rows * columns), {rows, columns}}},
                        {std::span(room).first(rows * rows)});
  };
  ASSERT_TRUE(run(9, 10).ok() && run(1, 10).ok() && run(1, 1).ok() && run(9, 10).ok() &&
              run(1, 4).ok());
  const int64_t before = AllocationsSoFar();
  const bool ok = run(7, 3).ok() && run(1, 1).ok() && run(1, 6).ok() && run(2, 5).ok();
  EXPECT_EQ(AllocationsSoFar(), before);
  ASSERT_TRUE(ok);
  const Tensor last = Counting({2, 5});
  EXPECT_TRUE(Unwrap(session.Run({{x, last}}, {y}))[0].IdenticalTo(
      Floats({2, 2}, {room.begin(), room.begin() + 4})));
  EXPECT_EQ(ToString(Unwrap(callable.OutputTypesFor({last}))[0]), "f32[2, 2]");
  EXPECT_TRUE(FailsWith(callable.Run({last}, {room}), "bad-buffer", "output 0 is f32[2, 2]"));
  EXPECT_TRUE(FailsWith(callable.Run({elements.data<float>()}, {room}), "bad-buffer", "no sizes"));
  EXPECT_TRUE(FailsWith(callable.Run({{elements.data<float>(), {9, 11}}}, {room}), "bad-buffer",
                        "holds 90"));
  EXPECT_TRUE(FailsWith(session.Prepare({}, {y}), "missing-feed"));
  EXPECT_TRUE(FailsWith(session.Prepare({{x}}, {NonZero(x)}), "unsupported-dynamic-shape"));
}

TEST_F(CompiledSessionTest, ThreadsThatShareACallableGetTheSameBits) {
  const Session session(graph, {.threads = 3});
  const Tensor expected = Unwrap(session.Run({{x, input}}, {y}))[0];
  const Callable callable = Unwrap(session.Prepare({{x}}, {y}));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int run = 0; run < 25; ++run) {
        Tensor output = Tensor::Zeros(kF32, expected.dims());
        EXPECT_TRUE(callable.Run({input}, {output}).ok() && output.IdenticalTo(expected));
      }
    });
  }
}

TEST_F(CompiledSessionTest, AProfileNamesTheLineOfEachKernel) {
  const Session session(graph);
  const std::vector<KernelProfile> kernels = Unwrap(session.Profile(2, {{x, input}}, {y}));
  ASSERT_FALSE(kernels.empty());
  for (const KernelProfile& kernel : kernels) EXPECT_EQ(kernel.location.file, __FILE__);
  EXPECT_GE(std::ranges::max(kernels, {}, &KernelProfile::flops).flops, 2 * 128 * 256 * 192);
  EXPECT_TRUE(FailsWith(session.Profile(0, {{x, input}}, {y}), "invalid-argument"));
}

}  // namespace
}  // namespace sluice
