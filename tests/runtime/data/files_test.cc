// Datasets of files, clean and as people save them.

#include <zlib.h>

#include "core/io/checksum.h"
#include "tests/runtime/data/elements.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

class FilesTest : public testing::Test {
 public:
  std::filesystem::path Gzipped(std::string_view name, std::string_view contents) const {
    gzFile file = gzopen((folder / name).c_str(), "wb");
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
    return folder / name;
  }
  Dataset Csv(std::string_view contents, const CsvOptions& options = {}) const {
    return Dataset::FromCsv(graph, {folder.Write("table.csv", contents)}, options);
  }
  Dataset Records(std::string_view contents, const std::vector<ExampleFeature>& features) const {
    return Dataset::FromTfRecords(graph, {folder.Write("data.tfrecord", contents)}, features);
  }

  ScratchFolder folder;
  Graph graph;
};

const std::string kImages = "\0\0\x08\x02\0\0\0\x03\0\0\0\x02\x01\x02\x03\x04\x05\xFF"s;
const std::string kLabels = "\0\0\x0B\x01\0\0\0\x03\x01\x00\xFF\xFE\x00\x07"s;

TEST_F(FilesTest, IdxIsBigEndianAndMayBeGzipped) {
  const Dataset::Paths files = {Gzipped("images.gz", kImages), folder.Write("labels", kLabels)};
  EXPECT_EQ(ElementsOf(Dataset::FromIdx(graph, files)), "1,2|256 3,4|-2 5,255|7");
  EXPECT_EQ(ToString(Unwrap(ReadIdx(files[0])).type()), "u8[3, 2]");
}

TEST_F(FilesTest, ADamagedIdxFileIsNamed) {
  const auto read = [&](const std::string& contents) {
    return ReadIdx(folder.Write("x.gz", contents));
  };
  EXPECT_TRUE(FailsWith(read(""), "invalid-file", "x.gz`: it is empty"));
  EXPECT_TRUE(FailsWith(read("<html>"), "invalid-file", "not in the IDX format"));
  EXPECT_TRUE(FailsWith(read(kImages + "!"), "invalid-file", "too long"));
  EXPECT_TRUE(FailsWith(read("\0\0\x08\x01\x7F\0\0\0"s), "invalid-file", "cut short"));
  Gzipped("whole.gz", kImages);
  std::string gzipped = folder.Read("whole.gz");
  for (const std::string& whole : {kImages, gzipped}) {
    for (size_t size = 0; size < whole.size(); ++size)
      EXPECT_TRUE(FailsWith(read(whole.substr(0, size)), "invalid-file")) << size;
  }
  gzipped[gzipped.size() - 6] ^= 1;
  EXPECT_TRUE(FailsWith(read(gzipped), "invalid-file", "damaged"));
  EXPECT_TRUE(FailsWith(EndOf(Dataset::FromIdx(graph, {folder / "absent"}).Batch(2)),
                        "unreadable-file", "absent"));
  const Dataset::Paths unequal = {folder.Write("a", kImages),
                                  folder.Write("b", "\0\0\x08\x01\0\0\0\x01\x09"s)};
  EXPECT_TRUE(FailsWith(EndOf(Dataset::FromIdx(graph, unequal)), "shape-mismatch", "b` has 1"));
}

TEST_F(FilesTest, NumPyArraysAreReadAgainWhenTheyChange) {
  ASSERT_TRUE(WriteNpz(folder / "both.npz", {{"x", Counting({2, 2})}, {"y", Ints({5, 6})}}).ok());
  const Dataset both = Dataset::FromNpz(graph, folder / "both.npz");
  EXPECT_EQ(ElementsOf(both.Map([](const Features& in) { return in["y"]; })), "5 6");

  const Iterator iterator = [&] {
    WriteNpy(folder / "y.npy", Ints({1})).IgnoreError();
    return Iterator(Dataset::FromNpy(graph, {folder / "y.npy"}));
  }();
  const Session session(graph);
  const auto start_on = [&](const Tensor& array) {
    WriteNpy(folder / "y.npy", array).IgnoreError();
    return session.Run({}, {}, {iterator.initializer()});
  };
  EXPECT_EQ(Take(session, iterator.Next()), "1");
  Unwrap(start_on(Ints({2, 3})));
  EXPECT_EQ(Take(session, iterator.Next()), "2 3");
  EXPECT_TRUE(FailsWith(start_on(Floats({1, 2, 3})), "type-mismatch"));
}

