// The kernel of matmuls and convolutions. A tile of sums stays in registers while a row of a packed
// panel is loaded as vectors, and one element for each of the tile's rows is broadcast. Those
// elements are read in place, through whatever view the left operand is: a convolution is a matmul
// whose rows overlap. Of bytes or bf16, an element is a word of four or two steps of the depth.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/blocked_sum.h"
#include "compiler/codegen/loop_plan.h"
#include "compiler/codegen/memory.h"
#include "compiler/cpu/kernels/block_sums.h"
#include "compiler/cpu/kernels/dot_product.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/kernels/tiling.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
namespace {

using codegen::SourceOf;

class MatMulKernel {
 public:
  MatMulKernel(ElementEmitter& elements, mlir::Operation* op)
      : elements_(elements), k_(elements.builder()), op_(op) {
    const int threads = elements.threads();
    auto packed = mlir::dyn_cast<ir::PackedMatMulOp>(op);
    const codegen::LoopPlan plan = PlanDepth();
    depth_loops_ = plan.extents;
    const bool splits_bytes = group_ > 1 && !k_.target().HasFastBytes();
    shape_ = {.dtype = ir::DTypeOf(result_),
              .batch = Estimate(batch_),
              .rows = Estimate(rows_),
              .depth = Estimate(depth_),
              .panels = Estimate(panels_),
              .panel_width = SizeAt(rhs_, 3) / per_column_,
              .lhs_is_transposed = group_ == 1 && !plan.is_contiguous && !plan.contiguous_loop,
              .lhs_bytes = std::min(Estimate(ir::TotalBytes(lhs_)),
                                    Estimate(ir::TotalBytes(SourceOf(lhs_)))),
              .is_unpacked = packed && packed.getUnpacked() && !Same(panels_, 1),
              .by_rows = packed && packed.getByRows(),
              .is_in_loop = op->getParentOfType<ir::LoopOp>() != nullptr,
              .has_open_rows = !rows_.is_constant(),
              .registers_per_sum = packed ? 1 : 2,
              .registers_per_operand = packed && splits_bytes ? 2 : 1};
    lanes_ = k_.target().Lanes(shape_.dtype);
    tiling_ = TileMatMul(k_.target(), threads, shape_);
    tiles_ = CeilDiv(rows_, tiling_.tile_rows);
    blocks_ = shape_.has_open_rows
                  ? BlocksOfOpenRows(k_.target(), threads, shape_, tiling_, rows_, depth_)
                  : Size(tiling_.blocks);
    if (packed && panels_.is_constant())
      chunking_ = ChunkDepth(k_.target(), threads, shape_, tiling_, rows_, depth_);
  }

  KernelWork Emit() {
    const Size tasks = chunking_ ? EmitChunkedTasks(*chunking_) : EmitTasks();
    return {.kind = "matmul",
            .tasks = tasks,
            .flops = 2 * ir::TotalSize(result_) * depth_ *
                     (blocked_ ? 32 / static_cast<int64_t>(blocked_.getBits()) : group_)};
  }

 private:
  struct Block {
    Index batch;
    Index first_tile;
    Index last_tile;
  };
  struct Tile {
    Index batch;
    Index panel;
    Index number;
    Index start;
    std::vector<Index> rows;
  };

  codegen::LoopPlan PlanDepth() {
    if (blocked_) return {.extents = {depth_}};
    const Index any_batch = k_.indices().Variable(0, batch_ - 1);
    const Index any_row = k_.indices().Variable(0, rows_ - 1);
    return codegen::PlanLoops(k_.indices(), {depth_}, [&](const Position& depth) {
      return std::vector<codegen::Read>{{lhs_, {any_batch, any_row, depth[0] * group_}}};
    });
  }

