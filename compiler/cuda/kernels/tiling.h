#pragma once

#include "compiler/dialect/dialect.h"

namespace sluice::cuda {

// How the generated matmul kernel shares out its work.
struct Tiling {
  // A warp takes so much of the depth in each step.
  static constexpr int64_t kSliceBytes = 128;

  static Tiling From(llvm::ArrayRef<int64_t> list) {
    return {list[0], list[1], list[2], list[3], list[4]};
  }
  Dims ToList() const { return {rows, columns, warp_rows, warp_columns, slices}; }
  int64_t threads() const { return 32 * slices * (rows / warp_rows) * (columns / warp_columns); }

  // The tiles of the result: a block's, and a warp's.
  int64_t rows;
  int64_t columns;
  int64_t warp_rows;
  int64_t warp_columns;
  // So many warps have the same tile, and each a slice of the depth.
  int64_t slices;
  // The depth is cut into so many matmuls, whose results another kernel adds.
  int64_t splits = 1;
};

// [batch, rows, depth] times [batch, depth, columns].
struct ProductSizes {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  DType dtype;
  bool has_tensor_cores;
  bool may_split = true;

  double multiplications() const {
    return static_cast<double>(batch) * static_cast<double>(rows) * static_cast<double>(columns) *
           static_cast<double>(depth);
  }
};

Tiling ChooseTiling(const ProductSizes& sizes);

}  // namespace sluice::cuda
