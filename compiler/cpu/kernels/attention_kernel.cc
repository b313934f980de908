// Attention with no scores in memory. A task has a block of queries, and goes through the keys
// chunk by chunk. Each row keeps its greatest score so far, and its sums are scaled down when that
// rises.

#include <limits>
#include <numeric>

#include "compiler/codegen/memory.h"
#include "compiler/codegen/transcendental.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
namespace {

namespace arith = mlir::arith;
using mlir::Value;

constexpr int64_t kChunk = 128;
constexpr float kNoScore = -std::numeric_limits<float>::infinity();
// A score so far below the greatest has a weight of exactly zero.
constexpr float kNegligible = -104;

// A matrix of f32 on the stack.
class Scratch {
 public:
  Scratch(KernelBuilder& k, int64_t rows, int64_t width)
      : k_(k), memory_(k.Scratch(kF32, rows * width)), width_(width) {}

  Value Get(const Index& row, const Index& column) const {
    return Load(k_, memory_, kF32, (row * width_) + column);
  }
  void Set(const Index& row, const Index& column, Value value) const {
    Store(k_, memory_, kF32, (row * width_) + column, value);
  }

 private:
  KernelBuilder& k_;
  Value memory_;
  int64_t width_;
};

ir::TiledMatMulOp ProductIn(ir::FusionOp fusion) {
  auto products = fusion.getBody()->getOps<ir::TiledMatMulOp>();
  return products.empty() ? nullptr : *products.begin();
}

class Attender {
 public:
  Attender(ElementEmitter& elements, ir::AttentionOp op) : elements_(elements), op_(op) {}

  KernelWork Emit() {
    const Size blocks = CeilDiv(sizes_[1], block_);
    k_.ForTasks(sizes_[0] * blocks, [&](const Index& task) {
      batch_ = task / blocks;
      first_row_ = task % blocks * block_;
      rows_ = k_.Min(sizes_[1] - first_row_, block_);
      tiles_ = k_.Divide(rows_ + (height_ - 1), height_);
      Start();
      k_.For(CeilDiv(keys_, kChunk), [&](const Index& chunk) {
        chunk_ = chunk;
        count_ = k_.Min(keys_ - (chunk * kChunk), kChunk);
        if (product_)
          k_.For(0, k_.Divide(count_ + (panel_ - 1), panel_), kChunk / panel_,
                 [&](const Index& panel) { Multiply(panel); });
        ForTiles([&](const Index& tile) { Weigh(tile); });
      });
      Finish();
    });
    return {.kind = "attention",
            .tasks = sizes_[0] * blocks,
            .flops = 2 * ir::Product(sizes_) * (depth_ + width_)};
  }

 private:
  void Start() {
    k_.For(0, tiles_ * height_, block_, [&](const Index& row) {
      for (int64_t i = 0; product_ && i < depth_; i += lanes_)
        queries_.Set(row, i + lane_,
                     elements_.Emit(product_.getLhs(), {batch_, Query(row), i + lane_}));
      for (int64_t i = 0; i < width_; i += lanes_) sums_.Set(row, i + lane_, Number(0));
      totals_.Set(row, lane_, Number(0));
      greatest_.Set(row, 0, k_.Constant(kNoScore));
    });
  }

  // The products of all the block's queries with one panel of the chunk's keys.
  void Multiply(const Index& panel) {
    k_.For(panel_vectors_, [&](const Index& vector) {
      const Index first = (chunk_ * kChunk) + (panel * panel_) + (vector * lanes_);
      k_.For(depth_ / lanes_, [&](const Index& square) {
        Values keys;
        for (int i = 0; i < lanes_; ++i) {
          const Index key = Within(k_.Min(first + i, keys_ - 1), keys_);
          keys.push_back(k_.Splat(
              elements_.Emit(product_.getRhs(), {batch_, key, (square * lanes_) + lane_}), lanes_));
        }
        keys = Transposed(k_, keys);
        for (int i = 0; i < lanes_; ++i)
          turned_keys_.Set((square * lanes_) + i, (vector * lanes_) + lane_, keys[i]);
      });
    });
    ForTiles([&](const Index& tile) {
      const Values products = Tile(
          queries_, tile, depth_, depth_, panel_vectors_,
          [&](const Index& step, const Index& column) { return turned_keys_.Get(step, column); });
      for (int64_t i = 0; i < std::ssize(products); ++i)
        scores_.Set((tile * height_) + (i / panel_vectors_),
                    (panel * panel_) + (i % panel_vectors_ * lanes_) + lane_, products[i]);
    });
  }

