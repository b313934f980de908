#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "core/io/output_file.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"
#include "tests/train/small_model.h"

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string WithHeader(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

// What tests/train/versions/1.safetensors was saved from, after 5 steps. It must not change.
struct Walk {
  Graph graph;
  Value element =
      Iterator(Dataset::Range(graph, int64_t{10}).Shuffle(4).Repeat().Prefetch()).Next()[0];
  Variable total = graph.Variable("total", Tensor(int64_t{0}));
  Value noise = RandomUniform({graph, kI64, {}}, 0, 1000);
  Variable w = graph.Variable("w", Floats({1, 2}));
  Effect step = Group({AssignAdd(total, (element * 1000) + noise),
                       Momentum(0.25, {.momentum = 0.5}).Minimize(Sum(Square(w)))});

  Session After(int steps) const {
    const Session session(graph, {.engine = Engine::kReference});
    Take(session, steps);
    return session;
  }
  void Take(const Session& session, int steps) const {
    for (int i = 0; i < steps; ++i) Unwrap(session.Run({}, {}, {step}));
  }
  void ExpectSame(const Session& a, const Session& b) const {
    for (const Variable& variable : graph.Variables())
      EXPECT_TRUE(Unwrap(a.Get(variable)).IdenticalTo(Unwrap(b.Get(variable)))) << variable;
  }
};

class CheckpointTest : public testing::Test {
 public:
  ScratchFolder folder;
  std::filesystem::path file = folder / "model.safetensors";
  Walk walk;
};

TEST_F(CheckpointTest, SafetensorsKeepEveryTypeAndHaveThePublishedLayout) {
  Safetensors all = {.metadata = {{"note", "naïve \"text\""}}};
  for (const DType dtype :
       {kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kBF16, kF32, kF64})
    all.tensors[ToString(dtype)] = Counting({3, 1}, dtype);
  all.tensors["scalar"] = std::complex<float>(1, 2);
  all.tensors["empty"] = Tensor::Zeros(kF32, {0, 5});
  ASSERT_TRUE(WriteSafetensors(file, all).ok());
  const Safetensors read = Unwrap(ReadSafetensors(file));
  EXPECT_EQ(read.metadata, all.metadata);
  ASSERT_EQ(read.tensors.size(), all.tensors.size());
  for (const auto& [name, tensor] : all.tensors)
    EXPECT_TRUE(read.tensors.at(name).IdenticalTo(tensor));

  ASSERT_TRUE(WriteSafetensors(file, {{{"a", uint8_t{'A'}}, {"b", int16_t{0x4342}}}}).ok());
  EXPECT_EQ(folder.Read("model.safetensors"),
            WithHeader(R"({"a":{"data_offsets":[2,3],"dtype":"U8","shape":[]},)"
                       R"("b":{"data_offsets":[0,2],"dtype":"I16","shape":[]}})",
                       "BCA"));
  EXPECT_TRUE(FailsWith(WriteSafetensors(file, {{{"\xff", 1}}}), "invalid-argument", "UTF-8"));
}

TEST_F(CheckpointTest, BadSafetensorsAreRefusedWithTheCause) {
  const auto entry = [](const std::string& dtype, const std::string& shape, const std::string& at) {
    return WithHeader(
        R"({"a":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + at + "}}",
        "1234");
  };
  EXPECT_TRUE(Matches(
      Unwrap(ReadSafetensors(folder.Write("x", entry("BOOL", "[4]", "[0,4]")))).tensors.at("a"),
      Bools({1, 1, 1, 1})));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"PK\3\4 an archive", "not a safetensors file"},
      {"version https://git-lfs.github.com/spec/v1", "Git LFS"},
      {WithHeader("{}", "").substr(0, 9), "cut short"},
      {WithHeader("{\"a\":", ""), "not valid JSON"},
      {WithHeader(R"({"a":3})", ""), "`a` is malformed"},
      {WithHeader(R"({"__metadata__":{"a":3}})", ""), "malformed"},
      {entry("F32", "[2]", "[0,8]"), "cut short"},
      {entry("U8", "[3]", "[0,3]"), "too long"},
      {entry("U8", "[3]", "[1,4]"), "starts at byte 1"},
      {entry("F32", "[2]", "[0,4]"), "is given 4 bytes"},
      {entry("F32", "[-1]", "[0,4]"), "malformed"},
      {entry("F32", "[4294967296,4294967296]", "[0,0]"), "malformed"},
      {entry("F33", "[1]", "[0,4]"), "malformed"}};
  for (const auto& [bytes, cause] : cases)
    EXPECT_TRUE(FailsWith(ReadSafetensors(folder.Write("x", bytes)), "invalid-file", cause));
  EXPECT_TRUE(FailsWith(ReadSafetensors(folder.Write("x", entry("F8_E4M3", "[4]", "[0,4]"))),
                        "unsupported-dtype", "F8_E4M3"));
}

