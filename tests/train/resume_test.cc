// Going on from a checkpoint when the data, the model or the folder's history has changed.

#include <gmock/gmock.h>

#include "tests/support/checks.h"
#include "tests/support/scratch.h"
#include "tests/train/small_model.h"

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

Tensor Numbers(int64_t first, int64_t count) {
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < count; ++i) numbers.push_back(first + i);
  return Longs(numbers);
}

class ResumeTest : public testing::Test {
 public:
  // A session that reads one input.
  struct Reader {
    Graph graph;
    Value next;
    std::optional<Session> session;

    Tensor Take(int count = 1) const {
      Tensor last;
      for (int i = 0; i < count; ++i) last = Unwrap(session.value().Run({}, {next}))[0];
      return last;
    }
  };

  Reader Open(const InputFunction& input, WarningLevel level = WarningLevel::kWarn) {
    Reader reader;
    reader.next = Iterator(input(reader.graph)).Next()[0];
    const auto report = [this](const Diagnostic& warning) { warnings += warning.code; };
    reader.session.emplace(reader.graph,
                           SessionOptions{.engine = Engine::kReference,
                                          .warnings = {.others = level, .report = report}});
    return reader;
  }

  void SaveAfter(const InputFunction& input, int count) {
    const Reader reader = Open(input);
    reader.Take(count);
    ASSERT_TRUE(SaveCheckpoint(reader.session.value(), file).ok());
  }

  // Expects the restored input to go on with the element of that index, and to warn if it is 0.
  void ExpectToResumeAt(const InputFunction& input, int index) {
    warnings.clear();
    const Reader reader = Open(input);
    Unwrap(RestoreCheckpoint(reader.session.value(), file));
    EXPECT_TRUE(Matches(reader.Take(), Open(input).Take(index + 1)));
    EXPECT_EQ(warnings, index == 0 ? "position-lost" : "");
  }

  InputFunction Csv(const std::string& name, int64_t first, int64_t count,
                    const std::string& line_end = "\n") const {
    std::string text = "x" + line_end;
    for (int64_t i = 0; i < count; ++i) text += std::to_string(first + i) + line_end;
    return [path = folder.Write(name, text)](Graph& g) { return Dataset::FromCsv(g, {path}); };
  }

  Estimator NewEstimator(ModelFunction model, const std::string& name = "model",
                         std::optional<WarmStart> start = std::nullopt) const {
    return {std::move(model),
            folder / name,
            {.checkpoint_every = 1,
             .keep_checkpoints = 2,
             .summary_every = 0,
             .warm_start = std::move(start),
             .session = {.engine = Engine::kReference},
             .log = [](std::string_view) {}}};
  }

  ScratchFolder folder;
  std::filesystem::path file = folder / "saved.safetensors";
  std::string warnings;
};

TEST_F(ResumeTest, EverySourceGoesOnInACopyOfItsDataAndStartsOverInOtherData) {
  using Source = std::function<InputFunction(const std::string& name, int64_t first, int64_t size)>;
  const std::vector<Source> sources = {
      [&](const std::string& name, int64_t first, int64_t size) { return Csv(name, first, size); },
      [&](const std::string& name, int64_t first, int64_t size) -> InputFunction {
        EXPECT_TRUE(WriteNpy(folder / name, Numbers(first, size)).ok());
        return [path = folder / name](Graph& g) { return Dataset::FromNpy(g, {path}); };
      },
      [&](const std::string& name, int64_t first, int64_t size) -> InputFunction {
        EXPECT_TRUE(WriteNpz(folder / name, {{"x", Numbers(first, size)}}).ok());
        return [path = folder / name](Graph& g) { return Dataset::FromNpz(g, path); };
      },
      [&](const std::string& name, int64_t first, int64_t size) -> InputFunction {
        std::string bytes("\0\0\x08\x01\0\0\0", 7);
        bytes += static_cast<char>(size);
        for (int64_t i = 0; i < size; ++i) bytes += static_cast<char>(first + i);
        return [path = folder.Write(name, bytes)](Graph& g) { return Dataset::FromIdx(g, {path}); };
      },
      [](const std::string&, int64_t first, int64_t size) -> InputFunction {
        return [=](Graph& g) { return Dataset::FromSlices(g, {Numbers(first, size)}); };
      },
      [](const std::string&, int64_t first, int64_t size) -> InputFunction {
        return [=](Graph& g) {
          const Value x = g.Placeholder("x", kI64, {"rows"});
          return Dataset::FromSlices(g, {x}).WithFeeds({{x, Numbers(first, size)}});
        };
      },
      [](const std::string&, int64_t first, int64_t size) -> InputFunction {
        return [=](Graph& g) {
          return Dataset::Range(g, size).Map([&](Value i) { return i + first; });
        };
      },
      [](const std::string&, int64_t first, int64_t size) -> InputFunction {
        return [=](Graph& g) {
          const Value table = g.Constant(Numbers(first, size));
          return Dataset::FromSlices(g, {Numbers(0, size)}).Map([&](Value i) {
            return Gather(table, i);
          });
        };
      },
      [](const std::string&, int64_t first, int64_t size) -> InputFunction {
        return [=](Graph& g) {
          return Dataset::FromGenerator(g, {{"", kI64, {}}}, [=](int64_t i) {
            return i < size ? std::vector<Tensor>{first + i} : std::vector<Tensor>();
          });
        };
      }};
  for (size_t i = 0; i < sources.size(); ++i) {
    SCOPED_TRACE(i);
    SaveAfter(sources[i]("data", 0, 20), 7);
    ExpectToResumeAt(sources[i]("copy", 0, 20), 7);
    for (const int64_t size : {3, 7, 20, 40}) ExpectToResumeAt(sources[i]("data", 50, size), 0);
    ExpectToResumeAt(sources[i]("data", 0, 3), 0);
  }
}