  // A tile whose weights would all be zero, as under a causal mask, goes no further.
  void Weigh(const Index& tile) {
    const Value matters =
        k_.For(height_, {k_.Constant(false)}, [&](const Index& r, const Values& so_far) {
          return Values{arith::OrIOp::create(k_, so_far[0], Score((tile * height_) + r))};
        })[0];
    k_.If(matters, [&] {
      k_.For(height_, [&](const Index& r) { Exponentiate((tile * height_) + r); });
      const int64_t vectors = std::gcd(width_ / lanes_, panel_vectors_);
      k_.For(width_ / lanes_ / vectors, [&](const Index& group) {
        const Index first = group * vectors * lanes_;
        const Values added = Tile(
            scores_, tile, count_, kChunk, vectors, [&](const Index& step, const Index& column) {
              return elements_.Emit(op_.getValues(), {batch_, first + column,
                                                      Within((chunk_ * kChunk) + step, keys_)});
            });
        for (int64_t i = 0; i < std::ssize(added); ++i) {
          const Index row = (tile * height_) + (i / vectors);
          const Index column = first + (i % vectors * lanes_) + lane_;
          sums_.Set(row, column,
                    MultiplyAdd(k_, kF32, sums_.Get(row, column), factors_.Get(row, 0), added[i]));
        }
      });
    });
  }

  // Turns a row's products into scores, and gives whether any of them will have a weight.
  Value Score(const Index& row) {
    const Index query = Query(row);
    const auto score = [&](const Index& key) {
      const Value product = product_ ? scores_.Get(row, InChunk(key)) : nullptr;
      return Convert(k_, elements_.Follow(product, op_.getScores(), {batch_, query, key}),
                     ir::DTypeOf(op_.getScores()), kF32);
    };
    const Value most = AlongChunk(
        Number(kNoScore),
        [&](const Index& key, Value so_far) {
          const Value scores = score(key);
          scores_.Set(row, InChunk(key), scores);
          return Combined(k_, Combine::kMax, kF32, so_far, scores);
        },
        [&](const Index& key, Value so_far) {
          const Value scores = score(key);
          const Index whole = InChunk((keys_ / lanes_ * lanes_) + lane_);
          scores_.Set(row, whole, Number(kNoScore));
          scores_.Set(row, InChunk(key), scores);
          return Combined(k_, Combine::kMax, kF32, so_far, scores_.Get(row, whole));
        });
    // A reduction that minds NaN and the sign of zero takes several times as long.
    const Value greatest =
        Select(k_, InAnyLane(k_, arith::CmpFOp::create(k_, arith::CmpFPredicate::UNO, most, most)),
               k_.Constant(std::numeric_limits<float>::quiet_NaN()),
               mlir::vector::ReductionOp::create(k_, mlir::vector::CombiningKind::MAXNUMF, most,
                                                 arith::FastMathFlags::nnan));
    factors_.Set(row, 0, greatest);
    const Value is_negligible =
        IsLess(k_, kF32, arith::SubFOp::create(k_, greatest, greatest_.Get(row, 0)),
               k_.Constant(kNegligible));
    return arith::XOrIOp::create(k_, is_negligible, k_.Constant(true));
  }