TEST_F(FilesTest, CsvAsPeopleSaveItReadsLikeACleanFile) {
  const CsvOptions by_name = {.columns = {{"size"}, {"count", kI32}}};
  for (const char* contents : {
           "size,count\n1.5,2\n-3,40\n",
           "\xEF\xBB\xBFsize,count\r\n1.5,2\r\n-3,40",
           "size,count\r1.5,2\r-3,40\r",
           "size;count\n1,5;2\n-3;40\n",
           "sep=;\r\nsize;count\r\n1.5;2\r\n-3;40\r\n",
           "size\tcount\n1.5\t2\n-3\t40\n",
           "\"size\",\"count\"\n\"1.5\" , 2\n -3e0,\"+40\"\n",
           "\n\nsize,count\n\n1.5,2\n  \n-3,40.0\n,\n\n",
           "size,count\r\r\n1.5,2\r\r\n-3,40\r\r\n",
           "Sizes of 2024\n\nsize,count\n1.5,2\n-3,40\n",
           "Sizes, by day;\nExported;\nsize;count\n1,5;2\n-3;40\n",
           "Size,COUNT,\n1.5,2,\n-3,40,\n",
           "1.5,2\n-3,40\n",
       }) {
    EXPECT_EQ(ElementsOf(Csv(contents, by_name)), "1.5|2 -3|40") << contents;
    EXPECT_EQ(ElementsOf(Csv(contents)), "1.5|2 -3|40") << contents;
  }
  EXPECT_EQ(Csv("a,b\n1,2\n").types()[1].name, "b");
}

TEST_F(FilesTest, CsvColumnsAreFoundInEachFile) {
  const CsvOptions options = {
      .columns = {{.name = "kind", .dtype = kU8, .categories = {"a,\"b", "c"}},
                  {.name = "n", .dtype = kI64, .fallback = -1},
                  {"ok", kBool}}};
  const Dataset::Paths files = {
      folder.Write("first.csv", "note,n,ok,kind\n\"two\nlines\",9007199254740993,TRUE,c\n"),
      folder.Write("none.csv", "n,ok,kind"),
      Gzipped("second.csv.gz", "kind;ok;n\n\"a,\"\"b\";0;\n")};
  const Dataset rows = Dataset::FromCsv(graph, files, options);
  EXPECT_EQ(ElementsOf(rows), "1|9007199254740993|true 0|-1|false");
  EXPECT_EQ(ElementsOf(rows.Skip(1)), "0|-1|false");
}

TEST_F(FilesTest, ALongCsvFileIsReadInPieces) {
  std::string contents = "text,n\r\n";
  for (int n = 0; n < 20000; ++n) contents += "\"a\"\"\r\nb\"," + std::to_string(n) + "\r\n";
  const CsvOptions options = {.columns = {{"n", kI64}}};
  EXPECT_EQ(ElementsOf(Csv(contents, options).Batch(20000).Map([](Value n) { return Sum(n); })),
            "199990000");
  EXPECT_TRUE(FailsWith(EndOf(Csv(contents + "x,y", options).Batch(20000)), "invalid-file",
                        "line 40002, column 2"));
}

