#pragma once

#include "core/support/memory.h"
#include "core/support/native_abi.h"

namespace sluice::support {

template <typename T>
struct Array {
  const T* elements;
  int64_t size;

  const T* begin() const { return elements; }
  const T* end() const { return elements + size; }
  const T& operator[](int64_t index) const { return elements[index]; }
};

// The memory in which a step runs. It only grows, so that a warm run allocates nothing.
class Workspace {
 public:
  // Open sizes often creep up, as a cache does. New pages are slow to touch, and spare ones cost
  // only addresses until then.
  static constexpr int64_t kRoomToGrow = 3;

  struct Needs {
    int64_t arena_bytes;
    Array<int64_t> open_buffers;  // Entries of the table of sizes, which give their bytes.
    int64_t buffers;              // Of all kinds, at most.
    int64_t tapes;
  };

  Workspace() = default;
  ~Workspace() { DestroyTapes(); }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  // Makes room for a run, and starts its buffers with the arena. False if there is none.
  bool Start(const Needs& needs, const int64_t* sizes);
  // The others follow in the order of `Host::buffers`.
  void Add(const void* buffer) { buffers_[count_++] = const_cast<void*>(buffer); }
  void AddOpenBuffers(const Needs& needs, const int64_t* sizes);
  void KeepFirstBuffers(int64_t count) { count_ = count; }

  // `host` need not have the buffers or the tapes.
  int64_t Run(StepFunction step, const Host& host);

  char* arena() const { return arena_.begin(); }
  Array<void*> buffers() const { return {buffers_.begin(), count_}; }
  // How much of the arena the present run takes.
  int64_t arena_bytes() const { return arena_bytes_; }

  // Frees what the runs since the last call have mostly left unused. Returns whether there was any.
  bool Trim(int64_t kept_bytes);

 private:
  void DestroyTapes();

  Block<char> arena_;
  Block<void*> buffers_;
  int64_t count_ = 0;
  Block<Tape> tapes_;
  int64_t arena_bytes_ = 0;
  int64_t used_bytes_ = 0;  // The most since `Trim`.
};

}  // namespace sluice::support
