#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "core/io/checksum.h"
#include "frontend/saved/container.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int kImagesLine = __LINE__ + 6;

// Something of every kind that a file can hold.
Graph Sample() {
  Graph graph;
  graph.set_seed(7);
  const Value images = graph.Placeholder("images", kF32, {"batch", 4, 4, 2});
  const Value labels = graph.Placeholder("labels", kI32, {"batch"});
  const Value gain = graph.Placeholder("gain", kF32, {}, 1.5);
  const Value maps = Relu(BatchNorm(Conv2D(images * gain, 4, 3, {.padding = Padding::kSame})));
  const Value memory = LSTM(Dropout(Reshape(maps, {-1, 4, 16}), 0.25), 6).last;
  const Value rounded =
      CustomGradient(Round(memory), {memory}, [](Value g) { return std::vector{g}; });
  const Value logits = Dense(memory + rounded, 3).Named("logits");
  const Value loss = Mean(SoftmaxCrossEntropy(logits, labels)).Named("loss");
  const Effect train = Adam(0.01).Minimize(loss).Named("train");

  const auto halved = [](Value x) { return x / 2; };
  const Value small = While({Sum(Abs(images))}, [](Value x) { return x > 1; }, halved)[0];
  Value total = Cond(small > 0.75, [&] { return small; }, [] { return -1; });
  for (const DType dtype : {kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kF64})
    total = total + Sum(Cast(graph.Constant(Counting({100}).Cast(dtype)), kF32));
  total.Named("total");
  MatMul(images, labels).Named("broken");

  EXPECT_TRUE(graph.AddSignature({"predict", {{"image", images}}, {{"scores", logits}}}).ok());
  EXPECT_TRUE(graph
                  .AddSignature(
                      {"learn", {{"image", images}, {"label", labels}}, {{"error", loss}}, {train}})
                  .ok());
  return graph;
}

std::vector<Feed> SampleFeeds(bool training) {
  Tensor images = Counting({2, 4, 4, 2});
  for (float& element : images.mutable_data<float>()) element = std::sin(element);
  return {{"images", images}, {"labels", Ints({2, 0})}, {"training", training}};
}

// Trains for two steps, then infers.
Fetched Exercise(const Session& session) {
  Fetched results;
  for (int step = 0; step < 2; ++step)
    results.push_back(Unwrap(session.Run(SampleFeeds(true), {"loss"}, {"train"}))[0]);
  for (const Tensor& result : Unwrap(session.Run(SampleFeeds(false), {"logits", "total"})))
    results.push_back(result);
  return results;
}

Session Open(const Graph& graph) { return Session(graph, {.engine = Engine::kReference}); }

void ExpectSame(const Fetched& actual, const Fetched& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(Matches(actual[i], expected[i])) << i;
}

class SavedGraphTest : public testing::Test {
 public:
  Graph Reloaded(const auto& source, const SaveOptions& options = {}) const {
    const absl::Status saved = Save(source, path, options);
    EXPECT_TRUE(saved.ok()) << saved;
    return Unwrap(Load(path));
  }

  absl::Status LoadBytes(const std::string& bytes) const {
    return Load(folder.Write("changed", bytes)).status();
  }

  // A file with true checksums, which Sluice did not write.
  absl::StatusOr<Graph> LoadEdited(const std::function<void(saved::schema::Graph&)>& edit) const {
    saved::ContainerWriter writer;
    const std::string description(saved::ContainerReader(InputFile(path)).encoded_description());
    EXPECT_TRUE(writer.description().ParseFromString(description));
    edit(writer.description());
    writer.Write(folder / "edited");
    return Load(folder / "edited");
  }

  ScratchFolder folder;
  std::filesystem::path path = folder / "model.sluice";
};

TEST_F(SavedGraphTest, ALoadedGraphTrainsAndInfersAsTheOriginal) {
  const Graph graph = Sample();
  ExpectSame(Exercise(Open(Reloaded(graph))), Exercise(Open(graph)));
}

TEST_F(SavedGraphTest, ASavedSessionGoesOnWhereItWas) {
  const Session session = Open(Sample());
  Exercise(session);
  const Graph loaded = Reloaded(session);
  ExpectSame(Exercise(Open(loaded)), Exercise(session));
}

