// Each limit of docs/limits.md, on a machine with a gigabyte of address space.

#include <sys/resource.h>
#include <zlib.h>

#include <cstring>

#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "core/io/csv_reader.h"
#include "core/io/idx.h"
#include "core/io/record_reader.h"
#include "core/io/safetensors.h"
#include "frontend/saved/container.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/sorted_tables.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/literals.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using absl::StrCat;
using absl::StrFormat;

constexpr int kTooManyNodes = 10'000'001;

std::string Repeated(std::string text, size_t count) {
  const size_t size = text.size() * count;
  while (text.size() < size) text += text;
  text.resize(size);
  return text;
}

std::string BytesOf(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

std::string Field(uint64_t number, const std::string& payload) {
  return Varint((number * 8) + 2) + Varint(payload.size()) + payload;
}

template <typename Result>
testing::AssertionResult Exceeds(const Result& result, const std::string& limit) {
  return FailsWith(result, "limit-exceeded", "more than the limit of " + limit);
}

absl::Status Caught(const std::function<void()>& body) {
  return CatchErrors([&] {
    body();
    return absl::OkStatus();
  });
}

class LimitsTest : public testing::Test {
 protected:
  void SetUp() override {
    getrlimit(RLIMIT_AS, &before_);
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
    const rlimit capped = {rlim_t{1} << 30U, before_.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &capped), 0);
#endif
  }
  void TearDown() override { setrlimit(RLIMIT_AS, &before_); }

  std::filesystem::path Gzipped(const std::string& contents) const {
    gzFile file = gzopen((folder / "packed.gz").c_str(), "wb1");
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
    return folder / "packed.gz";
  }

  absl::StatusOr<Graph> LoadSaved(std::string description) const {
    const uint64_t size = description.size();
    const uint64_t whole = (32 + size + 63) / 64 * 64;
    description = "\x89SLUICE\n"s + BytesOf(1) + BytesOf(Crc32c(description)) + BytesOf(size) +
                  BytesOf(whole) + description;
    description.resize(whole);
    return Load(folder.Write("model", description));
  }

  absl::Status Restore(const std::string& index) const {
    folder.Write("weights.index", index);
    const std::string model = NodeText("v", "VariableV2", {}, "dtype=DT_FLOAT shape=<1>");
    return Load(folder.Write("model", model), {.checkpoint = folder / "weights"}).status();
  }

  ScratchFolder folder;

 private:
  rlimit before_ = {};
};

TEST_F(LimitsTest, Nodes) {
  const std::string nodes = Repeated(Field(1, ""), kTooManyNodes);
  EXPECT_TRUE(Exceeds(LoadContents(nodes), "10000000 nodes"));
  EXPECT_TRUE(Exceeds(LoadContents("\x08\x01" + Field(2, Field(2, nodes))), "10000000 nodes"));
  EXPECT_TRUE(Exceeds(LoadContents("\x08\x08" + Field(7, nodes)), "10000000 nodes"));
  EXPECT_TRUE(Exceeds(LoadSaved(nodes), "10000000 nodes"));
  EXPECT_TRUE(Exceeds(LoadContents(Repeated("node{}", kTooManyNodes)), "10000000 nodes"));
}

// Functions that each call the next so many times, down to one that does nothing.
std::string TensorFlowCalls(int depth, int width) {
  std::string text = ConstText("x", "dtype: DT_FLOAT") + NodeText("y", "f0", {"x"}) + "library {";
  for (int i = 0; i < depth; ++i) {
    text += StrFormat(
        "function { signature { name: 'f%d' input_arg { name: 'x' } "
        "output_arg { name: 'y' } }",
        i);
    std::string last = "x";
    for (int call = 0; call < width && i + 1 < depth; ++call) {
      text += StrFormat("node_def { name: 'n%d' op: 'f%d' input: '%s' }", call, i + 1, last);
      last = StrCat("n", call, ":y:0");
    }
    text += "ret { key: 'y' value: '" + last + "' } }";
  }
  return text + "}";
}

std::string OnnxCalls(int depth, int width) {
  std::string text = "g () => (float y) { x = Constant <value_float = 1.0> () y = local.F0 (x) }";
  for (int i = 0; i < depth; ++i) {
    text += StrFormat(
        R"(<domain: "local", opset_import: ["" : 18, "local" : 1]> F%d (t0) => (t%d) {)", i, width);
    for (int call = 0; call < width; ++call) {
      text += StrFormat("t%d = %s (t%d) ", call + 1,
                        i + 1 < depth ? StrCat("local.F", i + 1) : "Neg", call);
    }
    text += "}";
  }
  return OnnxFromSyntax(text);
}

