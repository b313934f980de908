// Control flow and random ops.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/elements.h"
#include "tests/importers/onnx/model_fixture.h"

namespace sluice {
namespace {

using OnnxRecordedOpsTest = OnnxModelFixture;
SLUICE_TEST_ON_BOTH_ENGINES(OnnxRecordedOpsTest);

// The branches read a tensor that the file defines after them.
TEST_P(OnnxRecordedOpsTest, IfChoosesByData) {
  Open(R"(g (float[2] x) => (float[2] y) <float zero = {0}> {
      y = If (positive) <
        then_branch = a () => (float[2] r) <float ten = {10}> { r = Mul (negated, ten) },
        else_branch = b () => (float[2] r) { r = Identity (x) }>
      total = ReduceSum (x)
      positive = Greater (total, zero)
      negated = Neg (x)
    })");
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({1, 2})}})[0], Floats({-10, -20})));
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({1, -2})}})[0], Floats({1, -2})));
}

TEST_P(OnnxRecordedOpsTest, BranchesMayDifferInRankIfShapesDecide) {
  Open(R"(g (float[n] x) => (float[] y) <int64 one = {1}> {
      size = Size (x)
      single = Equal (size, one)
      y = If (single) <then_branch = a () => (float r) { r = Squeeze (x) },
                       else_branch = b () => (float[n] r) { r = Identity (x) }>
    })");
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({5})}})[0], 5.0F));
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({5, 6})}})[0], Floats({5, 6})));
}

TEST_P(OnnxRecordedOpsTest, BranchesMayDifferInRankIfDataDecides) {
  Open(R"(g (float[1] x) => (float[] y) <float zero = {0}> {
      positive = Greater (x, zero)
      y = If (positive) <then_branch = a () => (float r) { r = Squeeze (x) },
                         else_branch = b () => (float[1] r) { r = Identity (x) }>
    })");
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({5})}})[0], 5.0F));
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({-5})}})[0], Floats({-5})));
}

TEST_P(OnnxRecordedOpsTest, BranchesMayDifferInShapeIfTheConditionIsFed) {
  Open(R"(g (bool[1] cached, float[n] past, float[m] x) => (float[] y) {
      y = If (cached) <then_branch = a () => (float[] r) { r = Concat <axis = 0> (past, x) },
                       else_branch = b () => (float[] r) { r = Identity (x) }>
    })");
  const Session session = NewSession();
  const auto run = [&](int cached) {
    return Unwrap(session.Run(
        {{"cached", Bools({cached})}, {"past", Floats({1})}, {"x", Floats({2})}}, {"y"}))[0];
  };
  EXPECT_TRUE(Matches(run(1), Floats({1, 2})));
  EXPECT_TRUE(Matches(run(0), Floats({2})));
}

TEST_P(OnnxRecordedOpsTest, ABranchThatIsRuledOutNeedsNothing) {
  Open(R"(g (bool c, float x, float other) => (float y) {
      y = If (c) <then_branch = a () => (float r) { r = Neg (x) },
                  else_branch = b () => (float r) { r = Frobnicate (other) }>
    })");
  EXPECT_TRUE(Matches(Outputs({{"c", true}, {"x", 2.0F}})[0], -2.0F));
  EXPECT_TRUE(FailsWith(Try({{"c", false}, {"other", 2.0F}}), "unsupported-op", "`Frobnicate`"));
  EXPECT_TRUE(
      FailsWith(Try({{"c", false}, {"other", 2.0F}}), "unsupported-op", ": onnx.Frobnicate"));
}

TEST_P(OnnxRecordedOpsTest, AMistakeInControlFlowPointsAtTheFile) {
  Open(R"(g (bool[] c, float x) => (float y) {
      y = If (c) <then_branch = a () => (float r) { r = Neg (x) },
                  else_branch = b () => (float r) { r = Abs (x) }>
    })");
  const absl::Status status = Try({{"c", Bools({1, 0})}, {"x", 2.0F}}).status();
  ASSERT_TRUE(FailsWith(status, "type-mismatch", "must be one bool"));
  EXPECT_TRUE(Diagnostics(status)[0].subjects.at(0).location.file.ends_with("model"));
}

// Doubles until the result passes 20, and stacks each value times its iteration.
constexpr const char* kDoubling =
    R"(g (int64 most, bool go, float start) => (float last, float[n] rows) <float limit = {20}> {
      last, rows = Loop (most, go, start) <body = b (int64 i, bool c, float v) => (bool again, float next, float row) {
        next = Add (v, v)
        again = Less (next, limit)
        number = Cast <to = 1> (i)
        row = Mul (v, number)
      }>
    })";