  // Turns its scores into weights, and leaves the factor for its earlier sums.
  void Exponentiate(const Index& row) {
    const Value before = greatest_.Get(row, 0);
    const Value greatest = Combined(k_, Combine::kMax, kF32, before, factors_.Get(row, 0));
    // Until a row has a score above minus infinity, its weights are zeros, and not NaNs.
    const Value origin = k_.Splat(
        Select(k_, IsEqual(k_, kF32, greatest, k_.Constant(kNoScore)), k_.Constant(0.0F), greatest),
        lanes_);
    const auto weight = [&](Value score) {
      return EmitTranscendental(k_, "exp", kF32,
                                {arith::SubFOp::create(k_, k_.Splat(score, lanes_), origin)});
    };
    const Value total =
        k_.For(0, k_.Divide(count_ + (lanes_ - 1), lanes_), kChunk / lanes_, {Number(0)},
               [&](const Index& vector, const Values& so_far) {
                 const Value weights = weight(scores_.Get(row, (vector * lanes_) + lane_));
                 scores_.Set(row, (vector * lanes_) + lane_, weights);
                 return Values{Combined(k_, Combine::kAdd, kF32, so_far[0], weights)};
               })[0];
    const Value factor = weight(before);
    totals_.Set(row, lane_, MultiplyAdd(k_, kF32, totals_.Get(row, lane_), factor, total));
    factors_.Set(row, 0, SomeLanes(k_, factor, 0, 1));
    greatest_.Set(row, 0, greatest);
    if (!op_.getMask()) return;
    const Index query = Query(row);
    const auto mask = [&](const Index& key, Value unused) {
      scores_.Set(row, InChunk(key),
                  Select(k_, elements_.Emit(op_.getMask(), {batch_, query, key}),
                         scores_.Get(row, InChunk(key)), k_.Constant(0.0F)));
      return unused;
    };
    AlongChunk(factor, mask, mask);
  }

  void Finish() {
    const Sizes sizes = ir::SizesOf(op_);
    k_.For(0, rows_, block_, [&](const Index& row) {
      const Value total =
          mlir::vector::ReductionOp::create(k_, mlir::vector::CombiningKind::ADD,
                                            totals_.Get(row, lane_), arith::FastMathFlags::reassoc);
      const Value inverse = arith::DivFOp::create(k_, k_.Constant(1.0F), total);
      const Index offset =
          codegen::Linearize(Position{batch_ / sizes[2], Query(row), batch_ % sizes[2], 0}, sizes);
      ForVectors(k_, width_, lanes_, [&](const Index& column) {
        const Value mean = Combined(k_, Combine::kMul, kF32, sums_.Get(row, column), inverse);
        // A row's weights are all NaN, or none is.
        elements_.EmitEpilogue(
            offset + column,
            op_.getDropsNans()
                ? Select(k_, IsLess(k_, kF32, k_.Constant(0.0F), total), mean, k_.Constant(0.0F))
                : mean);
      });
    });
  }

  // A tile's rows of `left` times so many vectors of `right`, over some steps.
  Values Tile(const Scratch& left, const Index& tile, const Index& steps, int64_t most,
              int64_t vectors,
              llvm::function_ref<Value(const Index& step, const Index& column)> right) {
    return k_.For(
        0, steps, most, Values(height_ * vectors, Number(0)), [&](const Index& step, Values sums) {
          const Values columns = llvm::map_to_vector(
              llvm::seq(vectors), [&](int64_t v) { return right(step, (v * lanes_) + lane_); });
          for (int64_t r = 0; r < height_; ++r) {
            const Value factor = left.Get((tile * height_) + r, step);
            for (int64_t v = 0; v < vectors; ++v)
              sums[(r * vectors) + v] =
                  MultiplyAdd(k_, kF32, factor, columns[v], sums[(r * vectors) + v]);
          }
          return sums;
        });
  }

  // Carries a value through the chunk's whole vectors of keys, and then through what is left.
  using Fold = llvm::function_ref<Value(const Index& key, Value so_far)>;
  Value AlongChunk(Value initial, Fold whole, Fold rest) {
    const int64_t per_chunk = kChunk / lanes_;
    const Size vectors = keys_ / lanes_;
    Values carried = {initial};
    if (!Same(vectors, 0)) {
      carried = k_.For(chunk_ * per_chunk, k_.Min((chunk_ + 1) * per_chunk, vectors), vectors,
                       carried, [&](const Index& vector, const Values& so_far) {
                         return Values{whole((vector * lanes_) + lane_, so_far[0])};
                       });
    }
    const Size left = keys_ % lanes_;
    if (Same(left, 0)) return carried[0];
    return k_.ReplaceIf(k_.Less(0, Within(count_, kChunk + 1) % lanes_), carried, [&] {
      const Index key = left.is_constant()
                            ? (vectors * lanes_) + k_.indices().Lane(static_cast<int>(left))
                            : OpenTail(k_, keys_, lanes_);
      return Values{rest(key, carried[0])};
    })[0];
  }

