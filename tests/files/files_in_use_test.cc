// What has been loaded does not depend on its files afterwards.

#include <gmock/gmock.h>

#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

class FilesInUseTest : public testing::TestWithParam<bool> {
 public:
  // Writes into every file, as `cp` does: as many other bytes, or none.
  void Overwrite() const {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
      if (!entry.is_regular_file()) continue;
      fs::permissions(entry, fs::perms::owner_write, fs::perm_options::add);
      folder.Write(entry.path().lexically_relative(folder.path()).string(),
                   std::string(GetParam() ? entry.file_size() : 0, 'x'));
    }
  }

  static Tensor Fetch(const Graph& graph, const std::string& name) {
    return Unwrap(Session(graph, {.threads = 1, .engine = Engine::kReference}).Run({}, {name}))[0];
  }

  ScratchFolder folder;
  Tensor weights = Counting({20'000});
};

TEST_P(FilesInUseTest, ASavedGraphAndItsCheckpoint) {
  Graph graph;
  graph.Constant(weights).Named("fixed");
  graph.Variable("learnt", Tensor::Zeros(kF32, weights.dims()));
  ASSERT_TRUE(Save(graph, folder / "model.sluice").ok());
  ASSERT_TRUE(WriteSafetensors(folder / "w.safetensors", {{{"learnt", weights}}}).ok());
  const Graph loaded =
      Unwrap(Load(folder / "model.sluice", {.checkpoint = folder / "w.safetensors"}));
  Overwrite();
  EXPECT_TRUE(Matches(Fetch(loaded, "fixed"), weights));
  EXPECT_TRUE(Matches(Fetch(loaded, "learnt"), weights));
}

TEST_P(FilesInUseTest, AnOnnxModelsExternalData) {
  folder.Write("data",
               {reinterpret_cast<const char*>(weights.bytes().data()), weights.bytes().size()});
  const Graph loaded = Unwrap(Load(folder.Write("model.onnx", R"(
      ir_version: 8 opset_import { version: 17 }
      graph { initializer { name: "w" dims: 20000 data_type: 1 data_location: EXTERNAL
                            external_data { key: "location" value: "data" } }
              output { name: "w" } })")));
  Overwrite();
  EXPECT_TRUE(Matches(Fetch(loaded, "w"), weights));
}

TEST_P(FilesInUseTest, ATensorFlowCheckpoint) {
  copy(kRecordedModels / "checkpoint", folder.path());
  const auto load = [&] {
    return Unwrap(Load(folder / "model.meta", {.checkpoint = folder.path()}));
  };
  const Tensor expected = Fetch(load(), "sum");
  const Graph loaded = load();
  Overwrite();
  EXPECT_TRUE(Matches(Fetch(loaded, "sum"), expected));
}

TEST_P(FilesInUseTest, AnArray) {
  ASSERT_TRUE(WriteNpy(folder / "w.npy", weights).ok());
  const Tensor read = Unwrap(ReadNpy(folder / "w.npy"));
  Overwrite();
  EXPECT_TRUE(Matches(read, weights));
}

// It is not held in memory, so all that can be done is to stop.
TEST_P(FilesInUseTest, AStreamedFileFailsRatherThanEndEarly) {
  std::string rows;
  for (int i = 0; i < 100'000; ++i) rows += "1\n";
  const fs::path path = folder.Write("rows.csv", rows);
  last_write_time(path, last_write_time(path) - std::chrono::hours(1));
  Graph graph;
  const Value batch = Iterator(Dataset::FromCsv(graph, {path}).Batch(1000)).Next()[0];
  const Session session(graph, {.threads = 1, .engine = Engine::kReference});
  absl::Status status = session.Run({}, {batch}).status();
  Overwrite();
  while (status.ok()) status = session.Run({}, {batch}).status();
  EXPECT_TRUE(FailsWith(status, "unreadable-file", "rows.csv`: it was changed"));
}

INSTANTIATE_TEST_SUITE_P(KeepingTheSize, FilesInUseTest, testing::Bool());

}  // namespace
}  // namespace sluice
