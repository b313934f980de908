// Models whose shapes depend on data, which a session cuts into compiled segments.

#include <atomic>
#include <thread>

#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

Graph Loaded(const std::string& text) { return Unwrap(LoadContents(OnnxFromSyntax(text))); }

// False also if the session has fallen back on running it eagerly.
bool RunsInSegments(const Session& session, const std::vector<Feed>& feeds, const Endpoint& fetch) {
  SessionState& state = SessionState::Of(session);
  const std::shared_ptr<const Plan> plan =
      state.PlanFor(Resolve(state.graph(), {feeds, {}, {fetch}, {}}));
  return plan->eager && plan->eager->cut && !plan->eager->cut_fails;
}

// Too many for a plan to be made for their values. So many of them are positive.
Tensor Scores(int64_t count, int64_t positive) {
  std::vector<float> scores(count, -1);
  for (int64_t i = 0; i < positive; ++i) scores[(i * 7) + 3] = 0.25F * static_cast<float>(i + 1);
  return Tensor::Vector(scores);
}

// Two sizes depend on data, and a shape from before the first is used after the second.
constexpr const char* kSelecting = R"(
    g (float[n] x) => (float[] y, float[] spread)
    <float zero = {0}, float two = {2}, int64 first = {0}, int64 one = {1}, int64[1] axes = {1}> {
      doubled = Mul (x, two)
      shape = Shape (doubled)
      wanted = Greater (doubled, zero)
      kept = Compress (doubled, wanted)
      total = ReduceSum <keepdims = 0> (kept)
      length = Cast <to = 7> (total)
      steps = Range (first, length, one)
      times = Cast <to = 1> (steps)
      column = Unsqueeze (times, axes)
      y = Add (column, kept)
      largest = ReduceSum <keepdims = 0> (y)
      spread = Expand (largest, shape)
    })";

TEST(Segments, MatchTheReferenceWhateverTheDataSelects) {
  const Graph graph = Loaded(kSelecting);
  const Session session(graph, {.warnings = {.others = WarningLevel::kDeny}});
  const Session reference(
      graph, {.engine = Engine::kReference, .warnings = {.others = WarningLevel::kAllow}});
  for (int64_t run = 0; run < 40; ++run) {
    const std::vector<Feed> feeds = {{"x", Scores(300 + run, (run + 5) % 20)}};
    const Fetched expected = Unwrap(reference.Run(feeds, {"kept", "y", "spread"}));
    const Fetched found = Unwrap(session.Run(feeds, {"kept", "y", "spread"}));
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(Matches(found[i], expected[i])) << run;
    Unwrap(session.Run(feeds, {"spread"}));
    EXPECT_TRUE(RunsInSegments(session, feeds, "spread"));
  }
}

TEST(OpenSizes, ARowOfAWeightThatASizePicksIsNoConstant) {
  Graph graph = Loaded(R"(
      g (float[n] past) => (float[] row) <int64[1] one = {1}, float[6] table = {0, 1, 2, 3, 4, 5}> {
        start = Shape (past)
        end = Add (start, one)
        row = Slice (table, start, end)
      })");
  const Value scaled = Exp(Unwrap(graph.Find("row")) * graph.Variable("scale", Floats({1})));
  const Session session(graph);
  for (int n = 2; n < 6; ++n) {
    EXPECT_TRUE(Matches(Unwrap(session.Run({{"past", Tensor::Zeros(kF32, {n})}}, {scaled}))[0],
                        Floats({std::exp(static_cast<float>(n))})));
  }
}

TEST(Segments, ManySelectorsSideBySideGoInStages) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"n"});
  std::vector<Operand> parts;
  for (int i = 0; i < 6; ++i) parts.emplace_back(BooleanMask(x, x > 0.25 * i));
  const Value all = Concat(parts, 0);
  const Session session(graph);
  const Session reference(graph, {.engine = Engine::kReference});
  for (const int64_t positive : {9, 3, 12}) {
    const std::vector<Feed> feeds = {{x, Scores(300, positive)}};
    EXPECT_TRUE(
        Matches(Unwrap(session.Run(feeds, {all}))[0], Unwrap(reference.Run(feeds, {all}))[0]));
  }
  // An eager run would leave work this small to the reference evaluator, in one row of the profile.
  const auto kernels = Unwrap(session.Profile(1, {{x, Scores(300, 9)}}, {all}));
  EXPECT_GE(std::ranges::count(kernels, "map", &KernelProfile::kind), 6);
}