  Size EmitTasks() {
    const Size tasks = batch_ * blocks_ * panels_;
    k_.ForTasks(tasks, [&](const Index& task) {
      const Block block = BlockAt(task / panels_, blocks_);
      if (!columns_.is_constant()) {
        // Any panel may be the last, so they all share the loop over the depth.
        return ForTiles(block, task % panels_, [&](Tile tile) {
          const Values sums = WholeSums(block, tile, VectorsFor(shape_.panel_width));
          ByWidth(task % panels_, [&](const Index& panel, Size columns) {
            tile.panel = panel;
            Finish(tile, columns, Leading(sums, columns));
          });
        });
      }
      ByWidth(task % panels_, [&](const Index& panel, int64_t columns) {
        ForTiles(block, panel, [&](const Tile& tile) {
          PrefetchRows(tile, columns);
          Finish(tile, columns, WholeSums(block, tile, VectorsFor(columns)));
        });
      });
    });
    return tasks;
  }

  // Of a whole panel's sums, those that these columns may need.
  Values Leading(const Values& sums, Size columns) const {
    const int64_t vectors = VectorsFor(shape_.panel_width);
    const int64_t used = columns.is_constant() ? VectorsFor(columns) : vectors;
    Values leading;
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      if (i % vectors < used) leading.push_back(sums[i]);
    }
    return leading;
  }

  Values WholeSums(const Block& block, const Tile& tile, int64_t vectors) {
    if (blocked_) return EmitBlockSums(elements_, blocked_, tile.rows, tile.panel, vectors);
    const int64_t count = tiling_.tile_rows * vectors;
    const Size strip = depth_loops_.back();
    const int64_t unroll = tiling_.unroll;
    const Sizes outer(depth_loops_.begin(), depth_loops_.end() - 1);
    const auto start_of = [&](const Position& loops) {
      return codegen::Linearize(std::span(loops).first(outer.size()), outer) * strip;
    };
    const auto take_unrolled = [&](const Position& loops, Values partial) {
      const Index depth = start_of(loops) + (loops.back() * unroll);
      if (tiling_.prefetches)
        PrefetchNext(tile, block.first_tile, tiles_ / blocks_, 0, depth_, depth);
      for (int64_t u = 0; u < unroll; ++u)
        Accumulate(llvm::MutableArrayRef(partial).slice(u % tiling_.chains * count, count), tile,
                   depth + u);
      return partial;
    };
    const auto take_rest = [&](const Position& loops, Values partial) {
      const auto take = [&](const Index& depth, Values sums) {
        Accumulate(llvm::MutableArrayRef(sums).take_front(count), tile, start_of(loops) + depth);
        return sums;
      };
      const Size first = strip - (strip % unroll);
      if (!strip.is_constant()) return k_.For(first, strip, strip, partial, take);
      for (int64_t depth = first; depth < strip; ++depth) partial = take(depth, partial);
      return partial;
    };
    Sizes loops = depth_loops_;
    loops.back() /= unroll;
    const int64_t steps = kProductsPerBlock / unroll;
    const mlir::Value spill =
        depth_.is_constant() ? nullptr : k_.Scratch(shape_.dtype, count * tiling_.chains * lanes_);
    Values sums = codegen::BlockedSum{shape_.dtype, steps, take_unrolled, spill}.Emit(
        k_, loops, Values(count * tiling_.chains, Zeros()));
    if (!Same(strip % unroll, 0))
      sums = codegen::BlockedSum{shape_.dtype, steps, take_rest}.Emit(k_, outer, sums);
    for (int64_t i = count; i < std::ssize(sums); ++i)
      sums[i % count] = Combined(k_, Combine::kAdd, shape_.dtype, sums[i % count], sums[i]);
    sums.truncate(count);
    return sums;
  }