TEST_P(OnnxRecordedOpsTest, LoopEndsByCountOrCondition) {
  Open(kDoubling);
  const auto run = [&](int64_t most, bool go) {
    return Outputs({{"most", most}, {"go", go}, {"start", 3.0F}});
  };
  EXPECT_TRUE(Matches(run(2, true)[0], 12.0F));
  EXPECT_TRUE(Matches(run(2, true)[1], Floats({0, 6})));
  EXPECT_TRUE(Matches(run(9, true)[0], 24.0F));
  EXPECT_TRUE(Matches(run(9, true)[1], Floats({0, 6, 24})));
  EXPECT_TRUE(Matches(run(9, false)[0], 3.0F));
  EXPECT_TRUE(Matches(run(0, true)[1], Floats({})));
}

TEST_P(OnnxRecordedOpsTest, ALoopThatStopsAtRandomStacksWhatItDrew) {
  Open(R"(g (bool go, float start) => (float total, float[n] draws) <float chance = {0.97}> {
      total, draws = Loop (_, go, start) <body = b (int64 i, bool c, float sum) => (bool again, float next, float[1] row) {
        row = RandomUniform <shape = [1]> ()
        again = Less (row, chance)
        drawn = Squeeze (row)
        next = Add (sum, drawn)
      }>
    })");
  graph.set_seed(1);
  const Session session = NewSession();
  for (int run = 0; run < 6; ++run) {
    const Fetched out = Unwrap(session.Run({{"go", true}, {"start", 0.0F}}, {"total", "draws"}));
    const std::span draws = out[1].data<float>();
    const auto first_failure = std::ranges::find_if(draws, [](float x) { return x >= 0.97F; });
    EXPECT_EQ(first_failure - draws.begin(), std::ssize(draws) - 1);
    EXPECT_EQ(out[0].item<float>(), std::accumulate(draws.begin(), draws.end(), 0.0F));
  }
}

TEST_P(OnnxRecordedOpsTest, ALoopStacksAnyNumberOfRowsAndHasAGradient) {
  Open(R"(g (bool go, float start, float limit) => (float[n] rows) <float one = {1}> {
      last, rows = Loop (_, go, start) <body = b (int64 i, bool c, float v) => (bool again, float next, float row) {
        next = Add (v, one)
        again = Less (next, limit)
        row = Identity (v)
      }>
    })");
  const Value rows = graph.outputs()[0];
  graph.set_outputs({rows, Gradients(Sum(rows), {Unwrap(graph.Find("start"))})[0]});
  for (const int64_t count : {1, 16, 17, 64, 300}) {
    const auto limit = static_cast<float>(count);
    const Fetched out = Outputs({{"go", true}, {"start", 0.0F}, {"limit", limit}});
    EXPECT_TRUE(Matches(out[0], Counting({count})));
    EXPECT_TRUE(Matches(out[1], limit));
  }
}

TEST_P(OnnxRecordedOpsTest, ALoopMayGrowAndStackUntilItsDataSaysStop) {
  Open(R"(g (bool go, float[1] x) => (float[] y, float[] totals) <float limit = {20}> {
      y, totals = Loop (_, go, x) <body = b (int64 i, bool c, float[] v) => (bool again, float[] next, float total) {
        total = ReduceSum <keepdims = 0> (v)
        again = Less (total, limit)
        next = Concat <axis = 0> (v, x)
      }>
    })");
  const Fetched out = Outputs({{"go", true}, {"x", Floats({1})}});
  EXPECT_TRUE(Matches(out[0], Floats(std::vector<float>(21, 1))));
  std::vector<float> totals(20);
  std::iota(totals.begin(), totals.end(), 1.0F);
  EXPECT_TRUE(Matches(out[1], Floats(totals)));
}

TEST_P(OnnxRecordedOpsTest, ALoopThatOnlyCountsHasStaticShapes) {
  Open(R"(g (float[2] x) => (float[] rows) <int64 three = {3}> {
      last, rows = Loop (three, , x) <body = b (int64 i, bool c, float[2] v) => (bool again, float[2] next, float[2] row) {
        again = Identity (c)
        next = Add (v, v)
        row = Identity (v)
      }>
    })");
  EXPECT_EQ(ToString(WithInferredShape(graph.outputs()[0]).type()), "f32[3, 2]");
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({1, 3})}})[0], Floats({3, 2}, {1, 3, 2, 6, 4, 12})));
}