TEST_F(CheckpointTest, ARestoredSessionGoesOnAsTheSavedOneDoes) {
  const Session saved = walk.After(13);
  ASSERT_TRUE(SaveCheckpoint(saved, file).ok());
  walk.Take(saved, 9);
  for (const int steps_before : {0, 30}) {
    const Session restored = walk.After(steps_before);
    EXPECT_EQ(Unwrap(RestoreCheckpoint(restored, file)).file, file);
    walk.Take(restored, 9);
    walk.ExpectSame(restored, saved);
  }
}

TEST_F(CheckpointTest, VersionOneStillOpensAndALaterOneIsRefused) {
  const Session session = walk.After(0);
  Unwrap(RestoreCheckpoint(session, "tests/train/versions/1.safetensors"));
  EXPECT_TRUE(Matches(Unwrap(session.Get("global_step")), int64_t{5}));
  walk.Take(session, 9);
  walk.ExpectSame(session, walk.After(14));

  ASSERT_TRUE(WriteSafetensors(file, {.metadata = {{"sluice.version", "2"}}}).ok());
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(session, file), "unsupported-format", "version 2"));
}

TEST_F(CheckpointTest, ASnapshotIsOfOneMomentWhileAnotherThreadTrains) {
  const Session session = walk.After(0);
  std::jthread trainer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) walk.Take(session, 1);
  });
  for (int i = 0; i < 10; ++i)
    ASSERT_TRUE(SaveCheckpoint(session, folder / std::to_string(i)).ok());
  trainer = {};
  const Session unbroken = walk.After(0);
  const auto step_of = [](const Session& s) {
    return Unwrap(s.Get("global_step")).item<int64_t>();
  };
  for (int i = 0; i < 10; ++i) {
    const Session restored = walk.After(0);
    Unwrap(RestoreCheckpoint(restored, folder / std::to_string(i)));
    walk.Take(restored, 3);
    walk.Take(unbroken, static_cast<int>(step_of(restored) - step_of(unbroken)));
    walk.ExpectSame(restored, unbroken);
  }
}

TEST_F(CheckpointTest, NoDamagedByteGoesUnnoticedOrChangesAnything) {
  const Session saved = walk.After(3);
  ASSERT_TRUE(SaveCheckpoint(saved, file).ok());
  const std::string whole = folder.Read("model.safetensors");
  const Session session = walk.After(1);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 1;
    EXPECT_FALSE(RestoreCheckpoint(session, folder.Write("damaged", damaged)).ok()) << i;
  }
  walk.ExpectSame(session, walk.After(1));
}

TEST_F(CheckpointTest, APositionThatIsRefusedRestoresNothing) {
  ASSERT_TRUE(SaveCheckpoint(walk.After(3), file).ok());
  Safetensors edited = {Unwrap(ReadSafetensors(file)).tensors};
  edited.tensors.at("sluice:position:iterator_1") = Longs({-1});
  ASSERT_TRUE(WriteSafetensors(file, edited).ok());
  const Session session = walk.After(1);
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(session, file), "invalid-argument", "position"));
  walk.Take(session, 1);
  walk.ExpectSame(session, walk.After(2));
}

