// Compiled libraries, loaded into this process and held against a session.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cmath>

#include "api/compiled_model.h"
#include "executor/library/half.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/device.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::ElementsAre;

Tensor Waves(const Dims& dims) {
  Tensor tensor = Counting(dims);
  for (float& x : tensor.mutable_data<float>()) x = std::sin(x * x);
  return tensor;
}

// A library does not have them.
std::string WithoutSourceLines(const absl::Status& status) {
  std::vector<Diagnostic> diagnostics = Diagnostics(status);
  for (Diagnostic& diagnostic : diagnostics) {
    for (Subject& subject : diagnostic.subjects) subject.excerpt.clear();
    std::erase_if(diagnostic.notes,
                  [](const std::string& note) { return note.starts_with("compile with `-g1`"); });
  }
  return ToText(diagnostics);
}

class LibraryTest : public testing::Test {
 public:
  absl::StatusOr<LibraryDescription> Compile(LibraryOptions options) const {
    options.device = DeviceUnderTest();
    return CompileLibrary(session, path, options);
  }
  CompiledModel Open(const CompiledModel::Choice& choice = {}) const {
    return Unwrap(CompiledModel::Open(path, choice));
  }
  static absl::StatusOr<Fetched> Call(CompiledModel& model, const std::vector<Feed>& feeds) {
    const absl::Status status = model.Prepare(feeds);
    return status.ok() ? model.Run() : status;
  }
  void ExpectAsInSession(CompiledModel& model, const std::vector<Feed>& feeds,
                         const std::vector<Endpoint>& fetches,
                         const std::vector<Endpoint>& targets = {}) const {
    const Fetched expected = Unwrap(session.Run(feeds, fetches, targets));
    const Fetched actual = Unwrap(Call(model, feeds));
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(Matches(actual[i], expected[i])) << i;
  }

  ScratchFolder folder;
  std::filesystem::path path = folder / "libmodel.so";
  Graph graph;
  Session session{graph, {.threads = 2, .device = DeviceUnderTest()}};
  Value x = graph.Placeholder("x", kF32, {"batch", 3});
};

TEST_F(LibraryTest, NeedsTheInstructionForBFloat16OnlyOnRequest) {
  const Value y = MatMul(graph.Placeholder("rows", kF32, {8, 64}), graph.Constant(Waves({64, 64})));
  for (const bool allows : {false, true}) {
    LibraryOptions options = {.fetches = {y}};
    options.cpu = "znver4";
    options.allow_bf16 = allows;
    EXPECT_THAT(Unwrap(CompileLibrary(session, path, options)).features,
                testing::Contains("avx512bf16").Times(allows ? 1 : 0));
  }
}

TEST_F(LibraryTest, ServesAnyBatchWhereverItsAxisLies) {
  const Value steps = graph.Placeholder("steps", kF32, {2, "batch", 3});
  const Value scale = graph.Placeholder("scale", kF32, {});
  const Value sum = Sum(steps, {0}) + (x * scale);
  const std::vector<Endpoint> fetches = {sum, SwapAxes(sum), Reshape(sum, {-1}), scale + 1, x};
  const LibraryDescription::Function run =
      Unwrap(Compile({.fetches = fetches, .shapes = {{x, {Dim(), 3}}}, .batch_sizes = {1, 4}}))
          .functions[0];
  EXPECT_EQ(ToString(run.TypeOf(run.outputs[1])), "f32[3, batch]");
  EXPECT_EQ(ToString(run.TypeOf(run.outputs[2])), "f32[3*batch]");
  CompiledModel model = Open();
  for (const int64_t batch : {1, 4, 11}) {
    ExpectAsInSession(
        model, {{"x", Waves({batch, 3})}, {"steps", Counting({2, batch, 3})}, {"scale", 3.0F}},
        fetches);
  }
}

TEST_F(LibraryTest, PassesComplexNumbersAsPairs) {
  const auto numbers = [](int64_t rows) {
    std::vector<std::complex<float>> elements;
    for (int64_t i = 0; i < 2 * rows; ++i) elements.emplace_back(i, -3 * i);
    return Tensor::Of({rows, 2}, elements);
  };
  const Value z = graph.Placeholder("z", kC64, {"batch", 2});
  const Value fixed = graph.Placeholder("fixed", kC64, {4, 2});
  const std::vector<Endpoint> fetches = {z, fixed};
  Unwrap(Compile({.fetches = fetches, .bindings = {{fixed, numbers(4)}}, .batch_sizes = {1, 2}}));
  CompiledModel model = Open();
  const std::vector<Feed> feeds = {{"z", numbers(5)}, {"fixed", numbers(4)}};
  const Fetched actual = Unwrap(Call(model, feeds));
  EXPECT_TRUE(actual[0].IdenticalTo(numbers(5)));
  EXPECT_TRUE(actual[1].IdenticalTo(numbers(4)));
}