TEST_F(ResumeTest, RecordsAreKnownByTheirContents) {
  const std::filesystem::path records = "tests/runtime/data/records/examples.tfrecord";
  const auto labels = [](const Dataset::Paths& files) {
    return
        [=](Graph& g) { return Dataset::FromTfRecords(g, files, {{"label", kI64, {}}}).Repeat(); };
  };
  SaveAfter(labels({records}), 50);
  std::filesystem::copy(records, folder / "moved");
  ExpectToResumeAt(labels({folder / "moved"}), 50);
  ExpectToResumeAt(labels({records, records}), 0);
}

TEST_F(ResumeTest, AFileMayChangeBeyondWhatWasReadOfIt) {
  SaveAfter(Csv("a", 0, 20), 7);
  ExpectToResumeAt(Csv("a", 0, 30, "\r\n"), 7);

  // Once it has been read to its end, its length counts, in later checkpoints too.
  const auto repeated = [&](int64_t count) {
    return [rows = Csv("a", 0, count)](Graph& g) { return rows(g).Repeat(); };
  };
  SaveAfter(repeated(20), 45);
  for (const int more : {0, 1}) {
    const Reader reader = Open(repeated(20));
    Unwrap(RestoreCheckpoint(reader.session.value(), file));
    reader.Take(more);
    ASSERT_TRUE(SaveCheckpoint(reader.session.value(), file).ok());
    ExpectToResumeAt(repeated(20), 45 + more);
    ExpectToResumeAt(repeated(21), 0);
  }
}

TEST_F(ResumeTest, AnotherOrderStartsOverButMoreEpochsOrAnotherScaleDoNot) {
  const auto input = [](uint64_t seed, int64_t shard, int64_t rows, int64_t epochs, int scale) {
    return [=](Graph& g) {
      return Dataset::FromSlices(g, {Numbers(0, 40)})
          .Shard(2, shard)
          .Take(rows)
          .Shuffle(5, {.seed = seed})
          .Repeat(epochs)
          .Map([&](Value x) { return x * scale; });
    };
  };
  SaveAfter(input(1, 0, 10, 2, 1), 13);
  ExpectToResumeAt(input(1, 0, 10, 3, 1), 13);
  ExpectToResumeAt(input(1, 0, 10, 2, 7), 13);
  ExpectToResumeAt(input(2, 0, 10, 2, 1), 0);
  ExpectToResumeAt(input(1, 1, 10, 2, 1), 0);
  ExpectToResumeAt(input(1, 0, 20, 2, 1), 0);
}

