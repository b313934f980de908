#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class WarningsTest : public testing::Test {
 public:
  Session Open(WarningOptions options = {}) {
    options.report = [this](const Diagnostic& warning) {
      EXPECT_EQ(warning.severity, Severity::kWarning);
      seen.push_back(warning.code + " " + warning.subjects.at(0).node);
    };
    return Session(graph, {.engine = Engine::kReference, .warnings = options});
  }

  absl::Status RunOnce(Value fetch) { return Open().Run({{x, Floats({1})}}, {fetch}).status(); }

  Graph graph;
  Value x = graph.Placeholder("x", kF32, {"n"});
  Value is_positive = Sum(x) > 0;
  Variable count = graph.Variable("count", 0);
  std::vector<std::string> seen;
};

TEST_F(WarningsTest, EachIsGivenOnceAndCanBeAllowedOrDenied) {
  const Value counted = AssignAdd(count, 1);
  const Value y = Cond(is_positive, [&] { return counted * 2; }, [] { return 0; });
  const Session session = Open();
  for (const Tensor& fed : {Floats({1}), Floats({1, 2})})
    EXPECT_TRUE(session.Run({{x, fed}}, {y}).ok());
  EXPECT_TRUE(Open({.levels = {{"effect-outside-branch", WarningLevel::kAllow}},
                    .others = WarningLevel::kDeny})
                  .Run({{x, Floats({1})}}, {y})
                  .ok());
  EXPECT_THAT(seen, ElementsAre("effect-outside-branch assign_add_1"));

  const Session strict = Open({.others = WarningLevel::kDeny});
  for (int run = 0; run < 2; ++run)
    EXPECT_TRUE(FailsWith(strict.Run({{x, Floats({1})}}, {y}), "effect-outside-branch"));
  EXPECT_TRUE(Matches(Unwrap(strict.Get(count)), 0));
  EXPECT_TRUE(FailsWith(Open({.levels = {{"growing", WarningLevel::kDeny}}}).Run({}, {count}),
                        "unknown-name", "growing-graph"));
}

TEST_F(WarningsTest, AnEffectThatIsUsedAnywayIsNotStray) {
  const Value counted = AssignAdd(count, 1);
  const auto use = [&] { return counted; };
  const auto zero = [] { return 0; };
  EXPECT_TRUE(RunOnce(Cond(is_positive, use, use)).ok());
  EXPECT_TRUE(RunOnce(Cond(is_positive, use, zero) + counted).ok());
  EXPECT_TRUE(RunOnce(Cond(is_positive, [&] { return AssignAdd(count, 2); }, zero)).ok());
  const Value noise = RandomUniform(x);
  EXPECT_TRUE(RunOnce(Cond(is_positive, [&] { return noise; }, [&] { return x; })).ok());
  EXPECT_THAT(seen, IsEmpty());
}

TEST_F(WarningsTest, AWholeTrainingStepIsOneStrayEffect) {
  const Effect train = Adam(0.1).Minimize(Sum(x * graph.Variable("weight", 1.0F)));
  EXPECT_TRUE(
      RunOnce(Cond(is_positive, [&] { return After({train}, x); }, [&] { return x; })).ok());
  EXPECT_THAT(seen, ElementsAre("effect-outside-branch " + train.name() + "/group_1"));
}

TEST_F(WarningsTest, AFewSizesOrStagesAreNoChurn) {
  const Session session = Open();
  for (int run = 0; run < 100; ++run) {
    const Value y = run < 5 ? x + run : x;
    EXPECT_TRUE(session.Run({{x, Tensor::Zeros(kF32, {run % 8})}}, {y}).ok());
  }
  EXPECT_THAT(seen, IsEmpty());
}

TEST_F(WarningsTest, RequiredFeedsFollowsBranchesAndInitializers) {
  const Value start = graph.Placeholder("start", kF32, {});
  const Value extra = graph.Placeholder("extra", kF32, {});
  const Value y = InTrainPhase(x * extra, x) + graph.Variable("bias", start);
  const Session session = Open();
  const auto required = [&](absl::Span<const Feed> given) {
    return absl::StrJoin(Unwrap(session.RequiredFeeds({y}, {}, given)), " ",
                         [](std::string* text, Value feed) { *text += feed.name(); });
  };
  EXPECT_EQ(required({}), "x start extra training");
  EXPECT_EQ(required({{"training", false}}), "x start");
  EXPECT_TRUE(
      FailsWith(session.Get("bias"), "missing-feed", "initialising `bias` needs 1 placeholder"));
  EXPECT_TRUE(session.Set("bias", 1.0F).ok());
  EXPECT_EQ(required({{"training", false}}), "x");
  EXPECT_TRUE(FailsWith(session.RequiredFeeds({"z"}), "unknown-name"));
}

TEST_F(WarningsTest, ADryRunGoesOnPastMissingFeeds) {
  const Value other = graph.Placeholder("other", kF32, {"m"});
  const Effect both = Group({Assign(count, 1), Assign(count, 2)});
  const auto codes = [&](const PlannedRun& run) {
    return CodesOf(ToStatus(Diagnose(graph, {run})));
  };
  EXPECT_EQ(codes({.fetches = {x}, .targets = {both}}), "missing-feed unordered-writes");
  EXPECT_EQ(codes({.assumed = {{x}, {other}}, .fetches = {x + other}}), "");
  EXPECT_EQ(codes({.assumed = {{x, Dims{2}}, {other, Dims{3}}}, .fetches = {x + other}}),
            "shape-mismatch");
  EXPECT_EQ(codes({.feeds = {{x, Floats({1, 2})}}, .assumed = {{other}}, .fetches = {x + other}}),
            "");
  EXPECT_EQ(codes({.feeds = {{x, 1}}, .fetches = {x, "y"}}), "unknown-name feed-type feed-shape");
}

}  // namespace
}  // namespace sluice