  Size EmitChunkedTasks(const DepthChunking& chunking) {
    const int64_t groups = llvm::divideCeilSigned(shape_.panels, chunking.panels_per_task);
    const Size tasks = batch_ * chunking.blocks * groups;
    const int64_t vectors = VectorsFor(shape_.panel_width);
    const int64_t count = tiling_.tile_rows * vectors;
    const int64_t per_tile = chunking.panels_per_task * count;
    const int64_t all_vectors = chunking.most_tiles * per_tile;
    const Index lane = k_.indices().Lane(lanes_);
    const DType dtype = shape_.dtype;
    // Each chunk's sums are added to `recent`. If the chunks are many, that is emptied into
    // `totals` now and then.
    const mlir::Value totals = k_.Scratch(dtype, all_vectors * lanes_);
    const mlir::Value recent =
        chunking.chunks_per_group ? k_.Scratch(dtype, all_vectors * lanes_) : totals;
    const auto add_to = [&](mlir::Value memory, const Index& at, mlir::Value sum) {
      Store(k_, memory, dtype, at,
            Combined(k_, Combine::kAdd, dtype, Load(k_, memory, dtype, at), sum));
    };

    k_.ForTasks(tasks, [&](const Index& task) {
      const Block block = BlockAt(task / groups, chunking.blocks);
      const Index first_panel = task % groups * chunking.panels_per_task;
      const auto for_panels = [&](KernelBuilder::Body body) {
        k_.For(first_panel, k_.Min(first_panel + chunking.panels_per_task, shape_.panels),
               shape_.panels, body);
      };
      const auto for_vectors = [&](KernelBuilder::Body body) {
        k_.For(0, (block.last_tile - block.first_tile) * per_tile, all_vectors,
               [&](const Index& i) { body((i * lanes_) + lane); });
      };
      const auto empty_recent = [&] {
        for_vectors([&](const Index& at) {
          add_to(totals, at, Load(k_, recent, dtype, at));
          Store(k_, recent, dtype, at, Zeros());
        });
      };
      const auto place = [&](const Tile& tile, int64_t i) {
        const Index first =
            ((tile.number - block.first_tile) * per_tile) + ((tile.panel - first_panel) * count);
        return ((first + i) * lanes_) + lane;
      };
      const auto load = [&](const Tile& tile) {
        return llvm::map_to_vector(
            llvm::seq(count), [&](int64_t i) { return Load(k_, totals, dtype, place(tile, i)); });
      };

      for_vectors([&](const Index& at) {
        Store(k_, totals, dtype, at, Zeros());
        if (recent != totals) Store(k_, recent, dtype, at, Zeros());
      });
      ForChunks(chunking.chunk, chunking.prefetches,
                [&](const Index& number, const ChunkSums& sum_chunk) {
                  for_panels([&](const Index& panel) {
                    ForTiles(block, panel, [&](const Tile& tile) {
                      const Values sums = sum_chunk(tile, Values(count, Zeros()));
                      for (int64_t i = 0; i < count; ++i) add_to(recent, place(tile, i), sums[i]);
                    });
                  });
                  if (chunking.chunks_per_group)
                    k_.If(k_.Less((number + 1) % *chunking.chunks_per_group, 1), empty_recent);
                });
      if (recent != totals) empty_recent();
      for_panels([&](const Index& any_panel) {
        ByWidth(any_panel, [&](const Index& panel, Size columns) {
          ForTiles(block, panel,
                   [&](const Tile& tile) { Finish(tile, columns, Leading(load(tile), columns)); });
        });
      });
    });
    return tasks;
  }