TEST_P(OnnxRecordedOpsTest, ALoopThatStacksNothingMayDependOnLargeData) {
  Open(R"(g (bool go, float[n] x) => (float[n] y) <float one = {1}, float half = {0.5}> {
      y = Loop (_, go, x) <body = b (int64 i, bool c, float[n] v) => (bool again, float[n] next) {
        next = Mul (v, half)
        largest = ReduceMax (next)
        again = Greater (largest, one)
      }>
    })");
  std::vector<float> expected;
  for (int i = 0; i < 1000; ++i) expected.push_back(static_cast<float>(i) / 1024);
  EXPECT_TRUE(Matches(Outputs({{"go", true}, {"x", Counting({1000})}})[0], Floats(expected)));
}

TEST_P(OnnxRecordedOpsTest, ALoopMayGrow) {
  Open(R"(g (int64 n, float[1] x) => (float[] y) {
      y = Loop (n, , x) <body = b (int64 i, bool c, float[] v) => (bool again, float[] next) {
        again = Identity (c)
        next = Concat <axis = 0> (v, x)
      }>
    })");
  EXPECT_TRUE(Matches(Outputs({{"n", int64_t{2}}, {"x", Floats({7})}})[0], Floats({7, 7, 7})));
}

constexpr const char* kRunningSum = R"(num_scan_inputs = 1,
    body = b (float[] sum, float[] item) => (float[] next, float[] row) {
      next = Add (sum, item)
      row = Identity (next)
    })";

TEST_P(OnnxRecordedOpsTest, ScanTakesAxesAndDirections) {
  const auto scan = [&](const std::string& attributes) {
    Open("g (float[] s, float[] x) => (float[] last, float[] rows) { last, rows = Scan (s, x) <" +
         attributes + ", " + kRunningSum + "> }");
    return Outputs({{"s", Floats({1, 2}, {0, 0})}, {"x", Counting({1, 2, 3})}});
  };
  const Fetched backwards = scan("scan_input_axes = [-1], scan_input_directions = [1]");
  EXPECT_TRUE(Matches(backwards[0], Floats({1, 2}, {3, 12})));
  EXPECT_TRUE(Matches(backwards[1], Floats({3, 1, 2}, {2, 5, 3, 9, 3, 12})));
  EXPECT_TRUE(Matches(
      scan("scan_input_axes = [2], scan_output_axes = [2], scan_output_directions = [1]")[1],
      Floats({1, 2, 3}, {3, 1, 0, 12, 7, 3})));
}

TEST_P(OnnxRecordedOpsTest, TheFirstScanHasABatchAxis) {
  Open(std::string("g (float[] s, float[] x) => (float[] last, float[] rows) { last, rows = Scan "
                   "(_, s, x) <") +
           kRunningSum + "> }",
       8);
  const Fetched out = Outputs({{"s", Floats({10, 20})}, {"x", Counting({2, 3})}});
  EXPECT_TRUE(Matches(out[0], Floats({13, 32})));
  EXPECT_TRUE(Matches(out[1], Floats({2, 3}, {10, 11, 13, 23, 27, 32})));
}

// The bounds are five standard errors.
TEST_P(OnnxRecordedOpsTest, RandomOpsFollowTheirDistributions) {
  Open(
      R"(g (float[n] chances, float[1, 3] logits) => (float[] a, double[] b, float[] c, float[] d, bool[] e, int32[] f) {
      a = RandomUniform <shape = [10000], low = 2.0, high = 4.0> ()
      b = RandomUniformLike <dtype = 11> (chances)
      c = RandomNormal <shape = [10000], mean = 5.0, scale = 2.0, seed = 1.0> ()
      d = RandomNormalLike (chances)
      e = Bernoulli <dtype = 9> (chances)
      f = Multinomial <sample_size = 10000> (logits)
    })");
  graph.set_seed(0);
  const Fetched out = Outputs({{"chances", Floats(std::vector<float>(10000, 0.2F))},
                               {"logits", Floats({1, 3}, {0, -kInf, std::log(3.0F)})}});
  const std::vector<DType> dtypes = {kF32, kF64, kF32, kF32, kBool, kI32};
  const std::vector<double> means = {3, 0.5, 5, 0, 0.2, 1.5};
  const std::vector<double> variances = {1.0 / 3, 1.0 / 12, 4, 1, 0.16, 0.75};
  for (size_t i = 0; i < out.size(); ++i) {
    EXPECT_EQ(out[i].dtype(), dtypes[i]);
    ASSERT_EQ(out[i].size(), 10000);
    double error = 0;
    double squares = 0;
    for (const double element : Elements<double>(out[i])) {
      error += (element - means[i]) / 10000;
      squares += (element - means[i]) * (element - means[i]) / 10000;
    }
    EXPECT_NEAR(error, 0, 0.05 * std::sqrt(variances[i])) << i;
    EXPECT_NEAR(squares / variances[i], 1, 0.075) << i;
  }
}

