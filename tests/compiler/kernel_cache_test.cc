// The cache on disk: by itself, and as the command line uses it from one process to the next.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>

#include "compiler/codegen/disk_cache.h"
#include "tests/importers/text_graph.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using codegen::DiskCache;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kMegabyte = 1 << 20;

// By their inodes, which tell an entry that was written again from one that was only read.
std::map<fs::path, ino_t> FilesIn(const fs::path& folder) {
  std::map<fs::path, ino_t> files;
  std::error_code absent;
  for (const fs::path& path : fs::recursive_directory_iterator(folder, absent)) {
    struct stat file = {};
    if (lstat(path.c_str(), &file) == 0 && !S_ISDIR(file.st_mode)) files[path] = file.st_ino;
  }
  return files;
}

void Overwrite(const fs::path& file, std::streamoff position) {
  std::fstream stream(file, std::ios::in | std::ios::out);
  const auto old = static_cast<char>(stream.seekg(position).get());
  stream.seekp(position).put(static_cast<char>(old ^ 1));
}

TEST(DiskCacheTest, FindsOnlyWhatWasAddedUnderTheKey) {
  const ScratchFolder folder;
  const DiskCache cache(folder / "new/cache", kMegabyte);
  const std::string bytes("some\0code", 9);
  EXPECT_EQ(cache.Find({1}), std::nullopt);
  cache.Add({1}, bytes);
  EXPECT_EQ(DiskCache(folder / "new/cache", kMegabyte).Find({1}), bytes);
  EXPECT_EQ(fs::status(folder / "new/cache").permissions(), fs::perms::owner_all);

  const fs::path file = FilesIn(folder.path()).begin()->first;
  cache.Add({2}, "other code");
  const fs::path other = FilesIn(folder.path()).rbegin()->first;
  std::vector<std::function<void()>> damages = {
      [&] { fs::copy_file(other, file, fs::copy_options::overwrite_existing); },
      [&] { std::ofstream(file, std::ios::app) << 'x'; },
      [&] { fs::permissions(file, fs::perms::others_write, fs::perm_options::add); },
      [&] { fs::remove(file) && mkfifo(file.c_str(), S_IRWXU) == 0; },
  };
  for (uintmax_t i = 0; i < fs::file_size(file); ++i) {
    damages.emplace_back([&, i] { fs::resize_file(file, i); });
    damages.emplace_back([&, i] { Overwrite(file, static_cast<std::streamoff>(i)); });
  }
  for (const auto& damage : damages) {
    damage();
    ASSERT_EQ(cache.Find({1}), std::nullopt);
    cache.Add({1}, bytes);
    ASSERT_EQ(cache.Find({1}), bytes);
  }
}

TEST(DiskCacheTest, KeepsToItsLimitByDroppingWhatIsLongestUnused) {
  const ScratchFolder folder;
  const DiskCache cache(folder.path(), kMegabyte);  // Room for four small entries in each shard.
  for (uint8_t i = 0; i < 4; ++i) cache.Add({0, i}, "code");
  auto time = fs::file_time_type::clock::now() - std::chrono::days(9);
  for (const auto& [file, inode] : FilesIn(folder.path()))
    fs::last_write_time(file, time += std::chrono::days(1));
  folder.Write("0/notes", "not an entry");
  EXPECT_TRUE(cache.Find({0, 0}));
  cache.Add({0, 4}, "code");
  cache.Add({0, 5}, std::string(kMegabyte, 'x'));
  std::string kept;
  for (uint8_t i = 0; i < 6; ++i) kept += cache.Find({0, i}) ? std::to_string(i) : "";
  EXPECT_EQ(kept, "0234");
  EXPECT_EQ(folder.Read("0/notes"), "not an entry");
}

TEST(DiskCacheTest, ReadersSeeWholeEntriesWhileOthersWriteAndEvict) {
  const ScratchFolder folder;
  const auto use = [&](int stride) {
    const DiskCache cache(folder.path(), kMegabyte);
    for (int i = 0; i < 300; ++i) {
      const auto number = static_cast<uint8_t>(i * stride % 7);
      const std::string bytes(3000 + number, static_cast<char>('a' + number));
      EXPECT_EQ(cache.Find({0, number}).value_or(bytes), bytes);
      cache.Add({0, number}, bytes);
    }
  };
  {
    const std::array users = {std::jthread(use, 1), std::jthread(use, 2), std::jthread(use, 3)};
  }
  EXPECT_LE(FilesIn(folder.path()).size(), 4);
}

