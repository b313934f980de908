#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/runtime/data/elements.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::HasSubstr;

class DatasetTest : public testing::Test {
 public:
  Dataset Range(int64_t count) const { return Dataset::Range(graph, count); }
  // The same, but its length is not known until it has been read. It counts the generator's calls.
  Dataset Stream(int64_t count) {
    return Dataset::FromGenerator(graph, {{"", kI64, {}}}, [this, count](int64_t index) {
      ++calls;
      return index < count ? std::vector<Tensor>{index} : std::vector<Tensor>();
    });
  }

  std::atomic<int64_t> calls = 0;
  Graph graph;
};

std::multiset<std::string> Bag(const std::string& elements) {
  return absl::StrSplit(elements, ' ');
}

TEST_F(DatasetTest, StagesChooseAndGroup) {
  EXPECT_EQ(ElementsOf(Dataset::FromSlices(graph, {Counting({3, 2}, kI32), Ints({7, 8, 9})})),
            "0,1|7 2,3|8 4,5|9");
  EXPECT_EQ(ElementsOf(Dataset::FromElement(graph, {Ints({1, 2}), 3}).Repeat(2)), "1,2|3 1,2|3");
  EXPECT_EQ(ElementsOf(Range(5).Batch(2)), "0,1 2,3 4");
  EXPECT_EQ(ElementsOf(Range(5).Batch(2, {.drop_remainder = true})), "0,1 2,3");
  EXPECT_EQ(ElementsOf(Range(3).Repeat().Batch(2).Prefetch(), 4), "0,1 2,0 1,2 0,1");
  EXPECT_EQ(ElementsOf(Range(9).Skip(2).Take(3)), "2 3 4");
  EXPECT_EQ(ElementsOf(Stream(8).Shard(3, 1)), "1 4 7");
  EXPECT_EQ(ElementsOf(Dataset::Zip({Range(9).Skip(6), Stream(5)})), "6|0 7|1 8|2");
  EXPECT_EQ(ElementsOf(Range(0).Repeat()), "");
  EXPECT_EQ(ElementsOf(Stream(3).Skip(5).Repeat().Batch(2)), "");
}

TEST_F(DatasetTest, OnlyABatchThatCannotBeShortHasAKnownSize) {
  const Dataset rows = Dataset::FromSlices(graph, {graph.Placeholder("x", kF32, {"rows", 3})});
  EXPECT_EQ(ToString(rows.Batch(4).types()[0].shape), "[?, 3]");
  EXPECT_EQ(ToString(rows.Repeat().Batch(4).types()[0].shape), "[4, 3]");
  EXPECT_EQ(ToString(rows.Repeat().Take(6).Batch(4).types()[0].shape), "[?, 3]");
  EXPECT_EQ(ToString(rows.Batch(4, {.drop_remainder = true}).types()[0].shape), "[4, 3]");
}

TEST_F(DatasetTest, FunctionsUseFeaturesValuesFromOutsideAndControlFlow) {
  const Dataset named =
      Dataset::FromSlices(graph, {{"a", Ints({1, 2, 3})}, {"b", Ints({10, 20, 30})}});
  const Value offset = graph.Constant(50) * 2;
  const Dataset sums =
      named.Map([&](const Features& in) { return in.With("sum", in["a"] + in["b"] + offset); })
          .Filter([](const Features& in) { return in["sum"] > 111; });
  EXPECT_EQ(ElementsOf(sums), "2|20|122 3|30|133");
  EXPECT_EQ(ElementsOf(named.Batch(2).Map([](Value a, Value b) { return std::tuple{Sum(b), a}; })),
            "30|1,2 30|3");
  const auto next_power = [](Value, Value b) {
    return While(
        {1, b}, [](Value power, Value limit) { return power < limit; },
        [](Value power, Value limit) { return std::tuple{power * 2, limit}; })[0];
  };
  EXPECT_EQ(ElementsOf(named.Map(next_power)), "16 32 32");
}

TEST_F(DatasetTest, AFunctionReadsAVariableAsItIsNow) {
  const Variable scale = graph.Variable("scale", Tensor(int64_t{2}));
  const Features next = Iterator(Range(4).Map([&](Value x) { return x * scale; })).Next();
  const Session session(graph);
  EXPECT_EQ(Take(session, next, 2), "0 2");
  ASSERT_TRUE(session.Set(scale, int64_t{10}).ok());
  EXPECT_EQ(Take(session, next), "20 30");
}

