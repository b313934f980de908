// Models with strings: how they run, what they refuse, and which files they read. Their ops are
// held against TensorFlow in recorded_models_test.cc.

#include <thread>

#include "absl/strings/str_cat.h"
#include "core/io/safetensors.h"
#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

Tensor Words(std::vector<std::string> words) {
  const int64_t count = std::ssize(words);
  return Tensor::Strings({count}, std::move(words));
}

const std::string kText = NodeText("text", "Placeholder", {}, "dtype=DT_STRING");

using StringsTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(StringsTest);

TEST_P(StringsTest, TheOpsThatMoveElementsTakeThem) {
  const Value words = In(Words({"a", "b", "c"}));
  EXPECT_TRUE(Gives(Gather(words, In(Ints({2, 0}))), Words({"c", "a"})));
  EXPECT_TRUE(Gives(Concat({words, Words({"d"})}, 0), Words({"a", "b", "c", "d"})));
  EXPECT_TRUE(
      Gives(Where(In(Floats({1, -1, 1})) > 0, words, Tensor::String("")), Words({"a", "", "c"})));
  EXPECT_TRUE(Gives(Cast(Equal(words, Tensor::String("b")), kF32) * 2, Floats({0, 2, 0})));
  EXPECT_TRUE(Gives(words, Words({"a", "b", "c"})));
  EXPECT_TRUE(Gives(In(Floats({1})) + 1, Floats({2})));
}

TEST_P(StringsTest, ArithmeticRefusesThem) {
  const Value words = In(Words({"a", "b"}));
  EXPECT_TRUE(FailsWith(Fetch(words + words), "type-mismatch", "must hold numbers, not string[2]"));
  EXPECT_TRUE(FailsWith(Fetch(Maximum(words, words)), "unsupported-dtype", "`max` of strings"));
  EXPECT_TRUE(FailsWith(Fetch(Cast(words, kF32)), "unsupported-dtype", "`cast` of strings"));
  EXPECT_TRUE(FailsWith(Fetch(Gather(words, In(Ints({2})))), "index-out-of-range", "2"));
  EXPECT_TRUE(FailsWith(Fetch(graph.Variable("v", Words({"a"})).at_start()), "unsupported-dtype",
                        "a variable"));
}

TEST_P(StringsTest, AGradientPassesWhatStringsSelect) {
  const Value x = In(Floats({3, 4}));
  const Value loss = Sum(Where(Equal(In(Words({"a", "b"})), Tensor::String("b")), x * x, x));
  EXPECT_TRUE(Gives(Gradients(loss, {x})[0], Floats({1, 8})));
}

TEST(StringModelTest, WhatCannotHoldThemSaysSo) {
  Graph graph;
  const Value label =
      Gather(graph.Constant(Words({"no", "yes"})), graph.Placeholder("i", kI32, {}));
  EXPECT_TRUE(FailsWith(Session(graph).Prepare({{"i", {}}}, {label}), "unsupported-dynamic-shape",
                        "strings"));
  const ScratchFolder folder;
  EXPECT_TRUE(FailsWith(WriteSafetensors(folder / "a", {{{"w", Words({"a"})}}}),
                        "unsupported-dtype", "`w` holds strings"));
}

void ExpectClassifies(const Session& session) {
  const Fetched results = Unwrap(
      session.Run({{"text", Words({"Good  film", "BAD", "superb bad"})}}, {"score", "label"}));
  EXPECT_TRUE(Matches(results[0], Floats({1.25, -1, 7})));
  EXPECT_TRUE(Matches(results[1], Words({"yes", "no", "yes"})));
}

TEST_P(StringsTest, ASavedModelFillsItsTablesAndKeepsThemWhenConverted) {
  graph = Unwrap(Load(kRecordedModels / "classifier"));
  ExpectClassifies(NewSession());
  const ScratchFolder folder;
  ASSERT_TRUE(Save(graph, folder / "alone.sluice").ok());
  graph = Unwrap(Load(folder / "alone.sluice"));
  ExpectClassifies(NewSession());
}