TEST_F(SavedGraphTest, TrainingAndSavingAgainDoesNotKeepTheOldWeights) {
  const Session first = Open(Reloaded(Open(Sample())));
  const size_t size = folder.Read("model.sluice").size();
  Exercise(first);
  const Graph second = Reloaded(first);
  EXPECT_EQ(folder.Read("model.sluice").size(), size);
  ExpectSame(Exercise(Open(second)), Exercise(first));
}

TEST_F(SavedGraphTest, AConstantThatIsAlsoUsedElsewhereKeepsItsValue) {
  Graph graph;
  const Value start = graph.Constant(Floats({1, 2}));
  const Variable moving = graph.Variable("moving", start);
  (moving - start).Named("distance");
  const Session session = Open(graph);
  ASSERT_TRUE(session.Set(moving, Floats({5, 5})).ok());
  EXPECT_TRUE(Matches(Unwrap(Open(Reloaded(session)).Run({}, {"distance"}))[0], Floats({4, 3})));
}

TEST_F(SavedGraphTest, TheSameGraphGivesTheSameBytes) {
  std::vector<std::string> files;
  for (const Graph& graph :
       std::views::iota(0, 2) | std::views::transform([](int) { return Sample(); })) {
    Reloaded(graph);
    files.push_back(folder.Read("model.sluice"));
  }
  EXPECT_EQ(files[0], files[1]);
  Reloaded(Unwrap(Load(path)));
  EXPECT_EQ(folder.Read("model.sluice"), files[0]);
}

TEST_F(SavedGraphTest, ALoadedGraphGrowsAsTheOriginal) {
  const auto extend = [](const Graph& graph) {
    const Value extra = Dense(Unwrap(graph.Find("logits")), 2);
    return std::pair(extra.name(), Unwrap(Open(graph).Run(SampleFeeds(false), {extra})));
  };
  const Graph graph = Sample();
  const auto [name, results] = extend(Reloaded(graph));
  const auto [original_name, original_results] = extend(graph);
  EXPECT_EQ(name, original_name);
  ExpectSame(results, original_results);
}

TEST_F(SavedGraphTest, SignaturesAreKept) {
  EXPECT_EQ(Reloaded(Sample()).signature(), nullptr);
  const Graph graph = Unwrap(Load(path, {.signature = "learn"}));
  ASSERT_EQ(graph.signatures().size(), 2);
  EXPECT_EQ(Unwrap(graph.Find("label")).name(), "labels");
  EXPECT_EQ(graph.outputs().at(0).name(), "loss");
  EXPECT_EQ(graph.signature()->targets.at(0).name(), "train");
  EXPECT_EQ(Reloaded(graph).signature()->name, "learn");
  EXPECT_TRUE(FailsWith(Load(path, {.signature = "serve"}), "unknown-name", "`predict`, `learn`"));
}

TEST_F(SavedGraphTest, DiagnosticsStillPointAtTheSource) {
  const Session session = Open(Reloaded(Sample()));
  const Subject missing = Diagnostics(session.Run({}, {"total"}).status()).at(0).subjects.at(0);
  EXPECT_THAT(missing.location.file, testing::EndsWith("saved_graph_test.cc"));
  EXPECT_EQ(missing.location.line, kImagesLine);
  const Subject original =
      Diagnostics(Open(Sample()).Run({}, {"total"}).status()).at(0).subjects.at(0);
  EXPECT_EQ(missing.callers.size(), original.callers.size());
  EXPECT_TRUE(FailsWith(session.Run(SampleFeeds(false), {"broken"}), "type-mismatch"));
}

TEST_F(SavedGraphTest, SluicesOwnFramesAreLeftOut) {
  Reloaded(Sample());
  for (const char* folder_of_sluice : {"ops/nn/", "frontend/graph.cc", "/proc/self"})
    EXPECT_THAT(folder.Read("model.sluice"), Not(HasSubstr(folder_of_sluice)));
}

TEST_F(SavedGraphTest, SitesCanBeLeftOut) {
  const Graph graph = Reloaded(Sample(), {.definition_sites = false});
  EXPECT_THAT(folder.Read("model.sluice"), Not(HasSubstr("saved_graph_test")));
  EXPECT_TRUE(FailsWith(Open(graph).Run({}, {"total"}), "missing-feed", "model.sluice"));
}

