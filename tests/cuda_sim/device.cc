#include "tests/cuda_sim/device.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace cuda_sim {
namespace {

int64_t Setting(const char* name, int64_t fallback) {
  const char* set = std::getenv(name);
  if (!set || !*set) return fallback;
  std::string_view text = set;
  int64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  Require(error == std::errc() && end == text.end() && value >= 0, name, " is `", text,
          "`, which is not a whole number");
  return value;
}

void Report(std::string_view where, const Fault& fault) {
  // A failure that sticks was described when it happened.
  if (*fault.what())
    std::fputs(Join("cuda-sim: ", where, ": ", fault.what(), "\n").c_str(), stderr);
}

// The device's arithmetic does not depend on the host thread's rounding or flushing.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

std::atomic<bool> is_exiting = false;

[[maybe_unused]] const int kExitWatch = std::atexit([] { is_exiting = true; });

}  // namespace

uint64_t NewId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

int DriverVersion() { return Setting("CUDA_SIM_DRIVER_VERSION", CUDA_VERSION); }
int DeviceCount() { return Setting("CUDA_SIM_DEVICE_COUNT", 1); }
int ComputeCapability() { return Setting("CUDA_SIM_COMPUTE_CAPABILITY", 80); }
int64_t MemoryBytes() { return Setting("CUDA_SIM_MEMORY_BYTES", int64_t{8} << 30); }
bool FindsRaces() { return Setting("CUDA_SIM_FIND_RACES", 1) != 0; }
bool SpoilsCaptures() { return Setting("CUDA_SIM_SPOIL_CAPTURES", 0) != 0; }
bool RefusesProducts() { return Setting("CUDA_SIM_REFUSE_PRODUCTS", 0) != 0; }
bool FailsProducts() { return Setting("CUDA_SIM_FAIL_PRODUCTS", 0) != 0; }
bool LosesRank() { return Setting("CUDA_SIM_LOSE_RANK", 0) != 0; }
int64_t EdgeToDrop() { return Setting("CUDA_SIM_DROP_EDGE", 0); }

int Device::Current() const {
  return std::ranges::find(contexts, Contexts().contexts.at(Contexts().depth - 1)) -
         contexts.begin();
}

void Device::RequireInitialized() const {
  if (is_exiting) Fail(CUDA_ERROR_DEINITIALIZED);
  if (!initialized) Fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

void Device::RequireContext() const {
  RequireInitialized();
  if (Contexts().depth == 0) Fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  if (context_references == 0) {
    Fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been released");
  }
  if (failure != CUDA_SUCCESS) Fail(failure);
}

void Device::RequireNotCaptured(Stream& stream, std::string_view what) {
  if (!stream.capture) return;
  stream.capture->invalidated = true;
  Fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, what, " is illegal during capture");
}

void Device::RequireNoCapture(std::string_view what) {
  for (auto& [handle, stream] : streams.all()) {
    const Capture* capture = stream.capture.get();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        capture->thread == std::this_thread::get_id()) {
      RequireNotCaptured(stream, what);
    }
  }
}

Stream& Device::StreamOf(CUstream handle) { return handle ? streams[handle] : default_stream; }

bool Device::Submit(CUstream handle, Work work) {
  Stream& stream = StreamOf(handle);
  if (Capture* capture = stream.capture.get()) {
    if (capture->invalidated) {
      Fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled this capture");
    }
    Graph& graph = graphs[capture->graph];
    Graph::Node node{std::move(work)};
    for (CUgraphNode before : capture->frontier)
      node.dependencies.push_back(capture->nodes[before]);
    capture->frontier = {NewHandle<CUgraphNode>()};
    capture->nodes[capture->frontier[0]] = graph.nodes.size();
    graph.nodes.push_back(std::move(node));
    return false;
  }
  if (!handle) {
    for (auto& [other_handle, other] : streams.all()) {
      if (!other.blocking) continue;
      RequireNotCaptured(other, "using the default stream");
      Drain(other);
    }
  } else if (stream.blocking) {
    Drain(default_stream);
  }
  stream.pending.push_back(std::move(work));
  return true;
}

void Device::Drain(Stream& stream) {
  Require(!stream.is_stuck, "this would wait for ever, for a rank that has died");
  DefaultFloatEnvironment environment;
  for (; !stream.pending.empty() && failure == CUDA_SUCCESS; stream.pending.pop_front()) {
    try {
      stream.pending.front().run();
    } catch (const Fault& fault) {
      Report(stream.pending.front().name, fault);
      // The device is none the worse for a race between a graph's nodes.
      if (fault.code == kGraphRace) {
        stream.pending.clear();
        Fail(fault.code);
      }
      failure = fault.code;
    }
  }
  if (failure != CUDA_SUCCESS) Fail(failure);
}

void Device::DrainAll() {
  Drain(default_stream);
  for (auto& [handle, stream] : streams.all()) Drain(stream);
}

Device& TheDevice() {
  static auto* device = new Device;
  return *device;
}

void AbortIfExiting(const char* name) {
  if (!is_exiting) return;
  std::fputs(Join("cuda-sim: ", name, ": the library has been torn down\n").c_str(), stderr);
  std::abort();
}

ContextStack& Contexts() {
  thread_local ContextStack stack;
  return stack;
}

CUresult CallWithoutContext(const char* name, const std::function<void(Device&)>& body) {
  Device& device = TheDevice();
  std::scoped_lock lock(device.mutex);
  try {
    body(device);
    return CUDA_SUCCESS;
  } catch (const Fault& fault) {
    Report(name, fault);
    return fault.code;
  }
}

CUresult Call(const char* name, const std::function<void(Device&)>& body) {
  return CallWithoutContext(name, [&](Device& device) {
    device.RequireContext();
    body(device);
  });
}

}  // namespace cuda_sim