TEST_F(LibraryTest, AnIteratorMustBeCutOff) {
  const Value next = Iterator(Dataset::Range(graph, 5)).Next()[0];
  const Value y = next * 2;
  EXPECT_TRUE(FailsWith(Compile({.fetches = {y}}), "needs-session", "library_test.cc:"));
  Unwrap(Compile({.fetches = {y}, .shapes = {{next, {}}}}));
  CompiledModel model = Open();
  ExpectAsInSession(model, {{next.name(), int64_t{4}}}, {y});
}

TEST_F(LibraryTest, StoresEachPackedWeightOnce) {
  const Value images = graph.Placeholder("images", kF32, {"batch", 12, 12, 64});
  const Variable filter = graph.Variable("filter", Waves({3, 3, 64, 64}));
  const Value y = Convolution(images, filter, {.padding = Padding::kSame});
  ASSERT_TRUE(graph.AddSignature({.name = "plain", .outputs = {{"y", y}}}).ok());
  ASSERT_TRUE(graph.AddSignature({.name = "rectified", .outputs = {{"y", Relu(y)}}}).ok());
  const int64_t once = Unwrap(Compile({.signatures = {"plain"}, .batch_sizes = {1}})).weight_bytes;
  const LibraryDescription library = Unwrap(Compile({}));
  EXPECT_THAT(library.functions[1].batch_sizes, ElementsAre(1, 4, 16, 64));
  EXPECT_LT(library.weight_bytes, once + 1024);
  EXPECT_TRUE(library.variables.empty());

  CompiledModel model = Open({.signature = "plain"});
  const Tensor feed = Waves({5, 12, 12, 64});
  const Tensor actual = Unwrap(Call(model, {{"images", feed}}))[0];
  const Tensor expected = Unwrap(session.Run({{images, feed}}, {y}))[0];
  // Winograd's rounding is relative to the largest result, which is about 50.
  EXPECT_THAT(std::vector(actual.data<float>().begin(), actual.data<float>().end()),
              testing::Pointwise(testing::FloatNear(1e-3), expected.data<float>()));
}

TEST_F(LibraryTest, TrainsThroughALoopAtTheSizesListed) {
  const Variable weights = graph.Variable("weights", Waves({3, 3}));
  const Value y = While(
      {0, x}, [](Value i, Value) { return i < 3; },
      [&](Value i, Value h) { return std::tuple{i + 1, Tanh(MatMul(h, weights))}; })[1];
  const Value loss = Mean(y * y).Named("loss");
  const Effect train = Adam(0.1).Minimize(loss).Named("train");
  EXPECT_TRUE(FailsWith(Compile({.fetches = {loss}}), "rows-mix", "Mean(y * y)"));
  EXPECT_TRUE(FailsWith(Compile({.targets = {train}}), "rows-mix", "--batch-sizes"));
  EXPECT_EQ(folder.List(), "");

  ASSERT_TRUE(session.Run({{x, Waves({2, 3})}}, {}, {train}).ok());  // It goes on from here.
  Unwrap(Compile({.fetches = {loss}, .targets = {train}, .batch_sizes = {5, 1, 2}}));
  CompiledModel model = Open();
  for (const int64_t batch : {2, 5, 1, 2})
    ExpectAsInSession(model, {{"x", Waves({batch, 3})}}, {loss}, {train});
  EXPECT_TRUE(
      FailsWith(Call(model, {{"x", Waves({3, 3})}}), "unsupported-batch-size", "1 or 2 or 5"));
  EXPECT_TRUE(
      FailsWith(CompiledModel::Open(path, {.fetches = {"loss"}}), "invalid-argument", "`train`"));
}

TEST_F(LibraryTest, BindingDropsABranchWithItsInputs) {
  const Value noise = graph.Placeholder("noise", kF32, {3});
  const Value gain = graph.Placeholder("gain", kF32, {}, 2.0F);
  const Value y = Cond(graph.TrainingPhase(), [&] { return x + noise; }, [&] { return x * gain; });
  const auto inputs = [&](const LibraryOptions& options) {
    std::vector<std::string> names;
    const LibraryDescription library = Unwrap(Compile(options));
    for (const auto& input : library.functions[0].inputs) names.push_back(input.name);
    return names;
  };
  EXPECT_THAT(inputs({.fetches = {y}, .shapes = {{gain, {}}}, .batch_sizes = {2}}),
              ElementsAre("x", "noise", "gain", "training"));
  CompiledModel both = Open();
  const Tensor rows = Waves({2, 3});
  for (const bool training : {true, false}) {
    ExpectAsInSession(
        both, {{"x", rows}, {"noise", Waves({3})}, {"gain", 5.0F}, {"training", training}}, {y});
  }

  path = folder / "bound.a";
  EXPECT_THAT(inputs({.fetches = {y}, .bindings = {{"training", false}}, .batch_sizes = {2}}),
              ElementsAre("x"));
  CompiledModel bound = Open();
  ExpectAsInSession(bound, {{"x", rows}, {"noise", Waves({3})}, {"training", false}}, {y});
  EXPECT_TRUE(
      FailsWith(Call(bound, {{"x", rows}, {"training", true}}), "invalid-argument", "false"));
  EXPECT_TRUE(FailsWith(Call(bound, {{"x", rows}, {"gain", 5.0F}}), "invalid-argument", "default"));
}

