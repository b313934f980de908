#include "frontend/graph.h"

#include <set>
#include <thread>

#include "ops/primitives/math.h"
#include "ops/slicing.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

class GraphTest : public testing::Test {
 public:
  Graph graph;
  Value x = graph.Placeholder("x", kF32, {"batch", 4});
};

TEST_F(GraphTest, NamesAreScopedAndNumbered) {
  EXPECT_EQ(graph.Placeholder("x", kF32, {}).name(), "x_1");
  {
    const Scope outer(graph, "outer");
    const Scope inner(x, "inner");
    EXPECT_EQ((x + x).name(), "outer/inner/add_1");
    EXPECT_EQ((x + x).name(), "outer/inner/add_2");
    EXPECT_EQ(x.Named("mine").name(), "outer/inner/mine");
  }
  EXPECT_EQ((x + x).name(), "add_1");
}

TEST_F(GraphTest, AChosenNameMustBeFree) {
  Neg(x).Named("x");
  EXPECT_TRUE(FailsWith(graph.status(), "duplicate-name", "`x`"));
}

TEST_F(GraphTest, FindsEachOutputByName) {
  const Value second = Split(x, 1, 2)[1];
  EXPECT_EQ(second.name(), "split_1:1");
  EXPECT_EQ(Unwrap(graph.Find("split_1:1")).index(), 1);
  EXPECT_EQ(Unwrap(graph.Find("x:0")).node(), x.node());
  EXPECT_TRUE(FailsWith(graph.Find("split_1:2"), "unknown-name", "has 2 outputs"));
  EXPECT_TRUE(FailsWith(graph.Find("x:-1"), "unknown-name"));
}

TEST_F(GraphTest, SuggestsOnlyNamesThatAreClose) {
  const Scope scope(graph, "head");
  x.Named("logits");
  for (const char* name : {"head/logist", "Head/Logits", "logits", "tail/logits:0"}) {
    EXPECT_TRUE(FailsWith(graph.Find(name), "unknown-name", "did you mean `head/logits`?")) << name;
  }
  EXPECT_EQ(Diagnostics(graph.Find("accuracy").status()).at(0).help, "");
}

TEST_F(GraphTest, ANumberTakesTheTypeBesideItIfThatCanHoldIt) {
  const Value bytes = graph.Placeholder("bytes", kU8, {});
  EXPECT_EQ((2 * x).type(), x.type());
  EXPECT_EQ((bytes + 255.0).dtype(), kU8);
  EXPECT_TRUE(graph.status().ok());
  EXPECT_EQ((bytes + 256).dtype(), DType::kUnknown);
  EXPECT_TRUE(FailsWith(graph.status(), "type-mismatch", "256"));
}

TEST_F(GraphTest, ANumberOnItsOwnKeepsATypeThatWasChosen) {
  const auto type_of = [&](const Operand& number) { return graph.Variable("v", number).dtype(); };
  EXPECT_EQ(type_of(1), kI32);
  EXPECT_EQ(type_of(1.0), kF32);
  EXPECT_EQ(type_of(int64_t{1}), kI64);
  EXPECT_EQ(type_of(1U), kU32);
  EXPECT_EQ(type_of(uint8_t{1}), kU8);
  EXPECT_EQ(type_of(Half(1)), kF16);
  EXPECT_EQ(Where(x > 0, 0, uint64_t{1}).dtype(), kU64);
  EXPECT_EQ(Where(x > 0, uint8_t{1}, int64_t{-1}).dtype(), kI64);
  EXPECT_EQ(Where(x > 0, int64_t{1}, 0.5).dtype(), kF32);
  EXPECT_EQ(Where(x > 0, Half(1), 0.5).dtype(), kF16);
  EXPECT_EQ(Where(x > 0, Half(1), 0.5F).dtype(), kF32);
  EXPECT_TRUE(graph.status().ok());
}

TEST_F(GraphTest, AFiniteNumberNeverBecomesAnInfinity) {
  Add(x, kInf);
  EXPECT_TRUE(graph.status().ok());
  graph.Variable("v", 1e300);
  Add(Cast(x, kF16), -100000);
  EXPECT_EQ(CodesOf(graph.status()), "type-mismatch type-mismatch");
}

TEST_F(GraphTest, ABadNodeIsReportedOnceAtItsOwnLine) {
  const int line = __LINE__ + 1;
  const Value bad = x + Counting({3});
  EXPECT_EQ(Exp(bad * bad).dtype(), DType::kUnknown);
  ASSERT_TRUE(FailsWith(graph.status(), "shape-mismatch"));
  const Subject subject = Diagnostics(graph.status())[0].subjects.at(0);
  EXPECT_EQ(subject.node, bad.name());
  EXPECT_EQ(subject.location.file, __FILE__);
  EXPECT_EQ(subject.location.line, line);
}

TEST_F(GraphTest, PlaceholdersMustBePossible) {
  graph.Placeholder("negative", kF32, {-2});
  graph.Placeholder("vast", kF32, {kMaxElements, "batch", 2});
  graph.Placeholder("unfit", kF32, {2}, Counting({3}));
  graph.Placeholder("other", kF32, {2}, Counting({2}, kI32));
  EXPECT_EQ(CodesOf(graph.status()), "invalid-shape invalid-shape shape-mismatch type-mismatch");
}

TEST_F(GraphTest, OperandsMustBeOfThisGraph) {
  Graph other;
  Add(x, other.Placeholder("y", kF32, {}));
  Add(x, Value());
  EXPECT_EQ(CodesOf(graph.status()), "foreign-value empty-value");
  EXPECT_TRUE(other.status().ok());
}

TEST_F(GraphTest, ThreadsBuildAtOnceEachInItsOwnScope) {
  constexpr int kNodes = 300;
  std::vector<std::set<std::string>> names(4);
  std::vector<std::thread> threads;
  for (size_t i = 0; i < names.size(); ++i) {
    threads.emplace_back([&, i] {
      const Scope scope(graph, std::to_string(i));
      for (int node = 0; node < kNodes; ++node) names[i].insert(Neg(x).name());
    });
  }
  for (size_t i = 0; i < names.size(); ++i) {
    threads[i].join();
    EXPECT_EQ(names[i].size(), kNodes);
    for (const std::string& name : names[i]) {
      EXPECT_TRUE(name.starts_with(std::to_string(i) + "/neg_") && graph.Find(name).ok()) << name;
    }
  }
}

}  // namespace
}  // namespace sluice
