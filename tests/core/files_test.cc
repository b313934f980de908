#include "core/io/files.h"

#include <sys/resource.h>

#include <csignal>

#include "core/io/output_file.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

const fs::path kFromNumPy = "tests/core/numpy";

class FilesTest : public testing::Test {
 public:
  absl::StatusOr<Tensor> ReadArray(const std::string& bytes) const {
    return ReadNpy(folder.Write("in.npy", bytes));
  }

  absl::StatusOr<Tensor> ReadArray(const std::string& descr, const std::string& shape,
                                   const std::string& data) const {
    const std::string header =
        "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}\n";
    return ReadArray("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data);
  }

  std::string BytesOf(const fs::path& file) const { return folder.Read(absolute(file).string()); }

  ScratchFolder folder;
};

TEST_F(FilesTest, ReadsWhatNumPyWrote) {
  EXPECT_TRUE(Matches(Unwrap(ReadNpy(kFromNumPy / "plain.npy")), Counting({2, 3, 4})));
  EXPECT_TRUE(
      Matches(Unwrap(ReadNpy(kFromNumPy / "big_endian_fortran.npy")), Counting({2, 3, 4}, kI16)));
  const std::vector<NamedTensor> arrays = Unwrap(ReadNpz(kFromNumPy / "compressed.npz"));
  ASSERT_EQ(arrays.size(), 2);
  EXPECT_EQ(arrays[0].name, "a/b:0");
  EXPECT_TRUE(Matches(arrays[0].tensor, Counting({2, 3, 4}, kF16)));
  EXPECT_TRUE(Matches(arrays[1].tensor, true));
}

TEST_F(FilesTest, WritesTheBytesThatNumPyDoes) {
  ASSERT_TRUE(WriteNpy(folder / "out.npy", Counting({2, 3, 4})).ok());
  EXPECT_EQ(folder.Read("out.npy"), BytesOf(kFromNumPy / "plain.npy"));
}

TEST_F(FilesTest, EveryTypeAndShapeComesBackFromAnArchive) {
  std::vector<NamedTensor> written;
  for (const DType dtype :
       {kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kF32, kF64, kC64}) {
    for (const Dims& dims : {Dims{}, Dims{5}, Dims{2, 0}, Dims{3, 1, 2}}) {
      written.push_back({ToString(TensorType{dtype, dims}), Counting(dims, dtype)});
    }
  }
  ASSERT_TRUE(WriteNpz(folder / "out.npz", written).ok());
  const std::vector<NamedTensor> read = Unwrap(ReadNpz(folder / "out.npz"));
  ASSERT_EQ(read.size(), written.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, written[i].name);
    EXPECT_TRUE(read[i].tensor.IdenticalTo(written[i].tensor)) << read[i].name;
  }
  ASSERT_TRUE(WriteNpz(folder / "out.npz", {}).ok());
  EXPECT_TRUE(Unwrap(ReadNpz(folder / "out.npz")).empty());
}

TEST_F(FilesTest, TakesOtherWritersHeadersAndBools) {
  EXPECT_TRUE(Matches(Unwrap(ReadArray(R"("b1")", "(3L, )", "\0\1\7"s)), Bools({0, 1, 1})));
}

TEST_F(FilesTest, SaysWhatIsWrongWithAnArray) {
  EXPECT_TRUE(FailsWith(ReadArray("'<f4'", "(2,)", "1234"), "invalid-file", "cut short"));
  EXPECT_TRUE(FailsWith(ReadArray("'<f4'", "()", "12345"), "invalid-file", "too long"));
  EXPECT_TRUE(FailsWith(ReadArray("'<f8'", "(30000000000,)", ""), "invalid-file", "cut short"));
  EXPECT_TRUE(FailsWith(ReadArray("'<f4'", "(-1,)", ""), "invalid-shape", "in.npy"));
  EXPECT_TRUE(FailsWith(ReadArray("'<f4'", "(2 3)", ""), "invalid-file", "header is damaged"));
  EXPECT_TRUE(FailsWith(ReadArray("'|O'", "()", ""), "unsupported-dtype", "pickled"));
  EXPECT_TRUE(FailsWith(ReadArray("[('a', '<f4')]", "()", ""), "unsupported-dtype", "records"));
  EXPECT_TRUE(FailsWith(ReadArray("1,2,3\n4,5,6\n"), "invalid-file", "not in the .npy format"));
}