TEST_F(DatasetTest, EachEpochIsShuffledAnew) {
  const std::string ordered = ElementsOf(Range(40));
  const Iterator iterator(Range(40).Shuffle(40).Repeat(2));
  const Features next = iterator.Next();
  const Session session(graph);
  std::set<std::string> orders = {ordered};
  for (int epoch = 0; epoch < 3; ++epoch) {
    if (epoch == 2) Unwrap(session.Run({}, {}, {iterator.initializer()}));
    const std::string order = Take(session, next, 40);
    EXPECT_EQ(Bag(order), Bag(ordered));
    EXPECT_TRUE(orders.insert(order).second);
  }
  const Dataset fixed = Range(40).Shuffle(8, {.seed = 1, .reshuffle = false});
  EXPECT_EQ(ElementsOf(fixed.Repeat(2)), ElementsOf(fixed) + " " + ElementsOf(fixed));
  const Dataset shuffled = Range(40).Shuffle(100);
  EXPECT_EQ(Bag(ElementsOf(shuffled.Shard(2, 0)) + " " + ElementsOf(shuffled.Shard(2, 1))),
            Bag(ordered));
}

TEST_F(DatasetTest, EveryOrderIsAsLikely) {
  const std::multiset orders = Bag(ElementsOf(Range(3).Shuffle(3).Batch(3).Repeat(), 600));
  for (const char* order : {"0,1,2", "0,2,1", "1,0,2", "1,2,0", "2,0,1", "2,1,0"})
    EXPECT_NEAR(orders.count(order), 100, 35) << order;
}

TEST_F(DatasetTest, APositionGoesOnWithTheSameElements) {
  const auto noisy = [](Value x) { return (x * 1000) + RandomUniform(x, 0, 1000); };
  const auto by_chance = [](Value x) { return RandomUniform(x, 0, 3) > 0; };
  for (const Dataset& dataset :
       {Range(23).Shuffle(23).Repeat().Map(noisy).Batch(4).Prefetch(3),
        Stream(17).Filter(by_chance).Shuffle(5).Repeat(4).Prefetch().Shard(2, 1).Shuffle(3)}) {
    const Iterator iterator(dataset);
    const Features next = iterator.Next();
    const Session unbroken(graph);
    const Session restored(graph);
    Unwrap(unbroken.Run({}, {}, {iterator.initializer()}));
    Unwrap(unbroken.Run({}, {}, {iterator.initializer()}));
    for (int step = 0; step < 12; ++step) {
      ASSERT_TRUE(restored.SetPosition(iterator, Unwrap(unbroken.GetPosition(iterator))).ok());
      EXPECT_EQ(Take(restored, next, 3), Take(unbroken, next, 3));
    }
  }
}

// Skipping is what restores a position, and each stage has its own way.
TEST_F(DatasetTest, SkippingAgreesWithReadingInRandomPipelines) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed): the test is to be repeatable.
  const auto below = [&](int count) { return static_cast<int64_t>(random() % count); };
  for (int trial = 0; trial < 300; ++trial) {
    Dataset dataset = below(2) == 0 ? Range(below(20)) : Stream(below(20));
    for (int64_t stages = 1 + below(4); stages > 0; --stages) {
      const std::array choices = {dataset.Shuffle(1 + below(12)),
                                  dataset.Shuffle(1 + below(40)),
                                  dataset.Repeat(below(5) - 1),
                                  dataset.Batch(1 + below(3), {.drop_remainder = true}),
                                  dataset.Take(below(30)),
                                  dataset.Skip(below(5)),
                                  dataset.Shard(3, below(3)),
                                  dataset.Prefetch(1),
                                  Dataset::Zip({dataset, Stream(below(40))})};
      dataset = choices[below(choices.size())];
    }
    if (below(2) == 0) dataset = dataset.Batch(2).Repeat(2);
    const Iterator iterator(dataset);
    const Features next = iterator.Next();
    const Session reading(graph, {.threads = 1});
    const Session skipping(graph, {.threads = 1});
    for (int step = 0; step < 5; ++step) {
      ASSERT_TRUE(skipping.SetPosition(iterator, Unwrap(reading.GetPosition(iterator))).ok());
      const int64_t count = 1 + below(8);
      ASSERT_EQ(Take(skipping, next, count), Take(reading, next, count)) << "trial " << trial;
    }
  }
}