TEST_F(ResumeTest, APositionPastTheEndIsNeverTakenForTheEnd) {
  SaveAfter(Csv("a", 0, 20), 7);
  Safetensors older = {Unwrap(ReadSafetensors(file)).tensors};
  ASSERT_EQ(older.tensors.erase("sluice:data:iterator_1"), 1);
  ASSERT_TRUE(WriteSafetensors(file, older).ok());
  ExpectToResumeAt(Csv("a", 0, 20), 7);
  ExpectToResumeAt(Csv("a", 50, 5), 0);

  const Reader strict = Open(Csv("a", 50, 5), WarningLevel::kDeny);
  const Session& session = strict.session.value();
  Unwrap(RestoreCheckpoint(session, file));
  EXPECT_TRUE(FailsWith(session.Run({}, {strict.next}), "position-lost", "has only 5"));
  ASSERT_TRUE(session.SetPosition(Iterator::AllIn(strict.graph)[0], Longs({1, 0, 6})).ok());
  EXPECT_TRUE(FailsWith(session.Run({}, {strict.next}), "invalid-argument", "has only 5"));
}

// The file was saved from this graph, after `put` had run three times. Neither may change: with
// other checksums, every stored position would be lost.
TEST_F(ResumeTest, StoredChecksumsAndQueuesStillFit) {
  Graph graph;
  const Dataset rows = Csv("rows", 0, 9)(graph);
  const Dataset numbers = Dataset::FromSlices(graph, {Numbers(10, 9)}).Shuffle(1, {.seed = 1});
  const Dataset tens = Dataset::Range(graph, 9).Map([](Value i) { return i * 10; });
  const Features next = Iterator(Dataset::Zip({rows, numbers, tens}).Repeat().Skip(1)).Next();
  const Queue queue = Queue::Fifo(graph, 9, {{"", kI64, {}}});
  const Effect put = queue.Enqueue({Cast(next[0], kI64) + next[1] + next[2]});
  const Session session(
      graph, {.engine = Engine::kReference, .warnings = {.others = WarningLevel::kDeny}});
  Unwrap(RestoreCheckpoint(session, "tests/train/versions/1-inputs.safetensors"));
  Unwrap(session.Run({}, {}, {put}));
  EXPECT_TRUE(
      Matches(Unwrap(session.Run({}, {queue.DequeueMany(4)[0]}))[0], Longs({22, 34, 46, 58})));
}

TEST_F(ResumeTest, AnEstimatorTrainsOnAllOfNewData) {
  const Estimator estimator = NewEstimator([](const Features& row, Mode) -> ModelSpec {
    const Variable total = Graph::Of(row[0]).Variable("total", 0.0F);
    return {.loss = total + 0, .train = AssignAdd(total, row[0])};
  });
  EXPECT_EQ(Unwrap(estimator.Train(Csv("monday", 0, 9), {.until_step = 4})), 4);
  const InputFunction nothing = [rows = Csv("none", 50, 1)](Graph& g) { return rows(g).Take(0); };
  EXPECT_TRUE(FailsWith(estimator.Train(nothing), "empty-input"));
  EXPECT_EQ(Unwrap(estimator.Train(Csv("tuesday", 100, 3))), 7);
  EXPECT_EQ(Unwrap(estimator.Evaluate(Csv("test", 0, 1)))["loss"], 6 + 303);
}

ModelFunction Layers(int count, const Optimizer& optimizer, double dropout = 0) {
  return [=](const Features& batch, Mode) -> ModelSpec {
    Value h = dropout > 0 ? Dropout(batch["x"], dropout) : batch["x"];
    for (int i = 0; i < count; ++i) h = Dense(h, 4, {.name = "dense_" + std::to_string(i + 1)});
    const Value loss = Mean(Square(h));
    ModelSpec spec = {.loss = loss, .train = optimizer.Minimize(loss)};
    if (dropout > 0) spec.metrics["mean"] = StreamingMean(h);
    return spec;
  };
}

TEST_F(ResumeTest, ASmallerModelIsRefusedButAnotherOptimiserIsNot) {
  const InputFunction input = ShuffledBatches(5);
  Unwrap(NewEstimator(Layers(3, Adam(0.01), 0.5)).Train(input, {.until_step = 2}));
  const absl::Status status =
      NewEstimator(Layers(2, Adam(0.01))).Train(input, {.until_step = 9}).status();
  EXPECT_TRUE(FailsWith(status, "checkpoint-mismatch", "would lose 2 variables"));
  EXPECT_THAT(std::string(status.message()), HasSubstr("dense_3/kernel"));
  EXPECT_THAT(Unwrap(CheckpointFolder(folder / "model").List()), ElementsAre(Key(1), Key(2)));

  const Estimator smaller = NewEstimator(Layers(2, SGD(0.01)), "own", WarmStart{folder / "model"});
  EXPECT_EQ(Unwrap(smaller.Train(input, {.until_step = 1})), 1);
  EXPECT_EQ(Unwrap(NewEstimator(Layers(3, SGD(0.01))).Train(input, {.until_step = 4})), 4);
}