TEST_F(FilesTest, SaysWhenAFileIsOfTheOtherKindOrAbsent) {
  EXPECT_TRUE(FailsWith(ReadNpy(kFromNumPy / "compressed.npz"), "invalid-file", "an .npz archive"));
  EXPECT_TRUE(FailsWith(ReadNpz(kFromNumPy / "plain.npy"), "invalid-file", "one .npy array"));
  EXPECT_TRUE(FailsWith(ReadNpy(folder / "absent"), "unreadable-file", "No such file"));
  EXPECT_TRUE(FailsWith(ReadNpz(folder.path()), "unreadable-file", "directory"));
}

TEST_F(FilesTest, EveryTruncationIsCaught) {
  const std::string array = BytesOf(kFromNumPy / "plain.npy");
  const std::string archive = BytesOf(kFromNumPy / "compressed.npz");
  ASSERT_FALSE(array.empty() || archive.empty());
  for (size_t size = 0; size < array.size(); ++size) {
    EXPECT_TRUE(FailsWith(ReadArray(array.substr(0, size)), "invalid-file", "in.npy")) << size;
  }
  for (size_t size = 0; size < archive.size(); ++size) {
    const fs::path path = folder.Write("in.npz", archive.substr(0, size));
    EXPECT_TRUE(FailsWith(ReadNpz(path), "invalid-file", "in.npz")) << size;
  }
}

TEST_F(FilesTest, ADamagedArchiveNeverGivesOtherElements) {
  ASSERT_TRUE(WriteNpz(folder / "out.npz", {{"x", Counting({9})}}).ok());
  const std::string whole = folder.Read("out.npz");
  for (size_t position = 0; position < whole.size(); ++position) {
    std::string bytes = whole;
    bytes[position] = static_cast<char>(~bytes[position]);
    const auto arrays = ReadNpz(folder.Write("in.npz", bytes));
    if (!arrays.ok()) continue;
    ASSERT_EQ(arrays->size(), 1) << position;
    EXPECT_TRUE(Matches(arrays->front().tensor, Counting({9}))) << position;
  }
}

TEST_F(FilesTest, AnOutputAppearsOnlyWhenCommitted) {
  const fs::path path = folder.Write("out", "old");
  {
    OutputFile file(path);
    file.Append(Counting({4}).bytes());
    EXPECT_EQ(folder.Read("out"), "old");
  }
  EXPECT_EQ(folder.List(), "out");
  EXPECT_EQ(folder.Read("out"), "old");
}

TEST_F(FilesTest, AWriteThatFailsHalfwayKeepsTheOldFile) {
  const fs::path path = folder.Write("out", "old");
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small = {.rlim_cur = 1000, .rlim_max = before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = WriteNpz(path, {{"x", Counting({1000})}});
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(FailsWith(status, "unwritable-file", "too large"));
  EXPECT_EQ(folder.List(), "out");
  EXPECT_EQ(folder.Read("out"), "old");
}

TEST_F(FilesTest, ReplacingAFileKeepsItsLinksAndPermissions) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.Write("real", "old"), kPrivate);
  fs::create_symlink("real", folder / "link");
  ASSERT_TRUE(WriteFile(folder / "link", "new").ok());
  EXPECT_EQ(folder.Read("real"), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(), kPrivate);
}

TEST_F(FilesTest, RefusesWhatCannotBeWritten) {
  EXPECT_TRUE(FailsWith(WriteFile(folder / "absent/out", ""), "unwritable-file", "No such file"));
  EXPECT_TRUE(FailsWith(WriteNpz(folder / "out", {{"x", 1}, {"x", 2}}), "duplicate-name", "`x`"));
  EXPECT_EQ(folder.List(), "");
}

}  // namespace
}  // namespace sluice