TEST_P(OnnxRecordedOpsTest, OnlyARandomOpWithoutASeedDiffersBetweenSessions) {
  Open(R"(g () => (float[8] unseeded, float[8] seeded) {
      unseeded = RandomNormal <shape = [8]> ()
      seeded = RandomNormal <shape = [8], seed = 0.0> ()
    })");
  const Fetched first = Outputs({});
  const Fetched second = Outputs({});
  EXPECT_FALSE(first[0].IdenticalTo(second[0]));
  EXPECT_TRUE(first[1].IdenticalTo(second[1]));
}

// Of 200,000, 2 are expected. Draws in f16 would give 98.
TEST_P(OnnxRecordedOpsTest, ASmallChanceInF16StaysSmall) {
  Open("g (float16[n] p) => (bool[n] y) { y = Bernoulli <dtype = 9, seed = 1.0> (p) }");
  const Tensor hits = Outputs({{"p", Floats(std::vector<float>(200000, 1e-5F)).Cast(kF16)}})[0];
  EXPECT_LT(std::ranges::count(hits.data<bool>(), true), 15);
}

TEST_P(OnnxRecordedOpsTest, ALoopsStateMayChangeItsRank) {
  Open(R"(g (float[2] x, float zero, int64 count) => (float[] y, int64[] steps) {
      y, steps = Loop (count, , zero) <body = b (int64 i, bool go, float[] sum) => (bool on, float[] next, int64 row) {
        on = Identity (go)
        next = Add (sum, x)
        row = Identity (i)
      }>
    })");
  const Fetched y = Outputs({{"x", Floats({1, 2})}, {"zero", 0.0F}, {"count", int64_t{3}}});
  EXPECT_TRUE(Matches(y[0], Floats({3, 6})));
  EXPECT_TRUE(Matches(y[1], Longs({0, 1, 2})));
}

TEST_P(OnnxRecordedOpsTest, ABatchedScanStopsAtEachLength) {
  Open(R"(g (int64[3] lengths, float[3] start, float[3, 3] x) => (float[] last, float[] sums) {
      last, sums = Scan <num_scan_inputs = 1, directions = [1],
        body = b (float sum, float each) => (float next, float row) {
          next = Add (sum, each)
          row = Identity (next)
        }> (lengths, start, x)
    })",
       8);
  const auto scanned = [&](const std::vector<int64_t>& lengths) {
    return Try(
        {{"lengths", Longs(lengths)}, {"start", Floats({10, 20, 30})}, {"x", Counting({3, 3})}});
  };
  const Fetched y = Unwrap(scanned({3, 2, 0}));
  EXPECT_TRUE(Matches(y[0], Floats({13, 27, 30})));
  EXPECT_TRUE(Matches(y[1], Floats({3, 3}, {12, 13, 13, 24, 27, 0, 0, 0, 0})));
  EXPECT_TRUE(FailsWith(scanned({3, 4, 0}), "index-out-of-range", "4"));
}

TEST_P(OnnxRecordedOpsTest, DropoutInTrainingDropsItsRatioAndScalesTheRest) {
  Open(R"(g (float[n] x, bool training) => (float[n] y, bool[n] mask) <float ratio = {0.75}> {
      y, mask = Dropout <seed = 3> (x, ratio, training)
    })");
  const Tensor x = Counting({4000});
  const Fetched trained = Outputs({{"x", x}, {"training", true}});
  const std::span<const bool> mask = trained[1].data<bool>();
  EXPECT_NEAR(std::ranges::count(mask, true), 1000, 120);
  for (int i = 0; i < x.size(); ++i) ASSERT_EQ(trained[0].data<float>()[i], mask[i] ? 4 * i : 0);
  const Fetched inferred = Outputs({{"x", x}, {"training", false}});
  EXPECT_TRUE(Matches(inferred[0], x));
  EXPECT_EQ(std::ranges::count(inferred[1].data<bool>(), true), x.size());
}

// With scores of zero both keys weigh a half, and the second graph doubles that.
TEST_P(OnnxRecordedOpsTest, FlexAttentionPassesThroughBothGraphs) {
  Open(R"(g (float[] q, float[] k, float[] v) => (float[] y) {
      y = ai.onnx.preview.FlexAttention (q, k, v) <
        score_mod = s (float[] scores) => (float[] flat) { flat = Sub (scores, scores) },
        prob_mod = p (float[] shares) => (float[] twice) { twice = Add (shares, shares) }>
    })");
  const Tensor x = Counting({1, 1, 2, 2});
  EXPECT_TRUE(Matches(Outputs({{"q", Counting({1, 2, 1, 2})}, {"k", x}, {"v", x}})[0],
                      Floats({1, 2, 1, 2}, {2, 4, 2, 4})));
}

}  // namespace
}  // namespace sluice
