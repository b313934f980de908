#pragma once

#include <cstddef>
#include <span>

#include "core/dtype.h"

namespace sluice {

// The few calls of Open MPI that Sluice makes, among all the processes of the job. The library is
// loaded at run time, so no program links it. All but `Finalize` throw `Error`.
class OpenMpi {
 public:
  OpenMpi();

  // `all` has room for each replica's bytes. It leaves the processor to others while it waits.
  void Gather(std::span<const std::byte> own, std::span<std::byte> all) const;
  void Sum(DType dtype, int64_t count, const void* own, void* sum) const;
  void Broadcast(std::span<std::byte> bytes, int root) const;

  // False if the program had initialised MPI itself, and so will finalise it.
  bool is_owned() const { return is_owned_; }
  void Finalize() const { finalize_(); }

 private:
  // In Open MPI's binary interface, every handle is a pointer.
  using Handle = void*;

  template <typename Pointer = Handle>
  Pointer Find(const char* symbol) const;
  void Check(int result) const;

  void* library_;
  bool is_owned_ = false;
  Handle replicas_ = nullptr;  // A communicator that the program's own messages cannot enter.
  Handle byte_, f32_, f64_, i64_, add_;
  int (*gather_)(const void*, int, Handle, void*, int, Handle, Handle, Handle*);
  int (*test_)(Handle*, int*, void*);
  int (*reduce_)(const void*, void*, int, Handle, Handle, Handle);
  int (*broadcast_)(void*, int, Handle, int, Handle);
  int (*finalize_)();
};

}  // namespace sluice