TEST_F(CheckpointTest, AFolderKeepsTheLastFewAndPassesOverADamagedOne) {
  const CheckpointFolder checkpoints(folder / "a/b/", 2);
  EXPECT_TRUE(checkpoints.empty());
  const Session session = walk.After(0);
  for (int i = 0; i < 4; ++i) {
    walk.Take(session, 1);
    Unwrap(checkpoints.Save(session));
  }
  EXPECT_THAT(Unwrap(checkpoints.List()), ElementsAre(testing::Key(3), testing::Key(4)));

  std::filesystem::resize_file(Unwrap(checkpoints.List()).at(4), 100);
  testing::internal::CaptureStderr();
  EXPECT_EQ(Unwrap(RestoreCheckpoint(session, checkpoints.path())).file.filename(),
            "checkpoint-00000003.safetensors");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("warning.damaged-checkpoint.*00000004.*cut short"));
  walk.ExpectSame(session, walk.After(3));

  const Session strict(walk.graph,
                       {.warnings = {.levels = {{"damaged-checkpoint", WarningLevel::kDeny}}}});
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(strict, checkpoints.path()), "damaged-checkpoint"));

  std::filesystem::resize_file(Unwrap(checkpoints.List()).at(3), 0);
  EXPECT_EQ(CodesOf(RestoreCheckpoint(session, checkpoints.path()).status()),
            "invalid-file invalid-file");
  // The new one is kept, though those two have higher numbers.
  Unwrap(CheckpointFolder(checkpoints.path(), 1).Save(session, 2));
  EXPECT_TRUE(Unwrap(checkpoints.List()).contains(2));
  EXPECT_TRUE(
      FailsWith(RestoreCheckpoint(session, folder / "a"), "unreadable-file", "has no file"));
}

TEST_F(CheckpointTest, AFullDiskLeavesTheLastCheckpointWholeAndNoLitter) {
  const CheckpointFolder checkpoints(folder.path(), 1);
  folder.Write(".sluice-1-0.tmp", "what a killed writer left");
  {
    OutputFile in_progress(folder / "other");
    in_progress.Append(Tensor(1).bytes());
    Unwrap(checkpoints.Save(walk.After(1)));
    in_progress.Commit();
  }
  const Session session = walk.After(2);
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {200, before.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status next = checkpoints.Save(session).status();
  const absl::Status over = checkpoints.Save(session, 1).status();
  setrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, handler);
  EXPECT_TRUE(FailsWith(next, "unwritable-file", "checkpoint-00000002"));
  EXPECT_TRUE(FailsWith(over, "unwritable-file", "checkpoint-00000001"));
  EXPECT_EQ(folder.List(), "checkpoint-00000001.safetensors other");
  Unwrap(RestoreCheckpoint(session, folder.path()));
  walk.ExpectSame(session, walk.After(1));
}

Session TwoLayers(const std::string& scope, int64_t classes, uint64_t seed) {
  Graph graph;
  graph.set_seed(seed);
  Value h = graph.Placeholder("x", kF32, {1, 2});
  {
    const Scope body(graph, scope);
    h = Dense(h, 4, {.use_bias = false});
  }
  Momentum(0.1).Minimize(Sum(Dense(h, classes, {.use_bias = false})));
  return Session(graph, {.engine = Engine::kReference});
}

