// A model cannot make Sluice read or write a file outside its folder. ONNX's external data is in
// tests/importers/onnx/file_test.cc.

#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

class ModelFolderTest : public testing::Test {
 public:
  ModelFolderTest() { create_directory(root / "private"); }

  fs::path CopyOf(const std::string& model) const {
    fs::remove_all(root / "model");
    copy(kRecordedModels / model, root / "model", fs::copy_options::recursive);
    return root / "model";
  }

  // Leaves a link in its place.
  void Move(const std::string& from, const std::string& to) const {
    fs::remove_all(root / to);
    rename(root / from, root / to);
    create_symlink(root / to, root / from);
  }

  // Its `row` is the first of the dataset.
  fs::path SaveReaderOf(const std::function<Dataset(const Graph&)>& dataset) const {
    Graph graph;
    (Iterator(dataset(graph)).Next()[0].Named("cell") * 2).Named("row");
    create_directory(root / "model");
    EXPECT_TRUE(Save(graph, root / "model/graph.sluice").ok());
    return root / "model/graph.sluice";
  }
  fs::path SaveReaderOf(const fs::path& table) const {
    return SaveReaderOf([&](const Graph& graph) { return Dataset::FromCsv(graph, {table}); });
  }

  ScratchFolder root;
};

TEST_F(ModelFolderTest, ASavedModelsVariablesStayInside) {
  for (const char* part :
       {"variables", "variables/variables.index", "variables/variables.data-00000-of-00001"}) {
    const fs::path model = CopyOf("saved_model");
    Move(std::string("model/") + part, "private/moved");
    EXPECT_TRUE(FailsWith(Load(model), "outside-folder", part));
  }
}

TEST_F(ModelFolderTest, ADownloadCacheLinksEveryFileIntoOneStore) {
  const fs::path model = CopyOf("saved_model");
  Move("model/saved_model.pb", "private/1");
  Move("model/variables/variables.index", "private/2");
  Move("model/variables/variables.data-00000-of-00001", "private/3");
  EXPECT_EQ(Load(model).status(), absl::OkStatus());
}

TEST_F(ModelFolderTest, ACheckpointKeepsToItsOwnFolder) {
  const fs::path folder = CopyOf("checkpoint");
  const auto restore = [&] { return Load(folder / "model.meta", {.checkpoint = folder}); };
  copy(folder, root / "private");
  fs::remove(folder / "checkpoint");
  root.Write("model/checkpoint", "model_checkpoint_path: '../private/model'");
  EXPECT_TRUE(FailsWith(restore(), "outside-folder", "../private/model"));
  root.Write("model/checkpoint", "model_checkpoint_path: 'model'");
  Move("model/model.data-00001-of-00002", "private/shard");
  EXPECT_TRUE(FailsWith(restore(), "outside-folder", "model/model.data-00001-of-00002"));
}

TEST_F(ModelFolderTest, OpsThatNameFilesDoNotRun) {
  const std::string victim = root.Write("private/victim", "kept");
  for (const char* op : {"ReadFile", "WriteFile", "SaveV2", "RestoreV2", "MergeV2Checkpoints",
                         "ImmutableConst", "TFRecordDataset"}) {
    const Graph graph =
        Unwrap(LoadContents(ConstText("path", "dtype: DT_STRING string_val: '" + victim + "'") +
                            NodeText("op", op, {"path"})));
    EXPECT_THAT(CodesOf(Fetch(graph, "op").status()), testing::HasSubstr("unsupported-op")) << op;
  }
  EXPECT_EQ(root.Read("private/victim"), "kept");
}

TEST_F(ModelFolderTest, ADatasetReadsWhatIsBesideTheModelOrNamed) {
  const fs::path table = root.Write("private/table.csv", "21\n");
  const fs::path model = SaveReaderOf(table);
  const Graph confined = Unwrap(Load(model));
  EXPECT_TRUE(FailsWith(Fetch(confined, "row"), "outside-folder", "`--data`"));
  EXPECT_TRUE(
      FailsWith(Fetch(Unwrap(Load(model, {.data = {root / "priv"}})), "row"), "outside-folder"));
  for (const fs::path& named : {table, root / "private", root / "private/"})
    EXPECT_TRUE(Matches(Unwrap(Fetch(Unwrap(Load(model, {.data = {named}})), "row"))[0], 42.F));

  // The refusal is not saved with the graph, which still runs if the dataset is fed past.
  ASSERT_TRUE(Save(confined, root / "private/copy.sluice").ok());
  EXPECT_TRUE(Matches(Unwrap(Fetch(Unwrap(Load(root / "private/copy.sluice")), "row"))[0], 42.F));
  EXPECT_TRUE(Session(confined, {.threads = 1, .engine = Engine::kReference})
                  .Run({{"cell", 1.F}}, {"row"})
                  .ok());
}

TEST_F(ModelFolderTest, NoPathOrFormatLeadsADatasetOut) {
  create_directory(root / "model");
  create_symlink(root.Write("private/table.csv", "21\n"), root / "model/link.csv");
  create_directory_symlink(root / "private", root / "model/away");
  for (const char* path :
       {"link.csv", "away/table.csv", "../private/table.csv", "away/../private/table.csv"}) {
    EXPECT_TRUE(FailsWith(Fetch(Unwrap(Load(SaveReaderOf(root / "model" / path))), "row"),
                          "outside-folder"))
        << path;
  }
  ASSERT_TRUE(WriteNpy(root / "private/x", Floats({1})).ok());
  const auto arrays = [&](const Graph& graph) {
    return Dataset::FromNpy(graph, {root / "private/x"});
  };
  const auto records = [&](const Graph& graph) {
    return Dataset::FromTfRecords(graph, {root / "private/x"}, {{"x", kF32, {}}});
  };
  EXPECT_TRUE(FailsWith(Fetch(Unwrap(Load(SaveReaderOf(arrays))), "row"), "outside-folder"));
  EXPECT_TRUE(FailsWith(Fetch(Unwrap(Load(SaveReaderOf(records))), "row"), "outside-folder"));

  // Nor does binding a feed to its handle.
  const auto hidden = [&](const Graph& graph) {
    const Dataset dataset = arrays(graph);
    return dataset.WithFeeds({{dataset.handle(), true}});
  };
  EXPECT_TRUE(FailsWith(Fetch(Unwrap(Load(SaveReaderOf(hidden))), "row"), "outside-folder"));
}

}  // namespace
}  // namespace sluice