  // A chunk is a range of one of the depth's loops, with all the loops inside that.
  using ChunkSums = llvm::function_ref<Values(const Tile&, const Values&)>;
  void ForChunks(int64_t chunk, bool prefetches,
                 llvm::function_ref<void(const Index& number, const ChunkSums&)> body) {
    Sizes loops = depth_loops_;
    int64_t unroll = tiling_.unroll;
    while (!ExactQuotient(loops.back(), unroll)) --unroll;
    loops.back() /= unroll;
    const auto steps_within = [&](size_t loop) {
      return Product(llvm::ArrayRef<Size>(loops).drop_front(loop + 1)) * unroll;
    };
    size_t cut = 0;
    while (cut + 1 < loops.size() && !AlwaysLess(steps_within(cut), chunk + 1)) ++cut;
    const llvm::ArrayRef<Size> inner = llvm::ArrayRef<Size>(loops).drop_front(cut + 1);
    const int64_t length = std::max<int64_t>(chunk / steps_within(cut), 1);

    const llvm::ArrayRef<Size> enclosing = llvm::ArrayRef<Size>(loops).take_front(cut);
    const Size chunks = CeilDiv(loops[cut], length);
    k_.ForEach(enclosing, [&](const Position& outer) {
      k_.For(chunks, [&](const Index& number) {
        const Index last = k_.Min((number + 1) * length, loops[cut]);
        const Size steps = length * steps_within(cut);
        const Index first =
            (codegen::Linearize(outer, enclosing) * loops[cut] * steps_within(cut)) +
            (number * steps);
        body((codegen::Linearize(outer, enclosing) * chunks) + number,
             [&](const Tile& tile, const Values& before) {
               return k_.For(
                   number * length, last, loops[cut], before,
                   [&](const Index& index, const Values& so_far) {
                     return k_.ForEach(inner, so_far, [&](const Position& within, Values sums) {
                       Position position = outer;
                       position.push_back(index);
                       llvm::append_range(position, within);
                       const Index depth = codegen::Linearize(position, loops) * unroll;
                       if (prefetches) PrefetchNext(tile, 0, tiling_.tiles, first, steps, depth);
                       for (int64_t u = 0; u < unroll; ++u) Accumulate(sums, tile, depth + u);
                       return sums;
                     });
                   });
             });
      });
    });
  }

  // Blocks are numbered through all batches.
  Block BlockAt(Index number, Size count) {
    if (Same(tiles_, 1)) return {.batch = number, .last_tile = 1};
    const Index blocks = k_.Parameter(count);
    const Index tiles = k_.Parameter(tiles_);
    Index batch = 0;
    if (tiling_.batches_are_inner) {
      batch = number % batch_;
      number = number / batch_;
    } else if (!Same(batch_, 1)) {
      batch = Within(k_.Divide(number, blocks), batch_);
      number = Within(number - k_.Multiply(batch, blocks), count);
    }
    return {batch, k_.Divide(k_.Multiply(number, tiles), blocks),
            k_.Divide(k_.Multiply(number + 1, tiles), blocks)};
  }

  // The last panel may be narrower, and then has code of its own.
  void ByWidth(const Index& panel,
               llvm::function_ref<void(const Index& panel, Size columns)> body) {
    const Size whole_panels = columns_ / shape_.panel_width;
    const Size rest = columns_ % shape_.panel_width;
    if (Same(rest, 0)) return body(panel, shape_.panel_width);
    if (Same(whole_panels, 0)) return body(panel, rest);
    k_.If(
        k_.Less(panel, whole_panels),
        [&] { body(Within(panel, whole_panels), shape_.panel_width); },
        // An open number is bound here, so that no load for that panel is hoisted.
        [&] {
          body(rest.is_constant() ? Index(whole_panels) : Within(panel, whole_panels + 1), rest);
        });
  }

  // The last tile starts early rather than end short, and computes a few rows again. If the rows
  // are open, and so may be fewer than a tile's, it repeats the last.
  void ForTiles(const Block& block, const Index& panel,
                llvm::function_ref<void(const Tile&)> body) {
    const int64_t height = tiling_.tile_rows;
    const bool overlaps = !shape_.has_open_rows && tiling_.tiles > 1;
    const Index last_start = overlaps ? k_.Parameter(rows_ - height) : Index();
    k_.For(block.first_tile, block.last_tile, tiles_, [&](const Index& number) {
      Tile tile = {block.batch, panel, number,
                   shape_.has_open_rows ? number * height : k_.Min(number * height, last_start)};
      for (int64_t r = 0; r < height; ++r) tile.rows.push_back(RowOf(tile, r));
      body(tile);
    });
  }

