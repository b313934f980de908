#pragma once

#include "core/support/thread_pool.h"

namespace sluice {

// A `memcpy` for a GPU's feeds and fetches: one thread cannot copy as fast as the bus can carry.
inline void ParallelCopy(ThreadPool& pool, void* to, const void* from, int64_t bytes) {
  constexpr int64_t kPiece = 128 << 10;
  struct Copy {
    char* to;
    const char* from;
    int64_t bytes;
  };
  const auto copy_pieces = [](const void* arguments, int64_t begin, int64_t end) {
    const Copy& copy = *static_cast<const Copy*>(arguments);
    const int64_t start = begin * kPiece;
    memcpy(copy.to + start, copy.from + start, support::Min(end * kPiece, copy.bytes) - start);
  };
  const Copy copy = {static_cast<char*>(to), static_cast<const char*>(from), bytes};
  const int64_t pieces = (bytes + kPiece - 1) / kPiece;
  if (pieces > 2) return pool.ParallelFor(copy_pieces, &copy, pieces, 1);
  if (pieces > 0) copy_pieces(&copy, 0, pieces);
}

}  // namespace sluice
