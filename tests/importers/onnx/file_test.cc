// The bytes of ONNX files: how tensors are stored, external data, and damage.

#include "absl/strings/str_format.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

std::string ModelText(const std::string& graph) {
  return "ir_version: 8 opset_import { version: 18 } graph { " + graph + " }";
}

std::string WithTensor(const std::string& fields) {
  return OnnxFromProtobufText(ModelText("initializer { name: 't' " + fields + " }"));
}

absl::StatusOr<Fetched> Stored(const std::string& fields) {
  return Fetch(LoadContents(WithTensor(fields)), "t");
}

TEST(OnnxTensorTest, EachTypeIsReadFromItsList) {
  const auto holds = [](const std::string& fields, const Tensor& expected) {
    return Matches(Unwrap(Stored("dims: 2 " + fields))[0], expected);
  };
  EXPECT_TRUE(holds("data_type: 1 float_data: [1.5, -2]", Floats({1.5, -2})));
  EXPECT_TRUE(holds("data_type: 11 double_data: [0.1, 2]", Tensor::Vector<double>({0.1, 2})));
  EXPECT_TRUE(holds("data_type: 10 int32_data: [15360, 49152]", Floats({1, -2}).Cast(kF16)));
  EXPECT_TRUE(holds("data_type: 3 int32_data: [-128, 5]", Tensor::Vector<int8_t>({-128, 5})));
  EXPECT_TRUE(holds("data_type: 4 int32_data: [65535, 5]", Tensor::Vector<uint16_t>({65535, 5})));
  EXPECT_TRUE(holds("data_type: 9 int32_data: [0, 1]", Bools({0, 1})));
  EXPECT_TRUE(
      holds("data_type: 7 int64_data: [-9007199254740993, 1]", Longs({-9007199254740993, 1})));
  EXPECT_TRUE(holds("data_type: 12 uint64_data: [4294967295, 1]",
                    Tensor::Vector<uint32_t>({4294967295, 1})));
  EXPECT_TRUE(
      holds(R"(data_type: 5 raw_data: "\1\2\377\377")", Tensor::Vector<int16_t>({513, -1})));
  EXPECT_TRUE(holds(R"(data_type: 9 raw_data: "\0\7")", Bools({0, 1})));
}

TEST(OnnxTensorTest, SparseTensorsBecomeDense) {
  const auto sparse = [](const std::string& indices) {
    const std::string text = ModelText(
        "sparse_initializer { dims: [2, 2] values { name: 't' dims: 2 data_type: 1 "
        "float_data: [5, 6] } indices { data_type: 7 " +
        indices + " } }");
    return Fetch(LoadContents(OnnxFromProtobufText(text)), "t");
  };
  const Tensor dense = Floats({2, 2}, {0, 5, 6, 0});
  EXPECT_TRUE(Matches(Unwrap(sparse("dims: 2 int64_data: [1, 2]"))[0], dense));
  EXPECT_TRUE(Matches(Unwrap(sparse("dims: [2, 2] int64_data: [0, 1, 1, 0]"))[0], dense));
  EXPECT_TRUE(FailsWith(sparse("dims: 2 int64_data: [1, 4]"), "invalid-file", "not in [0, 4)"));
  EXPECT_TRUE(FailsWith(sparse("dims: 1 int64_data: 1"), "invalid-file", "do not fit"));
}

TEST(OnnxTensorTest, DataMustFitTheShape) {
  EXPECT_TRUE(
      FailsWith(Stored("dims: 3 data_type: 1 float_data: 1"), "invalid-file", "the tensor `t`"));
  EXPECT_TRUE(FailsWith(Stored("dims: 1 data_type: 1 raw_data: 'abc'"), "invalid-file", "4 bytes"));
  EXPECT_TRUE(FailsWith(Stored("dims: -1 data_type: 1"), "invalid-file", "negative"));
  EXPECT_TRUE(FailsWith(Stored("dims: 60000000000 data_type: 1"), "invalid-file", "0 elements"));
}

TEST(OnnxTensorTest, AnUnsupportedTypeFailsOnlyTheRunThatNeedsIt) {
  const absl::StatusOr<Graph> graph = LoadContents(WithTensor("data_type: 15 double_data: [1, 2]"));
  EXPECT_TRUE(graph.ok());
  EXPECT_TRUE(FailsWith(Fetch(graph, "t"), "unsupported-dtype", "`complex128`"));
}

