#include "executor/cuda/launcher.h"

#include <utility>

#include "executor/cuda/hazards.h"

namespace sluice::cuda {
namespace {

// A capture fails by chance if another thread waits for the whole device, and every time if a
// library does what cannot be captured.
constexpr int kMaxFailedCaptures = 8;

}  // namespace

void Launcher::Launch() {
  SetTimed(false);
  Submit();
}

// In a graph, the time that the host takes to make a call does not count.
void Launcher::Time(Listener& listener) {
  SetTimed(true);
  Submit();
  driver_.synchronize(place_.stream);
  for (size_t i = 0; i < batch_.works.size(); ++i) {
    float milliseconds = 0;
    driver_.elapsed_time(&milliseconds, state_.events[i], state_.events[i + 1]);
    if (batch_.works[i].launch >= 0)
      listener.LaunchDone(batch_.works[i].launch, milliseconds / 1e3);
  }
}

void Launcher::SetTimed(bool is_timed) {
  const size_t events = is_timed ? batch_.works.size() + 1 : 0;
  if (state_.events.size() == events) return;
  if (state_.graph != nullptr) driver_.destroy_instance(std::exchange(state_.graph, nullptr));
  state_.events.clear();
  while (state_.events.size() < events)
    driver_.create_event(state_.events.emplace_back(driver_.destroy_event).out(), 0);
}

void Launcher::Submit() {
  if (std::exchange(state_.has_run, true) && place_.uses_graphs && state_.graph == nullptr &&
      state_.failed_captures < kMaxFailedCaptures)
    Capture();
  if (state_.graph != nullptr) return driver_.launch_graph(state_.graph, place_.stream);
  EnqueueInOrder(/*event_flags=*/0);
}

// If it fails, the batch runs without a graph, and a real fault shows there.
void Launcher::Capture() {
  const std::scoped_lock lock(place_.gpu.capture_mutex());
  ++state_.failed_captures;
  if (driver_.begin_capture.Try(place_.stream, Driver::kRelaxedCapture) != 0) return;
  Owned<Driver> graph(driver_.destroy_graph);
  try {
    state_.events.empty() ? EnqueueSideBySide() : EnqueueInOrder(Driver::kEventInGraph);
  } catch (...) {
    driver_.end_capture.Try(place_.stream, graph.out());
    return;
  }
  Handle instance = nullptr;
  if (driver_.end_capture.Try(place_.stream, graph.out()) != 0 ||
      driver_.instantiate.Try(&instance, graph, 0) != 0)
    return;
  state_.graph = instance;
  state_.failed_captures = 0;
}

std::pair<Address, int64_t> Launcher::WorkspaceOf(const Work& work, const Cursor& cursor) const {
  const LibraryCall* call = layout_.CallOf(work);
  const int64_t bytes = call != nullptr ? Aligned(call->workspace_bytes()) : 0;
  const int64_t start = cursor.workspace + bytes <= layout_.workspace_bytes ? cursor.workspace : 0;
  return {place_.arena.address() + layout_.workspace_offset + start, bytes};
}

void Launcher::Enqueue(const Work& work, Cursor& cursor) try {
  if (std::holds_alternative<Test>(work.what)) {
    for (const Range& operand : work.inputs) {
      const int64_t bytes = layout_.BoundOf(operand.bytes);
      if (bytes > 0) driver_.download(cursor.mailbox, layout_.At(operand), bytes, place_.stream);
      cursor.mailbox += bytes;
    }
    return;
  }
  std::vector<Address> operands;
  for (const Range& input : work.inputs) operands.push_back(layout_.At(input));
  for (const Range& output : work.outputs) operands.push_back(layout_.At(output));
  if (const LibraryCall* call = layout_.CallOf(work)) {
    const auto [workspace, bytes] = WorkspaceOf(work, cursor);
    call->Enqueue(operands, bytes > 0 ? workspace : 0);
    cursor.workspace =
        static_cast<int64_t>(workspace - place_.arena.address()) - layout_.workspace_offset + bytes;
    return;
  }
  const auto& [module, blocks, first_word] = std::get<KernelCall>(work.what);
  if (first_word >= 0) operands.push_back(place_.arena.address() + (first_word * sizeof(int64_t)));
  modules_[module]->Launch(std::clamp<int64_t>(layout_.BoundOf(blocks), 1, INT32_MAX), operands,
                           place_.stream);
} catch (const Failure& failure) {
  throw layout_.Blamed(failure, work);
}

void Launcher::EnqueueInOrder(unsigned event_flags) {
  Cursor cursor = Start();
  for (size_t i = 0; i <= batch_.works.size(); ++i) {
    if (!state_.events.empty()) driver_.record_event(state_.events[i], place_.stream, event_flags);
    if (i < batch_.works.size()) Enqueue(batch_.works[i], cursor);
  }
}

// On one stream, each work would follow the one before. Here it is told what it has to follow. An
// open tensor starts its buffer, so works that clash at some sizes clash at all.
void Launcher::EnqueueSideBySide() {
  Hazards hazards;
  std::vector<std::vector<Handle>> last_nodes;
  const auto is_kernel = [](const Work& work) {
    return std::holds_alternative<KernelCall>(work.what);
  };
  // A library that joins streams of its own leaves earlier nodes among its last, so some may
  // repeat.
  const auto nodes_of = [&](const auto& works, bool waits_itself) {
    Predecessors nodes;
    for (const size_t work : works) {
      for (Handle node : last_nodes[work])
        nodes[node] = waits_itself && is_kernel(batch_.works[work]);
    }
    return nodes;
  };
  Cursor cursor = Start();
  for (const Work& work : batch_.works) {
    const auto [workspace, workspace_bytes] = WorkspaceOf(work, cursor);
    std::vector<Hazards::Access> accesses = {{workspace, workspace + workspace_bytes, true}};
    const auto note = [&](const Range& range, bool writes) {
      const Address start = layout_.At(range);
      accesses.push_back({start, start + layout_.ExactlyOf(range.bytes), writes});
    };
    for (const Range& input : work.inputs) note(input, false);
    for (const Range& output : work.outputs) note(output, true);
    Follow(nodes_of(hazards.Add(accesses), place_.gpu.launches_early() && is_kernel(work)));
    Enqueue(work, cursor);

    int status = 0;
    const Handle* nodes = nullptr;
    size_t count = 0;
    const void* edges = nullptr;
    driver_.get_capture(place_.stream, &status, nullptr, nullptr, &nodes, &edges, &count);
    last_nodes.emplace_back(nodes, nodes + count);
  }
  // A capture ends well only if the stream has come after all of it.
  Follow(nodes_of(hazards.Last(), /*waits_itself=*/false));
}

void Launcher::Follow(const Predecessors& predecessors) const {
  std::vector<Handle> nodes;
  std::vector<Driver::Edge> edges;
  for (const auto& [node, is_early] : predecessors) {
    nodes.push_back(node);
    edges.push_back(is_early ? Driver::kProgrammaticEdge : Driver::Edge());
  }
  driver_.set_dependencies(place_.stream, nodes.data(), edges.data(), nodes.size(),
                           Driver::kSetDependencies);
}

}  // namespace sluice::cuda