  Index RowOf(const Tile& tile, const Index& r) {
    if (r.is_constant() && r.constant() < std::ssize(tile.rows)) return tile.rows[r.constant()];
    return shape_.has_open_rows ? k_.Min(tile.start + r, rows_ - 1) : tile.start + r;
  }

  // One step of the depth.
  void Accumulate(llvm::MutableArrayRef<mlir::Value> sums, const Tile& tile, const Index& depth) {
    const int64_t vectors = std::ssize(sums) / tiling_.tile_rows;
    if (tiling_.bytes_ahead > 0) PrefetchAhead(tile, depth);
    Values columns;
    for (int64_t v = 0; v < vectors; ++v) {
      const int width = lanes_ * per_column_;
      // A panel that is read where it lies may end within a vector. That one starts early if it
      // can, as a mask would take a register from the sums.
      const Index column = width_ < width
                               ? k_.indices().PartialLane(width, width_)
                               : std::min(v * width, width_ - width) + k_.indices().Lane(width);
      columns.push_back(InRegister(rhs_, {tile.batch, tile.panel, depth, column}));
    }
    const Index steps = group_ == 1 ? depth : (depth * group_) + k_.indices().Lane(group_);
    for (int64_t r = 0; r < tiling_.tile_rows; ++r) {
      const mlir::Value factor = InRegister(lhs_, {tile.batch, tile.rows[r], steps});
      for (int64_t v = 0; v < vectors; ++v) {
        mlir::Value& sum = sums[(r * vectors) + v];
        if (group_ == 1) {
          sum = MultiplyAdd(k_, shape_.dtype, factor, columns[v], sum);
        } else {
          sum = shape_.dtype == kF32 ? dot_.AddBFloat16(sum, factor, columns[v])
                                     : dot_.Add(sum, factor, columns[v]);
        }
      }
    }
  }

  mlir::Value InRegister(mlir::Value operand, const Position& position) {
    const mlir::Value stored = elements_.Emit(operand, position);
    if (group_ > 1) return dot_.Words(stored);
    return k_.Splat(Convert(k_, stored, ir::DTypeOf(operand), shape_.dtype), lanes_);
  }

  // Moves the sums of a last vector that started early to its first lanes.
  Values Realigned(Values sums) {
    const int64_t vectors = VectorsFor(shape_.panel_width);
    const int64_t early = (vectors * lanes_) - shape_.panel_width;
    if (vectors == 1 || early == 0) return sums;
    const auto order = llvm::map_to_vector(llvm::seq<int64_t>(lanes_),
                                           [&](int64_t lane) { return (lane + early) % lanes_; });
    for (size_t i = vectors - 1; i < sums.size(); i += vectors)
      sums[i] = mlir::vector::ShuffleOp::create(k_, sums[i], sums[i], order);
    return sums;
  }

  void Finish(const Tile& tile, Size columns, const Values& accumulated) {
    const Values sums = Realigned(accumulated);
    const int64_t height = tiling_.tile_rows;
    const auto offset_of = [&](const Index& r) { return OffsetOf(tile, r); };
    SumTile whole = {sums, height, columns, offset_of};
    // In place, the epilogue must not be applied twice to one row.
    if (elements_.fusion().getInPlace() && shape_.has_open_rows) {
      whole.last_row = k_.Min(rows_ - tile.start, height);
    } else if (elements_.fusion().getInPlace() && rows_ % height != 0) {
      whole.first_row = Within((tile.number * height) - tile.start, height);
    }
    FinishTile(elements_, whole);
  }

  Index OffsetOf(const Tile& tile, const Index& r) {
    return (((tile.batch * rows_) + RowOf(tile, r)) * columns_) + (tile.panel * shape_.panel_width);
  }

