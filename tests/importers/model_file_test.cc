// Which files load, and what is said of the others.

#include <random>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "importers/tensorflow/schema.pb.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using namespace std::string_literals;

const std::string kText = ConstText("w", R"(dtype: DT_FLOAT tensor_content: "\0\0\0@")") +
                          NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<-1>") +
                          NodeText("y", "Mul", {"x", "w"}, "T=DT_FLOAT");

std::string ToBinary(const std::string& text) {
  tensorflow::schema::GraphDef graph;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &graph));
  return graph.SerializeAsString();
}

absl::StatusOr<Fetched> RunOnThree(const Graph& graph) {
  return Session(graph, {.engine = Engine::kReference}).Run({{"x", Floats({3})}}, {"y"});
}

testing::AssertionResult Doubles(const absl::StatusOr<Graph>& graph) {
  return Matches(Unwrap(RunOnThree(Unwrap(graph)))[0], Floats({6}));
}

TEST(ModelFileTest, ContentDecidesTheFormat) {
  const ScratchFolder folder;
  EXPECT_TRUE(Doubles(Load(folder.Write("text.pb", kText))));
  EXPECT_TRUE(Doubles(Load(folder.Write("binary.pbtxt", ToBinary(kText)))));
}

TEST(ModelFileTest, BinaryIsReadByTensorFlowsFieldNumbers) {
  // A node with a name, an op, a device and the attribute `dtype`; a library; the versions.
  const std::string bytes =
      "\x0a\x21\x0a\x01p\x12\x0bPlaceholder\x22\x02/c\x2a\x0b\x0a\x05"
      "dtype\x12\x02\x30\x09\x12\x00\x22\x02\x08\x1b"s;
  EXPECT_EQ(Unwrap(Unwrap(LoadContents(bytes)).Find("p")).dtype(), kI64);
}