TEST_F(DatasetTest, APositionIsSmallAndDoesNotReplayEarlierEpochs) {
  const auto is_odd = [](Value x) { return Equal(x % 2, 1); };
  for (const Dataset& dataset : {Stream(100).Shuffle(20).Repeat().Batch(500),
                                 Stream(100).Repeat().Filter(is_odd).Shuffle(20).Batch(250)}) {
    const Iterator iterator(dataset);
    const Features next = iterator.Next();
    const Session unbroken(graph);
    Take(unbroken, next, 41);
    const Tensor position = Unwrap(unbroken.GetPosition(iterator));
    EXPECT_LT(position.size(), 200);
    const std::string expected = Take(unbroken, next, 1);
    const Session restored(graph);
    ASSERT_TRUE(restored.SetPosition(iterator, position).ok());
    calls = 0;
    EXPECT_EQ(Take(restored, next, 1), expected);
    EXPECT_LT(calls, 1500);  // Of 21,000 from the start.
  }
  const Iterator far(Range(1000).Shuffle(1000).Repeat().Skip(int64_t{1} << 50));
  const Session session(graph);
  EXPECT_EQ(Bag(Take(session, far.Next(), 2)).size(), 2);
  EXPECT_EQ(Unwrap(session.GetPosition(far)).size(), 3);
  EXPECT_TRUE(FailsWith(session.SetPosition(far, Ints({1, 0, 0})), "invalid-argument", "position"));
}

TEST_F(DatasetTest, BoundFeedsServeTheirOwnDatasetOnly) {
  const Value x = graph.Placeholder("x", kI32, {"rows"});
  const Dataset doubled = Dataset::FromSlices(graph, {x * 2});
  const Iterator first(doubled.WithFeeds({{x, Ints({1, 2})}}));
  const Iterator second(doubled.WithFeeds({{x, Ints({5})}}).Repeat(2));
  const Features both({first.Next()[0], second.Next()[0]});
  const Session session(graph);
  EXPECT_EQ(Take(session, both), "2|10 4|10");
  Unwrap(session.Run({}, {}, {first.initializer(), second.initializer()}));
  EXPECT_EQ(Take(session, both), "2|10 4|10");
  Unwrap(session.Run({{x, Ints({4})}}, {}, {first.initializer()}));
  EXPECT_EQ(Take(session, first.Next()), "8");
  EXPECT_TRUE(FailsWith(session.Run({}, {x + 1}, {first.initializer()}), "missing-feed", "`x`"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"typo"}, {first.initializer()}), "unknown-name"));
  EXPECT_EQ(Iterator::AllIn(graph).at(1).initializer().name(), second.initializer().name());
}

TEST_F(DatasetTest, AnIteratorThatNeedsFeedsIsReportedWithAllElse) {
  const Value x = graph.Placeholder("x", kI32, {"rows"});
  const Value size = graph.Placeholder("size", kI64, {});
  const Iterator iterator(Dataset::FromSlices(graph, {x}).Batch(size));
  const Features next = iterator.Next();
  const Value y = next[0] * graph.Placeholder("scale", kI32, {});
  const Session session(graph);
  const absl::Status status = session.Run({}, {y}).status();
  EXPECT_EQ(CodesOf(status), "missing-feed uninitialized-iterator");
  EXPECT_THAT(std::string(status.message()), HasSubstr("first run `iterator_1/initializer`"));
  EXPECT_THAT(std::string(status.message()), HasSubstr("with `x`, `size` fed"));
  EXPECT_TRUE(FailsWith(session.Run({{x, Ints({1})}}, {}, {iterator.initializer()}), "missing-feed",
                        "`size`"));
  EXPECT_TRUE(
      Matches(Unwrap(session.Run({{next[0], Ints({3})}, {"scale", 2}}, {y}))[0], Ints({6})));

  // A position may come before the initialiser, and the caller's memory is its own again after it.
  ASSERT_TRUE(session.SetPosition(iterator, Longs({1, 0, 1})).ok());
  Tensor rows = Ints({1, 2, 3});
  const std::span memory = rows.mutable_data<int32_t>();
  Unwrap(session.Run({{x, rows}, {size, int64_t{2}}}, {}, {iterator.initializer()}));
  memory[2] = 0;
  EXPECT_EQ(Take(session, next), "3");
  Unwrap(session.Run({}, {}, {iterator.InitializerFor(Dataset::FromElement(graph, {Ints({9})}))}));
  EXPECT_EQ(Take(session, next), "9");
}

TEST_F(DatasetTest, TheEndIsAStatusOfItsOwn) {
  const absl::Status end = EndOf(Range(3).Batch(2));
  EXPECT_TRUE(FailsWith(end, "end-of-data", "after 2 elements"));
  EXPECT_TRUE(IsEndOfData(end) && absl::IsOutOfRange(end));
  const Value table = graph.Constant(Floats({1, 2}));
  const absl::Status beyond = EndOf(Range(3).Map([&](Value i) { return Gather(table, i); }));
  EXPECT_TRUE(FailsWith(beyond, "index-out-of-range", "dataset_test.cc"));
  EXPECT_FALSE(IsEndOfData(beyond) || absl::IsOutOfRange(beyond));
}