TEST_F(LimitsTest, Calls) {
  for (const auto calls : {TensorFlowCalls, OnnxCalls}) {
    EXPECT_TRUE(Fetch(LoadContents(calls(150, 1)), "y").ok());
    EXPECT_TRUE(Exceeds(Fetch(LoadContents(calls(5000, 1)), "y"), "200 levels"));
    EXPECT_TRUE(Exceeds(Fetch(LoadContents(calls(80, 2)), "y"), "1000000 inlined nodes"));
  }
}

Value NestedBranches(Value condition, int depth) {
  if (depth == 0) return condition;
  return Cond(condition, [&] { return NestedBranches(condition, depth - 1); }, [] { return true; });
}

TEST_F(LimitsTest, RegionsOfASavedGraph) {
  Graph graph;
  NestedBranches(graph.Constant(true), 200).Named("deep");
  ASSERT_TRUE(Save(graph, folder / "deep").ok());
  EXPECT_TRUE(Fetch(Load(folder / "deep"), "deep").ok());
  NestedBranches(graph.Constant(true), 201);
  EXPECT_TRUE(Exceeds(Save(graph, folder / "deep"), "200 levels"));

  saved::schema::Graph description;
  description.add_regions();
  for (int parent = 0; parent < 200; ++parent) description.add_regions()->set_parent(parent);
  EXPECT_TRUE(Exceeds(LoadSaved(description.SerializeAsString()), "200 levels"));
}

Value NestedConditions(Value x, int depth) {
  if (depth == 0) return x;
  const auto condition = [&](Value v) { return NestedConditions(v, depth - 1) < 0; };
  return While({x}, condition, [](Value v) { return v + 1; })[0];
}

TEST_F(LimitsTest, LoopsInConditions) {
  Graph graph;
  NestedConditions(graph.Constant(1), 4).Named("shallow");
  NestedConditions(graph.Constant(1), 60).Named("deep");
  EXPECT_TRUE(Fetch(graph, "shallow").ok());
  EXPECT_TRUE(Exceeds(Fetch(graph, "deep"), "8 levels"));
}

TEST_F(LimitsTest, NestedSyntax) {
  std::string graph;
  for (int i = 0; i < 1000; ++i) graph = Field(1, Field(5, Field(6, graph)));
  EXPECT_TRUE(Exceeds(LoadContents("\x08\x08" + Field(7, graph)), "100 levels"));
  for (const char* opening : {"a{", "a:[{"})
    EXPECT_TRUE(Exceeds(LoadContents("node {" + Repeated(opening, 1'000'000)), "100 levels"));
  EXPECT_TRUE(Exceeds(LoadContents("node { a:" + Repeated("[", 1'000'000)), "100 levels"));

  const std::string json = R"({"a":)" + Repeated("[", 20'000'000);
  EXPECT_TRUE(
      Exceeds(ReadSafetensors(folder.Write("x", BytesOf(json.size()) + json)), "100 levels"));
  EXPECT_TRUE(Exceeds(LoadSaved(Field(1, Field(1, "Identity") + Field(10, json))), "100 levels"));
  EXPECT_THAT(std::string(ReadLiteral(Repeated("[", 1'000'000), kF32).status().message()),
              testing::HasSubstr("the limit is 32"));
}

// Each format's way to declare an f32 tensor of these sizes, with no elements to follow.
std::vector<absl::Status> Declare(const Dims& dims, const ScratchFolder& folder) {
  const std::string list = absl::StrJoin(dims, ",");
  const std::string header = "{'descr':'<f4','fortran_order':False,'shape':(" + list + ",)}\n";
  const std::string json = R"({"x":{"dtype":"F32","data_offsets":[0,0],"shape":[)" + list + "]}}";
  std::string idx = "\0\0\x0d"s + static_cast<char>(dims.size());
  for (const int64_t size : dims) idx += BytesOf(__builtin_bswap32(size));
  const std::string shape = "dim { size: " + absl::StrJoin(dims, " } dim { size: ") + " }";
  saved::ContainerWriter own;
  auto& tensor = *own.description().add_nodes()->add_attributes()->mutable_tensor();
  tensor.set_dtype("f32");
  tensor.mutable_sizes()->Add(dims.begin(), dims.end());
  own.Write(folder / "own");
  return {ReadNpy(folder.Write("x", "\x93NUMPY\2\0"s + BytesOf<uint32_t>(header.size()) + header))
              .status(),
          ReadSafetensors(folder.Write("x", BytesOf(json.size()) + json)).status(),
          ReadIdx(folder.Write("x", idx)).status(),
          Fetch(LoadContents(ConstText("x", "dtype: DT_FLOAT tensor_shape {" + shape + "}")), "x")
              .status(),
          LoadContents("ir_version: 2 graph { initializer { data_type: 1 dims: [" + list + "] } }")
              .status(),
          Load(folder / "own").status()};
}