class FolderTest : public testing::Test {
 public:
  void SaveAt(const CheckpointFolder& checkpoints, int64_t step, float value) const {
    ASSERT_TRUE(session.Set(v, value).ok());
    Unwrap(checkpoints.Save(session, step));
  }
  float ValueIn(const std::filesystem::path& path) const {
    const Session reader(graph);
    Unwrap(RestoreCheckpoint(reader, path));
    return Unwrap(reader.Get(v)).item<float>();
  }

  ScratchFolder folder;
  Graph graph;
  Variable v = graph.Variable("v", 0.0F);
  Session session{graph};
};

TEST_F(FolderTest, AfterARollbackTheLastSavedIsRestoredAndTheLaterOnesAreKept) {
  const CheckpointFolder checkpoints(folder.path(), 3);
  for (const int step : {10, 20, 30}) SaveAt(checkpoints, step, static_cast<float>(step));
  Unwrap(RestoreCheckpoint(session, Unwrap(checkpoints.List()).at(10)));
  SaveAt(checkpoints, 20, -20);
  EXPECT_EQ(ValueIn(folder.path()), -20);
  for (const int step : {30, 40, 50}) SaveAt(checkpoints, step, static_cast<float>(-step));
  EXPECT_THAT(Unwrap(checkpoints.List()), ElementsAre(Key(30), Key(40), Key(50)));
  EXPECT_EQ(ValueIn(folder / "abandoned-1"), 30);
  EXPECT_EQ(ValueIn(folder / "abandoned-1/checkpoint-00000020.safetensors"), 20);

  // A session may replace its own last checkpoint, unless it has gone back meanwhile.
  SaveAt(checkpoints, 50, 1);
  EXPECT_FALSE(exists(folder / "abandoned-2"));
  Unwrap(RestoreCheckpoint(session, Unwrap(checkpoints.List()).at(40)));
  SaveAt(checkpoints, 50, 2);
  EXPECT_EQ(ValueIn(folder / "abandoned-2"), 1);

  Unwrap(checkpoints.Save(Session(graph), 1));
  EXPECT_EQ(ValueIn(folder.path()), 0);
  EXPECT_THAT(Unwrap(CheckpointFolder(folder / "abandoned-3").List()),
              ElementsAre(Key(30), Key(40), Key(50)));
}

TEST_F(FolderTest, ASecondWriterIsRefusedWhileTheFirstLives) {
  const Session other(graph);
  const CheckpointFolder second(folder / ".", 1);
  {
    const CheckpointFolder first(folder.path(), 1);
    SaveAt(first, 1, 1);
    EXPECT_TRUE(FailsWith(second.Save(other, 2), "folder-in-use"));
    EXPECT_TRUE(
        FailsWith(Estimator(SmallModel(0), folder.path()).Train(OnePass(5)), "folder-in-use"));
    EXPECT_THAT(Unwrap(second.List()), ElementsAre(Key(1)));
    SaveAt(CheckpointFolder(folder.path()), 2, 2);  // The same session is the same writer.
  }
  Unwrap(second.Save(other, 3));
  EXPECT_THAT(Unwrap(second.List()), ElementsAre(Key(3)));
}

TEST_F(FolderTest, AnotherModelCannotRotateItsCheckpointsAway) {
  const CheckpointFolder checkpoints(folder.path(), 1);
  SaveAt(checkpoints, 5, 5);
  Graph smaller;
  smaller.Variable("other", 0.0F);
  Graph wider;
  wider.Variable("v", Floats({1, 2}));
  for (const int step : {4, 5, 6}) {
    EXPECT_TRUE(
        FailsWith(checkpoints.Save(Session(smaller), step), "checkpoint-mismatch", "no such"));
    EXPECT_TRUE(FailsWith(checkpoints.Save(Session(wider), step), "checkpoint-mismatch", "f32[2]"));
  }
  EXPECT_EQ(folder.List(), "checkpoint-00000005.safetensors");

  graph.Variable("added", 1);
  Unwrap(checkpoints.Save(Session(graph), 6));
}

}  // namespace
}  // namespace sluice