TEST(ModelFileTest, TextMayHaveCommentsAMarkAndOtherFields) {
  EXPECT_TRUE(Doubles(LoadContents("\xef\xbb\xbf# Made on Windows.\r\n" + kText + "\r\n")));
  EXPECT_TRUE(Doubles(LoadContents(kText + R"(
      node {
        name: "z" op: "While" device: "/cpu:0"
        attr { key: "body" value { func { name: "f" attr { key: "T" value { type: DT_FLOAT } } } } }
        attr { key: "flags" value { list { b: [true, false] } } }
        attr { key: "T" value { type: DT_RESOURCE_REF } }
        attr { key: "c" value { tensor { dtype: DT_COMPLEX64 scomplex_val: [-1.5e-3, -inf] } } }
        experimental_type { type_id: TFT_PRODUCT }
      }
      library { function { signature { name: "f" } } }
      versions { producer: 1205 min_consumer: 12 bad_consumers: [3] })")));
}

TEST(ModelFileTest, AMisspeltFieldIsNotSkipped) {
  for (const std::string field : {"atr", "attrs", "atrt", "Attr"}) {
    EXPECT_TRUE(
        FailsWith(LoadContents(absl::StrCat(kText, "node { name: 'z' ", field, " { key: 'T' } }")),
                  "invalid-file", absl::StrCat("no field `", field, "`; did you mean `attr`?")));
  }
  EXPECT_TRUE(Doubles(LoadContents(kText + "version: 0")));
}

TEST(ModelFileTest, BadTextGivesItsPlace) {
  EXPECT_TRUE(
      FailsWith(LoadContents(kText + "node { name: 3 }"), "invalid-file", "line 4, column"));
  EXPECT_TRUE(FailsWith(LoadContents(kText + "\x1b[0m"), "invalid-file", "line 4, column 1"));
  EXPECT_TRUE(FailsWith(LoadContents(kText.substr(0, 50)), "invalid-file", "model` is text"));
  EXPECT_TRUE(FailsWith(LoadContents("greeting: 'hello'"), "invalid-file", "with any nodes"));
  std::string nested;
  for (int i = 0; i < 100'000; ++i) nested += "a{";
  EXPECT_TRUE(FailsWith(LoadContents(nested), "limit-exceeded", "100 levels"));
}

TEST(ModelFileTest, NodesNeedDistinctNamesAndAnOp) {
  EXPECT_TRUE(FailsWith(LoadContents(kText + kText), "invalid-file", "two nodes called `w`"));
  EXPECT_TRUE(FailsWith(LoadContents("node { op: 'NoOp' }"), "invalid-file", "has no name"));
  EXPECT_TRUE(FailsWith(LoadContents("node { name: 'a' }"), "invalid-file", "has no op"));
}

TEST(ModelFileTest, ForeignFilesAreNamedForWhatTheyAre) {
  const auto is = [](const std::string& contents, const char* code, const std::string& what) {
    return FailsWith(LoadContents(contents), code, "model` is " + what);
  };
  EXPECT_TRUE(is("", "invalid-file", "empty"));
  EXPECT_TRUE(is("version https://git-lfs.github.com/spec/v1\n", "invalid-file", "a Git LFS"));
  EXPECT_TRUE(is("<!DOCTYPE html>", "invalid-file", "a web page"));
  EXPECT_TRUE(is("\xff\xfen\0o\0"s, "invalid-file", "text in UTF-16"));
  EXPECT_TRUE(is("\0\0\x57\xfb\x80\x8b\x24\x75\x47\xdb"s, "invalid-file", "part of a TensorFlow"));
  EXPECT_TRUE(is("\x7f\x01\x02", "invalid-file", "not a model"));
  EXPECT_TRUE(is("\x89HDF\r\n\x1a\n", "unsupported-format", "an HDF5 file"));
  EXPECT_TRUE(is("\x1c\0\0\0TFL3"s, "unsupported-format", "a TensorFlow Lite model"));
  EXPECT_TRUE(is("PK\x03\x04", "unsupported-format", "a zip archive"));
  EXPECT_TRUE(is("<ir_version: 8>\ng () => () {}", "unsupported-format", "an ONNX model in"));
  EXPECT_TRUE(FailsWith(LoadContents("\x08\x01\x12\x09\x0a"s), "invalid-file", "a SavedModel"));
  EXPECT_TRUE(
      FailsWith(LoadContents("\x0a\x02\x12\x00\x12\x07"s), "invalid-file", "a MetaGraphDef"));
}

TEST(ModelFileTest, FoldersAndMissingFiles) {
  const ScratchFolder folder;
  EXPECT_TRUE(FailsWith(Load(folder / "absent.pb"), "unreadable-file", "absent.pb`: No such file"));
  EXPECT_TRUE(FailsWith(Load(folder.path()), "invalid-file", "is a folder"));
  folder.Write("saved_model.pb", "");
  EXPECT_TRUE(FailsWith(Load(folder.path()), "invalid-file", "saved_model.pb` is empty"));
}

TEST(ModelFileTest, EveryTruncationIsCaught) {
  const std::string whole = ToBinary(kText);
  EXPECT_TRUE(FailsWith(LoadContents(whole.substr(0, whole.size() - 1)), "invalid-file",
                        "breaks off after the node `x`"));
  for (size_t size = 0; size < whole.size(); ++size) {
    // A cut between two nodes leaves a sound, smaller graph.
    const absl::StatusOr<Graph> graph = LoadContents(whole.substr(0, size));
    EXPECT_TRUE(graph.ok() ? FailsWith(graph->Find("y"), "unknown-name")
                           : FailsWith(graph, "invalid-file", "model`"))
        << size;
  }
}

TEST(ModelFileTest, DamagedBytesGiveADiagnosticOrAGraph) {
  const std::string whole = ToBinary(kText);
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    for (int i = 0; i <= trial % 4; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    const absl::StatusOr<Graph> graph = LoadContents(bytes);
    if (graph.ok()) {
      EXPECT_EQ(CodesOf(RunOnThree(*graph).status()).find("internal"), std::string::npos) << trial;
    } else {
      EXPECT_NE(graph.status().message().find("model`"), std::string::npos) << graph.status();
    }
  }
}

}  // namespace
}  // namespace sluice
