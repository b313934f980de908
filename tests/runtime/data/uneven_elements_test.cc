// Padded batches, buckets, and folders of images.

#include <gmock/gmock.h>
#include <zlib.h>

#include "tests/runtime/data/elements.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

// Element i is a vector of `lengths[i]` copies of i + 1, and its length.
Dataset Rows(const Graph& graph, const std::vector<int32_t>& lengths) {
  const auto row = [lengths](int64_t i) -> std::vector<Tensor> {
    if (i == std::ssize(lengths)) return {};
    return {Ints(std::vector(lengths[i], static_cast<int32_t>(i + 1))), Tensor(lengths[i])};
  };
  return Dataset::FromGenerator(graph, {{"row", kI32, {"length"}}, {"length", kI32, {}}}, row);
}

TEST(PaddedBatchTest, FillsUpToTheLongestOfEachBatch) {
  const Graph graph;
  const Dataset rows = Rows(graph, {1, 3, 0, 2, 1});
  EXPECT_EQ(ElementsOf(rows.PaddedBatch(2)), "1,0,0,2,2,2|1,3 0,0,4,4|0,2 5|1");
  EXPECT_EQ(ElementsOf(rows.PaddedBatch(3, {{-1, 0}, true})), "1,-1,-1,2,2,2,-1,-1,-1|1,3,0");
  EXPECT_TRUE(FailsWith(EndOf(rows.PaddedBatch(2, {.fills = {0, 0, 0}})), "invalid-argument"));
}

TEST(BucketTest, BatchesSimilarLengthsAndGoesOnFromAnyPosition) {
  const Graph graph;
  const Dataset batches = Rows(graph, {1, 3, 2, 4, 1, 3}).BucketByLength({3}, 2);
  const std::string all = "1,0,3,3|1,2 2,2,2,0,4,4,4,4|3,4 5|1 6,6,6|3";
  EXPECT_EQ(ElementsOf(batches), all);
  const Iterator iterator(batches);
  const Features next = iterator.Next();
  for (int taken = 1; taken < 4; ++taken) {
    const Session first(graph);
    const Session second(graph);
    const std::string head = Take(first, next, taken);
    ASSERT_TRUE(second.SetPosition(iterator, Unwrap(first.GetPosition(iterator))).ok());
    EXPECT_EQ(head + " " + Take(second, next), all);
  }
}

// One row of grey pixels.
std::string Png(const std::string& pixels) {
  const auto number = [](uint32_t n) {
    return std::string{static_cast<char>(n >> 24), static_cast<char>(n >> 16),
                       static_cast<char>(n >> 8), static_cast<char>(n)};
  };
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<const Bytef*>(text.data());
  };
  const auto chunk = [&](const std::string& body) {
    return number(body.size() - 4) + body + number(crc32(0, bytes(body), body.size()));
  };
  const std::string row = '\0' + pixels;
  uLongf size = compressBound(row.size());
  std::string packed(size, 0);
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, bytes(row), row.size());
  return "\x89PNG\r\n\x1a\n" +
         chunk("IHDR" + number(pixels.size()) + number(1) + std::string("\10\0\0\0\0", 5)) +
         chunk("IDAT" + packed.substr(0, size)) + chunk("IEND");
}

TEST(ImageFolderTest, SubfoldersAreClasses) {
  const ScratchFolder folder;
  for (const char* name : {"cats/young", "dogs", ".cache"})
    std::filesystem::create_directories(folder / name);
  folder.Write("cats/a.png", Png("\1\3"));
  folder.Write("cats/young/b.PNG", Png("\5"));
  folder.Write("dogs/c.png", Png("\7\7\7"));
  for (const char* name : {"dogs/notes.txt", "dogs/._c.png", ".cache/d.png"})
    folder.Write(name, "no image");
  const Graph graph;
  const auto images = [&](const ImageFolderOptions& options) {
    return Dataset::FromImageFolder(graph, folder.path(), options);
  };
  EXPECT_THAT(Unwrap(ImageClasses(folder.path())), testing::ElementsAre("cats", "dogs"));
  EXPECT_EQ(ElementsOf(images({.channels = 1, .shuffle = false})), "1,3|0 5|0 7,7,7|1");
  EXPECT_EQ(
      ElementsOf(images({.size = {1, 1}, .classes = {"dogs", "cats"}, .shuffle = false}).Batch(3)),
      "7,7,7,2,2,2,5,5,5|0,1,1");

  folder.Write("dogs/cut.png", Png("\7\7\7").substr(0, 40));
  EXPECT_THAT(std::string(EndOf(images({})).message()), testing::HasSubstr("cut.png"));
  EXPECT_THAT(std::string(EndOf(images({.classes = {"cows"}})).message()),
              testing::HasSubstr("cows"));
}

}  // namespace
}  // namespace sluice