class KernelCacheTest : public testing::Test {
 public:
  // What the shell prints, where `run` is a run of a model that applies `op` to 6 and `constant`.
  std::string Shell(const std::string& script, const std::string& op = "Mul",
                    const std::string& constant = "2") const {
    folder.Write("model", NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<>") +
                              ConstText("k", "dtype: DT_FLOAT float_val: " + constant) +
                              NodeText("y", op, {"x", "k"}));
    const std::string command = "cd '" + folder.path().string() +
                                "'; unset SLUICE_CACHE_DIR XDG_CACHE_HOME HOME; run() { '" +
                                fs::absolute("tools/sluice").string() +
                                "' run model --feed x=6 \"$@\"; }; (" + script + ") >>out 2>&1";
    folder.Write("out", "");
    EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
    return folder.Read("out");
  }

  ScratchFolder folder;
  std::string twelve = "y: f32[] 12\n";
};

TEST_F(KernelCacheTest, ALaterProcessCompilesOnlyWhatIsNewOrDamaged) {
  const std::string run = "SLUICE_CACHE_DIR=cache run";
  EXPECT_EQ(Shell(run + " & " + run + " & " + run + "; wait"), twelve + twelve + twelve);
  const auto first = FilesIn(folder / "cache");
  ASSERT_EQ(first.size(), 3);  // The kernel, the note of its fusion, and the step.
  EXPECT_EQ(Shell(run), twelve);
  EXPECT_EQ(FilesIn(folder / "cache"), first);

  for (const auto& [file, inode] : first) Overwrite(file, 40);
  EXPECT_EQ(Shell(run), twelve);
  for (const auto& [file, inode] : first) EXPECT_NE(FilesIn(folder / "cache").at(file), inode);

  EXPECT_EQ(Shell(run, "Sub"), "y: f32[] 4\n");
  EXPECT_EQ(Shell(run, "Mul", "2.0000002"), "y: f32[] 12.000002\n");
  const size_t native = FilesIn(folder / "cache").size();
  EXPECT_EQ(Shell(run + " --cpu $([ $(uname -m) = x86_64 ] && echo x86-64 || echo generic)"),
            twelve);
  EXPECT_EQ(FilesIn(folder / "cache").size(), native + 3);
}

TEST_F(KernelCacheTest, AnyOneEntryMayBeLost) {
  const std::string run = "SLUICE_CACHE_DIR=cache run";
  ASSERT_EQ(Shell(run), twelve);
  for (const auto& [file, inode] : FilesIn(folder / "cache")) {
    fs::remove(file);
    EXPECT_EQ(Shell(run), twelve);
    EXPECT_TRUE(fs::exists(file));
  }
}

TEST_F(KernelCacheTest, WinogradsTransformsServeEveryBatchSize) {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {"batch", 28, 28, 96});
  const Value filter = graph.Placeholder("filter", kF32, {3, 3, 96, 96});
  Relu(Convolution(images, filter, {.padding = Padding::kSame})).Named("y");
  ASSERT_TRUE(Save(graph, folder / "conv.sluice").ok());
  const auto transforms = [&](const std::string& batch) {
    return Shell("'" + fs::absolute("tools/sluice").string() +
                 "' compile conv.sluice --fetch y --cpu haswell --emit kernels --shape images=" +
                 batch + ",28,28,96 | awk '/^.. (Kernel|The step)/ { keep = /winograd/ } keep'");
  };
  const std::string of_three = transforms("3");
  EXPECT_THAT(of_three, AllOf(HasSubstr("winograd-in"), HasSubstr("winograd-out")));
  EXPECT_EQ(transforms("5"), of_three);
}

TEST_F(KernelCacheTest, TheEnvironmentGivesItsPlaceAndARunNeedsNone) {
  for (const char* nowhere :
       {"run", "HOME=$PWD/absent run", "HOME=$PWD SLUICE_CACHE_DIR= run",
        "HOME=$PWD SLUICE_CACHE_MEGABYTES=0 run", "SLUICE_CACHE_DIR=model/cache run"}) {
    EXPECT_EQ(Shell(nowhere), twelve) << nowhere;
    EXPECT_EQ(folder.List(), "model out") << nowhere;
  }
  EXPECT_EQ(Shell("HOME=$PWD XDG_CACHE_HOME=$PWD/xdg run"), twelve);
  EXPECT_EQ(FilesIn(folder / "xdg/sluice/kernels").size(), 3);
  EXPECT_THAT(FilesIn(folder / ".cache"), IsEmpty());
  EXPECT_EQ(Shell("HOME=$PWD XDG_CACHE_HOME=relative run"), twelve);
  EXPECT_EQ(FilesIn(folder / ".cache/sluice/kernels").size(), 3);
}

}  // namespace
}  // namespace sluice