TEST_F(SavedGraphTest, AFileCannotMakeSluiceReadAnother) {
  Graph graph;
  graph.Placeholder("x", kF32, {});
  Reloaded(graph);
  const std::string secret = folder.Write("secret", "the password\n");
  const Graph edited = Unwrap(LoadEdited([&](saved::schema::Graph& description) {
    saved::schema::Site& site = *description.mutable_sites(0);
    site.clear_excerpt();
    site.mutable_frames(0)->set_file(secret);
    site.mutable_frames(0)->set_line(1);
  }));
  const std::string message(Open(edited).Run({}, {"x"}).status().message());
  EXPECT_THAT(message, HasSubstr("secret:1"));
  EXPECT_THAT(message, Not(HasSubstr("password")));
}

TEST_F(SavedGraphTest, WeightsOutliveTheirFileAndNeverChangeIt) {
  Graph graph;
  graph.Constant(Counting({1000})).Named("weights");
  Tensor weights = Unwrap(Open(Reloaded(graph)).Run({}, {"weights"}))[0];
  const std::string before = folder.Read("model.sluice");
  weights.mutable_data<float>()[3] = -1;
  EXPECT_EQ(folder.Read("model.sluice"), before);
  const Graph loaded = Unwrap(Load(path));
  Reloaded(Graph());
  EXPECT_TRUE(Matches(Unwrap(Open(loaded).Run({}, {"weights"}))[0], Counting({1000})));
}

TEST_F(SavedGraphTest, EachBlockIsFreedWithTheTensorsThatUseIt) {
  Graph graph;
  graph.Constant(Counting({1000}));
  graph.Constant(Counting({2000}));
  Reloaded(graph);
  std::array<Tensor, 3> tensors;
  {
    const InputFile input(path);
    const saved::ContainerReader file(input);
    tensors = {file.BlockAs(0, kF32, {1000}), file.BlockAs(1, kF32, {2000}),
               file.BlockAs(1, kF32, {2, 1000})};
  }
  EXPECT_FALSE(tensors[0].is_shared());
  tensors[1].mutable_data<float>()[0] = -1;
  EXPECT_TRUE(Matches(tensors[2], Counting({2, 1000})));
}

TEST_F(SavedGraphTest, DamageIsNamed) {
  Reloaded(Open(Sample()));
  const std::string whole = folder.Read("model.sluice");
  const auto flipped = [&](size_t position) {
    std::string bytes = whole;
    bytes[position] ^= 2;
    return bytes;
  };
  EXPECT_TRUE(FailsWith(LoadBytes(flipped(8)), "newer-format", "version 3"));
  EXPECT_TRUE(FailsWith(LoadBytes(flipped(100)), "checksum-mismatch", "nodes"));
  EXPECT_TRUE(FailsWith(LoadBytes(flipped(whole.size() - 1)), "checksum-mismatch", "weights"));
  for (size_t position = 0; position < 32; ++position)
    EXPECT_FALSE(LoadBytes(flipped(position)).ok()) << position;
  for (const size_t size : {size_t{8}, size_t{40}, whole.size() - 1})
    EXPECT_TRUE(FailsWith(LoadBytes(whole.substr(0, size)), "invalid-file", "cut short"));
  EXPECT_TRUE(FailsWith(LoadBytes(whole.substr(0, 7) + "\r" + whole.substr(7)), "invalid-file",
                        "line ends"));
}

TEST_F(SavedGraphTest, NodesThatSluiceCannotHaveWrittenAreRefused) {
  Graph graph;
  const Value x = graph.Constant(1.0F);
  (-x).Named("other");
  Cond(x > 0, [&] { return Exp(x); }, [&] { return x; }).Named("y");
  Reloaded(graph);
  const auto run = [&](const std::function<void(saved::schema::Node&)>& edit,
                       const char* fetch = "y") {
    const absl::StatusOr<Graph> edited = LoadEdited([&](saved::schema::Graph& description) {
      edit(*description.mutable_nodes(description.nodes_size() - 2));
    });
    return edited.ok() ? Open(*edited).Run({}, {fetch}).status() : edited.status();
  };
  EXPECT_TRUE(run([](auto&) {}).ok());
  EXPECT_TRUE(
      FailsWith(run([](auto& cond) { cond.mutable_inputs(0)->set_node(99); }), "invalid-file"));
  EXPECT_TRUE(
      FailsWith(run([](auto& cond) { cond.mutable_inputs(0)->set_output(1); }), "invalid-file"));
  EXPECT_TRUE(FailsWith(run([](auto& cond) { cond.add_regions(0); }), "invalid-file"));
  EXPECT_TRUE(FailsWith(run([](auto& cond) { cond.clear_inputs(); }), "invalid-node"));
  EXPECT_TRUE(
      FailsWith(run([](auto& cond) { cond.add_types()->set_dtype("f32"); }), "invalid-node"));
  EXPECT_TRUE(FailsWith(run([](auto& cond) { cond.set_op("Exp2"); }), "unsupported-op", "upgrade"));
  EXPECT_TRUE(run([](auto& cond) { cond.set_op("Exp2"); }, "other").ok());
}

