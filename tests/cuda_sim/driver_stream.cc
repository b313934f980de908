// The driver's entry points for streams, events and graphs.

#include <cuda.h>

#include <chrono>
#include <optional>
#include <set>
#include <span>

#include "tests/cuda_sim/device.h"

namespace cuda_sim {
namespace {

struct Event {
  bool timed = true;
  CUstream stream = nullptr;
  // Of the latest record: null before the first, and empty until the stream reaches it.
  std::shared_ptr<std::optional<std::chrono::steady_clock::time_point>> time;
};

Handles<CUevent, Event> events("event");
Handles<CUgraphExec, std::shared_ptr<GraphInstance>> executables("executable graph");

Capture& CaptureOf(Device& device, CUstream stream) {
  Capture* capture = device.StreamOf(stream).capture.get();
  if (!capture) Fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  return *capture;
}

void Synchronize(Device& device, CUstream handle) {
  Stream& stream = device.StreamOf(handle);
  Device::RequireNotCaptured(stream, "synchronising");
  device.RequireNoCapture("synchronising");
  ++device.counters.synchronizations;
  device.Drain(stream);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return Call(__func__, [&](Device& device) {
    *stream = device.streams.Add({.blocking = !(flags & CU_STREAM_NON_BLOCKING)});
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return Call(__func__, [&](Device& device) {
    device.Drain(device.streams[stream]);
    device.streams.Remove(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Call(__func__, [&](Device& device) { Synchronize(device, stream); });
}

CUresult cuCtxSynchronize() {
  return Call(__func__, [&](Device& device) { device.DrainAll(); });
}

CUresult cuStreamQuery(CUstream stream) {
  return Call(__func__, [&](Device& device) {
    if (device.StreamOf(stream).is_stuck) Fail(CUDA_ERROR_NOT_READY);
    device.Drain(device.StreamOf(stream));
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return Call(__func__,
              [&](Device&) { *event = events.Add({.timed = !(flags & CU_EVENT_DISABLE_TIMING)}); });
}

CUresult cuEventDestroy(CUevent event) {
  return Call(__func__, [&](Device&) { events.Remove(event); });
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags) {
  return Call(__func__, [&](Device& device) {
    Event& event = events[handle];
    event.time = nullptr;
    // In a capture an event only marks a dependency, and has no time, unless it is made a node.
    const bool is_captured = device.StreamOf(stream).capture != nullptr;
    if (flags == CU_EVENT_RECORD_EXTERNAL) CaptureOf(device, stream);
    if (is_captured && flags != CU_EVENT_RECORD_EXTERNAL) return;
    event.stream = stream;
    event.time = std::make_shared<decltype(event.time)::element_type>();
    device.Submit(stream,
                  {"an event", [time = event.time] { *time = std::chrono::steady_clock::now(); }});
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return Call(__func__, [&](Device& device) {
    const Event& event = events[handle];
    if (event.time && !*event.time) Synchronize(device, event.stream);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return Call(__func__, [&](Device&) {
    auto time_of = [](const Event& event) {
      if (!event.timed || !event.time) Fail(CUDA_ERROR_INVALID_HANDLE, "an event has no time");
      if (!*event.time) Fail(CUDA_ERROR_NOT_READY, "nothing has waited for an event's stream");
      return event.time->value();
    };
    auto elapsed = time_of(events[end]) - time_of(events[start]);
    *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return Call(__func__, [&](Device& device) {
    if (!handle)
      Fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
    Stream& stream = device.streams[handle];
    if (stream.capture) Fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    stream.capture = std::make_unique<Capture>(Capture{
        NewId(), device.graphs.Add({}), mode, std::this_thread::get_id(), SpoilsCaptures()});
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return Call(__func__, [&](Device& device) {
    *graph = nullptr;
    Capture capture = CaptureOf(device, stream);
    if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        capture.thread != std::this_thread::get_id()) {
      Fail(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    }
    device.streams[stream].capture.reset();
    if (capture.invalidated) {
      device.graphs.Remove(capture.graph);
      Fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled this capture");
    }
    *graph = capture.graph;
  });
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** dependencies,
                                const CUgraphEdgeData** edges, size_t* count) {
  return Call(__func__, [&](Device& device) {
    if (edges) *edges = nullptr;  // Every edge here is of the default kind.
    const Capture* capture = device.StreamOf(stream).capture.get();
    *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
    if (!capture || capture->invalidated) return;
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id) *id = capture->id;
    if (graph) *graph = capture->graph;
    if (dependencies) *dependencies = capture->frontier.data();
    if (count) *count = capture->frontier.size();
  });
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* dependencies,
                                           const CUgraphEdgeData* edges, size_t count,
                                           unsigned flags) {
  return Call(__func__, [&](Device& device) {
    // Nothing overlaps here, so a programmatic edge is like any other.
    for (const CUgraphEdgeData& edge : std::span(edges, edges ? count : 0)) {
      const bool is_early = edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
      Require(edge.from_port == (is_early ? CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC : 0) &&
                  edge.to_port == 0 && (!is_early || ComputeCapability() >= 90),
              "this kind of edge is not supported");
    }
    Capture& capture = CaptureOf(device, stream);
    std::set<CUgraphNode> frontier(dependencies, dependencies + count);
    for (CUgraphNode node : frontier) {
      Require(capture.nodes.contains(node), "a dependency is not a node of this capture");
    }
    if (flags != CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
      frontier.insert(capture.frontier.begin(), capture.frontier.end());
    }
    capture.frontier.assign(frontier.begin(), frontier.end());
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {  // NOLINT(google-runtime-int)
  return Call(__func__, [&](Device& device) {
    auto instance = std::make_shared<GraphInstance>(device.graphs[graph], EdgeToDrop());
    device.counters.graph_edges += instance->edges();
    *executable = executables.Add(std::move(instance));
    ++device.counters.graph_instantiations;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return Call(__func__, [&](Device& device) {
    Device::RequireNotCaptured(device.StreamOf(stream), "launching a graph");
    auto run = [&device, instance = executables[executable]] {
      instance->Run(device.memory, FindsRaces());
    };
    device.Submit(stream, {"a graph", run});
    ++device.counters.graph_launches;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return Call(__func__, [&](Device&) { executables.Remove(executable); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return Call(__func__, [&](Device& device) { device.graphs.Remove(graph); });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