TEST_F(LimitsTest, Tensors) {
  const std::map<std::string, Dims> cases = {
      {"the limit is 32", Dims(33, 1)},
      {"the limit is 2^40 elements", Dims(4, 1 << 16)},  // Their product wraps around to zero.
      {"the limit of 256 GiB", {1 << 18, 1 << 19}}};
  for (const auto& [limit, dims] : cases) {
    for (const absl::Status& status : Declare(dims, folder))
      EXPECT_THAT(std::string(status.message()), testing::HasSubstr(limit));
  }
}

TEST_F(LimitsTest, TheTypeOfASavedNode) {
  saved::schema::Graph description;
  saved::schema::Node& node = *description.add_nodes();
  node.set_op("placeholder");
  node.set_name("x");
  node.add_types()->set_dtype("f32");
  for (int axis = 0; axis < 2; ++axis) node.mutable_types(0)->mutable_shape()->add_sizes(INT64_MAX);
  const Graph graph = Unwrap(LoadSaved(description.SerializeAsString()));
  EXPECT_EQ(Unwrap(graph.Find("x")).shape(), Shape::UnknownRank());
  EXPECT_THAT(std::string(Fetch(graph, "x").status().message()),
              testing::HasSubstr("2^40 elements"));
}

TEST_F(LimitsTest, UnpackedSizes) {
  EXPECT_TRUE(Exceeds(ReadIdx(Gzipped("\0\0\x08\x02\0\x10\0\0\0\0\x80\0"s)), "16 GiB"));
  EXPECT_TRUE(Exceeds(LoadContents(R"(ir_version: 2 graph { sparse_initializer { dims: 8000000000
                                        values { data_type: 1 dims: 0 }
                                        indices { data_type: 7 dims: 0 } } })"),
                      "16 GiB"));

  // Five members, each of which the archive's directory gives nearly 4 GiB.
  ASSERT_TRUE(WriteNpz(folder / "x", {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}, {"e", 1}}).ok());
  for (const char method : {'\0', '\x08'}) {
    std::string archive = folder.Read("x");
    for (size_t at = 0; (at = archive.find("PK\1\2", at + 1)) != std::string::npos;) {
      archive[at + 10] = method;
      archive[at + 27] = '\xf0';
    }
    EXPECT_TRUE(Exceeds(ReadNpz(folder.Write("y", archive)), "16 GiB"));
  }
}

TEST_F(LimitsTest, RecordsAndRows) {
  const auto read_record = [&](uint64_t length) {
    const std::string header = BytesOf(length) + BytesOf(MaskedCrc32c(BytesOf(length)));
    return Caught([&] { RecordReader(Gzipped(header)).Next(); });
  };
  EXPECT_TRUE(Exceeds(read_record(UINT64_MAX), "2 GiB"));
  EXPECT_TRUE(FailsWith(read_record(INT32_MAX), "invalid-file", "ends inside the record"));

  const auto read_row = [&](const std::string& text) {
    CsvRow row;
    return Caught([&] { CsvReader(folder.Write("x", text), ',').Next(row); });
  };
  EXPECT_TRUE(Exceeds(read_row(Repeated(",", 2'000'000)), "1000000 fields"));
  EXPECT_TRUE(Exceeds(read_row('"' + Repeated("a", 65 << 20)), "64 MiB"));
}

TEST_F(LimitsTest, ACheckpointsIndex) {
  EXPECT_TRUE(Exceeds(Restore(TableOfBlock(Varint(UINT32_MAX) + "\1")), "256 MiB"));
  // Each key is all of the last, and one letter more.
  std::string block;
  for (int i = 0; i < 30'000; ++i) block += Varint(i) + "\1\0k"s;
  EXPECT_TRUE(Exceeds(Restore(TableOfBlock(block + BytesOf(0) + '\0')), "256 MiB"));

  // Sizes that wrap around.
  EXPECT_TRUE(FailsWith(Restore(TableFooter(0, UINT64_MAX - 2)), "invalid-file", "beyond its end"));
  EXPECT_TRUE(FailsWith(Restore(TableFooter(UINT64_MAX, 1)), "invalid-file", "beyond its end"));
  block = Varint(0) + Varint(UINT32_MAX) + Varint(2) + "ab" + BytesOf(0) + '\0';
  EXPECT_TRUE(FailsWith(Restore(TableOfBlock(block)), "invalid-file", "runs past its block"));
}

}  // namespace
}  // namespace sluice
