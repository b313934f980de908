#pragma once

#include <memory>
#include <span>

#include "executor/cuda/layout.h"
#include "executor/cuda/listener.h"

namespace sluice::cuda {

// Puts one batch on the stream: call by call, or as a CUDA graph.
class Launcher {
 public:
  Launcher(const Batch& batch, Layout& layout, Workplace& place,
           std::span<const std::shared_ptr<const Module>> modules)
      : batch_(batch), layout_(layout), place_(place), modules_(modules) {}

  void Launch();
  // Runs its works one after another, waits for them, and tells the listener their times.
  void Time(Listener& listener);

 private:
  // How far the works have got through the batch's mailbox and the ring of workspaces.
  struct Cursor {
    std::byte* mailbox;
    int64_t workspace = 0;
  };

  // Nodes of the graph, each with whether the next may be launched before it has ended.
  using Predecessors = std::map<Handle, bool>;

  Cursor Start() const { return {place_.mailboxes.pinned() + state_.mailbox}; }
  // The address and the bytes of the work's workspace. It is empty unless a library needs one.
  std::pair<Address, int64_t> WorkspaceOf(const Work& work, const Cursor& cursor) const;
  void Enqueue(const Work& work, Cursor& cursor);
  void EnqueueInOrder(unsigned event_flags);
  void EnqueueSideBySide();
  void Follow(const Predecessors& predecessors) const;
  void Submit();
  void Capture();
  void SetTimed(bool is_timed);

  const Driver& driver_ = Driver::Get();
  const Batch& batch_;
  Layout& layout_;
  Layout::BatchState& state_ = layout_.StateOf(batch_);
  Workplace& place_;
  std::span<const std::shared_ptr<const Module>> modules_;
};

}  // namespace sluice::cuda
