// Writers that are killed or that overlap, and files that change under their readers.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "core/diagnostics/error.h"
#include "core/io/file_names.h"
#include "core/io/files.h"
#include "core/io/input_file.h"
#include "core/io/output_file.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

class ReplacingFilesTest : public testing::Test {
 public:
  ScratchFolder folder;
};

TEST_F(ReplacingFilesTest, TheNextWriterRemovesWhatAKilledOneLeft) {
  const auto die_while_writing = [&] {
    OutputFile started(folder / "out");
    started.Append(Counting({4}).bytes());
    const OutputFile empty(folder / "other");
    Temporary scratch;
    scratch.CreateFolder(folder.path());
    WriteFile(scratch.path() / "part", "of a library").IgnoreError();
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(folder.List(), testing::MatchesRegex(R"((\.sluice-[-0-9]+\.tmp ?){3})"));
  folder.Write(".sluice-notes.tmp", "the user's own");
  ASSERT_TRUE(WriteFile(folder / "later", "").ok());
  EXPECT_EQ(folder.List(), ".sluice-notes.tmp later");
}

TEST_F(ReplacingFilesTest, WritersInOneFolderLeaveEachOtherAlone) {
  OutputFile slow(folder / "slow");
  {
    std::vector<std::jthread> writers;
    for (int i = 0; i < 4; ++i) {
      writers.emplace_back([&] {
        for (int turn = 0; turn < 20; ++turn)
          EXPECT_EQ(WriteFile(folder / "shared", "whole"), absl::OkStatus());
      });
    }
  }
  slow.Append(std::as_bytes(std::span("late", 4)));
  slow.Commit();
  EXPECT_EQ(folder.List(), "shared slow");
  EXPECT_EQ(folder.Read("shared") + folder.Read("slow"), "wholelate");
}

TEST_F(ReplacingFilesTest, AReaderOutlastsARenameAndNoticesAWrite) {
  const auto start_of = [](const InputFile& file) {
    return CatchErrors([&] { return file.Start(5); });
  };
  const InputFile renamed_over(folder.Write("in", "first"));
  ASSERT_TRUE(WriteFile(folder / "in", "second").ok());
  EXPECT_EQ(Unwrap(start_of(renamed_over)), "first");

  for (const char* contents : {"", "SECOND", "a longer one"}) {
    const std::filesystem::path path = folder.Write("in", "second");
    last_write_time(path, last_write_time(path) - std::chrono::hours(1));
    const InputFile written_into(path);
    folder.Write("in", contents);
    EXPECT_TRUE(FailsWith(start_of(written_into), "unreadable-file", "it was changed")) << contents;
  }
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), S_IRWXU), 0);
  EXPECT_TRUE(FailsWith(ReadNpy(folder / "pipe"), "unreadable-file", "not a regular file"));
}

TEST_F(ReplacingFilesTest, ANameMayNotBeThatOfAnotherFormat) {
  for (const char* name : {"a.npz", "a.ONNX", "a.csv", "a.npy.gz", "liba.so.1", ".sluice"})
    EXPECT_TRUE(FailsWith(WriteNpy(folder / name, 1), "unwritable-file", "`.npy`")) << name;
  EXPECT_TRUE(FailsWith(WriteNpz(folder / "a.npy", {}), "unwritable-file", "`.npz`"));
  EXPECT_EQ(folder.List(), "");
  for (const char* name : {"a.npy", "a.NPY", "a", "a.v2", "a.onnx.npy", "a.bin"})
    EXPECT_EQ(WriteNpy(folder / name, 1), absl::OkStatus());
}

TEST(FileNamesTest, OnlyTheEndNamesALibrary) {
  for (const char* name : {"libm.so", "libm.so.1", "libm.so.1.20", "m.a", "m.onnx.o"})
    EXPECT_TRUE(IsNamedAsLibrary(name)) << name;
  for (const char* name : {"m", "so", "m.onnx", "m.so.onnx", "m.so.1.pb", "m.so/m", "m.so1", ""})
    EXPECT_FALSE(IsNamedAsLibrary(name)) << name;
}

}  // namespace
}  // namespace sluice
