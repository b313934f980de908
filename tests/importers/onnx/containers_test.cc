// Sequences, optional values and maps.

#include "tests/importers/onnx/model_fixture.h"
#include "tests/importers/other_sizes.h"

namespace sluice {
namespace {

using OnnxContainersTest = OnnxModelFixture;
SLUICE_TEST_ON_BOTH_ENGINES(OnnxContainersTest);

TEST_P(OnnxContainersTest, ATensorIsSplitAndReadAtAnyPosition) {
  Open(R"(g (float[n, 5] x, int64 at) => (float[] piece, int64 count) <int64 two = {2}> {
      pieces = SplitToSequence <axis = -1> (x, two)
      piece = SequenceAt (pieces, at)
      count = SequenceLength (pieces)
    })");
  const auto at = [](int64_t position) {
    return std::vector<Feed>{{"x", Counting({2, 5})}, {"at", position}};
  };
  EXPECT_TRUE(Matches(Outputs(at(1))[0], Floats({2, 2}, {2, 3, 7, 8})));
  EXPECT_TRUE(Matches(Outputs(at(-1))[0], Floats({2, 1}, {4, 9})));
  EXPECT_TRUE(Matches(Outputs(at(0))[1], int64_t{3}));
  EXPECT_TRUE(FailsWith(Try(at(3)), "index-out-of-range"));
  EXPECT_TRUE(FailsWith(Try(at(-4)), "index-out-of-range", "-4"));
  if (GetParam() == Engine::kCompiled) ExpectRightAtOtherSizes(graph, at(1), {"piece"});
}

TEST_P(OnnxContainersTest, SplittingAndJoiningUndoEachOther) {
  Open(R"(g (float[2, n] x) => (float[] stacked, float[] joined, float[] turned) {
      columns = SplitToSequence <axis = 1, keepdims = 0> (x)
      stacked = ConcatFromSequence <axis = -1, new_axis = 1> (columns)
      kept = SplitToSequence <axis = 1> (x)
      joined = ConcatFromSequence <axis = 1> (kept)
      rows = ConcatFromSequence <axis = 0, new_axis = 1> (columns)
      turned = Transpose (rows)
    })");
  for (const int64_t count : {1, 3, 100}) {
    for (const Tensor& output : Outputs({{"x", Counting({2, count})}}))
      EXPECT_TRUE(Matches(output, Counting({2, count})));
  }
}

TEST_P(OnnxContainersTest, ElementsAreInsertedAndErased) {
  Open(R"(g (float[] a, float[] b, int64 at) => (float[] y) <int64 zero = {0}> {
      pair = SequenceConstruct (a, b)
      negated = Neg (b)
      three = SequenceInsert (pair, negated, at)
      two = SequenceErase (three, zero)
      more = SequenceInsert (two, a)
      y = ConcatFromSequence <axis = 0> (more)
    })");
  const auto at = [](int64_t position) {
    return std::vector<Feed>{{"a", Floats({1})}, {"b", Floats({2, 3})}, {"at", position}};
  };
  EXPECT_TRUE(Matches(Outputs(at(-1))[0], Floats({-2, -3, 2, 3, 1})));
  EXPECT_TRUE(Matches(Outputs(at(2))[0], Floats({2, 3, -2, -3, 1})));
  EXPECT_TRUE(FailsWith(Try(at(3)), "index-out-of-range", "2 elements has no position 3"));
  EXPECT_TRUE(FailsWith(NewSession().Run(at(0), {"pair"}), "unsupported-dtype", "not a tensor"));
}

// As PyTorch writes `repeat_interleave`.
TEST_P(OnnxContainersTest, ALoopAppendsElementsOfAnyShape) {
  Open(R"(g (float[n] x, int64[n] counts) => (float[] y) {
      steps = Size (x)
      values = SplitToSequence (x)
      repeats = SplitToSequence (counts)
      none = SequenceEmpty <dtype = 1> ()
      all = Loop (steps, , none) <body = b (int64 i, bool go, float[] so_far) => (bool on, float[] more) {
        on = Identity (go)
        value = SequenceAt (values, i)
        count = SequenceAt (repeats, i)
        run = Expand (value, count)
        more = SequenceInsert (so_far, run)
      }>
      y = ConcatFromSequence <axis = 0> (all)
    })");
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({5, 6, 7})}, {"counts", Longs({2, 0, 3})}})[0],
                      Floats({5, 5, 7, 7, 7})));
}

TEST_P(OnnxContainersTest, ALoopMayEndByWhatItHasAppended) {
  Open(R"(g (float x, bool start) => (float[] y) <float limit = {20}, int64 last = {-1}> {
      first = SequenceConstruct (x)
      all = Loop (_, start, first) <body = b (int64 i, bool go, float[] so_far) => (bool on, float[] more) {
        latest = SequenceAt (so_far, last)
        next = Add (latest, latest)
        more = SequenceInsert (so_far, next)
        on = Less (next, limit)
      }>
      y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
    })");
  EXPECT_TRUE(Matches(Outputs({{"x", 3.0F}, {"start", true}})[0], Floats({3, 6, 12, 24})));
}

