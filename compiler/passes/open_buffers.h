// Places for the tensors whose sizes only a run knows.

#pragma once

#include <map>
#include <vector>

#include "compiler/dialect/open_layout.h"
#include "compiler/passes/arena.h"

namespace sluice::ir {

// A run lays its open buffers out one after another. If tensors may not overlap them, a buffer can
// only be reused whole.
//
// Otherwise, tensors that grow alike with the open sizes, such as all the feature maps of an image,
// are packed in one arena as if those sizes were huge. That fixes only their order: a buffer starts
// wherever a tensor does, and each run moves the starts as far apart as its own sizes need.
class OpenBuffers {
 public:
  explicit OpenBuffers(bool may_overlap) : may_overlap_(may_overlap) {}

  // Gives the number of a buffer.
  int64_t Allocate(Size bytes);
  void Free(int64_t number, Size bytes);

  struct Plan {
    OpenLayout layout;
    std::map<int64_t, int64_t> places;  // In that, by the numbers that `Allocate` gave.
  };
  Plan Finish() const;

 private:
  // The tensors that grow alike. Their arena counts in units of its own.
  struct Family {
    double unit = 0;
    Arena arena;
    std::map<int64_t, int64_t> numbers;                    // Of the buffer at each start.
    std::map<std::pair<int64_t, int64_t>, Sizes> tensors;  // Their bytes, by start and end.
  };

  int64_t AllocateWhole(Size bytes);
  // With the units that a tensor takes there.
  std::pair<Family&, int64_t> FamilyOf(Size bytes);

  bool may_overlap_;
  Sizes whole_;  // The bytes of each buffer, if they are reused whole.
  std::vector<int64_t> free_;
  std::map<std::map<int, int64_t>, Family> families_;
  std::vector<int64_t> starts_;  // Of each buffer, in its family's arena.
};

}  // namespace sluice::ir
