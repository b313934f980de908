// The parts of a tiled product: its operands' tiles in shared memory, and a warp's sums in
// registers. Both operands lie with the depth along their rows.

#pragma once

#include "compiler/cuda/kernels/element_emitter.h"

namespace sluice::cuda {

// How a product multiplies.
struct Arithmetic {
  DType dtype;  // Of the operands.
  bool is_tf32 = false;

  bool has_tensor_cores() const { return is_tf32 || IsHalf(dtype); }
  DType accumulator() const;
};

struct SharedTile {
  // A row has one vector more than its depth, so that neighbouring rows start in other banks.
  static int64_t PitchFor(int64_t depth, DType dtype) {
    return (depth * SizeOf(dtype)) + kMaxAccessBytes;
  }

  SharedTile From(const Index& row, const Index& bytes = 0) const {
    return {memory, start + (row * pitch) + bytes, pitch};
  }
  // At its start.
  mlir::Value Load(KernelBuilder& k, DType dtype, int lanes) const;
  void Store(KernelBuilder& k, DType dtype, mlir::Value value) const;

  mlir::Value memory;
  Index start;  // These two are in bytes.
  int64_t pitch;
};

// Brings tiles of a tensor [batch, rows, depth] to shared memory, with all the block's threads. Its
// two steps are apart, so that other work can hide the wait for memory.
class TileLoader {
 public:
  TileLoader(ElementEmitter& elements, mlir::Value tensor, const Arithmetic& arithmetic,
             int64_t rows, int64_t depth);

  // Beyond the tensor's depth there are zeros, and beyond its rows, anything.
  Values Fetch(const Index& batch, const Index& first_row, const Index& first_term);
  void Put(const SharedTile& tile, const Values& fetched);

 private:
  // The row and the first term of one of the tile's vectors.
  std::pair<Index, Index> PlaceOf(const Index& vector) const;

  ElementEmitter& elements_;
  KernelBuilder& k_;
  mlir::Value tensor_;
  Arithmetic arithmetic_;
  int64_t rows_;
  int lanes_;        // Of a vector.
  int64_t vectors_;  // In a row.
  int width_ = 1;    // Of a read.
  bool is_contiguous_ = true;
};

// A scalar as the tensor cores take it.
mlir::Value AsOperand(KernelBuilder& k, const Arithmetic& arithmetic, mlir::Value x);

// A warp's part of a result, of 16 i rows and 8 j columns. As the tensor cores have it, a thread
// holds one of every eight rows, and two of every eight columns.
class WarpProduct {
 public:
  WarpProduct(KernelBuilder& k, const Arithmetic& arithmetic, int64_t rows, int64_t columns);

  // A thread's sums are [own_rows, own_columns].
  int64_t own_columns() const { return own_columns_; }
  Index Row(int64_t own) const { return (own * 8) + row_; }
  Index Column(int64_t own) const { return (own / 2 * 8) + (pair_ * 2) + (own % 2); }
  // The masks by which the threads that share a row differ.
  std::array<int64_t, 2> RowMates() const { return {1, arithmetic_.has_tensor_cores() ? 2 : 4}; }

  Values Zeros() const;
  // The depth is a multiple of 64 bytes.
  Values Add(Values sums, const SharedTile& lhs, const SharedTile& rhs, int64_t depth) const;
  // Writes sums to a tile of rows and columns.
  void Store(const Values& sums, DType dtype, const SharedTile& tile) const;

 private:
  void AddOnTensorCores(Values& sums, const SharedTile& lhs, const SharedTile& rhs) const;
  void AddOneByOne(Values& sums, const SharedTile& lhs, const SharedTile& rhs) const;

  KernelBuilder& k_;
  Arithmetic arithmetic_;
  int64_t own_rows_;
  int64_t own_columns_;
  Index row_;
  Index pair_;
};

// A block's tile of a contraction's result [..., rows, columns], as sums in shared memory.
struct ResultTile {
  static int64_t PitchFor(int64_t columns, DType dtype) { return (columns + 8) * SizeOf(dtype); }

  // Applies the fusion's epilogue, with neighbouring threads on neighbouring elements. `offset_of`
  // gives where a row starts in the result.
  void Finish(ElementEmitter& elements, llvm::function_ref<Index(const Index&)> offset_of) const;

  SharedTile sums;  // There is one tile for each slice of the depth, and they are added up.
  DType dtype;
  int64_t slices;
  std::array<int64_t, 2> extents;
  std::array<Index, 2> first;
  std::array<Size, 2> limits;
};

}  // namespace sluice::cuda
