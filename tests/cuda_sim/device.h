#pragma once

#include <cuda.h>

#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/cuda_sim/counters.h"
#include "tests/cuda_sim/fault.h"
#include "tests/cuda_sim/graph.h"
#include "tests/cuda_sim/memory.h"

// The state that the driver and the libraries share.
namespace cuda_sim {

uint64_t NewId();

// An opaque handle that is like no other before it.
template <typename Handle>
Handle NewHandle() {
  return std::bit_cast<Handle>(NewId() << 4);
}

// The live objects behind one type of handle.
template <typename Handle, typename T>
class Handles {
 public:
  explicit Handles(const char* noun) : noun_(noun) {}

  Handle Add(T object) {
    auto handle = NewHandle<Handle>();
    objects_->emplace(handle, std::move(object));
    return handle;
  }

  T& operator[](Handle handle) {
    auto found = objects_->find(handle);
    if (found == objects_->end()) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "the ", noun_, " has been destroyed, or was never created");
    }
    return found->second;
  }

  void Remove(Handle handle) {
    (*this)[handle];
    objects_->erase(handle);
  }

  std::map<Handle, T>& all() { return *objects_; }

 private:
  const char* noun_;
  // Never destroyed, as the program's own static destructors may still call.
  std::map<Handle, T>* objects_ = new std::map<Handle, T>;
};

struct Capture {
  uint64_t id = 0;
  CUgraph graph = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread;
  bool invalidated = false;
  std::map<CUgraphNode, size_t> nodes;
  std::vector<CUgraphNode> frontier;  // What the next node will depend on.
};

struct Stream {
  bool blocking = true;  // Whether it takes turns with the default stream.
  std::deque<Work> pending;
  bool is_stuck = false;  // It waits for a rank that has died.
  std::unique_ptr<Capture> capture;
};

// From the environment, when asked for, so that a test can change them.
int DriverVersion();
int DeviceCount();
int ComputeCapability();  // 80 for 8.0.
int64_t MemoryBytes();
bool FindsRaces();
bool SpoilsCaptures();
bool RefusesProducts();
bool FailsProducts();
bool LosesRank();
int64_t EdgeToDrop();  // From 1, or else 0.

struct Device {
  // Needs `cuInit`.
  void RequireInitialized() const;
  // Needs a current context too, in which no work has failed.
  void RequireContext() const;
  // Fails, and spoils the capture, if one forbids this thread to do `what`.
  void RequireNoCapture(std::string_view what);
  // Likewise, if this stream is being captured in any mode.
  static void RequireNotCaptured(Stream& stream, std::string_view what);

  // The number of the device whose context is current.
  int Current() const;
  Stream& StreamOf(CUstream handle);
  // Captures or queues the work. Returns whether it was queued.
  bool Submit(CUstream handle, Work work);
  // Runs queued work. The first failure is reported, and sticks to the context.
  void Drain(Stream& stream);
  void DrainAll();

  std::mutex mutex;
  bool initialized = false;
  int context_references = 0;
  CUresult failure = CUDA_SUCCESS;
  std::vector<CUcontext> contexts;  // By the devices' numbers.
  Memory memory;
  Counters counters;
  Stream default_stream;
  Handles<CUstream, Stream> streams{"stream"};
  Handles<CUgraph, Graph> graphs{"graph"};
};

Device& TheDevice();

// A real library's static objects go before those that the program made before it loaded it.
void AbortIfExiting(const char* name);

// The contexts that a thread has pushed. With no destructor, it outlasts the thread's other
// objects.
struct ContextStack {
  std::array<CUcontext, 64> contexts;
  size_t depth;
};

ContextStack& Contexts();

// The body of an entry point: runs with the device locked, and prints and returns any fault.
CUresult CallWithoutContext(const char* name, const std::function<void(Device&)>& body);
CUresult Call(const char* name, const std::function<void(Device&)>& body);

}  // namespace cuda_sim