TEST_F(LibraryTest, HasTheDiagnosticsOfASession) {
  const Value ids = graph.Placeholder("ids", kI32, {"batch", 2});
  const Value found = Gather(Waves({7}), ids);
  const Value y = Concat({x, found}, 1).Named("y");
  const Value limit = graph.Placeholder("limit", kF32, {2});
  const Effect bounded = Assert(All(limit > 0), "bad limit", {limit, Cast(limit, kI8), limit > 0});
  Unwrap(Compile({.fetches = {y}, .targets = {bounded}, .batch_sizes = {1, 2}}));
  CompiledModel model = Open();
  const Feed rows = {"x", Waves({2, 3})};
  const Feed good_ids = {"ids", Ints({2, 2}, {0, 1, 2, 3})};
  const Feed good_limit = {"limit", Floats({1, 2})};
  for (const std::vector<Feed>& feeds :
       std::vector<std::vector<Feed>>{{rows},
                                      {rows, good_limit, {"ids", Waves({2, 2})}},
                                      {rows, good_limit, {"ids", Ints({2, 3}, {0, 1, 2, 3, 4, 5})}},
                                      {rows, good_limit, {"ids", Ints({1, 2}, {0, 1})}},
                                      {rows, good_limit, {"idss", good_ids.tensor}},
                                      {rows, good_limit, {"ids", Ints({2, 2}, {0, 1, -9, 3})}},
                                      {rows, good_ids, {"limit", Floats({-100, 0.1})}}}) {
    const absl::Status expected = session.Run(feeds, {y}, {bounded}).status();
    EXPECT_FALSE(expected.ok());
    const absl::Status actual = Call(model, feeds).status();
    EXPECT_EQ(std::string(actual.message()), WithoutSourceLines(expected));
  }
  EXPECT_TRUE(FailsWith(
      Call(model, {{"x", Waves({3, 3})}, good_limit, {"ids", Ints({3, 2}, {0, 1, 2, 3, 4, 7})}}),
      "index-out-of-range", "7 (at [0, 1] of the indices)"));
}

TEST_F(LibraryTest, SaysInWhichIterationACheckFailedAndPrints) {
  const Value start = graph.Placeholder("start", kI32, {2});
  const Value sum = While(
      {0, ZerosLike(start)}, [](Value i, Value) { return i < 4; },
      [&](Value i, Value sum) {
        return std::tuple{i + 1, sum + (12 / Print(start - i, "left"))};
      })[1];
  Unwrap(Compile({.fetches = {sum}}));
  CompiledModel model = Open();
  const std::vector<Feed> feeds = {{"start", Ints({9, 2})}};
  testing::internal::CaptureStderr();
  const absl::Status expected = session.Run(feeds, {sum}).status();
  const std::string lines = testing::internal::GetCapturedStderr();
  testing::internal::CaptureStderr();
  EXPECT_EQ(std::string(Call(model, feeds).status().message()), WithoutSourceLines(expected));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), lines);
  EXPECT_TRUE(FailsWith(expected, "division-by-zero", "iteration 2"));
}

TEST_F(LibraryTest, RefusesWhatHasNoFixedShape) {
  const Value tokens = graph.Placeholder("tokens", kI32, {"batch", "length"});
  EXPECT_TRUE(FailsWith(Compile({.fetches = {tokens + 1}, .batch_sizes = {2}}), "feed-shape",
                        "--shape 'tokens=?,N'"));
  EXPECT_TRUE(
      FailsWith(Compile({.fetches = {x}, .shapes = {{x, {2, 4}}}}), "feed-shape", "size 3"));
  EXPECT_TRUE(
      FailsWith(Compile({.fetches = {x}, .shapes = {{x, {2, Dim()}}}}), "feed-shape", "size 3"));
  EXPECT_TRUE(FailsWith(Compile({.fetches = {x}, .shapes = {{"y", {2}}}}), "unknown-name"));
  EXPECT_TRUE(FailsWith(Compile({}), "nothing-to-run"));
  const Value shorter =
      Cond(graph.TrainingPhase(), [&] { return x; }, [&] { return Slice(x, 1, {.stop = 1}); });
  EXPECT_TRUE(
      FailsWith(Compile({.fetches = {shorter}}), "unsupported-dynamic-shape", "library_test.cc:"));
}

