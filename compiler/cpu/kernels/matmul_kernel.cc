// The kernel of matmuls and convolutions. A tile of sums stays in registers while a row of a packed
// panel is loaded as vectors, and one element for each of the tile's rows is broadcast. Those
// elements are read in place, through whatever view the left operand is: a convolution is a matmul
// whose rows overlap.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/blocked_sum.h"
#include "compiler/codegen/loop_plan.h"
#include "compiler/codegen/memory.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/tiling.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;
using Values = KernelBuilder::Values;

// The tensor in memory, or the constant, that `view` shows.
mlir::Value SourceOf(mlir::Value view) {
  while (view.getDefiningOp() != nullptr && ir::IsView(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view;
}

bool IsReadElementwise(mlir::Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](mlir::Operation* user) {
    return mlir::isa<ir::ReshapeOp>(user) ? IsReadElementwise(user->getResult(0))
                                          : ir::IsElementwise(user);
  });
}

class MatMulKernel {
 public:
  MatMulKernel(ElementEmitter& elements, ir::PackedMatMulOp op, int threads)
      : elements_(elements), k_(elements.builder()), op_(op) {
    const Index any_batch = k_.indices().Variable(0, DimsOf(op)[0] - 1);
    const Index any_row = k_.indices().Variable(0, DimsOf(op)[1] - 1);
    const codegen::LoopPlan plan = codegen::PlanLoops(
        k_.indices(), DimsOf(op.getLhs()).take_back(), [&](const Position& depth) {
          return std::vector<codegen::Read>{{op_.getLhs(), {any_batch, any_row, depth[0]}}};
        });
    depth_loops_ = plan.extents;
    shape_ = {.dtype = ir::DTypeOf(op),
              .batch = DimsOf(op)[0],
              .rows = DimsOf(op)[1],
              .depth = DimsOf(op.getLhs())[2],
              .panels = DimsOf(op.getPanels())[1],
              .panel_width = DimsOf(op.getPanels())[3],
              .lhs_is_transposed = !plan.is_contiguous && !plan.contiguous_loop,
              .lhs_bytes = std::min(ir::NumBytes(op.getLhs()), ir::NumBytes(SourceOf(op.getLhs()))),
              .is_unpacked = op.getUnpacked() && DimsOf(op.getPanels())[1] > 1,
              .by_rows = op.getByRows()};
    lanes_ = k_.target().Lanes(shape_.dtype);
    tiling_ = TileMatMul(k_.target(), threads, shape_);
    chunking_ = ChunkDepth(k_.target(), threads, shape_, tiling_);
  }

  KernelWork Emit() {
    const int64_t tasks = chunking_ ? EmitChunkedTasks(*chunking_) : EmitTasks();
    return {.kind = "matmul", .tasks = tasks, .flops = 2 * ir::NumElements(op_) * shape_.depth};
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
    Index row;
  };

  int64_t EmitTasks() {
    const int64_t tasks = shape_.batch * tiling_.blocks * shape_.panels;
    k_.ForTasks(tasks, [&](const Index& task) {
      const Block block = BlockAt(task / shape_.panels, tiling_.blocks);
      ByWidth(task % shape_.panels, [&](const Index& panel, int64_t columns) {
        ForTiles(block, panel, [&](const Tile& tile) {
          if (ir::NumBytes(op_) > k_.target().l2_bytes / 4) PrefetchForEpilogue(tile, columns);
          Finish(tile, columns, WholeSums(block, tile, VectorsFor(columns)));
        });
      });
    });
    return tasks;
  }

