// Checkpoints, `.meta` files and SavedModels. record_models.py describes the files.

#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::HasSubstr;

const std::string kFirstShard = "model.data-00000-of-00002";

absl::StatusOr<Fetched> RunOnce(const Graph& graph, const std::vector<Feed>& feeds,
                                const std::string& fetch) {
  return Session(graph, {.engine = Engine::kReference}).Run(feeds, {fetch});
}

std::string VariableText(const std::string& name, const std::string& shape) {
  return NodeText(name, "VariableV2", {}, "dtype=DT_FLOAT shape=" + shape);
}

class CheckpointTest : public testing::Test {
 public:
  CheckpointTest() { std::filesystem::copy(kRecordedModels / "checkpoint", folder.path()); }

  absl::StatusOr<Graph> Restore(const std::string& checkpoint = "model") const {
    return Load(folder / "model.meta", {.checkpoint = folder / checkpoint});
  }
  absl::StatusOr<Graph> RestoreInto(const std::string& text) const {
    return Load(folder.Write("graph", text), {.checkpoint = folder / "model"});
  }
  // The copy may be a link to the original.
  void Replace(const std::string& name, const std::string& contents) const {
    std::filesystem::remove(folder / name);
    folder.Write(name, contents);
  }

  ScratchFolder folder;
};

TEST_F(CheckpointTest, PartsAndShardsAreJoinedUnderTheSaversKeys) {
  std::vector<float> sums(400);
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = static_cast<float>(i) + (i % 2 == 0 ? 0.5F : 0.25F);
  for (const std::string& spelling : std::vector<std::string>{"model", "model.index", "model.meta",
                                                              kFirstShard, "checkpoint", ""}) {
    EXPECT_TRUE(
        Matches(Unwrap(RunOnce(Unwrap(Restore(spelling)), {}, "sum"))[0], Floats({200, 2}, sums)))
        << spelling;
  }
  EXPECT_EQ(Unwrap(Restore()).TrainableVariables().size(), 3);
}

TEST_F(CheckpointTest, TheListMayNameASubfolder) {
  std::filesystem::create_directory(folder / "best");
  for (const std::string& name : {kFirstShard, {"model.data-00001-of-00002"}, {"model.index"}})
    std::filesystem::rename(folder / name, folder / "best" / name);
  folder.Write("model.index", "another checkpoint");
  const auto restore = [&](const std::string& named) {
    Replace("checkpoint", "model_checkpoint_path: '" + named + "'");
    return Restore("").status();
  };
  for (const std::string& named : std::vector<std::string>{
           "best/model", "./best/model", R"(best\\model)", folder / "best/model",
           "/of/another/machine/best/model", R"(C:\\runs\\best\\model)", "gs://runs/best/model"}) {
    EXPECT_EQ(restore(named), absl::OkStatus()) << named;
  }
  EXPECT_TRUE(FailsWith(restore("worst/model"), "unreadable-file", "worst/model.index"));
}

TEST_F(CheckpointTest, ACheckpointElsewhereIsNotTakenForOneOfTheSameName) {
  const ScratchFolder elsewhere;
  Replace("checkpoint", "model_checkpoint_path: '" + (elsewhere / "model").string() + "'");
  elsewhere.Write("model.index", folder.Read("model.index"));
  EXPECT_EQ(Restore("").status(), absl::OkStatus());
  elsewhere.Write("model.index", "another checkpoint");
  EXPECT_TRUE(FailsWith(Restore(""), "outside-folder", (elsewhere / "model").string()));
}

TEST_F(CheckpointTest, WithoutASaverTheKeysAreTheNames) {
  const Graph graph = Unwrap(RestoreInto(VariableText("table", "<200,2>")));
  EXPECT_TRUE(Matches(Unwrap(RunOnce(graph, {}, "table"))[0], Counting({200, 2})));
}

TEST_F(CheckpointTest, WithoutOneNothingHasAValue) {
  const absl::Status status = RunOnce(Unwrap(Load(folder / "model.meta")), {}, "sum").status();
  EXPECT_TRUE(FailsWith(status, "uninitialized-variable", "4 variables"));
  EXPECT_TRUE(FailsWith(status, "uninitialized-variable", "--checkpoint"));
}

TEST_F(CheckpointTest, AMisfitIsOneTable) {
  const absl::Status status =
      RestoreInto(VariableText("table", "<100,2>") + VariableText("head/b", "<2>")).status();
  for (const char* row :
       {"`table`: the model needs f32[100, 2], but the checkpoint has f32[200, 2]",
        "`head/b`: missing, f32[2]; was it renamed from `b`?", "`b`: unused"}) {
    EXPECT_TRUE(FailsWith(status, "checkpoint-mismatch", row));
  }
  EXPECT_TRUE(FailsWith(RestoreInto(NodeText("n", "NoOp")), "checkpoint-mismatch", "no variables"));
}