TEST_F(CheckpointTest, WhatDoesNotFitIsOneTableAndOptionsMendIt) {
  const Session old = TwoLayers("body", 3, 1);
  ASSERT_TRUE(old.Set("momentum_1/body/dense_1/kernel/velocity", Counting({2, 4})).ok());
  ASSERT_TRUE(old.Set("global_step", int64_t{7}).ok());
  ASSERT_TRUE(SaveCheckpoint(old, file).ok());
  // Five variables and three records of layers, but no initialiser's counter.
  EXPECT_EQ(Unwrap(ReadSafetensors(file)).tensors.size(), 8);

  const Session session = TwoLayers("encoder", 5, 2);
  const absl::Status status = RestoreCheckpoint(session, file).status();
  EXPECT_TRUE(FailsWith(status, "checkpoint-mismatch",
                        "2 keys missing, 2 of another type or shape, 2 unused"));
  EXPECT_THAT(std::string(status.message()), HasSubstr("renamed from `body/dense_1/kernel`?"));
  EXPECT_THAT(std::string(status.message()),
              HasSubstr("needs f32[4, 5], but the checkpoint has f32[4, 3]"));
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(session, file, {.partial = true}), "checkpoint-mismatch",
                        "0 keys missing"));
  EXPECT_TRUE(FailsWith(RestoreCheckpoint(session, file, {.skip = {"dense"}}), "unknown-name"));
  EXPECT_TRUE(
      FailsWith(RestoreCheckpoint(session, file, {.renames = {{"bod", "x"}}}), "unknown-name"));
  EXPECT_TRUE(Matches(Unwrap(session.Get("global_step")), int64_t{0}));

  EXPECT_EQ(Unwrap(RestoreCheckpoint(session, file, {.partial = true, .skip = {"dense_1"}}))
                .untouched.size(),
            4);
  EXPECT_TRUE(Matches(Unwrap(session.Get("global_step")), int64_t{7}));
  EXPECT_THAT(Unwrap(RestoreCheckpoint(session, file,
                                       {.skip = {"dense_1"}, .renames = {{"body", "encoder"}}}))
                  .untouched,
              ElementsAre("dense_1/kernel", "momentum_1/dense_1/kernel/velocity"));
  EXPECT_TRUE(Unwrap(session.Get("encoder/dense_1/kernel"))
                  .IdenticalTo(Unwrap(old.Get("body/dense_1/kernel"))));
  EXPECT_TRUE(
      Matches(Unwrap(session.Get("momentum_1/encoder/dense_1/kernel/velocity")), Counting({2, 4})));

  ASSERT_TRUE(WriteSafetensors(file, {{{"other", 1}}}).ok());
  EXPECT_TRUE(
      FailsWith(RestoreCheckpoint(session, file, {.partial = true}), "checkpoint-mismatch"));
}

TEST_F(CheckpointTest, LoadTakesOneForAModelOfAnyFormat) {
  Graph graph;
  const Variable w = graph.Variable("w", Floats({1, 2}));
  const Value flag = graph.Placeholder("flag", kBool, {});
  const Value y = Cond(flag, [&] { return w * 2; }, [&] { return -w; });
  ASSERT_TRUE(
      graph.AddSignature({.name = "s", .inputs = {{"in", flag}}, .outputs = {{"out", y}}}).ok());
  ASSERT_TRUE(Save(graph, folder / "own").ok());
  ASSERT_TRUE(WriteSafetensors(file, {{{"w", Floats({3, 4})}}}).ok());
  const Graph loaded = Unwrap(Load(folder / "own", {.checkpoint = file}));
  ASSERT_TRUE(Save(loaded, folder / "again").ok());
  for (const Graph& each : {loaded, Unwrap(Load(folder / "again"))})
    EXPECT_TRUE(Matches(Unwrap(Session(each).Run({{"in", true}}, {"out"}))[0], Floats({6, 8})));

  const auto model = folder.Write(
      "foreign", NodeText("w", "VariableV2", {}, "dtype=DT_FLOAT shape=<2>") +
                     NodeText("local", "VariableV2", {}, "dtype=DT_FLOAT shape=<2>") +
                     NodeText("has_w", "IsVariableInitialized", {"w"}, "dtype=DT_FLOAT") +
                     "versions { producer: 27 }");
  const Session session(Unwrap(Load(model)));
  ASSERT_TRUE(session.Set("w", Floats({5, 6})).ok());
  EXPECT_TRUE(
      FailsWith(CheckpointFolder(folder / "run").Save(session), "invalid-argument", "global_step"));
  Unwrap(CheckpointFolder(folder / "run").Save(session, 1));
  const Session resumed(Unwrap(Load(model, {.checkpoint = folder / "run"})));
  EXPECT_TRUE(Matches(Unwrap(resumed.Run({}, {"has_w"}))[0], true));
  EXPECT_TRUE(Matches(Unwrap(resumed.Get("w")), Floats({5, 6})));
  EXPECT_TRUE(FailsWith(resumed.Get("local"), "uninitialized-variable"));
  EXPECT_TRUE(FailsWith(Load(model, {.checkpoint = file}), "checkpoint-mismatch", "local"));
}

}  // namespace
}  // namespace sluice
