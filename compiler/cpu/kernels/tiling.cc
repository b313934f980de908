#include "compiler/cpu/kernels/tiling.h"

#include <algorithm>
#include <cmath>

namespace sluice::cpu {
namespace {

// Each row of a tile may need a register for its address.
constexpr int64_t kMaxTileRows = 8;
// Two multiply-add units with a latency of four cycles.
constexpr int64_t kSumsInFlight = 8;
constexpr int64_t kMinTilesPerBlock = 4;
// What a tile costs beyond its arithmetic, in rows: it streams the whole panel once.
constexpr double kTileOverheadRows = 0.4;
// With so many rows, a thread can fetch all the panels from memory while it multiplies them.
constexpr int64_t kRowsToHideFetching = 48;
constexpr int64_t kBytesAhead = 1024;
constexpr double kGoodBalance = 0.95;
// A task's sums are on its thread's stack.
constexpr int64_t kMaxSumBytes = 96 << 10;
constexpr int64_t kMaxPanelsPerTask = 8;
constexpr int64_t kFewTiles = 16;

// For an open depth that is great. It must not follow the example.
constexpr int64_t kChunksPerOpenGroup = 128;

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

int64_t PanelBytes(const MatMulShape& shape) {
  return shape.panels * shape.depth * shape.panel_width * SizeOf(shape.dtype);
}

// Panels that all stay in L2 can be swept for every few rows, which then stay in L1. Otherwise each
// panel should be swept by as many rows as L2 holds.
bool PanelsStay(const Target& target, const MatMulShape& shape) {
  return PanelBytes(shape) <= target.l2_bytes / 4;
}
int64_t BlockBytes(const Target& target, const MatMulShape& shape) {
  return PanelsStay(target, shape) ? target.l1_bytes / 2 : target.l2_bytes / 3;
}

// The sums, a row of the panel and one broadcast element must all stay in registers.
int64_t MostRows(const Target& target, const MatMulShape& shape, int64_t vectors) {
  const int64_t free = target.vector_registers - ((vectors + 1) * shape.registers_per_operand);
  return std::clamp<int64_t>(free / (vectors * shape.registers_per_sum), 1, kMaxTileRows);
}

// The last tile overlaps the one before it, so a height that nearly divides the rows wastes least.
int64_t TileRows(int64_t rows, int64_t most) {
  const auto cost = [&](int64_t height) {
    return static_cast<double>(CeilDiv(rows, height)) *
           (static_cast<double>(height) + kTileOverheadRows);
  };
  int64_t best = std::min(rows, most);
  for (int64_t height = best - 1; 2 * height >= most; --height) {
    if (cost(height) < cost(best)) best = height;
  }
  return best;
}

double Balance(int64_t tasks, int threads) {
  return static_cast<double>(tasks) / static_cast<double>(CeilDiv(tasks, threads) * threads);
}

}  // namespace

int64_t PanelWidth(const Target& target, DType dtype, int64_t depth, int64_t columns) {
  const int64_t lanes = target.Lanes(dtype);
  const int64_t needed = CeilDiv(columns, lanes);
  const bool many_registers = target.vector_registers >= 32;
  if (needed <= (many_registers ? 4 : 3)) return needed * lanes;
  // Every tile reads its panel again, so one must fit in the cache beside the next.
  const auto fits = [&](int64_t vectors) {
    return 2 * depth * vectors * target.vector_bytes <= target.l2_bytes;
  };
  const int64_t preferred = many_registers && fits(4) ? 4 : 2;
  // With registers for it, three leaves more heights of tile to choose from, and loads least.
  const bool takes_three =
      (many_registers || needed % preferred != 0) && needed % 3 == 0 && fits(3);
  return (takes_three ? 3 : preferred) * lanes;
}

MatMulTiling TileMatMul(const Target& target, int threads, const MatMulShape& shape) {
  const int64_t vectors = CeilDiv(shape.panel_width, target.Lanes(shape.dtype));
  // Only in a loop has the estimate of open rows been narrowed to a range.
  MatMulTiling tiling = {.tile_rows = shape.has_open_rows && !shape.is_in_loop
                                          ? MostRows(target, shape, vectors)
                                          : TileRows(shape.rows, MostRows(target, shape, vectors))};
  tiling.tiles = CeilDiv(shape.rows, tiling.tile_rows);
  const int64_t sums = tiling.tile_rows * vectors;
  tiling.chains = std::clamp<int64_t>(kSumsInFlight / sums, 1, 4);
  // Enough arithmetic in an iteration that the loop's own instructions do not count.
  tiling.unroll =
      std::max(std::clamp<int64_t>(1536 / (sums * target.vector_bytes), 1, 4), tiling.chains);

  const int64_t panel_bytes = PanelBytes(shape);
  const bool panels_stay = PanelsStay(target, shape);
  const int64_t block_bytes = BlockBytes(target, shape);
  // A panel that does not fit in L1 beside the next loses a fifth of its speed if prefetches
  // compete with it there.
  const bool has_room =
      target.CanPrefetchIntoL2() || 2 * panel_bytes / shape.panels <= target.l1_bytes;
  const bool streams = !shape.is_unpacked && panel_bytes * shape.batch > target.l2_bytes / 4;
  tiling.prefetches = streams && has_room && tiling.tiles > 1;
  if (streams && !tiling.prefetches && !target.CanPrefetchIntoL2())
    tiling.bytes_ahead = kBytesAhead;
  tiling.blocks = std::clamp<int64_t>(CeilDiv(shape.lhs_bytes / shape.batch, block_bytes), 1,
                                      std::max<int64_t>(tiling.tiles / kMinTilesPerBlock, 1));
  // Never one tile alone: the last two write the same rows, and must be on one thread.
  const int64_t most_blocks = std::max<int64_t>(tiling.tiles / 2, 1);
  const bool has_rows_for_all = shape.rows >= threads * kRowsToHideFetching;
  tiling.batches_are_inner = shape.by_rows && threads > 1 && has_rows_for_all;
  if (tiling.batches_are_inner || ((panels_stay || has_rows_for_all) && shape.batch < threads)) {
    // Threads then keep the same rows from one kernel to the next, and read what they wrote.
    tiling.blocks = std::min(CeilDiv(tiling.blocks, threads) * threads, most_blocks);
  }
  while (tiling.blocks < most_blocks &&
         Balance(shape.batch * tiling.blocks * shape.panels, threads) < kGoodBalance) {
    ++tiling.blocks;
  }
  return tiling;
}

Size BlocksOfOpenRows(const Target& target, int threads, const MatMulShape& shape,
                      const MatMulTiling& tiling, Size rows, Size depth) {
  const Size tiles = symbolic::CeilDiv(rows, tiling.tile_rows);
  const Size blocks =
      Smaller(symbolic::CeilDiv(rows * depth * SizeOf(shape.dtype), BlockBytes(target, shape)),
              Larger(tiles / kMinTilesPerBlock, 1));
  const Size shared_evenly = Smaller(symbolic::CeilDiv(blocks, threads) * threads, tiles);
  if (tiling.batches_are_inner) return shared_evenly;
  if (shape.batch >= threads) return blocks;
  if (PanelsStay(target, shape) || Balance(shape.batch * shape.panels, threads) < kGoodBalance)
    return shared_evenly;
  // With few rows, the threads divide the panels.
  return Larger(blocks, shared_evenly * Smaller(rows / (threads * kRowsToHideFetching), 1));
}

std::optional<DepthChunking> ChunkDepth(const Target& target, int threads, const MatMulShape& shape,
                                        const MatMulTiling& tiling, Size rows, Size depth) {
  const int64_t row_bytes = shape.panel_width * SizeOf(shape.dtype);
  const int64_t chunk =
      target.l1_bytes / 2 / std::max(row_bytes, int64_t{64}) / (shape.lhs_is_transposed ? 2 : 1);
  // An unpacked panel can use only its share of the cache's sets.
  const int64_t footprint = shape.depth * row_bytes * (shape.is_unpacked ? shape.panels : 1);
  const bool overflows =
      shape.lhs_is_transposed ? shape.depth > 2 * chunk : footprint > target.l2_bytes;
  // A deep panel and the next would evict each other, and few rows cannot hide fetching the first.
  if (!overflows && tiling.prefetches && tiling.blocks == 1 && tiling.tiles <= kFewTiles &&
      rows.is_constant() && depth.is_constant() && footprint > target.l2_bytes / 4) {
    return DepthChunking{.chunk = kProductsPerBlock,
                         .blocks = 1,
                         .most_tiles = tiling.tiles,
                         .panels_per_task = 1,
                         .prefetches = true};
  }
  if (!overflows || (tiling.tiles == 1 && !shape.is_unpacked) || shape.depth <= chunk)
    return std::nullopt;

  int64_t groups = CeilDiv(shape.panels, kMaxPanelsPerTask);
  // Few rows are not worth dividing, as each block would fetch all the panels.
  if (shape.rows < threads * kRowsToHideFetching && shape.batch < threads)
    groups = std::min(CeilDiv(groups, threads) * threads, shape.panels);
  const int64_t panels = CeilDiv(shape.panels, groups);
  groups = CeilDiv(shape.panels, panels);
  std::optional<int64_t> chunks_per_group;
  if (depth / chunk > kProductsPerBlock)
    chunks_per_group =
        depth.is_constant() ? std::lround(std::sqrt(shape.depth / chunk)) : kChunksPerOpenGroup;
  const int64_t tile_bytes = panels * tiling.tile_rows * row_bytes * (chunks_per_group ? 2 : 1);
  DepthChunking chunking = {.chunk = chunk,
                            .most_tiles = std::max<int64_t>(kMaxSumBytes / tile_bytes, 1),
                            .panels_per_task = panels,
                            .chunks_per_group = chunks_per_group};
  if (shape.has_open_rows) {
    const Size tiles = symbolic::CeilDiv(rows, tiling.tile_rows);
    const int64_t sharers = Balance(shape.batch * groups, threads) < kGoodBalance ? threads : 1;
    chunking.blocks =
        Smaller(symbolic::CeilDiv(tiles, chunking.most_tiles * sharers) * sharers, tiles);
    return chunking;
  }
  int64_t blocks = CeilDiv(tiling.tiles, chunking.most_tiles);
  // As in `TileMatMul`, the last two tiles stay together.
  const auto is_valid = [&](int64_t count) { return count == 1 || tiling.tiles / count >= 2; };
  while (!is_valid(blocks)) --blocks;
  while (is_valid(blocks + 1) && Balance(shape.batch * blocks * groups, threads) < kGoodBalance)
    ++blocks;
  chunking.blocks = blocks;
  chunking.most_tiles = CeilDiv(tiling.tiles, blocks);
  return chunking;
}

}  // namespace sluice::cpu