TEST(StringModelTest, ServesAnyTextWithoutPlanningAgain) {
  const Graph graph = Unwrap(Load(kRecordedModels / "classifier"));
  const Session session(graph, {.warnings = {.others = WarningLevel::kDeny},
                                .device = DeviceUnderTest(Engine::kCompiled)});
  const auto run = [&](int rows) {
    std::vector<std::string> lines;
    std::vector<float> scores;
    for (std::string line = absl::StrCat("word", rows); std::ssize(lines) < rows;) {
      lines.push_back(line += " film");
      scores.push_back(0.25F * static_cast<float>(lines.size()));
    }
    const Fetched results = Unwrap(session.Run({{"text", Words(lines)}}, {"score", "label"}));
    EXPECT_TRUE(Matches(results[0], Floats(scores)));
  };
  std::vector<std::jthread> threads;
  for (int first : {2, 22}) {
    threads.emplace_back([&, first] {
      for (int rows = first; rows < first + 20; ++rows) run(rows);
    });
  }
  threads.clear();
  SessionState& state = SessionState::Of(session);
  const std::vector<Feed> feeds = {{"text", Words({"a", "b"})}};
  const auto plan = state.PlanFor(Resolve(state.graph(), {feeds, {}, {"score", "label"}, {}}));
  EXPECT_TRUE(plan->eager && plan->eager->cut && !plan->eager->cut_fails);
}

TEST_P(StringsTest, ATensorInsideACallIsFedAndFetched) {
  graph = Unwrap(Load(kRecordedModels / "classifier"));
  const std::string inside = "StatefulPartitionedCall/StatefulPartitionedCall/";
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"text", Words({"AB"})}}, {inside + "StringLower"}))[0],
                      Words({"ab"})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{inside + "StringLower", Words({"bad"})}}, {"score"}))[0],
                      Floats({-1})));
}

// A graph in the folder `model`, whose table is filled from the file at `path`.
class VocabularyTest : public testing::Test {
 protected:
  VocabularyTest() { fs::create_directories(folder / "model/assets"); }

  absl::StatusOr<Fetched> LookUp(
      const std::string& path, const std::string& settings = "key_index=-2 value_index=-1") const {
    const Graph graph = Unwrap(Load(folder.Write(
        "model/graph.pbtxt",
        kText + NodeText("table", "HashTableV2", {}, "key_dtype=DT_STRING value_dtype=DT_INT64") +
            ConstText("none", "dtype: DT_INT64 int64_val: -1") +
            NodeText("ids", "LookupTableFindV2", {"table", "text", "none"}) +
            ConstText("path", "dtype: DT_STRING string_val: '" + path + "'") +
            (path.empty() ? ""
                          : NodeText("fill", "InitializeTableFromTextFileV2", {"table", "path"},
                                     settings)))));
    return Session(graph).Run({{"text", Words({"b", "z"})}}, {"ids"});
  }

  absl::StatusOr<Fetched> Read(const std::string& contents,
                               const std::string& settings = "key_index=-2 value_index=-1") const {
    folder.Write("model/words.txt", contents);
    return LookUp("words.txt", settings);
  }

  ScratchFolder folder;
};

TEST_F(VocabularyTest, ReadsLinesHoweverTheyEnd) {
  for (const char* contents : {"a\nb\n", "a\nb", "a\r\nb\r\n", "a\nb\n\n\n"})
    EXPECT_TRUE(Matches(Unwrap(Read(contents))[0], Longs({1, -1})));
}

TEST_F(VocabularyTest, DamageIsNamedWithItsLine) {
  EXPECT_TRUE(FailsWith(Read("a\n\nb\n"), "invalid-file", "words.txt`: line 2 is empty"));
  EXPECT_TRUE(FailsWith(Read("a\rb\r"), "invalid-file", "line 1 has a carriage return"));
  EXPECT_TRUE(FailsWith(Read("\xff\xfe"
                             "a\0"s),
                        "invalid-file", "UTF-16"));
  EXPECT_TRUE(FailsWith(Read("a\nb\nb\n"), "invalid-file", "the key \"b\" of line 2 comes again"));
  EXPECT_TRUE(FailsWith(Read("a\n", "key_index=-2 value_index=-1 vocab_size=3"), "invalid-file",
                        "it has 1 line, and the model needs 3"));
  EXPECT_TRUE(FailsWith(Read("a\t1\nb\n", "key_index=0 value_index=1"), "invalid-file",
                        "line 2, \"b\", has no field 1"));
  EXPECT_TRUE(FailsWith(Read("a\t1\nb\tx\n", "key_index=0 value_index=1"), "invalid-file",
                        "on line 2, \"x\" is not a number"));
  EXPECT_TRUE(FailsWith(LookUp("absent.txt"), "unreadable-file", "absent.txt"));
  EXPECT_TRUE(FailsWith(LookUp(""), "uninitialized-table", "`table`"));
}