  void ForTiles(KernelBuilder::Body body) { k_.For(0, tiles_, block_ / height_, body); }
  // The rows of the last tile that lie beyond the queries repeat the last.
  Index Query(const Index& row) {
    return Within(k_.Min(first_row_ + row, sizes_[1] - 1), sizes_[1]);
  }
  Index InChunk(const Index& key) const { return key - (chunk_ * kChunk); }
  Index Within(const Index& index, Size extent) {
    return k_.Bind(k_.Evaluate(index), 0, extent - 1);
  }
  Value Number(float number) { return k_.Constant(number, lanes_); }

  ElementEmitter& elements_;
  KernelBuilder& k_ = elements_.builder();
  ir::AttentionOp op_;
  ir::TiledMatMulOp product_ =
      ProductIn(elements_.fusion());  // Null if the scores come from memory.
  Sizes sizes_ = ir::SizesOf(op_.getScores());
  Size keys_ = sizes_[2];
  int64_t depth_ = product_ ? int64_t{ir::SizeAt(product_.getLhs(), 2)} : 0;
  int64_t width_ = ir::SizeAt(op_, -1);
  int lanes_ = k_.target().Lanes(kF32);
  Index lane_ = k_.indices().Lane(lanes_);
  bool has_many_registers_ = k_.target().vector_registers >= 32;
  // A wide tile loads least, but few keys would leave much of it idle.
  int64_t panel_vectors_ =
      has_many_registers_ && Estimate(keys_) >= kChunk && depth_ + width_ <= 128 ? 4 : 2;
  int64_t panel_ = panel_vectors_ * lanes_;
  int64_t height_ = has_many_registers_ && panel_vectors_ == 2 ? 8 : 6;
  int64_t block_ = depth_ + width_ <= 128 ? 72 : 48;  // It keeps the stack under 96 KB.

  Scratch queries_{k_, block_, depth_};
  Scratch turned_keys_{k_, depth_, panel_};
  Scratch scores_{k_, block_, kChunk};
  Scratch sums_{k_, block_, width_};
  Scratch totals_{k_, block_, lanes_};
  Scratch greatest_{k_, block_, 1};
  Scratch factors_{k_, block_, 1};  // Until a row is exponentiated, the chunk's greatest score.

  // Of the task, and of its chunk.
  Index batch_;
  Index first_row_;
  Index rows_;
  Index tiles_;
  Index chunk_;
  Index count_;
};

KernelWork EmitAttentionKernel(ElementEmitter& elements, ir::AttentionOp op) {
  return Attender(elements, op).Emit();
}

// For the product of an attention whose scores take too much code to share its kernel.
KernelWork EmitScoresKernel(ElementEmitter& elements, ir::TiledMatMulOp op) {
  KernelBuilder& k = elements.builder();
  const Sizes sizes = ir::SizesOf(op);
  const int64_t depth = ir::SizeAt(op.getLhs(), 2);
  const int lanes = k.target().Lanes(kF32);
  k.ForTasks(sizes[0] * sizes[1], [&](const Index& row) {
    const Index batch = row / sizes[1];
    k.For(sizes[2], [&](const Index& key) {
      Value sums = k.Constant(0.0F, lanes);
      for (int64_t i = 0; i < depth; i += lanes) {
        const Index step = i + k.indices().Lane(lanes);
        sums = MultiplyAdd(k, kF32, elements.Emit(op.getLhs(), {batch, row % sizes[1], step}),
                           elements.Emit(op.getRhs(), {batch, key, step}), sums);
      }
      elements.EmitEpilogue((row * sizes[2]) + key,
                            mlir::vector::ReductionOp::create(k, mlir::vector::CombiningKind::ADD,
                                                              sums, arith::FastMathFlags::reassoc));
    });
  });
  return {.kind = "matmul", .tasks = sizes[0] * sizes[1], .flops = 2 * ir::Product(sizes) * depth};
}

const bool kRegistered = RegisterKernels(EmitAttentionKernel, EmitScoresKernel);

}  // namespace

}  // namespace sluice::cpu