TEST(Segments, ASmallFeedThatSelectsGetsNoPlanForEachValue) {
  const Graph graph = Loaded(R"(
      g (int64[n] ids) => (int64[] twice) {
        distinct = Unique (ids)
        twice = Add (distinct, distinct)
      })");
  const Session session(graph, {.warnings = {.others = WarningLevel::kDeny}});
  for (int64_t id = 2; id < 40; ++id)
    EXPECT_TRUE(Matches(Unwrap(session.Run({{"ids", Longs({id, 1, id})}}, {"twice"}))[0],
                        Longs({2, 2 * id})));
}

TEST(Segments, MistakesAreNamedAsInAWholeRun) {
  const Graph graph = Loaded(R"(
      g (float[n] x, float[n] other) => (float[] y) <float zero = {0}, float[3] three = {1, 2, 3}> {
        wanted = Greater (x, zero)
        kept = Compress (other, wanted)
        y = Add (kept, three)
      })");
  const Session session(graph);
  const auto feeds = [](int64_t positive, int64_t others) {
    return std::vector<Feed>{{"x", Scores(300, positive)}, {"other", Scores(others, 0)}};
  };
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds(3, 300), {"y"}))[0], Floats({0, 1, 2})));
  EXPECT_TRUE(FailsWith(session.Run(feeds(3, 2), {"y"}), "index-out-of-range"));
  EXPECT_EQ(
      session.Run(feeds(4, 300), {"y"}).status().message(),
      Session(graph, {.engine = Engine::kReference}).Run(feeds(4, 300), {"y"}).status().message());
  EXPECT_TRUE(RunsInSegments(session, feeds(3, 300), "y"));
}

TEST(Segments, ARandomOpDrawsOnceForAllOfThem) {
  const Graph graph = Loaded(R"(
      g (float[n] x) => (float[] kept) <float half = {0.5}> {
        noise = RandomUniformLike (x)
        wanted = Greater (noise, half)
        kept = Compress (noise, wanted)
      })");
  const Session session(graph);
  const std::vector<Feed> feeds = {{"x", Scores(300, 0)}};
  const Tensor kept = Unwrap(session.Run(feeds, {"kept"}))[0];
  EXPECT_GT(std::ranges::min(kept.data<float>()), 0.5);
  EXPECT_FALSE(kept.IdenticalTo(Unwrap(session.Run(feeds, {"kept"}))[0]));
  EXPECT_TRUE(RunsInSegments(session, feeds, "kept"));
}

TEST(Segments, ARunThatFailsLateHasDrawnNothing) {
  Graph graph = Loaded(R"(
      g (float[n] x, float[m] table, int64 row) => (float[] y) <float half = {0.5}> {
        noise = RandomUniformLike (x)
        wanted = Greater (noise, half)
        kept = Compress (noise, wanted)
        joined = Concat <axis = 0> (kept, table)
        picked = Gather (joined, row)
        y = Add (kept, picked)
      })");
  graph.set_seed(3);
  const auto feeds = [](int64_t row) {
    return std::vector<Feed>{{"x", Scores(300, 0)}, {"table", Floats({1})}, {"row", row}};
  };
  const Session session(graph);
  EXPECT_TRUE(FailsWith(session.Run(feeds(999), {"y"}), "index-out-of-range"));
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds(0), {"y"}))[0],
                      Unwrap(Session(graph).Run(feeds(0), {"y"}))[0]));
  EXPECT_TRUE(RunsInSegments(session, feeds(0), "y"));
}

