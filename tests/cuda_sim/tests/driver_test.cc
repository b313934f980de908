// Memory, streams, graphs and set-up.

#include <array>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "tests/cuda_sim/tests/device_test.h"

namespace cuda_sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;
constexpr const char* kIncrement = "ld.b32 %r0, [%word]; add.s32 %r0, %r0, 1; st.b32 [%word], %r0;";

class DriverTest : public SimulatorTest {
 protected:
  static int* Pin(size_t count) {
    void* pinned = nullptr;
    EXPECT_EQ(API(cuMemHostAlloc)(&pinned, count * sizeof(int), 0), CUDA_SUCCESS);
    return static_cast<int*>(pinned);
  }

  void Begin() { OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL); }

  CUgraphExec End() {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    EXPECT_EQ(API(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
    EXPECT_EQ(API(cuGraphInstantiateWithFlags)(&executable, graph, 0), CUDA_SUCCESS);
    EXPECT_EQ(API(cuGraphDestroy)(graph), CUDA_SUCCESS);
    return executable;
  }

  CUgraphNode LastNode() {
    CUstreamCaptureStatus status{};
    const CUgraphNode* nodes = nullptr;
    size_t count = 0;
    EXPECT_EQ(
        API(cuStreamGetCaptureInfo)(stream, &status, nullptr, nullptr, &nodes, nullptr, &count),
        CUDA_SUCCESS);
    return count == 1 ? nodes[0] : nullptr;
  }

  void After(std::vector<CUgraphNode> nodes) {
    OK(cuStreamUpdateCaptureDependencies, stream, nodes.data(), nullptr, nodes.size(),
       CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  }
};

TEST_F(DriverTest, HostAndDevicePointersDoNotMix) {
  CUdeviceptr device = Allocate(4);
  int host = 0;
  auto host_address = reinterpret_cast<CUdeviceptr>(&host);
  EXPECT_FAULT(API(cuMemcpyHtoDAsync)(host_address, &host, 4, stream), kInvalid, "a host pointer");
  EXPECT_FAULT(API(cuMemcpyDtoHAsync)(Pointer(device), device, 4, stream), kInvalid,
               "a device pointer used as a host pointer");
  EXPECT_DEATH(*static_cast<volatile int*>(Pointer(device)) = 1, "");

  ASSERT_EQ(Load(Kernel(kIncrement)), CUDA_SUCCESS);
  ASSERT_EQ(Launch(host_address), CUDA_SUCCESS);
  EXPECT_FAULT(Synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "a host pointer");
  // The failure sticks.
  EXPECT_EQ(Synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(API(cuMemAlloc)(&device, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(DriverTest, CopiesAreChecked) {
  CUdeviceptr device = Allocate(8);
  EXPECT_FAULT(API(cuMemsetD8Async)(device + 4, 0, 5, stream), kInvalid, "out of bounds");
  EXPECT_FAULT(API(cuMemcpyDtoHAsync)(Pin(1), device, 8, stream), kInvalid, "out of bounds");
  EXPECT_FAULT(API(cuMemcpyDtoDAsync)(device, device + 2, 4, stream), kInvalid, "overlap");
  EXPECT_FAULT(API(cuMemFree)(device + 4), kInvalid, "not the start");
  OK(cuMemFree, device);
  EXPECT_FAULT(API(cuMemsetD8Async)(device, 0, 1, stream), kInvalid, "has been freed");
  EXPECT_FAULT(API(cuMemFree)(device), kInvalid, "freed already");
}

TEST_F(DriverTest, FreshMemoryHoldsGarbage) {
  EXPECT_TRUE(std::isnan(Download<float>(Allocate(4), 1)[0]));
  EXPECT_TRUE(std::isnan(Download<double>(Allocate(8), 1)[0]));
}

TEST_F(DriverTest, WorkWaitsForASynchronisation) {
  CUdeviceptr device = Allocate(8);
  int* pinned = Pin(3);
  int pageable = 1;
  pinned[0] = 1;
  pinned[1] = 0;
  OK(cuMemcpyHtoDAsync, device, pinned, 4, stream);
  OK(cuMemcpyHtoDAsync, device + 4, &pageable, 4, stream);
  OK(cuMemcpyDtoHAsync, pinned + 1, device, 8, stream);
  ASSERT_EQ(Load(Kernel(kIncrement)), CUDA_SUCCESS);
  ASSERT_EQ(Launch(reinterpret_cast<CUdeviceptr>(pinned)), CUDA_SUCCESS);
  pinned[0] = pageable = 5;
  EXPECT_EQ(pinned[1], 0);
  ASSERT_EQ(Synchronize(), CUDA_SUCCESS);
  EXPECT_THAT(std::vector(pinned, pinned + 3), ElementsAre(6, 5, 1));
}

TEST_F(DriverTest, EventsHaveATimeOnceReached) {
  CUevent event = nullptr;
  float elapsed = -1;
  OK(cuEventCreate, &event, 0);
  OK(cuEventRecordWithFlags, event, stream, 0);
  EXPECT_FAULT(API(cuEventElapsedTime)(&elapsed, event, event), CUDA_ERROR_NOT_READY, "waited");
  ASSERT_EQ(Synchronize(), CUDA_SUCCESS);
  OK(cuEventElapsedTime, &elapsed, event, event);
  EXPECT_EQ(elapsed, 0);
}

TEST_F(DriverTest, AMissingDependencyShows) {
  for (bool depends : {true, false}) {
    CUdeviceptr words = Upload<int>({0, 7});
    Begin();
    OK(cuMemsetD8Async, words, 1, 1, stream);
    CUgraphNode first = LastNode();
    After(depends ? std::vector{first} : std::vector<CUgraphNode>());
    OK(cuMemcpyDtoDAsync, words + 4, words, 4, stream);
    OK(cuGraphLaunch, End(), stream);
    EXPECT_THAT(Download<int>(words, 2), ElementsAre(1, depends ? 1 : 0));
  }
}

TEST_F(DriverTest, GraphsOutliveNeitherMemoryNorModules) {
  for (bool frees : {true, false}) {
    Reset();
    CUdeviceptr word = Allocate(4);
    ASSERT_EQ(Load(Kernel(kIncrement)), CUDA_SUCCESS);
    Begin();
    ASSERT_EQ(Launch(word), CUDA_SUCCESS);
    CUgraphExec graph = End();
    ASSERT_EQ(frees ? API(cuMemFree)(word) : API(cuModuleUnload)(module), CUDA_SUCCESS);
    OK(cuGraphLaunch, graph, stream);
    EXPECT_FAULT(Synchronize(), frees ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_INVALID_HANDLE,
                 frees ? "has been freed" : "module has been destroyed");
  }
}

TEST_F(DriverTest, SomeCallsAreIllegalDuringCapture) {
  CUdeviceptr device = Allocate(4);
  CUdeviceptr other = 0;
  int pageable = 0;
  std::vector<std::function<CUresult()>> calls = {
      [&] { return Synchronize(); },
      [&] { return API(cuMemAlloc)(&other, 4); },
      [&] { return API(cuMemFree)(device); },
      [&] { return Load(Kernel("")); },
      [&] { return API(cuMemcpyHtoDAsync)(device, &pageable, 4, stream); },
      [&] { return API(cuMemcpyDtoHAsync)(&pageable, device, 4, stream); },
  };
  for (const auto& call : calls) {
    Begin();
    EXPECT_FAULT(call(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "illegal during capture");
    CUgraph graph = nullptr;
    EXPECT_FAULT(API(cuStreamEndCapture)(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                 "spoiled");
  }
}

TEST_F(DriverTest, ContextsAndCapturesBelongToThreads) {
  Begin();
  std::thread([&] {
    CUdeviceptr address = 0;
    EXPECT_FAULT(API(cuMemAlloc)(&address, 4), CUDA_ERROR_INVALID_CONTEXT, "no current context");
    OK(cuCtxPushCurrent, context);
    OK(cuMemAlloc, &address, 4);
  }).join();
  EXPECT_NE(End(), nullptr);
}

TEST_F(DriverTest, CountsWhatItIsAsked) {
  Counters before = ReadCounters().value();
  CUdeviceptr words = Upload<int>({0, 0, 0});
  ASSERT_EQ(Load(Kernel(kIncrement)), CUDA_SUCCESS);
  ASSERT_EQ(Launch(words), CUDA_SUCCESS);
  Begin();
  ASSERT_EQ(Launch(words), CUDA_SUCCESS);
  CUgraphExec graph = End();
  OK(cuGraphLaunch, graph, stream);
  OK(cuGraphLaunch, graph, stream);
  EXPECT_THAT(Download<int>(words, 1), ElementsAre(3));

  Counters after = ReadCounters().value();
  auto added = [&](int64_t Counters::* counter) { return after.*counter - before.*counter; };
  EXPECT_EQ(added(&Counters::kernel_launches), 1);
  EXPECT_EQ(added(&Counters::graph_instantiations), 1);
  EXPECT_EQ(added(&Counters::graph_launches), 2);
  EXPECT_EQ(added(&Counters::synchronizations), 2);
  EXPECT_EQ(added(&Counters::bytes_to_device), 12);
  EXPECT_EQ(added(&Counters::bytes_to_host), 4);
  EXPECT_EQ(after.live_allocations, 1);
  EXPECT_EQ(after.live_device_bytes, 12);
}

TEST_F(DriverTest, FillsTheErrorLog) {
  std::array<char, 100> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), Pointer(log.size())};
  EXPECT_FAULT(
      API(cuModuleLoadDataEx)(&module, Kernel("frob;").c_str(), 2, options.data(), values.data()),
      CUDA_ERROR_INVALID_PTX, "`frob`");
  EXPECT_THAT(log.data(), HasSubstr("`frob`"));
}

class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

TEST_F(DriverTest, TheEnvironmentDescribesTheMachine) {
  {
    Setting none("CUDA_SIM_DEVICE_COUNT", "0");
    EXPECT_EQ(API(cuInit)(0), CUDA_ERROR_NO_DEVICE);
  }
  {
    Setting old("CUDA_SIM_DRIVER_VERSION", "11080");
    int version = 0;
    OK(cuDriverGetVersion, &version);
    EXPECT_EQ(version, 11080);
    EXPECT_FAULT(Load(Kernel("")), CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "newer than the driver");
  }
  {
    Setting turing("CUDA_SIM_COMPUTE_CAPABILITY", "75");
    int minor = 0;
    OK(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
    EXPECT_EQ(minor, 5);
    EXPECT_FAULT(Load(Kernel("")), CUDA_ERROR_INVALID_PTX, "newer than the device");
  }
  {
    Setting misspelt("CUDA_SIM_DEVICE_COUNT", "two");
    EXPECT_FAULT(API(cuInit)(0), kInvalid, "not a whole number");
  }
  Setting small("CUDA_SIM_MEMORY_BYTES", "1000");
  CUdeviceptr address = Allocate(600);
  size_t available = 0;
  size_t total = 0;
  OK(cuMemGetInfo, &available, &total);
  EXPECT_EQ(available, 400);
  EXPECT_EQ(API(cuMemAlloc)(&address, 600), CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace
}  // namespace cuda_sim