TEST_F(VocabularyTest, NothingOutsideTheFolderIsRead) {
  const std::string outside = folder.Write("secret.txt", "b\n");
  fs::create_symlink(outside, folder / "model/link.txt");
  for (const std::string& path :
       {outside, "../secret.txt"s, "assets/../../secret.txt"s, "link.txt"s})
    EXPECT_TRUE(FailsWith(LookUp(path), "outside-folder")) << path;
  folder.Write("model/assets/secret.txt", "a\nz\n");
  EXPECT_TRUE(Matches(Unwrap(LookUp(outside))[0], Longs({-1, 1})));
}

absl::StatusOr<Fetched> Apply(const std::string& nodes, const Tensor& text) {
  return Session(Unwrap(LoadContents(kText + nodes))).Run({{"text", text}}, {"op"});
}

TEST(BadDataTest, AStringIsNamedWithItsPlace) {
  EXPECT_TRUE(FailsWith(
      Apply(NodeText("op", "StringToNumber", {"text"}), Tensor::Strings({2, 1}, {"1", "one"})),
      "invalid-data", "\"one\" is not a number of type f32 (at [1, 0] of the input)"));
  EXPECT_TRUE(FailsWith(
      Apply(NodeText("op", "StringToNumber", {"text"}, "out_type=DT_INT32"), Words({"2147483648"})),
      "invalid-data", "type i32"));
  EXPECT_TRUE(FailsWith(
      Apply(NodeText("op", "StaticRegexFullMatch", {"text"}, "pattern=\"(\""), Words({""})),
      "invalid-argument", "not a regular expression"));
}

TEST(BadDataTest, ARecordIsNamedWithItsFeature) {
  const std::string nodes = ConstText("none", "dtype: DT_STRING tensor_shape { dim {} }") +
                            ConstText("key", "dtype: DT_STRING string_val: 'n'") +
                            ConstText("default", "dtype: DT_INT64 tensor_shape { dim {} }") +
                            "node { name: 'op' op: 'ParseExampleV2' input: ['text', 'none', "
                            "'none', 'key', 'none', 'default'] "
                            "attr { key: 'Tdense' value { list { type: DT_INT64 } } } "
                            "attr { key: 'dense_shapes' value { list { shape {} } } } }";
  const auto record = [](char kind, const std::string& values) {
    const auto field = [](char tag, const std::string& bytes) {
      return std::string{tag, static_cast<char>(bytes.size())} + bytes;
    };
    return field('\n',
                 field('\n', field('\n', "n") + field('\x12', field(kind, field('\n', values)))));
  };
  const std::string sound = record('\x1a', "\0"s);
  const auto parse = [&](const std::string& second) {
    return Apply(nodes, Words({sound, second}));
  };
  EXPECT_TRUE(Matches(Unwrap(parse(record('\x1a', "\7")))[0], Longs({0, 7})));
  EXPECT_TRUE(FailsWith(parse(""), "invalid-data", "record 1 lacks the feature `n`"));
  EXPECT_TRUE(
      FailsWith(parse(record('\x1a', "\1\2")), "invalid-data", "`n` of record 1 has 2 values"));
  EXPECT_TRUE(FailsWith(parse(record('\n', "a")), "invalid-data",
                        "must hold i64, but the record has string (at [1]"));
  EXPECT_TRUE(FailsWith(parse("{\"n\": 1}"), "invalid-data",
                        "is not a serialised `tf.train.Example` (at [1]"));
  EXPECT_TRUE(FailsWith(parse(sound.substr(0, sound.size() - 1)), "invalid-data", "NumPy"));
}

}  // namespace
}  // namespace sluice