TEST_F(FilesTest, ABadCsvRowIsNamedByFileAndLine) {
  const CsvOptions options = {.columns = {{"a"}, {"b", kU8}}};
  for (const auto& [contents, text] : std::vector<std::pair<std::string, std::string>>{
           {"a,b\n1,2\n\nx,3\n", "table.csv`: line 4, column 1 (`a`): `x` is not a number"},
           {"1,x\n1,2\n", "line 1, column 2 (`b`): `x` is not a number"},
           {"a,b\n1,2\n3\n4,5\n", "line 3 has 1 field, but the table has 2 columns"},
           {"a,b\n1,2\n3,4,5\n", "line 3 has 3 fields"},
           {"a,b\n1,\n", "line 2, column 2 (`b`): the field is empty"},
           {"a,b\n1,256\n", "u8 cannot hold `256`"},
           {"a,b\n1,-1\n", "u8 cannot hold `-1`"},
           {"a,b\n1,2.5\n", "u8 cannot hold `2.5`"},
           {"a,b\n1e40,2\n", "f32 cannot hold `1e40`"},
           {"a,b\n\"1,234\",2\n", "may mark thousands"},
           {"a;b\n0,5;2\n1.234;2\n", "may mark thousands"},
           {"a,b\n1,2\n\"3,4\n5,6\n", "line 3: a quote is opened, and never closed"},
           {"a,b\n\"1\"2,3\n", "line 2: a quoted field goes on"},
           {"a,c\n1,2\n", "line 1: the header has no column `b`"},
           {"a,b,a\n1,2,3\n", "two columns are called `a`"},
           {"\xFF\xFE"
            "a\0,\0b\0"s,
            "UTF-16"},
           {"\n", "it is empty"},
           {"PK\x03\x04", "workbook"}}) {
    EXPECT_TRUE(FailsWith(EndOf(Csv(contents, options)), "invalid-file", text)) << contents;
  }
  EXPECT_TRUE(FailsWith(EndOf(Csv("")), "invalid-file", "it is empty"));
  EXPECT_TRUE(FailsWith(EndOf(Csv("id,2024\n1,2\n")), "invalid-file", "set `has_header`"));
  EXPECT_EQ(ElementsOf(Csv("id,2024\n1,2\n", {.has_header = true})), "1|2");
}

TEST_F(FilesTest, AnEmptyCsvRowKeepsItsPlace) {
  CsvOptions filled = {.columns = {{"a", kF32, 0}, {"b", kF32, 9}}};
  const char* gaps = "\n,\na,b\n,\n1,1\n\"\",\"\"\n\n,\n4,\n,\n\n";
  EXPECT_EQ(ElementsOf(Csv(gaps, filled)), "0|9 1|1 0|9 0|9 4|9");
  EXPECT_EQ(ElementsOf(Csv(gaps, filled).Skip(3)), "0|9 4|9");
  EXPECT_EQ(ElementsOf(Csv(",\n1.5,1\n", filled)), "0|9 1.5|1");
  EXPECT_TRUE(
      FailsWith(EndOf(Csv("a,b\n1,1\n,\n3,3\n")), "invalid-file", "line 3 is an empty row"));
  EXPECT_EQ(ElementsOf(Csv(gaps, {.columns = filled.columns, .skip_empty_rows = true})), "1|1 4|9");

  // Rows at a file's end come between others if another file follows.
  const Dataset::Paths two = {folder.Write("1.csv", "a,b\n1,1\n,\n"),
                              folder.Write("2.csv", "a,b\n3,3\n")};
  EXPECT_EQ(ElementsOf(Dataset::FromCsv(graph, two)), "1|1 3|3");
  EXPECT_TRUE(
      FailsWith(EndOf(Dataset::FromCsv(graph, two, filled)), "invalid-file", "`skip_empty_rows`"));
  filled.skip_empty_rows = false;
  EXPECT_EQ(ElementsOf(Dataset::FromCsv(graph, two, filled)), "1|1 0|9 3|3");

  // With one column, a blank line is such a row.
  const CsvOptions labels = {.columns = {{"label", kI32, -1}}};
  EXPECT_EQ(ElementsOf(Csv("label\n1\n\n\"\"\n4\n\n", labels)), "1 -1 -1 4");
  EXPECT_EQ(ElementsOf(Csv("label\r\r\n1\r\r\n2\r\r\n", labels)), "1 2");
  EXPECT_EQ(ElementsOf(Csv("sep=;\r\n1\r\n2\r\n", labels)), "1 2");
  EXPECT_TRUE(FailsWith(EndOf(Csv("1\n\n3\n")), "invalid-file", "`skip_empty_rows`"));
}