  Values WholeSums(const Block& block, const Tile& tile, int64_t vectors) {
    const int64_t count = tiling_.tile_rows * vectors;
    const int64_t strip = depth_loops_.back();
    const int64_t unroll = tiling_.unroll;
    const llvm::ArrayRef<int64_t> outer = llvm::ArrayRef(depth_loops_).drop_back();
    const auto start_of = [&](const Position& loops) {
      return codegen::Linearize(std::span(loops).first(outer.size()), outer) * strip;
    };
    const auto take_unrolled = [&](const Position& loops, Values partial) {
      const Index depth = start_of(loops) + (loops.back() * unroll);
      if (tiling_.prefetches) PrefetchNextPanel(block, tile, depth);
      for (int64_t u = 0; u < unroll; ++u)
        Accumulate(llvm::MutableArrayRef(partial).slice(u % tiling_.chains * count, count), tile,
                   depth + u);
      return partial;
    };
    const auto take_rest = [&](const Position& loops, Values partial) {
      for (int64_t depth = strip - (strip % unroll); depth < strip; ++depth)
        Accumulate(llvm::MutableArrayRef(partial).take_front(count), tile, start_of(loops) + depth);
      return partial;
    };
    Dims loops = depth_loops_;
    loops.back() /= unroll;
    const int64_t steps = kProductsPerBlock / unroll;
    Values sums = codegen::BlockedSum{shape_.dtype, steps, take_unrolled}.Emit(
        k_, loops, Values(count * tiling_.chains, Zeros()));
    if (strip % unroll != 0)
      sums = codegen::BlockedSum{shape_.dtype, steps, take_rest}.Emit(k_, outer, sums);
    for (int64_t i = count; i < std::ssize(sums); ++i)
      sums[i % count] = Combine(k_, "add", shape_.dtype, sums[i % count], sums[i]);
    sums.truncate(count);
    return sums;
  }

  int64_t EmitChunkedTasks(const DepthChunking& chunking) {
    const int64_t groups = llvm::divideCeilSigned(shape_.panels, chunking.panels_per_task);
    const int64_t tasks = shape_.batch * chunking.blocks * groups;
    const int64_t most_tiles = llvm::divideCeilSigned(tiling_.tiles, chunking.blocks);
    const int64_t vectors = VectorsFor(shape_.panel_width);
    const int64_t count = tiling_.tile_rows * vectors;
    const int64_t all_vectors = chunking.panels_per_task * most_tiles * count;
    const Index lane = k_.indices().Lane(lanes_);
    const DType dtype = shape_.dtype;
    // Each chunk's sums are added to `recent`. If the chunks are many, that is emptied into
    // `totals` now and then.
    const mlir::Value totals = k_.Scratch(dtype, all_vectors * lanes_);
    const mlir::Value recent =
        chunking.chunks_per_group ? k_.Scratch(dtype, all_vectors * lanes_) : totals;
    const auto for_vectors = [&](KernelBuilder::Body body) {
      k_.For(all_vectors, [&](const Index& i) { body((i * lanes_) + lane); });
    };
    const auto add_to = [&](mlir::Value memory, const Index& at, mlir::Value sum) {
      Store(k_, memory, dtype, at, Combine(k_, "add", dtype, Load(k_, memory, dtype, at), sum));
    };
    const auto empty_recent = [&] {
      for_vectors([&](const Index& at) {
        add_to(totals, at, Load(k_, recent, dtype, at));
        Store(k_, recent, dtype, at, Zeros());
      });
    };

    k_.ForTasks(tasks, [&](const Index& task) {
      const Block block = BlockAt(task / groups, chunking.blocks);
      const Index first_panel = task % groups * chunking.panels_per_task;
      const auto for_panels = [&](KernelBuilder::Body body) {
        k_.For(first_panel, k_.Min(first_panel + chunking.panels_per_task, shape_.panels),
               shape_.panels, body);
      };
      const auto place = [&](const Tile& tile, int64_t i) {
        return (((((tile.panel - first_panel) * most_tiles) + tile.number - block.first_tile) *
                     count +
                 i) *
                lanes_) +
               lane;
      };
      const auto load = [&](const Tile& tile, int64_t used) {
        Values sums;
        for (int64_t i = 0; i < count; ++i) {
          if (i % vectors < used) sums.push_back(Load(k_, totals, dtype, place(tile, i)));
        }
        return sums;
      };

      for_vectors([&](const Index& at) {
        Store(k_, totals, dtype, at, Zeros());
        if (recent != totals) Store(k_, recent, dtype, at, Zeros());
      });
      ForChunks(chunking.chunk, [&](const Index& number, const ChunkSums& sum_chunk) {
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
        ByWidth(any_panel, [&](const Index& panel, int64_t columns) {
          ForTiles(block, panel, [&](const Tile& tile) {
            Finish(tile, columns, load(tile, VectorsFor(columns)));
          });
        });
      });
    });
    return tasks;
  }