// The weight "t", and a node that makes "y" of it.
absl::StatusOr<Graph> WithNarrowWeight(const std::string& tensor, const std::string& node) {
  return LoadContents(OnnxFromProtobufText(
      "ir_version: 8 opset_import { version: 21 } graph { initializer { name: 't' " + tensor +
      " } node { input: 't' output: 'y' " + node + " } }"));
}

TEST(OnnxTensorTest, WeightsOfFewBitsKeepTheirValues) {
  const std::vector<std::pair<std::string, Tensor>> cases = {
      {"17 int32_data: [1, 126, 127, 184]", Floats({0x1p-9, 448, kNan, -1})},
      {"18 int32_data: [1, 127, 128, 192]", Floats({0x1p-10, 240, kNan, -1})},
      {"19 int32_data: [1, 123, 252, 125]", Floats({0x1p-16, 57344, -kInf, kNan})},
      {"20 int32_data: [1, 127, 128, 192]", Floats({0x1p-17, 57344, kNan, -1})},
      {R"(21 raw_data: '\xf1\x08')", Floats({1, 15, 8, 0})},
      {R"(22 raw_data: '\xf1\x78')", Floats({1, -1, -8, 7})},
      {R"(23 raw_data: '\x71\xb2')", Floats({0.5, 6, 1, -1.5})},
      {"24 int32_data: [1, 127, 254, 255]", Floats({0x1p-126, 1, 0x1p127, kNan})},
      {"25 int32_data: 228", Floats({0, 1, 2, 3})},
      {"26 int32_data: 228", Floats({0, 1, -2, -1})}};
  for (const auto& [tensor, expected] : cases) {
    const Tensor found =
        Unwrap(Fetch(WithNarrowWeight("dims: 4 data_type: " + tensor,
                                      "op_type: 'Cast' attribute { name: 'to' type: INT i: 1 }"),
                     "y"))[0];
    for (int i = 0; i < 4; ++i) {
      const float wanted = expected.data<float>()[i];
      EXPECT_TRUE(std::isnan(wanted) ? std::isnan(found.data<float>()[i])
                                     : found.data<float>()[i] == wanted)
          << tensor << ": " << found;
    }
  }
  EXPECT_TRUE(FailsWith(WithNarrowWeight("dims: 5 data_type: 22 raw_data: 'ab'", "op_type: 'Neg'"),
                        "invalid-file"));
}

TEST(OnnxTensorTest, NoArithmeticIsDoneInAWiderTypeThanTheFileSays) {
  EXPECT_TRUE(FailsWith(
      Fetch(WithNarrowWeight("dims: 2 data_type: 22 raw_data: 'a'", "op_type: 'Neg'"), "y"),
      "unsupported-dtype", "`int4`"));
}

class ExternalDataTest : public testing::Test {
 protected:
  ExternalDataTest() {
    fs::create_directories(root / "models/weights");
    root.Write("outside.bin", "SECRET");
    root.Write("models/weights/data.bin", "..abc.");
  }

  static std::string Model(const std::string& location, const std::string& offset = "2",
                           const std::string& length = "3") {
    return WithTensor(absl::StrFormat(
        "dims: 3 data_type: 2 data_location: EXTERNAL external_data { key: 'location' value: '%s' "
        "} "
        "external_data { key: 'offset' value: '%s' } external_data { key: 'length' value: '%s' }",
        location, offset, length));
  }

  absl::StatusOr<Fetched> Read(const std::string& model) const {
    return Fetch(Load(root.Write("models/m.onnx", model)), "t");
  }

  static Tensor Abc() { return Tensor::Vector<uint8_t>({'a', 'b', 'c'}); }

 public:
  ScratchFolder root;
};

TEST_F(ExternalDataTest, IsReadFromInsideTheFolder) {
  fs::create_symlink("weights/data.bin", root / "models/link.bin");
  for (const char* location :
       {"weights/data.bin", "./weights/../weights/data.bin", R"(weights\\data.bin)", "link.bin"}) {
    EXPECT_TRUE(Matches(Unwrap(Read(Model(location)))[0], Abc())) << location;
  }
}

