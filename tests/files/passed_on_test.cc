// Files that are passed on say where each node was defined, and no more about their author's work.

#include <gmock/gmock.h>

#include "frontend/node.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// As a program that was compiled in /home/ann records it, whether or not this test's source is at
// hand.
const DefinitionSite kSite = DefinitionSite::Recorded(
    {{"Network", "/home/ann/src/net.cc", 12, 7}, {"main", "/home/ann/src/main.cc", 30}},
    "  x = Input();  // SECRET");

class PassedOnTest : public testing::Test {
 public:
  PassedOnTest() {
    const Value ids = graph.Placeholder("ids", kI32, {2});
    const Value found = Gather(Counting({3}), ids);
    graph.set_outputs({found.Named("found")});
    for (const Value value : {ids, found}) const_cast<Node*>(value.node())->site = kSite;
  }

  static auto TellsOnlyThePlace() {
    return AllOf(HasSubstr("net.cc"), Not(HasSubstr("/home/ann")), Not(HasSubstr("SECRET")));
  }

  ScratchFolder folder;
  Graph graph;
};

TEST_F(PassedOnTest, ASavedGraph) {
  ASSERT_TRUE(Save(graph, folder / "model.sluice").ok());
  EXPECT_THAT(folder.Read("model.sluice"), TellsOnlyThePlace());
  const absl::Status unfed =
      Session(Unwrap(Load(folder / "model.sluice"))).Run({}, {"found"}).status();
  EXPECT_TRUE(
      FailsWith(unfed, "missing-feed", "--> net.cc:12:7\n    called from main (main.cc:30)"));
  EXPECT_TRUE(FailsWith(Session(graph).Run({}, {"found"}), "missing-feed", "// SECRET"));
}

TEST_F(PassedOnTest, SourceLinesAreSavedOnRequestAndDroppedOnSavingAgain) {
  ASSERT_TRUE(Save(graph, folder / "own.sluice", {.source_lines = true}).ok());
  EXPECT_THAT(folder.Read("own.sluice"), AllOf(HasSubstr("SECRET"), Not(HasSubstr("/home/ann"))));
  ASSERT_TRUE(Save(Unwrap(Load(folder / "own.sluice")), folder / "public.sluice").ok());
  EXPECT_THAT(folder.Read("public.sluice"), TellsOnlyThePlace());
}

TEST_F(PassedOnTest, AnImportedModelAndItsErrors) {
  const Graph imported = Unwrap(Load(folder.Write("net.pbtxt", R"(
      node { name: "y" op: "Relu" input: "absent" } node { name: "z" op: "Unheard" })")));
  ASSERT_TRUE(Save(imported, folder / "model.sluice").ok());
  for (const std::string& text :
       {folder.Read("model.sluice"), Unwrap(ToHtml(imported)), Unwrap(ToDot(imported))})
    EXPECT_EQ(text.find(folder.path()), std::string::npos);
}

TEST_F(PassedOnTest, ALibraryAndItsHeader) {
  for (const char* name : {"libnet.so", "libnet.a", "net.o"}) {
    const LibraryDescription library = Unwrap(CompileLibrary(graph, folder / name));
    EXPECT_EQ(library.checks.at(0).location.line, 12);
    const std::string both = folder.Read(name) + folder.Read("net.h");
    EXPECT_TRUE(testing::Value(both, TellsOnlyThePlace())) << name;
    EXPECT_EQ(both.find(folder.path()), std::string::npos) << name;
  }
}

TEST_F(PassedOnTest, PicturesAndTraces) {
  Dataset::FromNpy(graph, {"/home/ann/data/absent.npy"});
  EXPECT_TRUE(testing::Value(Unwrap(ToHtml(graph)), TellsOnlyThePlace()));
  EXPECT_NE(Unwrap(ToHtml(graph, {.source_lines = true})).find("SECRET"), std::string::npos);
  EXPECT_THAT(Unwrap(ToDot(graph)), TellsOnlyThePlace());
  Trace trace;
  Unwrap(Session(graph).Run({{"ids", Ints({2, 0})}}, {"found"}, {}, {.trace = &trace}));
  EXPECT_THAT(trace.ToJson(), TellsOnlyThePlace());
}

TEST_F(PassedOnTest, NothingIsWrittenUnderTheNameOfAnotherFormat) {
  const auto refused = [](const auto& result) {
    return FailsWith(result, "unwritable-file", "names another format");
  };
  folder.Write("net.onnx", "kept");
  EXPECT_TRUE(refused(Save(graph, folder / "net.onnx")));
  EXPECT_TRUE(refused(Save(Session(graph), folder / "net.safetensors")));
  EXPECT_TRUE(refused(SaveCheckpoint(Session(graph), folder / "net.sluice")));
  EXPECT_TRUE(refused(CompileLibrary(graph, folder / "net.onnx")));
  EXPECT_TRUE(refused(CompileLibrary(graph, folder / "net.so", {.kind = LibraryKind::kStatic})));
  EXPECT_TRUE(refused(CompileLibrary(graph, folder / "net.so", {.header = folder / "net.json"})));
  EXPECT_EQ(folder.List(), "net.onnx");
  EXPECT_EQ(folder.Read("net.onnx"), "kept");
}

}  // namespace
}  // namespace sluice