  // A chunk is a range of one of the depth's loops, with all the loops inside that.
  using ChunkSums = llvm::function_ref<Values(const Tile&, const Values&)>;
  void ForChunks(int64_t chunk,
                 llvm::function_ref<void(const Index& number, const ChunkSums&)> body) {
    Dims loops = depth_loops_;
    int64_t unroll = tiling_.unroll;
    while (loops.back() % unroll != 0) --unroll;
    loops.back() /= unroll;
    size_t cut = 0;
    while (cut + 1 < loops.size() &&
           ir::Product(llvm::ArrayRef(loops).drop_front(cut + 1)) * unroll > chunk)
      ++cut;
    const llvm::ArrayRef<int64_t> inner = llvm::ArrayRef(loops).drop_front(cut + 1);
    const int64_t length = std::max<int64_t>(chunk / (ir::Product(inner) * unroll), 1);

    const llvm::ArrayRef<int64_t> enclosing = llvm::ArrayRef(loops).take_front(cut);
    const int64_t chunks = llvm::divideCeilSigned(loops[cut], length);
    k_.ForEach(enclosing, [&](const Position& outer) {
      k_.For(chunks, [&](const Index& number) {
        const Index last = k_.Min((number + 1) * length, loops[cut]);
        body((codegen::Linearize(outer, enclosing) * chunks) + number,
             [&](const Tile& tile, const Values& before) {
               return k_.For(
                   number * length, last, loops[cut], before,
                   [&](const Index& index, const Values& so_far) {
                     return k_.ForEach(inner, so_far, [&](const Position& within, Values sums) {
                       Position position = outer;
                       position.push_back(index);
                       llvm::append_range(position, within);
                       for (int64_t u = 0; u < unroll; ++u)
                         Accumulate(sums, tile, (codegen::Linearize(position, loops) * unroll) + u);
                       return sums;
                     });
                   });
             });
      });
    });
  }

  // Blocks are numbered through all batches.
  Block BlockAt(Index number, int64_t count) {
    if (tiling_.tiles == 1) return {.batch = number, .last_tile = 1};
    const Index blocks = k_.Parameter(count);
    const Index tiles = k_.Parameter(tiling_.tiles);
    Index batch = 0;
    if (tiling_.batches_are_inner) {
      batch = number % shape_.batch;
      number = number / shape_.batch;
    } else if (shape_.batch > 1) {
      batch = Within(k_.Divide(number, blocks), shape_.batch);
      number = Within(number - k_.Multiply(batch, blocks), count);
    }
    return {batch, k_.Divide(k_.Multiply(number, tiles), blocks),
            k_.Divide(k_.Multiply(number + 1, tiles), blocks)};
  }

  // The last panel may be narrower, and then has code of its own.
  void ByWidth(const Index& panel,
               llvm::function_ref<void(const Index& panel, int64_t columns)> body) {
    const int64_t whole_panels = DimsOf(op_)[2] / shape_.panel_width;
    const int64_t rest = DimsOf(op_)[2] % shape_.panel_width;
    if (rest == 0 || whole_panels == 0) return body(panel, rest == 0 ? shape_.panel_width : rest);
    k_.If(
        k_.Less(panel, whole_panels),
        [&] { body(Within(panel, whole_panels), shape_.panel_width); },
        [&] { body(whole_panels, rest); });
  }

  // The last tile starts early rather than end short, and computes a few rows again.
  void ForTiles(const Block& block, const Index& panel,
                llvm::function_ref<void(const Tile&)> body) {
    const Index last_start =
        tiling_.tiles > 1 ? k_.Parameter(shape_.rows - tiling_.tile_rows) : Index();
    k_.For(block.first_tile, block.last_tile, tiling_.tiles, [&](const Index& number) {
      body({block.batch, panel, number, k_.Min(number * tiling_.tile_rows, last_start)});
    });
  }

  // One step of the depth.
  void Accumulate(llvm::MutableArrayRef<mlir::Value> sums, const Tile& tile, const Index& depth) {
    const int64_t vectors = std::ssize(sums) / tiling_.tile_rows;
    if (tiling_.bytes_ahead > 0) PrefetchAhead(tile, depth);
    Values columns;
    for (int64_t v = 0; v < vectors; ++v) {
      const Index column = (v * lanes_) + k_.indices().Lane(lanes_);
      columns.push_back(elements_.Emit(op_.getPanels(), {tile.batch, tile.panel, depth, column}));
    }
    for (int64_t r = 0; r < tiling_.tile_rows; ++r) {
      const mlir::Value factor =
          k_.Splat(elements_.Emit(op_.getLhs(), {tile.batch, tile.row + r, depth}), lanes_);
      for (int64_t v = 0; v < vectors; ++v) {
        sums[(r * vectors) + v] =
            MultiplyAdd(k_, shape_.dtype, factor, columns[v], sums[(r * vectors) + v]);
      }
    }
  }