  void PrefetchRows(const Tile& tile, int64_t columns) {
    Sizes starts;
    for (int64_t row = 0; row < tiling_.tile_rows; ++row) starts.push_back(row * columns_);
    PrefetchForEpilogue(elements_, OffsetOf(tile, 0), starts, columns);
  }

  // So many tiles go through `steps` of a panel, from `first` on. Each fetches its share of as much
  // again beyond that, a little at every step.
  void PrefetchNext(const Tile& tile, const Index& first_tile, Size tiles, const Index& first,
                    Size steps, const Index& depth) {
    const auto panels = mlir::dyn_cast<mlir::BlockArgument>(SourceOf(rhs_));
    if (!panels) return;
    const int64_t row_bytes = width_ * SizeOf(ir::DTypeOf(rhs_));
    const Index pace =
        k_.Parameter(Smaller(CeilDiv(row_bytes, tiles), kCacheLine / tiling_.unroll));
    const Index next = ((((tile.batch * panels_) + tile.panel) * depth_) + first + steps) * width_;
    const Index done = ((tile.number - first_tile) * steps) + depth - first;
    Prefetch(k_, panels.getArgNumber(), ir::DTypeOf(rhs_), next, k_.Multiply(done, pace));
  }

  void PrefetchAhead(const Tile& tile, const Index& depth) {
    const auto panels = mlir::dyn_cast<mlir::BlockArgument>(SourceOf(rhs_));
    if (!panels) return;
    const Index row = (((tile.batch * panels_) + tile.panel) * depth_) + depth;
    for (int64_t byte = 0; byte < width_ * SizeOf(ir::DTypeOf(rhs_)); byte += kCacheLine) {
      Prefetch(k_, panels.getArgNumber(), ir::DTypeOf(rhs_), row * width_,
               tiling_.bytes_ahead + byte);
    }
  }

  // `index`, where it is known to be in [0, extent).
  Index Within(const Index& index, Size extent) {
    return Same(extent, 1) ? 0 : k_.Bind(k_.Evaluate(index), 0, extent - 1);
  }
  int64_t VectorsFor(int64_t columns) const { return llvm::divideCeilSigned(columns, lanes_); }
  mlir::Value Zeros() { return k_.Constant(Tensor::Zeros(shape_.dtype, {}), lanes_); }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  mlir::Operation* op_;
  ir::BlockMatMulOp blocked_ = mlir::dyn_cast<ir::BlockMatMulOp>(op_);
  mlir::Value lhs_ = op_->getOperand(0);
  mlir::Value rhs_ = op_->getOperand(1);
  mlir::Value result_ = op_->getResult(0);
  // The elements that one step takes: of a row, and of a panel for one column.
  int group_ =
      blocked_ ? ir::kBytesPerWord : SizeOf(ir::DTypeOf(result_)) / SizeOf(ir::DTypeOf(lhs_));
  int per_column_ = group_ == 1 ? 1 : int{ir::kBytesPerWord} / SizeOf(ir::DTypeOf(rhs_));
  DotProduct dot_{k_};
  Size batch_ = SizeAt(result_, 0);
  Size rows_ = SizeAt(result_, 1);
  Size columns_ = SizeAt(result_, 2);
  Size depth_ = SizeAt(rhs_, 2);
  Size panels_ = SizeAt(rhs_, 1);
  int64_t width_ = SizeAt(rhs_, 3);
  Sizes depth_loops_;
  MatMulShape shape_;
  int lanes_;
  MatMulTiling tiling_;
  Size tiles_;
  Size blocks_;
  std::optional<DepthChunking> chunking_;
};

KernelWork EmitMatMulKernel(ElementEmitter& elements, mlir::Operation* op) {
  return MatMulKernel(elements, op).Emit();
}

const bool kRegistered = RegisterKernel(ir::PackedMatMulOp::getOperationName(), EmitMatMulKernel) &&
                         RegisterKernel(ir::BlockMatMulOp::getOperationName(), EmitMatMulKernel);

}  // namespace

}  // namespace sluice::cpu
