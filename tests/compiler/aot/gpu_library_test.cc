// What only a library for a GPU does. The tests of library_test.cc are run on one too.

#include "api/compiled_model.h"
#include "tests/compiler/aot/c_program_test.h"
#include "tests/cuda_sim/counters.h"

namespace sluice {
namespace {

using testing::HasSubstr;

class GpuProgramTest : public CProgramTest {
 protected:
  void SetUp() override {
    if (Shell("command -v gcc || true").empty()) GTEST_SKIP() << "there is no C compiler";
  }

  // In the test's own folder, from which the simulated device is found.
  std::string RunCaller(const std::string& environment = "", bool succeeds = true) const {
    return Shell("cd '" + std::filesystem::current_path().string() + "' && " + environment + " '" +
                     (folder / "caller").string() + "'",
                 succeeds);
  }
};

TEST_F(GpuProgramTest, AnObjectAndAnArchiveLinkTogetherAndExportOnlyTheirOwnNames) {
  Compile("", "counter.o", "libnetwork.a");
  Shell(std::string("gcc") + kStrictC + "counter.o libnetwork.a -lstdc++ -ldl -lm -pthread");
  ExpectRightOutput(RunCaller());
  EXPECT_EQ(
      Shell("nm --defined-only --extern-only --just-symbols libnetwork.a"),
      "network_create\nnetwork_destroy\nnetwork_last_error\nnetwork_run\nnetwork_sluice_call\n");
}

TEST_F(GpuProgramTest, SharedLibrariesRunOrSayThatThereIsNoDriver) {
  Compile("", "libcounter.so", "libnetwork.so");
  Shell(std::string("gcc") + kStrictC + "-L. -lcounter -lnetwork '-Wl,-rpath,$ORIGIN'");
  ExpectRightOutput(RunCaller());
  folder.Write("libcuda.so.1", "not a library");
  const std::string here = "'" + folder.path().string() + "'";
  EXPECT_THAT(RunCaller("LD_LIBRARY_PATH=" + here + " CUDA_HOME=" + here, false),
              testing::AllOf(HasSubstr("error[no-driver]"), HasSubstr("help: install")));
}

class GpuLibraryTest : public testing::Test {
 public:
  static absl::StatusOr<Fetched> Call(CompiledModel& model, const std::vector<Feed>& feeds) {
    const absl::Status status = model.Prepare(feeds);
    return status.ok() ? model.Run() : status;
  }

  ScratchFolder folder;
  std::filesystem::path path = folder / "libmodel.so";
  Graph graph;
  Value x = graph.Placeholder("x", kF32, {"batch", 64});
};

TEST_F(GpuLibraryTest, AWarmCallIsOneGraphAndAnInstanceFreesAllThatItTook) {
  const Value y = Softmax(Dense(Relu(Dense(x, 300)), 64));
  const Session session(graph);
  Unwrap(CompileLibrary(session, path,
                        {.fetches = {y}, .batch_sizes = {1, 8}, .device = Device::kCuda}));
  const std::vector<Feed> feeds = {{"x", CProgramTest::Weights({8, 64}, 1)}};
  const Tensor expected = Unwrap(session.Run(feeds, {y}))[0];
  const auto at_first = cuda_sim::ReadCounters();
  {
    CompiledModel model = Unwrap(CompiledModel::Open(path, {}));
    for (int run = 0; run < 3; ++run) {
      const auto before = cuda_sim::ReadCounters();
      const Tensor found = Unwrap(Call(model, feeds))[0];
      EXPECT_THAT(std::vector(found.data<float>().begin(), found.data<float>().end()),
                  testing::Pointwise(testing::FloatNear(1e-6), expected.data<float>()));
      const auto after = cuda_sim::ReadCounters();
      if (!before || !after || run < 2) continue;
      EXPECT_EQ(after->graph_launches - before->graph_launches, 1);
      EXPECT_EQ(after->kernel_launches + after->library_calls,
                before->kernel_launches + before->library_calls);
      EXPECT_EQ(after->allocations, before->allocations);
      EXPECT_EQ(after->bytes_to_device - before->bytes_to_device, 8 * 64 * 4);
    }
  }
  if (const auto at_last = cuda_sim::ReadCounters())
    EXPECT_EQ(at_last->live_allocations, at_first.value().live_allocations);
}

TEST_F(GpuLibraryTest, ABatchThatDoesNotFitLeavesTheInstanceUsable) {
  const Value row = Reshape(x, {1, -1});
  const Value table = Sin(SwapAxes(row) * row);
  Unwrap(CompileLibrary(
      graph, path,
      {.fetches = {Max(MatMul(table, table))}, .batch_sizes = {1, 8192}, .device = Device::kCuda}));
  CompiledModel model = Unwrap(CompiledModel::Open(path, {}));
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(Matches(Unwrap(Call(model, {{"x", Tensor::Zeros(kF32, {1, 64})}}))[0], 0.0F));
    EXPECT_TRUE(FailsWith(Call(model, {{"x", Tensor::Zeros(kF32, {8192, 64})}}), "out-of-memory",
                          "smaller batch"));
  }
}

TEST_F(GpuLibraryTest, StaysOnItsDeviceAndItsArchitecture) {
  LibraryOptions options = {.fetches = {x + 1}, .batch_sizes = {1}, .device = Device::kCuda};
  Unwrap(CompileLibrary(graph, path, options));
  EXPECT_TRUE(FailsWith(CompiledModel::Open(path, {.device = Device::kCpu}), "invalid-argument",
                        "compiled for `cuda`"));
  EXPECT_TRUE(FailsWith(CompiledModel::Open(path, {.rounding = Rounding::kTf32}),
                        "invalid-argument", "--tf32"));
  options.allow_tf32 = true;
  const std::string architecture = Unwrap(CompileLibrary(graph, path, options)).architecture;
  EXPECT_TRUE(Unwrap(DescribeLibrary(path)).allow_tf32);
  options.cpu = architecture == "x86-64" ? "aarch64" : "x86-64";
  EXPECT_TRUE(FailsWith(CompileLibrary(graph, path, options), "unsupported-cpu", architecture));
}

}  // namespace
}  // namespace sluice