TEST_F(SavedGraphTest, NodesAreFoundAmongOtherFieldsAndMustParse) {
  Graph graph;
  graph.Placeholder("x", kF32, {});
  Reloaded(graph);
  const auto ending_with = [&](const std::string& fields) {
    const std::string description =
        std::string(saved::ContainerReader(InputFile(path)).encoded_description()) + fields;
    std::string file = folder.Read("model.sluice").substr(0, 32) + description;
    file.resize((file.size() + 63) / 64 * 64);
    const uint32_t checksum = Crc32c(description);
    const std::array<uint64_t, 2> sizes = {description.size(), file.size()};
    std::memcpy(&file[12], &checksum, sizeof checksum);
    std::memcpy(&file[16], sizes.data(), sizeof sizes);
    return Load(folder.Write("changed", file));
  };
  saved::schema::Graph late;
  late.add_nodes()->set_op("Exp2");
  late.mutable_nodes(0)->set_name("late");
  const absl::StatusOr<Graph> extended = ending_with(late.SerializeAsString());
  ASSERT_TRUE(extended.ok()) << extended.status();
  EXPECT_TRUE(FailsWith(Open(*extended).Run({}, {"late"}).status(), "unsupported-op"));
  // A node that ends within a tag, and one that is longer than the description.
  EXPECT_TRUE(FailsWith(ending_with("\n\1\xff").status(), "invalid-file", "cannot be parsed"));
  EXPECT_TRUE(FailsWith(ending_with("\n\5").status(), "invalid-file", "cannot be parsed"));
}

TEST_F(SavedGraphTest, AFailedSaveKeepsTheOldFile) {
  Graph graph;
  Reloaded(graph);
  const std::string before = folder.Read("model.sluice");
  Graph other;
  graph.set_outputs({other.Constant(1)});
  EXPECT_TRUE(FailsWith(Save(graph, path), "foreign-value"));
  EXPECT_TRUE(FailsWith(Save(other, folder / "absent/model.sluice"), "unwritable-file"));
  EXPECT_EQ(folder.Read("model.sluice"), before);
  EXPECT_EQ(folder.List(), "model.sluice");
}

// The files in `versions` are never written again. For a new version, run the next test with
// SLUICE_NEW_VERSION set to a path without its extension.
TEST_F(SavedGraphTest, AFileOfEachVersionOpens) {
  if (const char* stem = std::getenv("SLUICE_NEW_VERSION")) {
    const Session session = Open(Sample());
    ASSERT_TRUE(Save(session, std::string(stem) + ".sluice").ok());
    std::vector<NamedTensor> results;
    for (const Tensor& result : Exercise(session))
      results.push_back({std::to_string(results.size()), result});
    ASSERT_TRUE(WriteNpz(std::string(stem) + ".npz", results).ok());
  }
  for (const std::string stem : {"tests/frontend/saved/versions/1"}) {
    Fetched expected;
    for (const NamedTensor& result : Unwrap(ReadNpz(stem + ".npz")))
      expected.push_back(result.tensor);
    // The bias before the batch norm has no gradient but rounding errors, which Adam scales up. So
    // the logits after training can be held only against today's arithmetic.
    expected[2] = Exercise(Open(Sample()))[2];
    const Graph graph = Unwrap(Load(stem + ".sluice", {.signature = "predict"}));
    ExpectSame(Exercise(Open(graph)), expected);
    // The source is not among this test's files, so the line can only have come from the graph's.
    EXPECT_TRUE(
        FailsWith(Open(graph).Run({}, {"total"}), "missing-feed", R"(graph.Placeholder("images")"));
    EXPECT_TRUE(FailsWith(graph.status(), "type-mismatch"));
    ExpectSame(Exercise(Open(Reloaded(graph))), expected);
    EXPECT_EQ(folder.Read("model.sluice").find("graph.Placeholder"), std::string::npos);
  }
}

}  // namespace
}  // namespace sluice
