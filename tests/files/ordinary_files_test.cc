// Files and settings as people have them. Byte order, Fortran order and compressed archives are in
// tests/core/files_test.cc, and CSV is in tests/runtime/data/files_test.cc.

#include <clocale>
#include <cstdlib>
#include <locale>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "importers/tensorflow/sorted_table.h"
#include "tests/importers/sorted_tables.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/literals.h"
#include "tests/support/scratch.h"

// glibc's `newlocale` leaks its copy of `LOCPATH`.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name.
extern "C" const char* __lsan_default_suppressions() { return "leak:argz_add_sep"; }

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr const char* kText = R"(# 1.5 times the input, à la carte
node {
  name: "x"  # Fed.
  op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } }
}
node {
  name: "k"
  op: "Const"
  attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1.5 } } }
}
node { name: "y" op: "Mul" input: "x" input: "k" }
# The end, without a line break.)";

Tensor Fetch(const Graph& graph, const std::vector<Feed>& feeds, const std::string& name,
             Engine engine = Engine::kReference) {
  return Unwrap(Session(graph, {.threads = 1, .engine = engine}).Run(feeds, {name}))[0];
}

TEST(OrdinaryFilesTest, TextFromAnyEditor) {
  for (const std::string mark : {"", "\xef\xbb\xbf"}) {
    for (const char* line_end : {"\n", "\r\n"}) {
      const std::string text = mark + absl::StrReplaceAll(kText, {{"\n", line_end}});
      EXPECT_TRUE(Matches(Fetch(Unwrap(LoadContents(text)), {{"x", 3.F}}, "y"), 4.5F));
    }
  }
}

TEST(OrdinaryFilesTest, ABoolIsAWordOrANumber) {
  EXPECT_TRUE(Matches(Unwrap(ReadLiteral("[true, True, TRUE, 1, false, False, FALSE, 0]", kBool)),
                      Bools({1, 1, 1, 1, 0, 0, 0, 0})));
  EXPECT_FALSE(ReadLiteral("2", kBool).ok());
}

TEST(OrdinaryFilesTest, PathsHaveSpacesAndAccents) {
  const ScratchFolder root;
  // The second is in Latin-1, which is not valid UTF-8.
  for (const std::string name : {"mon modèle (2) 100%s", "caf\xe9 [1]"}) {
    const fs::path folder = root / name;
    copy(kRecordedModels / "checkpoint", folder);
    const Graph graph = Unwrap(Load(folder / "model.meta", {.checkpoint = folder}));
    const Tensor sum = Fetch(graph, {}, "sum");
    ASSERT_TRUE(Save(graph, folder / name).ok());
    EXPECT_TRUE(Matches(Fetch(Unwrap(Load(folder / name)), {}, "sum"), sum));
    ASSERT_TRUE(WriteNpy(folder / (name + ".npy"), sum).ok());
    EXPECT_TRUE(Matches(Unwrap(ReadNpy(folder / (name + ".npy"))), sum));
    ASSERT_TRUE(WriteNpz(folder / (name + ".npz"), {{"entrée 1", sum}}).ok());
    EXPECT_EQ(Unwrap(ReadNpz(folder / (name + ".npz")))[0].name, "entrée 1");
    copy(kRecordedModels / "saved_model", folder / "exporté", fs::copy_options::recursive);
    EXPECT_EQ(Load(folder / "exporté").status(), absl::OkStatus());
  }
}

// As TensorFlow wrote them before version 1.1.
TEST(OrdinaryFilesTest, ACheckpointsIndexMayBeCompressed) {
  const ScratchFolder folder;
  copy(kRecordedModels / "checkpoint", folder.path());
  const auto sum = [&] {
    return Fetch(Unwrap(Load(folder / "model.meta", {.checkpoint = folder.path()})), {}, "sum");
  };
  const Tensor expected = sum();
  const TableRows rows = tensorflow::ReadSortedTable(folder.Read("model.index"));
  fs::remove(folder / "model.index");
  folder.Write("model.index", TableOfBlock(BlockOf(rows, /*compressed=*/true)));
  EXPECT_TRUE(Matches(sum(), expected));
}

// The locale of both C and C++ is German: 1.234,5.
class DecimalCommaTest : public testing::Test {
 protected:
  void SetUp() override {
    const std::string unpack = "tar -xf tests/files/german.tar -C '" + folder.path().string() + "'";
    ASSERT_EQ(std::system(unpack.c_str()), 0);  // NOLINT(bugprone-command-processor)
    setenv("LOCPATH", folder.path().c_str(), 1);
    std::locale::global(std::locale("de_DE"));
    ASSERT_STREQ(std::localeconv()->decimal_point, ",");
    ASSERT_EQ((std::ostringstream() << 1234.5).str(), "1.234,5");
  }
  void TearDown() override {
    std::locale::global(std::locale::classic());
    unsetenv("LOCPATH");
  }

  ScratchFolder folder;
};

TEST_F(DecimalCommaTest, NumbersAreReadWithAPoint) {
  const Graph model = Unwrap(LoadContents(kText));
  const Tensor x = Unwrap(ReadLiteral("[0.5, 1.000]", kF32));
  EXPECT_TRUE(Matches(Fetch(model, {{"x", x}}, "y", Engine::kCompiled), Floats({0.75, 1.5})));

  Graph graph;
  Iterator(Dataset::FromCsv(graph, {folder.Write("table", "1.250\n")})).Next()[0].Named("cell");
  EXPECT_TRUE(Matches(Fetch(graph, {}, "cell"), 1.25F));
}

TEST_F(DecimalCommaTest, NumbersAreWrittenWithAPoint) {
  const Tensor numbers = Floats({1234.5, 1.5e-30});
  EXPECT_EQ((std::ostringstream() << numbers).str(), "f32[2] [1234.5, 1.5e-30]");
  EXPECT_EQ((std::ostringstream() << Shape({12345})).str(), "[12345]");
  ASSERT_TRUE(WriteNpy(folder / "wide", Counting({1234})).ok());
  EXPECT_THAT(folder.Read("wide"), testing::HasSubstr("(1234,)"));

  Graph graph;
  RandomNormal({graph, kF32, {}}, 0, -0.5).Named("noise");
  EXPECT_TRUE(FailsWith(Session(graph).Run({}, {"noise"}), "invalid-argument", "-0.5"));
}

}  // namespace
}  // namespace sluice