  void Finish(const Tile& tile, int64_t columns, const Values& sums) {
    const int64_t height = tiling_.tile_rows;
    // In place, the epilogue must not be applied twice to the rows where tiles overlap.
    const bool skips = elements_.fusion().getInPlace() && shape_.rows % height != 0;
    FinishTile(elements_, sums, height, columns, OffsetOf(tile), DimsOf(op_)[2],
               skips ? Within((tile.number * height) - tile.row, height) : Index());
  }

  Index OffsetOf(const Tile& tile) {
    return (((tile.batch * shape_.rows) + tile.row) * DimsOf(op_)[2]) +
           (tile.panel * shape_.panel_width);
  }

  // A tile's rows are too short and too far apart for the processor to foresee.
  void PrefetchForEpilogue(const Tile& tile, int64_t columns) {
    const auto fetch = [&](unsigned buffer, DType dtype) {
      for (int64_t row = 0; row < tiling_.tile_rows; ++row) {
        for (int64_t byte = 0; byte < columns * SizeOf(dtype); byte += kCacheLine)
          Prefetch(k_, buffer, dtype, OffsetOf(tile),
                   (row * DimsOf(op_)[2] * SizeOf(dtype)) + byte);
      }
    };
    ir::FusionOp fusion = elements_.fusion();
    for (const mlir::BlockArgument input : fusion.getBody()->getArguments()) {
      if (ir::NumElements(input) == ir::NumElements(op_) && IsReadElementwise(input))
        fetch(input.getArgNumber(), ir::DTypeOf(input));
    }
    if (!fusion.getInPlace()) fetch(fusion.getNumOperands(), ir::DTypeOf(fusion.getResult(0)));
  }

  // Each tile of a block fetches its share of the next panel, a little at every step.
  void PrefetchNextPanel(const Block& block, const Tile& tile, const Index& depth) {
    const auto panels = mlir::dyn_cast<mlir::BlockArgument>(SourceOf(op_.getPanels()));
    if (!panels) return;
    const int64_t row_bytes = shape_.panel_width * SizeOf(shape_.dtype);
    const Index pace =
        k_.Parameter(std::min(llvm::divideCeilSigned(row_bytes, tiling_.tiles / tiling_.blocks),
                              kCacheLine / tiling_.unroll));
    const Index next =
        ((tile.batch * shape_.panels) + tile.panel + 1) * shape_.depth * shape_.panel_width;
    const Index steps = ((tile.number - block.first_tile) * shape_.depth) + depth;
    Prefetch(k_, panels.getArgNumber(), shape_.dtype, next, k_.Multiply(steps, pace));
  }

  void PrefetchAhead(const Tile& tile, const Index& depth) {
    const auto panels = mlir::dyn_cast<mlir::BlockArgument>(SourceOf(op_.getPanels()));
    if (!panels) return;
    const Index row = (((tile.batch * shape_.panels) + tile.panel) * shape_.depth) + depth;
    for (int64_t byte = 0; byte < shape_.panel_width * SizeOf(shape_.dtype); byte += kCacheLine) {
      Prefetch(k_, panels.getArgNumber(), shape_.dtype, row * shape_.panel_width,
               tiling_.bytes_ahead + byte);
    }
  }

  // `index`, where it is known to be in [0, extent).
  Index Within(const Index& index, int64_t extent) {
    return extent == 1 ? 0 : k_.Bind(k_.Evaluate(index), 0, extent - 1);
  }
  int64_t VectorsFor(int64_t columns) const { return llvm::divideCeilSigned(columns, lanes_); }
  mlir::Value Zeros() { return k_.Constant(Tensor::Zeros(shape_.dtype, {}), lanes_); }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::PackedMatMulOp op_;
  Dims depth_loops_;
  MatMulShape shape_;
  int lanes_;
  MatMulTiling tiling_;
  std::optional<DepthChunking> chunking_;
};

}  // namespace

KernelWork EmitMatMulKernel(ElementEmitter& elements, ir::PackedMatMulOp op, int threads) {
  return MatMulKernel(elements, op, threads).Emit();
}

}  // namespace sluice::cpu