TEST_F(ExternalDataTest, IsNotReadFromOutside) {
  fs::create_symlink(root / "outside.bin", root / "models/link.bin");
  fs::create_directory_symlink(root.path(), root / "models/up");
  fs::create_directory(root / "models2");
  fs::create_symlink(root.Write("models2/data.bin", "SECRET"), root / "models/sibling.bin");
  const std::vector<std::string> locations = {"../outside.bin",        "weights/../../outside.bin",
                                              R"(..\\outside.bin)",    "../absent.bin",
                                              root / "outside.bin",    "link.bin",
                                              "up/outside.bin",        "sibling.bin",
                                              R"(weights/data.bin\0x)"};
  for (const std::string& location : locations) {
    EXPECT_TRUE(FailsWith(Read(Model(location)), "outside-folder", "outside the model's folder"))
        << location;
  }
}

TEST_F(ExternalDataTest, MayBeLinkedIntoTheSameStoreAsTheModel) {
  fs::create_directory(root / "blobs");
  fs::create_symlink(root.Write("blobs/1", Model("m.data")), root / "models/linked.onnx");
  fs::create_symlink(root.Write("blobs/2", "..abc"), root / "models/m.data");
  EXPECT_TRUE(Matches(Unwrap(Fetch(Load(root / "models/linked.onnx"), "t"))[0], Abc()));
}

TEST_F(ExternalDataTest, MustBeThereAndFit) {
  const std::string data = "weights/data.bin";
  root.Write("models/lfs.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(FailsWith(Read(Model("absent.bin")), "unreadable-file", "`absent.bin`"));
  EXPECT_TRUE(FailsWith(Read(Model("weights")), "unreadable-file", "not a regular file"));
  EXPECT_TRUE(FailsWith(Read(Model("")), "invalid-file", "no location"));
  EXPECT_TRUE(FailsWith(Read(Model("lfs.bin")), "invalid-file", "Git LFS"));
  EXPECT_TRUE(FailsWith(Read(Model(data, "4")), "invalid-file", "has only 6"));
  EXPECT_TRUE(FailsWith(Read(Model(data, "18446744073709551615")), "invalid-file", "has only 6"));
  EXPECT_TRUE(FailsWith(Read(Model(data, "-1")), "invalid-file", "not a number"));
  EXPECT_TRUE(FailsWith(Read(Model(data, "0", "4")), "invalid-file", "takes 3 bytes"));
}

std::string SmallModel() {
  return OnnxFromSyntax(R"(
      g (float[1, 1, 4] x = {1, 2, 3, 4}) => (float[1, 2] t) <float[1, 1, 2] w = {1, 2}, int64[2] s = {1, -1}> {
        c = Conv <strides = [2]> (x, w)
        t = Reshape (c, s)
      })");
}

TEST(OnnxDamageTest, AFileThatIsCutShortGivesOneMessage) {
  const std::string whole = SmallModel();
  // Cutting off just the later imports leaves a sound model.
  for (size_t size = 0; size < whole.find("local") - 8; ++size) {
    EXPECT_EQ(CodesOf(LoadContents(whole.substr(0, size)).status()), "invalid-file") << size;
  }
  EXPECT_TRUE(
      FailsWith(LoadContents(whole.substr(0, 60)), "invalid-file", "breaks off after 60 bytes"));
}

TEST(OnnxDamageTest, NoChangedByteIsAnInternalError) {
  const std::string whole = SmallModel();
  EXPECT_TRUE(Matches(Unwrap(Fetch(LoadContents(whole), "t"))[0], Floats({1, 2}, {5, 11})));
  for (size_t position = 0; position < whole.size(); ++position) {
    for (const char byte : {'\0', '\x07', '\xff'}) {
      std::string damaged = whole;
      damaged[position] = byte;
      const std::string codes = CodesOf(Fetch(LoadContents(damaged), "t").status());
      EXPECT_EQ(codes.find("internal"), std::string::npos) << position;
    }
  }
}

TEST(OnnxTextTest, ProtobufTextIsReadToo) {
  const std::string text =
      ModelText("doc_string: 'x' initializer { name: 't' data_type: 1 float_data: 2 }");
  for (const std::string start : {"", "\xef\xbb\xbf", "# A model.\r\n\r\n"}) {
    EXPECT_TRUE(Matches(Unwrap(Fetch(LoadContents(start + text), "t"))[0], 2.0F));
  }
  EXPECT_TRUE(FailsWith(LoadContents("ir_version: 8\ngraph {"), "invalid-file",
                        "not an ONNX model: line 2"));
  EXPECT_TRUE(FailsWith(LoadContents(R"({ "ir_version": "8" })"), "unsupported-format", "JSON"));
}

}  // namespace
}  // namespace sluice
