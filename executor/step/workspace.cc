#include "executor/step/workspace.h"

namespace sluice::support {
namespace {

// Far beyond any memory, and far from overflowing.
constexpr int64_t kMostArenaBytes = int64_t{1} << 60;

int64_t InWholeLines(int64_t bytes) {
  return (Min(bytes, kMostArenaBytes) + kCacheLine - 1) / kCacheLine * kCacheLine;
}

struct HostWithTapes : Host {
  Tape* tapes;
};

Tape& TapeOf(const Host* host, int64_t tape) {
  return static_cast<const HostWithTapes*>(host)->tapes[tape];
}

}  // namespace

bool Workspace::Start(const Needs& needs, const int64_t* sizes) {
  int64_t bytes = InWholeLines(needs.arena_bytes);
  for (const int64_t entry : needs.open_buffers)
    bytes = Min(bytes + InWholeLines(sizes[entry]), kMostArenaBytes);
  if (arena_.size() < bytes) {
    const bool has_room = needs.open_buffers.size > 0 && arena_.Reset(kRoomToGrow * bytes);
    if (!has_room && !arena_.Reset(bytes)) return false;
  }
  arena_bytes_ = bytes;
  used_bytes_ = Max(used_bytes_, bytes);
  if (buffers_.size() < needs.buffers && !buffers_.Reset(needs.buffers)) return false;
  if (tapes_.size() < needs.tapes) {
    DestroyTapes();
    if (!tapes_.Construct(needs.tapes)) return false;
  }
  count_ = 0;
  Add(arena());
  return true;
}

void Workspace::AddOpenBuffers(const Needs& needs, const int64_t* sizes) {
  int64_t offset = InWholeLines(needs.arena_bytes);
  for (const int64_t entry : needs.open_buffers) {
    Add(arena() + offset);
    offset += InWholeLines(sizes[entry]);
  }
}

int64_t Workspace::Run(StepFunction step, const Host& host) {
  HostWithTapes whole = {host, tapes_.begin()};
  whole.buffers = buffers_.begin();
  whole.record = [](const Host* self, int64_t tape, int64_t index, const void* from,
                    int64_t bytes) -> uint8_t {
    return TapeOf(self, tape).Record(index, from, bytes) ? 1 : 0;
  };
  whole.recall = [](const Host* self, int64_t tape, int64_t index, void* to, int64_t bytes) {
    TapeOf(self, tape).Recall(index, to, bytes);
  };
  return step(&whole);
}

bool Workspace::Trim(int64_t kept_bytes) {
  bool has_freed = arena_.size() > Max(kept_bytes, (kRoomToGrow + 1) * used_bytes_);
  used_bytes_ = 0;
  if (has_freed) Block<char>().Swap(arena_);
  for (Tape& tape : tapes_) has_freed |= tape.Trim(kept_bytes);
  return has_freed;
}

void Workspace::DestroyTapes() {
  for (Tape& tape : tapes_) tape.~Tape();
}

}  // namespace sluice::support