TEST_F(LibraryTest, KeepsTheUsersFiles) {
  const LibraryOptions options = {.fetches = {x + 1}, .shapes = {{x, {1, 3}}}};
  folder.Write("libmodel.so", "old");
  folder.Write("model.h", "mine");
  EXPECT_TRUE(FailsWith(Compile(options), "unwritable-file", "--header"));
  EXPECT_TRUE(FailsWith(CompileLibrary(graph, folder / "other.h", options), "unwritable-file"));
  EXPECT_TRUE(FailsWith(CompileLibrary(graph, folder / "no/such.so", options), "unwritable-file"));
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), S_IRWXU), 0);
  EXPECT_TRUE(
      FailsWith(CompileLibrary(graph, folder / "pipe", options), "unwritable-file", "--header"));
  EXPECT_EQ(folder.Read("libmodel.so") + folder.Read("model.h"), "oldmine");
  EXPECT_EQ(folder.List(), "libmodel.so model.h pipe");

  std::filesystem::remove(folder / "model.h");
  Unwrap(Compile(options));
  const std::string first = folder.Read("libmodel.so");
  Unwrap(Compile(options));
  EXPECT_TRUE(folder.Read("libmodel.so") == first);
}

TEST_F(LibraryTest, DoesNotDependOnItsFileOnceOpened) {
  const std::vector<Feed> feeds = {{"x", Waves({1, 3})}};
  const Value first = MatMul(x, Waves({3, 2000}));
  Unwrap(Compile({.fetches = {first}, .shapes = {{x, {1, 3}}}}));
  CompiledModel running = Open();
  CompiledModel opened = Open();
  ExpectAsInSession(running, feeds, {first});
  folder.Write("libmodel.so", "");
  ExpectAsInSession(running, feeds, {first});
  ExpectAsInSession(opened, feeds, {first});

  const Value second = x + 1;
  Unwrap(Compile({.fetches = {second}, .shapes = {{x, {1, 3}}}}));
  CompiledModel next = Open();
  ExpectAsInSession(next, feeds, {second});
}

TEST_F(LibraryTest, ADamagedOrNewerFileIsDiagnosed) {
  Unwrap(Compile({.fetches = {x + 1}, .shapes = {{x, {1, 3}}}}));
  const std::string whole = folder.Read("libmodel.so");
  const auto changed = [&](const std::string& from, const std::string& to) {
    return DescribeLibrary(
        folder.Write("other", std::string(whole).replace(whole.find(from), to.size(), to)));
  };
  EXPECT_TRUE(FailsWith(DescribeLibrary(folder.Write("cut", whole.substr(0, whole.size() / 2))),
                        "invalid-file"));
  EXPECT_TRUE(FailsWith(DescribeLibrary("/proc/self/exe"), "invalid-file", "not a model"));
  EXPECT_TRUE(FailsWith(changed(R"("version":1)", R"("version":3)"), "newer-format"));
  EXPECT_TRUE(FailsWith(changed(R"("batch_sizes":[1])", R"("batch_sizes":[0])"), "invalid-file"));
  EXPECT_TRUE(FailsWith(changed(R"("dtype":"f32")", R"("dtype":"f33")"), "invalid-file"));
}

// It is for x86-64, and looks `ids` up in [10, 20, 30].
TEST_F(LibraryTest, OpensWhatTheFirstVersionWrote) {
  path = "tests/compiler/aot/versions/1.o";
  CompiledModel model = Open();
  EXPECT_TRUE(FailsWith(model.Check({}), "missing-feed", "found <- ids"));
  const absl::StatusOr<Fetched> found = Call(model, {{"ids", Ints({2, 0})}});
#ifdef __x86_64__
  EXPECT_TRUE(Matches(Unwrap(found)[0], Floats({30, 10})));
#else
  EXPECT_TRUE(FailsWith(found, "unsupported-cpu"));
#endif
}

TEST(HalfTest, TheSupportCodeConvertsAsTheHostDoes) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto half = static_cast<uint16_t>(bits);
    const float wide = support::WidenHalf(half);
    if (std::isnan(static_cast<float>(std::bit_cast<Half>(half)))) {
      ASSERT_TRUE(std::isnan(wide) && std::isnan(support::WidenHalf(support::NarrowToHalf(wide))));
      continue;
    }
    ASSERT_EQ(wide, static_cast<float>(std::bit_cast<Half>(half)));
    const float tie = (half & 0x7fffU) < 0x7bff ? (wide + support::WidenHalf(half + 1)) / 2 : 65520;
    for (const float near : {wide, tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)})
      ASSERT_EQ(support::NarrowToHalf(near), std::bit_cast<uint16_t>(Half(near))) << near;
  }
}

}  // namespace
}  // namespace sluice