TEST_F(CheckpointTest, DamagedDataIsCaught) {
  std::string data = folder.Read(kFirstShard);
  data[5] = static_cast<char>(data[5] + 1);
  Replace(kFirstShard, data);
  EXPECT_TRUE(FailsWith(Restore(), "invalid-file", "checksum"));
  Replace(kFirstShard, data.substr(0, 4));
  EXPECT_TRUE(FailsWith(Restore(), "invalid-file", "cut short"));
  Replace(kFirstShard, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(FailsWith(Restore(), "invalid-file", "Git LFS"));
  std::filesystem::remove(folder / kFirstShard);
  EXPECT_TRUE(FailsWith(Restore(), "unreadable-file", kFirstShard));
}

TEST_F(CheckpointTest, NoDamageToTheIndexGivesOtherWeights) {
  const std::string index = folder.Read("model.index");
  const Tensor sound = Unwrap(RunOnce(Unwrap(Restore()), {}, "sum"))[0];
  for (size_t i = 0; i < index.size(); i += 3) {
    std::string damaged = index;
    damaged[i] = static_cast<char>(~damaged[i]);
    Replace("model.index", damaged);
    if (const absl::StatusOr<Graph> graph = Restore(); graph.ok())
      EXPECT_TRUE(Matches(Unwrap(RunOnce(*graph, {}, "sum"))[0], sound)) << i;
    Replace("model.index", index.substr(0, i));
    EXPECT_FALSE(Restore().ok()) << i;
  }
}

TEST_F(CheckpointTest, OtherFilesAreNamedForWhatTheyAre) {
  folder.Write("old.ckpt", folder.Read("model.index"));
  EXPECT_TRUE(FailsWith(Restore("old.ckpt"), "unsupported-format", "a V1 checkpoint"));
  folder.Write("notes", "hello");
  EXPECT_TRUE(FailsWith(Restore("notes"), "invalid-file", "not a TensorFlow checkpoint"));
  EXPECT_TRUE(FailsWith(Restore("absent"), "unreadable-file", "absent.index"));
  Replace("checkpoint", "");
  EXPECT_TRUE(FailsWith(Restore(""), "invalid-file", "names no checkpoint"));
}

const std::filesystem::path kSavedModel = kRecordedModels / "saved_model";

TEST(SavedModelTest, KeysNameTheInputsAndOutputs) {
  for (const auto& path : {kSavedModel, kSavedModel / "saved_model.pb"}) {
    const Graph graph = Unwrap(Load(path));
    const Session session(graph, {.engine = Engine::kReference});
    for (const int calls : {8, 9}) {
      const Fetched out =
          Unwrap(session.Run({{"rows", Floats({1, 2}, {1, 10})}}, {"rows", "calls"}));
      EXPECT_TRUE(Matches(out[0], Floats({1, 2}, {2, 30})));
      EXPECT_TRUE(Matches(out[1], calls));
    }
    EXPECT_TRUE(FailsWith(session.Run({}, {"rwos"}), "unknown-name", "`rows`"));
  }
}

TEST(SavedModelTest, SignaturesAndTagsAreChosenByName) {
  const Graph graph = Unwrap(Load(kSavedModel, {.signature = "pick", .tags = {"serve"}}));
  EXPECT_TRUE(Matches(Unwrap(RunOnce(graph, {{"index", 1}}, "picked"))[0], 3.0F));
  EXPECT_TRUE(FailsWith(Load(kSavedModel, {.signature = "peck"}), "unknown-name", "`pick`"));
  EXPECT_TRUE(FailsWith(Load(kSavedModel, {.tags = {"train"}}), "unknown-name", "`serve`"));
}

TEST(SavedModelTest, ItCanBeDifferentiated) {
  const Graph graph = Unwrap(Load(kSavedModel));
  ASSERT_EQ(graph.TrainableVariables().size(), 1);
  const Value gradient = Gradient(graph.outputs()[1], graph.TrainableVariables()[0]);
  const Fetched out = Unwrap(Session(graph).Run({{"rows", Counting({2, 2})}}, {gradient}));
  EXPECT_TRUE(Matches(out[0], Floats({2, 4})));
}

TEST(SavedModelTest, TheSummaryHasItsSignature) {
  const GraphSummary summary = Summarize(Unwrap(Load(kSavedModel)));
  EXPECT_THAT(summary.signatures, testing::ElementsAre("pick", "serving_default"));
  ASSERT_EQ(summary.outputs.size(), 2);
  EXPECT_EQ(summary.outputs[0].name, "calls");
  EXPECT_EQ(ToString(summary.outputs[1].type), "f32[?, 2]");
  // The input of the other signature is left out.
  ASSERT_EQ(summary.inputs.size(), 1);
  EXPECT_EQ(summary.inputs[0].name, "rows");
  EXPECT_EQ(summary.variables.size(), 2);
  EXPECT_TRUE(summary.unsupported_ops.contains("SaveV2"));
}

TEST(SavedModelTest, TextIsReadToo) {
  const std::string meta = "graph_def {" + NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") +
                           NodeText("y", "Neg", {"x"}) + R"(}
      signature_def { key: "only" value { inputs { key: "in" value { name: "x:0" } }
                                          outputs { key: "out" value { name: "y:0" } }
                                          outputs { key: "lost" value { name: "z:0" } } } })";
  for (const std::string& text : {meta, "# A comment.\nmeta_graphs {" + meta + "}"}) {
    const Graph graph = Unwrap(LoadContents(text));
    EXPECT_TRUE(Matches(Unwrap(RunOnce(graph, {{"in", 2.0F}}, "out"))[0], -2.0F));
    EXPECT_TRUE(FailsWith(RunOnce(graph, {}, "lost"), "unknown-name", "z:0"));
  }
}

TEST(DebugInfoTest, AnErrorPointsAtTheUsersOwnLine) {
  const Graph graph = Unwrap(LoadContents(NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") + R"(
      debug_info { files: ["train.py", "net.py", "lib/tensorflow/python/ops/array_ops.py"]
        traces { key: "x@" value { file_line_cols { file_index: 0 line: 7 func: "main" }
                                   file_line_cols { file_index: 1 line: 31 func: "build" }
                                   file_line_cols { file_index: 2 line: 900 }
                                   file_line_cols { file_index: 99 } } } })"));
  const std::string text(RunOnce(graph, {}, "x").status().message());
  EXPECT_THAT(text, HasSubstr("--> net.py:31"));
  EXPECT_THAT(text, HasSubstr("called from main (train.py:7)"));
}

}  // namespace
}  // namespace sluice
