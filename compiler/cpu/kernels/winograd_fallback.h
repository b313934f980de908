// Keeps each result of a Winograd convolution accurate in terms of the values in its own window.
//
// The output transform adds and subtracts a tile's products, so its error is a few roundings of
// their magnitudes. That is harmless in a pixel whose results are about as large as the products. A
// pixel that is far smaller in every channel is one where they cancel: its window holds only zeros,
// or a huge value lies elsewhere in the tile. Its row of the tile is computed again, directly. So
// is a tile whose products are not finite, and every tile if the filter is of integers, as such a
// filter is meant to count exactly.

#pragma once

#include "compiler/cpu/kernels/element_emitter.h"

namespace sluice::cpu {

class WinogradFallback {
 public:
  // Emits the look at the filter. Each value that the other functions see has this many lanes.
  WinogradFallback(ElementEmitter& elements, ir::WinogradOutputOp op, int lanes);

  // Pixels that lie side by side, from the position of the first. It is replaced by the direct form
  // unless each pixel has a channel whose magnitude is above `floor`, or `floor` is zero.
  Values Checked(const Values& row, const Position& first, mlir::Value floor);

 private:
  mlir::Value EmitFilterCounts();
  Values EmitDirect(int64_t pixels, const Position& first);
  // The position in the filter of a step of the loops over `depth_`.
  Position TapAt(const Position& loops, const Index& channel) const;

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::WinogradOutputOp op_;
  int lanes_;
  Sizes depth_;  // The filter's rows, columns and input channels, in the order of their memory.
  mlir::Value filter_counts_;
};

}  // namespace sluice::cpu