TEST_F(DatasetTest, AFailureComesInItsTurnAndStays) {
  const auto failing = [](int64_t index) -> absl::StatusOr<std::vector<Tensor>> {
    if (index == 2) return absl::OutOfRangeError("the disk is gone");
    return std::vector<Tensor>{index};
  };
  const Features next =
      Iterator(Dataset::FromGenerator(graph, {{"", kI64, {}}}, failing).Prefetch(8)).Next();
  const Session session(graph);
  EXPECT_EQ(Take(session, next, 2), "0 1");
  for (int again = 0; again < 2; ++again)
    EXPECT_TRUE(FailsWith(session.Run({}, {next[0]}), "generator-failed", "2: the disk is gone"));

  const auto growing = [](int64_t index) { return std::vector{Tensor::Zeros(kF32, {index})}; };
  EXPECT_TRUE(FailsWith(EndOf(Dataset::FromGenerator(graph, {{"v", kF32, {0}}}, growing)),
                        "shape-mismatch", "`v` of an element is f32[1]"));
  EXPECT_TRUE(FailsWith(EndOf(Dataset::FromGenerator(graph, {{"v", kF32, {-1}}}, growing).Batch(2)),
                        "shape-mismatch", "cannot make a batch"));
}

TEST_F(DatasetTest, AMistakeIsReportedOnce) {
  const Value x = graph.Placeholder("x", kI32, {"rows"});
  const Dataset named = Dataset::FromSlices(graph, {{"a", x}}).WithFeeds({{x, Ints({1})}});
  const Variable count = graph.Variable("count", 0);
  const auto end = [](const Dataset& dataset) { return EndOf(dataset.Repeat(2).Batch(2)); };
  EXPECT_TRUE(FailsWith(end(named.Map([](const Features& in) { return in["b"] + 1; })),
                        "unknown-name", "it has `a`"));
  EXPECT_TRUE(FailsWith(end(named.Map([](Value a, Value b) { return a + b; })), "invalid-argument",
                        "has 1 part, but is taken as 2"));
  EXPECT_TRUE(FailsWith(end(named.Filter([](Value a) { return a; })), "type-mismatch", "bool"));
  EXPECT_TRUE(FailsWith(end(named.Map([&](Value a) { return AssignAdd(count, a); })),
                        "invalid-argument", "cannot write a variable"));
  EXPECT_TRUE(FailsWith(end(named.Batch(0)), "invalid-argument", "at least 1, not 0"));
  EXPECT_TRUE(FailsWith(end(named.Shard(2, 2)), "invalid-argument", "no shard 2 among 2"));
  EXPECT_TRUE(FailsWith(end(named.WithFeeds({{x, Floats({1})}})), "feed-type"));
  EXPECT_TRUE(FailsWith(end(Dataset::Zip({named, named})), "duplicate-name"));
  EXPECT_TRUE(
      FailsWith(end(Dataset::FromSlices(graph, {x, Ints({1, 2})}).WithFeeds({{x, Ints({1})}})),
                "shape-mismatch", "part 0 has 1 row, but part 1 has 2"));
  EXPECT_TRUE(FailsWith(Session(graph).Run({}, {Range(1).handle()}), "unsupported-dtype"));
  EXPECT_TRUE(FailsWith(Session(graph).Run({}, {Iterator(Dataset()).Next()[0]}), "empty-value"));
}

TEST_F(DatasetTest, ASavedGraphKeepsItsPipelinesButNoGenerator) {
  const Value x = graph.Placeholder("x", kI64, {"rows"});
  const Dataset dataset = Dataset::FromSlices(graph, {{"a", x}})
                              .Shuffle(3)
                              .Map([](Value a) { return a + RandomUniform(a, 0, 100); })
                              .WithFeeds({{x, Longs({100, 200, 300})}});
  const std::string expected = ElementsOf(dataset);
  const Iterator generated(Stream(3));
  const ScratchFolder folder;
  ASSERT_TRUE(Save(graph, folder / "input.sluice").ok());
  const Graph loaded = Unwrap(Load(folder / "input.sluice"));
  const std::vector<Iterator> iterators = Iterator::AllIn(loaded);
  const Session session(loaded);
  EXPECT_EQ(Take(session, iterators.at(0).Next()), expected);
  EXPECT_TRUE(FailsWith(session.Run({}, {iterators.at(1).Next()[0]}), "lost-generator"));
}

}  // namespace
}  // namespace sluice