// The positive elements, doubled, after a check of each side of the cut.
std::string CheckedSelection(const std::string& op, const std::string& attributes) {
  return NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") +
         ConstText("zero", "dtype: DT_FLOAT float_val: 0") +
         ConstText("axis", "dtype: DT_INT32 int_val: 0") +
         ConstText("ten", "dtype: DT_FLOAT float_val: 10") +
         NodeText("seen", op, {"x"}, attributes) +
         NodeText("least", "Min", {"x", "axis"}, "T=DT_FLOAT") +
         NodeText("is_mixed", "Less", {"least", "zero"}, "T=DT_FLOAT") +
         NodeText("early", "Assert", {"is_mixed"}, "T=[]") +
         NodeText("wanted", "Greater", {"seen", "zero"}, "T=DT_FLOAT") +
         NodeText("places", "Where", {"wanted"}) +
         NodeText("kept", "GatherNd", {"seen", "places"}, "Tparams=DT_FLOAT Tindices=DT_INT64") +
         NodeText("total", "Sum", {"kept", "axis"}, "T=DT_FLOAT") +
         NodeText("is_small", "Less", {"total", "ten"}, "T=DT_FLOAT") +
         NodeText("late", "Assert", {"is_small"}, "T=[]") +
         NodeText("y", "AddV2", {"kept", "kept", "^early"}, "T=DT_FLOAT") +
         NodeText("checked", "Identity", {"least", "^late"}, "T=DT_FLOAT");
}

TEST(Segments, AssertionsHoldOnEitherSideOfACut) {
  const Session session(Unwrap(LoadContents(CheckedSelection("Identity", "T=DT_FLOAT"))));
  const std::vector<Feed> feeds = {{"x", Scores(300, 2)}};
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {"y"}))[0], Floats({0.5, 1})));
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {"checked"}))[0], -1.0F));
  EXPECT_TRUE(
      FailsWith(session.Run({{"x", Counting({300})}}, {"y"}), "assertion-failed", "`early`"));
  EXPECT_TRUE(
      FailsWith(session.Run({{"x", Scores(300, 20)}}, {"checked"}), "assertion-failed", "`late`"));
  EXPECT_TRUE(RunsInSegments(session, feeds, "y"));
  EXPECT_TRUE(RunsInSegments(session, feeds, "checked"));
}

TEST(Segments, ARunThatFailsPrintsOnce) {
  int lines = 0;
  const Session session(Unwrap(LoadContents(CheckedSelection("Print", "T=DT_FLOAT U=[]"))),
                        {.print = [&](std::string_view) { ++lines; }});
  EXPECT_TRUE(FailsWith(session.Run({{"x", Scores(300, 20)}}, {"checked"}), "assertion-failed"));
  EXPECT_EQ(lines, 1);
}

TEST(Segments, TheHostDrivesALoopThatGrowsAndAMistakeNamesItsIteration) {
  Graph graph;
  const Value start = graph.Placeholder("start", kF32, {Dim()});
  const Value table = graph.Placeholder("table", kF32, {Dim()});
  const Value picked = While(
      {0, start}, [](Value i, Value) { return i < 5; },
      [&](Value i, Value x) {
        return std::tuple{i + 1, Concat({x, ExpandDims(Gather(table, i), 0)}, 0)};
      })[1];
  const Session session(graph);
  const std::vector<Feed> feeds = {{start, Floats({9})}, {table, Floats({1, 2, 3, 4, 5})}};
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {picked}))[0], Floats({9, 1, 2, 3, 4, 5})));
  EXPECT_TRUE(FailsWith(session.Run({feeds[0], {table, Floats({1, 2, 3})}}, {picked}),
                        "index-out-of-range", "iteration 3"));
  SessionState& state = SessionState::Of(session);
  EXPECT_TRUE(RunsInSegments(session, feeds, picked));
  EXPECT_FALSE(
      state.PlanFor(Resolve(state.graph(), {feeds, {}, {picked}, {}}))->eager->unrolls_loop);
}

TEST(Segments, AllSeeOneValueOfAVariable) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Variable offset = graph.Variable("offset", 0.0F);
  const Value raised = x + offset;
  const Value change =
      Sum(Cond(Max(x) > 0, [&] { return raised; }, [&] { return Tile(raised, {2}); }) - offset);
  const Session session(graph);
  const std::vector<Feed> feeds = {{x, Scores(300, 1)}};
  std::atomic<bool> is_done = false;
  const std::jthread writer([&] {
    for (int i = 0; !is_done; ++i) session.Set(offset, static_cast<float>(i % 64)).IgnoreError();
  });
  for (int run = 0; run < 200; ++run)
    EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {change}))[0], -298.75F));
  is_done = true;
  EXPECT_TRUE(RunsInSegments(session, feeds, change));
}

}  // namespace
}  // namespace sluice
