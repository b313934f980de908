#include <gmock/gmock.h>
#include <png.h>

#include <cstring>

#include "core/io/checksum.h"
#include "runtime/train/events.pb.h"
#include "runtime/train/progress.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"
#include "tests/train/small_model.h"

namespace sluice {
namespace {

using testing::ElementsAre;

// Of all the folder's files, in the order in which TensorBoard reads them.
std::vector<events::Event> EventsIn(const ScratchFolder& folder, const std::string& inner = ".") {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder / inner)) {
    if (entry.path().string().find("tfevents") != std::string::npos)
      names.insert(entry.path().filename());
  }
  std::vector<events::Event> all;
  for (const std::string& name : names) {
    const std::string bytes = folder.Read((std::filesystem::path(inner) / name).string());
    const auto word_at = [&](size_t offset) {
      uint32_t word = 0;
      std::memcpy(&word, &bytes.at(offset + 3) - 3, sizeof(word));
      return word;
    };
    for (size_t at = 0; at < bytes.size(); at += 16 + word_at(at)) {
      const std::string data = bytes.substr(at + 12, word_at(at));
      EXPECT_EQ(word_at(at + 8), MaskedCrc32c(bytes.substr(at, 8)));
      EXPECT_EQ(word_at(at + 12 + data.size()), MaskedCrc32c(data));
      EXPECT_TRUE(all.emplace_back().ParseFromString(data));
    }
  }
  return all;
}

std::vector<uint8_t> PixelsOf(const events::Image& image) {
  png_image png = {.version = PNG_IMAGE_VERSION};
  EXPECT_TRUE(png_image_begin_read_from_memory(&png, image.png().data(), image.png().size()));
  std::vector<uint8_t> pixels(size_t{png.width} * png.height * image.channels());
  EXPECT_TRUE(png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr));
  return pixels;
}

TEST(SummariesTest, WritesScalarsHistogramsAndImages) {
  const ScratchFolder folder;
  const SummaryWriter writer = Unwrap(SummaryWriter::Open(folder.path()));
  ASSERT_TRUE(writer.Scalar("loss", 7, 0.5).ok());
  ASSERT_TRUE(writer.Histogram("w", 8, Floats({-1, 3, 3, kNan, kInf})).ok());
  ASSERT_TRUE(writer.Histogram("flat", 8, Ints({2, 2})).ok());
  ASSERT_TRUE(writer.Images("grey", 9, Floats({2, 1, 2}, {0.2, 1, -1, 3})).ok());
  ASSERT_TRUE(writer.Images("colour", 9, Counting({1, 2, 1, 3}, kU8)).ok());
  EXPECT_TRUE(FailsWith(writer.Images("bad", 9, Counting({1, 2, 2, 2})), "shape-mismatch"));
  EXPECT_TRUE(
      FailsWith(writer.Write(ScalarSummary("bad", {}), 9, Counting({2})), "shape-mismatch"));
  EXPECT_TRUE(FailsWith(SummaryWriter::Open(folder.Write("file", "")), "unwritable-file"));

  const std::vector<events::Event> all = EventsIn(folder);
  ASSERT_EQ(all.size(), 6);
  const auto item = [&](int event, int i = 0) { return all[event].summary().items(i); };
  EXPECT_EQ(all[0].file_version(), "brain.Event:2");
  EXPECT_EQ(all[1].step(), 7);
  EXPECT_EQ(item(1).tag(), "loss");
  EXPECT_EQ(item(1).scalar(), 0.5);
  const events::Histogram w = item(2).histogram();
  EXPECT_THAT((std::vector{w.min(), w.max(), w.count(), w.sum(), w.sum_of_squares(), w.counts(0),
                           *w.counts().rbegin(), *w.upper_limits().rbegin()}),
              ElementsAre(-1, 3, 3, 5, 19, 1, 2, 3));
  EXPECT_THAT(item(3).histogram().counts(), ElementsAre(2));
  EXPECT_THAT(PixelsOf(item(4).image()), ElementsAre(51, 255));
  EXPECT_THAT(PixelsOf(item(4, 1).image()), ElementsAre(0, 255));
  EXPECT_THAT(PixelsOf(item(5).image()), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST(SummariesTest, AnEstimatorWritesThemByStepAndMarksEachRestart) {
  const ScratchFolder folder;
  const auto model = [](const Features& batch, Mode) -> ModelSpec {
    const Variable w = Graph::Of(batch[0]).Variable("w", Floats({3, 4}));
    const Value loss = Sum(Square(w)) / 2;
    const Effect train = SGD(0.5).Minimize(loss);
    std::vector<Summary> summaries = GradientNormSummaries(train);
    summaries.push_back(ImageSummary("x", Reshape(batch["x"], {-1, 2, 2}), 1));
    return {.loss = loss, .train = train, .summaries = summaries};
  };
  const Estimator estimator(model, folder.path(),
                            {.summary_every = 2,
                             .session = {.engine = Engine::kReference},
                             .log = [](std::string_view) {}});
  Unwrap(estimator.Train(OnePass(5), {.until_step = 1}));
  Unwrap(estimator.TrainAndEvaluate(OnePass(5), OnePass(50), {.until_step = 3}));
  const auto story = [&](const std::string& inner) {
    std::vector<std::string> lines;
    for (const events::Event& event : EventsIn(folder, inner)) {
      if (event.has_session_log()) lines.push_back(absl::StrCat(event.step(), " restart"));
      for (const events::Item& item : event.summary().items()) {
        if (item.tag() != "steps_per_second")
          lines.push_back(absl::StrCat(event.step(), " ", item.tag(), " ", item.scalar()));
      }
    }
    return lines;
  };
  EXPECT_THAT(story("."), ElementsAre("0 restart", "0 loss 12.5", "0 gradient_norm/w 5",
                                      "0 gradient_norm 5", "0 x/0 0", "1 restart", "2 loss 0.78125",
                                      "2 gradient_norm/w 1.25", "2 gradient_norm 1.25", "2 x/0 0"));
  EXPECT_THAT(story("eval"), ElementsAre("2 restart", "3 loss 0.195312"));
}

TEST(ProgressTest, ShowsTheRateAndTheTimeLeftAndFitsTheTerminal) {
  const train::Standing standing = {250, 1000, 0.5, 12.5};
  EXPECT_EQ(train::AsLine(standing), "step 250 of 1000: loss 0.5000, 12.5 steps/s, 1:00 left");
  EXPECT_EQ(train::AsBar(standing, 78),
            " 250/1000 [=====>              ] loss 0.5000, 12.5 steps/s, 1:00 left");
  EXPECT_EQ(train::AsBar(standing, 16), "step 250 of 1000");
  EXPECT_EQ(train::AsLine({1, 1000, 2, 0.25}),
            "step 1 of 1000: loss 2.000, 4.0 s/step, 1:06:36 left");
  EXPECT_EQ(train::AsBar({3, std::nullopt, 2, 0}, 80), "step 3: loss 2.000");
}

}  // namespace
}  // namespace sluice
