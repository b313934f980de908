// The cost model of the matmul kernel: the shape of its register tile, and how tiles form tasks.

#pragma once

#include <cstdint>
#include <optional>

#include "compiler/cpu/kernels/target.h"
#include "core/sizes/names.h"

namespace sluice::cpu {

// The most products that share one running total. Ending a block costs an addition through memory
// for each sum.
inline constexpr int64_t kProductsPerBlock = 384;

// The columns of one packed panel. It does not depend on the rows, so that plans for all batch
// sizes share their packed weights.
int64_t PanelWidth(const Target& target, DType dtype, int64_t depth, int64_t columns);

// An open size is given by its estimate.
struct MatMulShape {
  DType dtype;
  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t panels;
  int64_t panel_width;
  bool lhs_is_transposed =
      false;                 // Its elements are next to each other along the rows, not the depth.
  int64_t lhs_bytes;         // In memory, where the overlapping rows of a convolution take less.
  bool is_unpacked = false;  // The rows of a panel lie as far apart as those of the whole matrix.
  bool by_rows = false;      // As on the op.
  bool is_in_loop = false;
  bool has_open_rows = false;
  // The registers that one vector of sums takes, and one of a panel.
  int64_t registers_per_sum = 1;
  int64_t registers_per_operand = 1;
};

struct MatMulTiling {
  int64_t tile_rows;
  int64_t tiles;
  int64_t blocks;  // A task is one panel times one block of tiles.
  // Whether each thread takes its own rows of every batch, rather than batches of its own.
  bool batches_are_inner = false;
  int64_t unroll;  // Steps of the depth in one iteration.
  // Independent sets of sums, where one set has too few to hide the latency of an addition.
  int64_t chains;
  bool prefetches;          // Whether the next panel is fetched from memory while one is in use.
  int64_t bytes_ahead = 0;  // If not, how far ahead the panel in use is prefetched, if at all.
};

// For a depth too great for its operands to stay in the caches, as in the gradient of weights or a
// network's last convolutions. A task takes a few panels and a block of tiles through the depth
// chunk by chunk, with its sums in memory.
struct DepthChunking {
  int64_t chunk;
  Size blocks;
  int64_t most_tiles;  // In one block.
  int64_t panels_per_task;
  // If the chunks are too many for one running total, how many of them share one.
  std::optional<int64_t> chunks_per_group;
  bool prefetches = false;  // Whether the next chunk of a panel is fetched while one is in use.
};

// Nothing if the whole depth is better taken at once.
std::optional<DepthChunking> ChunkDepth(const Target& target, int threads, const MatMulShape& shape,
                                        const MatMulTiling& tiling, Size rows, Size depth);

MatMulTiling TileMatMul(const Target& target, int threads, const MatMulShape& shape);

// In place of `MatMulTiling::blocks`, for a number of rows that is open.
Size BlocksOfOpenRows(const Target& target, int threads, const MatMulShape& shape,
                      const MatMulTiling& tiling, Size rows, Size depth);

}  // namespace sluice::cpu
