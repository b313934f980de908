#pragma once

#include <memory>
#include <span>

#include "executor/cuda/driver.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

// An algorithm that needs more memory than this is a last resort.
inline constexpr int64_t kLargeWorkspaceBytes = int64_t{1} << 30;

// A call of a library whose algorithm has been chosen. The choice is the library's own estimate,
// among the algorithms that always give the same bits: a choice by timing would vary between runs.
class LibraryCall {
 public:
  virtual ~LibraryCall() = default;

  virtual int64_t workspace_bytes() const = 0;
  // `operands` are a work's inputs and then its output.
  virtual void Enqueue(std::span<const Address> operands, Address workspace) const = 0;
};

// Each of these loads its library, and serves one stream. Its handle is never destroyed: that
// waits for the whole device, and can crash once the process has begun to exit.
class Blas {
 public:
  explicit Blas(Handle stream);

  // Null if the library has no algorithm for it.
  std::unique_ptr<LibraryCall> Plan(const Gemm& gemm, bool allows_tf32) const;

 private:
  Handle stream_;
  Handle handle_ = nullptr;
};

class Dnn {
 public:
  explicit Dnn(Handle stream);

  // Null if the library has no engine that is deterministic and as exact as it must be.
  std::unique_ptr<LibraryCall> Plan(const Convolution& convolution, bool allows_tf32) const;

 private:
  Handle handle_ = nullptr;
};

}  // namespace sluice::cuda