TEST_F(FilesTest, ACsvNumberIsNeverReadAThousandTimesTooSmall) {
  for (const char* contents :
       {"n;w\n1.200;3,5\n950;1,25\n", "n;w\n1.200;3\n2.400;4\n", "n;w\n1,200;3\n950;4\n",
        "n;w\n1,200;3\n2,400;4.5\n", "n\tw\n1.200\t3\n2.400\t4,5\n", "n|w\n1.200|3\n950|4\n",
        "n,w\n1.200,\"3,5\"\n", "n\n1.200\n950\n"})
    EXPECT_TRUE(FailsWith(EndOf(Csv(contents)), "invalid-file", "set `decimal_mark`")) << contents;
  std::string late = "n,w\n";
  for (int row = 0; row < 60'000; ++row) late += "1.200,1\n";
  EXPECT_TRUE(FailsWith(EndOf(Csv(late + "\"3,5\",1\n").Batch(70'000)), "invalid-file",
                        "in line 2 the point in `1.200`"));

  for (const auto& [contents, expected] : std::vector<std::pair<std::string, std::string>>{
           {"n,w\n1.250,3\n950,4\n", "1.25|3 950|4"},
           {"n;w\n1.250;3\n950;4.5\n", "1.25|3 950|4.5"},
           {"n;w\n1,250;3\n2,500;4\n", "1.25|3 2.5|4"},
           {"n\tw\n1,250\t3\n0,5\t4\n", "1.25|3 0.5|4"},
           {"n;w\n1.200;3\n-1.234,5;4\n", "1200|3 -1234.5|4"},
           {"n,w\n\"1,200\",3\n\"1,234.5\",4\n", "1200|3 1234.5|4"}})
    EXPECT_EQ(ElementsOf(Csv(contents)), expected) << contents;
  EXPECT_EQ(ElementsOf(Csv("n;w\n1.200;3,5\n950;1,25\n", {.decimal_mark = ','})),
            "1200|3.5 950|1.25");
  EXPECT_EQ(ElementsOf(Csv("n;w\n1.250;1,200\n", {.decimal_mark = '.'})), "1.25|1200");
  for (const char* number : {"1.5", "1.23.456", "0.200", "1,2.000", "1234.567"}) {
    EXPECT_TRUE(FailsWith(EndOf(Csv("n;w\n1;"s + number, {.decimal_mark = ','})), "invalid-file",
                          "is not a number"))
        << number;
  }
  EXPECT_TRUE(FailsWith(EndOf(Csv("n\n1\n", {.decimal_mark = ';'})), "invalid-argument"));
}

TEST_F(FilesTest, OneColumnOfDecimalCommasIsNotTakenForTwo) {
  for (const char* contents :
       {"1,5\n2,25\n", "x\n1,5\n2,25\n", "1,5\n2\n-3,75\n", "1.234,5\n7,5\n"})
    EXPECT_TRUE(FailsWith(EndOf(Csv(contents)), "invalid-file", "a decimal comma")) << contents;
  EXPECT_EQ(ElementsOf(Csv("1,5\n2,25\n", {.decimal_mark = ','})), "1.5 2.25");
  EXPECT_EQ(ElementsOf(Csv("x\n1,5\n2,25\n", {.has_header = true})), "1.5 2.25");
  EXPECT_EQ(ElementsOf(Csv("x\n1,5\n2,25\n", {.columns = {{"x"}}})), "1.5 2.25");
  EXPECT_EQ(ElementsOf(Csv("\"1,5\"\n\"2,25\"\n")), "1.5 2.25");
  EXPECT_EQ(ElementsOf(Csv("1,5\n2,25\n", {.delimiter = ','})), "1|5 2|25");
  EXPECT_EQ(ElementsOf(Csv("1,5\n2,25\n", {.columns = {{"a"}, {"b"}}})), "1|5 2|25");
  for (const char* contents : {"a,b\n1,5\n2,25\n", "1, 5\n2, 25\n", "sep=,\n1,5\n2,25\n"})
    EXPECT_EQ(ElementsOf(Csv(contents)), "1|5 2|25") << contents;
}

TEST_F(FilesTest, ACsvHeaderOfNumbersIsNotTakenForARow) {
  for (const char* contents :
       {"0,1,2\n5.5,6.5,7.5\n", "0,1,2\n7,3,9\n", "2022,2023,2024\n1500,2600,3700\n",
        "17;4;23\n0,5;0,25;0,75\n", "400.5,401.5,402.5\n0.1,0.2,0.3\n"}) {
    EXPECT_TRUE(FailsWith(EndOf(Csv(contents)), "invalid-file", "set `has_header`")) << contents;
    EXPECT_TRUE(FailsWith(EndOf(Csv(contents, {.columns = {{"a"}, {"b"}, {"c"}}})), "invalid-file",
                          "set `has_header`"))
        << contents;
  }
  EXPECT_TRUE(FailsWith(EndOf(Csv("0\n5.5\n6.5\n")), "invalid-file", "set `has_header`"));
  EXPECT_EQ(ElementsOf(Csv("0,1,2\n5,6,7\n", {.has_header = true})), "5|6|7");
  EXPECT_EQ(ElementsOf(Csv("0,1\n5,6\n", {.has_header = true})), "5|6");
  EXPECT_EQ(ElementsOf(Csv("0,1,2\n5,6,7\n", {.columns = {{"2"}}})), "7");
  EXPECT_EQ(ElementsOf(Csv("0,1,2\n5,6,7\n", {.has_header = false})), "0|1|2 5|6|7");
  for (const auto& [contents, expected] : std::vector<std::pair<std::string, std::string>>{
           {"1,2,3\n4,5,6\n", "1|2|3 4|5|6"},
           {"0,0,0\n0.5,0.5,1.5\n", "0|0|0 0.5|0.5|1.5"},
           {"5,3.5,1\n4.5,3.25,0\n", "5|3.5|1 4.5|3.25|0"},
           {"0\n1\n2\n", "0 1 2"}})
    EXPECT_EQ(ElementsOf(Csv(contents)), expected) << contents;
}

TEST_F(FilesTest, NoCsvRowIsLostAsATitleOrAHeader) {
  EXPECT_TRUE(FailsWith(EndOf(Csv("1,2\na,b\n3,4\n", {.columns = {{"a"}, {"b"}}})), "invalid-file",
                        "line 1 holds numbers"));
  EXPECT_TRUE(FailsWith(EndOf(Csv("a,b,\n1,2,3\n4,5,6\n", {.has_header = true})), "invalid-file",
                        "line 1 may be the header"));
}

// A short field of a protobuf message.
std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>((number * 8) + 2), static_cast<char>(bytes.size())} + bytes;
}

// `kind` is 1 for strings, 2 for floats and 3 for integers.
std::string Entry(const std::string& name, int kind, const std::string& values) {
  return Field(1, Field(1, name) + Field(2, Field(kind, Field(1, values))));
}

std::string Record(const std::string& bytes) {
  const auto checked = [](const std::string& part) {
    const uint32_t checksum = MaskedCrc32c(part);
    return part + std::string(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  };
  const uint64_t length = bytes.size();
  return checked(std::string(reinterpret_cast<const char*>(&length), sizeof length)) +
         checked(bytes);
}

TEST_F(FilesTest, ExamplesThatTensorFlowWrote) {
  const std::vector<ExampleFeature> features = {{"image", kU8, {2, 2}},
                                                {"label", kI32, {}},
                                                {"boxes", kF32, {-1, 2}},
                                                {"weight", kF64, {}, 1.0}};
  const std::string expected = "1,2,3,4|-7|0.5,1.5|0.25 5,6,7,255|300|1,2,3,4|1 0,0,0,0|0||1";
  const Dataset::Paths files = {"tests/runtime/data/records/examples.tfrecord",
                                "tests/runtime/data/records/examples.tfrecord.gz"};
  EXPECT_EQ(ElementsOf(Dataset::FromTfRecords(graph, files, features)), expected + " " + expected);
}

TEST_F(FilesTest, CompressionFollowsTheNameOrTheOption) {
  const Dataset::Paths records = {Gzipped("part-0", Record(Field(1, Entry("n", 3, "\x05"))))};
  const std::vector<ExampleFeature> features = {{"n", kI8, {}}};
  EXPECT_EQ(ElementsOf(Dataset::FromTfRecords(graph, records, features, {.gzipped = true})), "5");
  EXPECT_TRUE(FailsWith(EndOf(Dataset::FromTfRecords(graph, records, features)), "invalid-file",
                        "does not end in `.gz`"));
  EXPECT_TRUE(
      FailsWith(ReadIdx(Gzipped("images", kImages)), "invalid-file", "does not end in `.gz`"));
  EXPECT_TRUE(ReadIdx(Gzipped("IMAGES.GZ", kImages)).ok());
  EXPECT_TRUE(FailsWith(EndOf(Dataset::FromCsv(graph, {Gzipped("a.csv", "n\n1\n")})),
                        "invalid-file", "does not end in `.gz`"));
}

TEST_F(FilesTest, APlainFileWhoseFirstLengthIsGzipsMagicNumberIsRead) {
  // An unknown field, whose tag and length take four bytes, makes up the record's size.
  std::string example = Field(1, Entry("n", 3, "\x05"));
  const size_t padding = 0x8b1f - example.size() - 4;
  example +=
      std::string{'\x7a', static_cast<char>(padding | 0x80U),
                  static_cast<char>((padding >> 7U) | 0x80U), static_cast<char>(padding >> 14U)} +
      std::string(padding, 'x');
  EXPECT_EQ(ElementsOf(Records(Record(example) + Record(example), {{"n", kI8, {}}})), "5 5");
}

TEST_F(FilesTest, ABadRecordIsNamedByFileAndPosition) {
  const std::vector<ExampleFeature> features = {{"n", kI8, {}}};
  const std::string good = Record(Field(1, Entry("n", 3, "\x05")));
  const auto after_one = [&](const std::string& bad) {
    return EndOf(Records(good + bad, features));
  };
  EXPECT_EQ(ElementsOf(Records(good + good, features)), "5 5");
  const std::string place = "data.tfrecord`: record 2 at byte " + std::to_string(good.size());
  for (size_t i = 1; i < good.size(); ++i) {
    std::string damaged = good;
    damaged[i] ^= 0x10;
    EXPECT_TRUE(FailsWith(after_one(damaged), "invalid-file", place)) << i;
    EXPECT_TRUE(FailsWith(after_one(good.substr(0, i)), "invalid-file", place)) << i;
  }
  for (const auto& [example, text] : std::vector<std::pair<std::string, std::string>>{
           {"\xFF", "not a `tf.train.Example`"},
           {Field(1, Entry("m", 3, "\x05")), "there is no feature `n`"},
           {Field(1, Entry("n", 3, "\x05\x06")), "`n` has 2 elements, but is read as i8[]"},
           {Field(1, Entry("n", 3, "\x80\x01")), "128, which i8 cannot hold"},
           {Field(1, Entry("n", 2, "\0\0\0\0"s)), "holds floats, but is read as i8"}}) {
    EXPECT_TRUE(FailsWith(after_one(Record(example)), "invalid-file", text));
  }
  EXPECT_TRUE(FailsWith(EndOf(Records("size,count\n1,2\n", features)), "invalid-file",
                        "does not start as a TFRecord file does"));
}

}  // namespace
}  // namespace sluice