TEST_P(OnnxContainersTest, AMapOverASequenceSharesTensors) {
  Open(R"(g (float[] x, int64[] lengths, float scale) => (float[] y) {
      pieces = SplitToSequence (x, lengths)
      sums = SequenceMap (pieces, scale) <body = b (float[] piece, float by) => (float[] out) {
        total = ReduceSum (piece)
        out = Mul (total, by)
      }>
      y = ConcatFromSequence <axis = 0> (sums)
    })");
  const auto split = [&](const std::vector<int64_t>& lengths) {
    return Try({{"x", Counting({4})}, {"lengths", Longs(lengths)}, {"scale", 10.0F}});
  };
  EXPECT_TRUE(Matches(Unwrap(split({2, 2}))[0], Floats({10, 50})));
  EXPECT_TRUE(Matches(Unwrap(split({3, 0, 1}))[0], Floats({30, 0, 30})));
  EXPECT_TRUE(FailsWith(split({3, 3}), "shape-mismatch", "cannot split 4 elements into [3, 3]"));
}

constexpr const char* kHeader = R"(ir_version: 8 opset_import { version: 18 }
    opset_import { domain: 'ai.onnx.ml' version: 1 } )";

TEST_P(OnnxContainersTest, DataDecidesWhetherAnOptionalValueIsPresent) {
  graph = Unwrap(LoadContents(OnnxFromProtobufText(kHeader + std::string(R"(graph {
      input { name: 'x' type { tensor_type { elem_type: 1 } } }
      node { input: 'x' output: 'any' op_type: 'ReduceMax' attribute { name: 'keepdims' i: 0 } }
      node { input: 'any' output: 'wanted' op_type: 'Cast' attribute { name: 'to' i: 9 } }
      node { input: 'wanted' output: 'maybe' op_type: 'If'
        attribute { name: 'then_branch' g {
          node { input: 'x' output: 'some' op_type: 'Optional' } output { name: 'some' } } }
        attribute { name: 'else_branch' g {
          node { output: 'none' op_type: 'Optional'
                 attribute { name: 'type' type: TYPE_PROTO tp { tensor_type { elem_type: 1 } } } }
          output { name: 'none' } } } }
      node { input: 'maybe' output: 'has' op_type: 'OptionalHasElement' }
      node { input: 'maybe' output: 'y' op_type: 'OptionalGetElement' } })"))));
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", Floats({0, 0})}}, {"has"}))[0], false));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", Floats({0, 2})}}, {"has"}))[0], true));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", Floats({0, 2})}}, {"y"}))[0], Floats({0, 2})));
  EXPECT_TRUE(FailsWith(session.Run({{"x", Floats({0, 0})}}, {"y"}), "shape-mismatch", "empty"));
}

TEST_P(OnnxContainersTest, AnOptionalInputIsEmptyUnlessItIsFed) {
  graph = Unwrap(LoadContents(OnnxFromProtobufText(kHeader + std::string(R"(graph {
      input { name: 'x' type { tensor_type { elem_type: 1 } } }
      input { name: 'bias' type { optional_type { elem_type { tensor_type { elem_type: 1 } } } } }
      node { input: 'bias' output: 'has' op_type: 'OptionalHasElement' }
      node { input: 'has' output: 'y' op_type: 'If'
        attribute { name: 'then_branch' g {
          node { input: 'bias' output: 'given' op_type: 'OptionalGetElement' }
          node { input: 'x' input: 'given' output: 'sum' op_type: 'Add' } output { name: 'sum' } } }
        attribute { name: 'else_branch' g { output { name: 'x' } } } }
      output { name: 'y' } })"))));
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({1, 2})}})[0], Floats({1, 2})));
  EXPECT_TRUE(Matches(Outputs({{"x", Floats({1, 2})}, {"bias", 10.0F}})[0], Floats({11, 12})));
}

TEST_P(OnnxContainersTest, AMapIsFedAsItsKeysAndItsValues) {
  graph = Unwrap(LoadContents(OnnxFromProtobufText(kHeader + std::string(R"(graph {
      input { name: 'x' type { map_type { key_type: 7 value_type { tensor_type { elem_type: 1 } } } } }
      node { input: 'x' output: 'words' domain: 'ai.onnx.ml' op_type: 'DictVectorizer'
             attribute { name: 'int64_vocabulary' ints: [3, 9, 1] } }
      node { input: 'x' output: 'dense' domain: 'ai.onnx.ml' op_type: 'CastMap' }
      node { input: 'x' output: 'sparse' domain: 'ai.onnx.ml' op_type: 'CastMap'
             attribute { name: 'cast_to' s: 'TO_INT64' } attribute { name: 'map_form' s: 'SPARSE' }
             attribute { name: 'max_map' i: 4 } }
      output { name: 'words' } output { name: 'dense' } output { name: 'sparse' } })"))));
  const Fetched y = Outputs({{"x/keys", Longs({3, 1})}, {"x/values", Floats({7.5, 5})}});
  EXPECT_TRUE(Matches(y[0], Floats({1, 3}, {7.5, 0, 5})));
  EXPECT_TRUE(Matches(y[1], Floats({1, 2}, {5, 7.5})));
  EXPECT_TRUE(Matches(y[2], Longs({0, 5, 0, 7}).Reshaped({1, 4})));
  EXPECT_TRUE(
      FailsWith(Try({{"x/keys", Longs({4})}, {"x/values", Floats({1})}}), "index-out-of-range"));
}

}  // namespace
}  // namespace sluice
