// Attention with no scores in memory. A task has a block of queries, and goes through the keys
// chunk by chunk. Each row keeps its greatest score so far, and its sums are scaled down when that
// rises. What a row has just one of, such as that score, is computed for a vector of rows at once.

#include <limits>
#include <numeric>

#include "compiler/codegen/memory.h"
#include "compiler/codegen/transcendental.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace sluice::cpu {
namespace {

namespace arith = mlir::arith;
using mlir::Value;

constexpr int64_t kShortChunk = 128;
constexpr int kMostPanelVectors = 4;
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
      k_.For(CeilDiv(keys_, chunk_size_), [&](const Index& chunk) {
        chunk_ = chunk;
        count_ = k_.Min(keys_ - (chunk * chunk_size_), chunk_size_);
        panels_ = k_.Divide(count_ + (panel_ - 1), panel_);
        if (product_)
          k_.For(0, panels_, chunk_size_ / panel_, [&](const Index& panel) { Multiply(panel); });
        ForGroups([&](const Index& first) { Score(first); });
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
    });
    ForGroups([&](const Index& first) {
      for (int r = 0; r < lanes_; ++r) totals_.Set(first + r, lane_, Number(0));
      greatest_.Set(first + lane_, 0, Number(kNoScore));
    });
  }

  bool AreKeysTransposed() {
    const Value keys = product_.getRhs();
    const Index offset = codegen::OffsetInSource(keys, {0, lane_, 0});
    return offset == lane_ && Same(ir::TotalSize(codegen::SourceOf(keys)),
                                   sizes_[0] * PaddedKeyCount(keys_, k_.target()) * depth_);
  }

  void TransposeKeys(const Index& first_key) {
    k_.For(panel_vectors_, [&](const Index& vector) {
      k_.For(depth_ / lanes_, [&](const Index& square) {
        Values keys;
        for (int i = 0; i < lanes_; ++i) {
          const Index key = Within(k_.Min(first_key + (vector * lanes_) + i, keys_ - 1), keys_);
          keys.push_back(k_.Splat(
              elements_.Emit(product_.getRhs(), {batch_, key, (square * lanes_) + lane_}), lanes_));
        }
        keys = Transposed(k_, keys);
        for (int i = 0; i < lanes_; ++i)
          turned_keys_.Set((square * lanes_) + i, (vector * lanes_) + lane_, keys[i]);
      });
    });
  }

  // The products of all the block's queries with one panel of the chunk's keys.
  void Multiply(const Index& panel) {
    const Index first_key = Within((chunk_ * (chunk_size_ / panel_)) + panel,
                                   PaddedKeyCount(keys_, k_.target()) / panel_) *
                            panel_;
    if (!keys_are_transposed_) TransposeKeys(first_key);
    const auto keys_at = [&](const Index& step, const Index& column) {
      return keys_are_transposed_
                 ? elements_.Emit(product_.getRhs(), {batch_, first_key + column, step})
                 : turned_keys_.Get(step, column);
    };
    ForTiles([&](const Index& tile) {
      const Values products = Tile(queries_, tile, depth_, depth_, panel_vectors_, keys_at);
      for (int64_t i = 0; i < std::ssize(products); ++i)
        scores_.Set((tile * height_) + (i / panel_vectors_),
                    (panel * panel_) + (i % panel_vectors_ * lanes_) + lane_, products[i]);
    });
  }

  // A tile whose weights would all be zero, as under a causal mask, goes no further.
  void Weigh(const Index& tile) {
    const Value drops = drops_.Get((tile * height_) + k_.indices().Lane(height_), 0);
    const Value is_negligible = IsLess(k_, kF32, drops, k_.Constant(kNegligible));
    k_.If(InAnyLane(k_, Select(k_, is_negligible, k_.Constant(false), k_.Constant(true))), [&] {
      k_.For(height_, [&](const Index& r) { Exponentiate((tile * height_) + r); });
      const int64_t vectors = std::gcd(width_ / lanes_, int64_t{panel_vectors_});
      k_.For(width_ / lanes_ / vectors, [&](const Index& group) {
        const Index first = group * vectors * lanes_;
        const Values added =
            Tile(scores_, tile, count_, chunk_size_, vectors,
                 [&](const Index& step, const Index& column) {
                   return elements_.Emit(
                       op_.getValues(),
                       {batch_, first + column, Within((chunk_ * chunk_size_) + step, keys_)});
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

  // Turns the products of a group of rows into scores, and raises each row's greatest.
  void Score(const Index& first) {
    k_.For(0, k_.Min((tiles_ * height_) - first, lanes_), lanes_, [&](const Index& r) {
      const Index row = Within(first + r, block_);
      const Index query = Query(row);
      const Value most = AlongChunk(
          panel_, Number(kNoScore), [&](const Index& key, const Index& place, Value so_far) {
            const Value product = product_ ? scores_.Get(row, place) : nullptr;
            Value scores =
                Convert(k_, elements_.Follow(product, op_.getScores(), {batch_, query, key}),
                        ir::DTypeOf(op_.getScores()), kF32);
            if (const Value is_key = k_.MaskOf(key))
              scores = Select(k_, is_key, scores, k_.Constant(kNoScore));
            scores_.Set(row, place, scores);
            return Folded(Combine::kMax, so_far, k_.Splat(scores, panel_));
          });
      most_.Set(r, lane_, most);
    });
    const Index rows = first + lane_;
    const Value most = OfEachRow(Combine::kMax, most_, 0);
    const Value before = greatest_.Get(rows, 0);
    const Value greatest = Combined(k_, Combine::kMax, kF32, before, most);
    // Until a row has a score above minus infinity, its weights are zeros, and not NaNs.
    const Value origin =
        Select(k_, IsEqual(k_, kF32, greatest, Number(kNoScore)), Number(0), greatest);
    greatest_.Set(rows, 0, greatest);
    origins_.Set(rows, 0, origin);
    drops_.Set(rows, 0, arith::SubFOp::create(k_, most, before));
    factors_.Set(rows, 0, Weights(before, origin));
  }

  // Turns a row's scores into weights.
  void Exponentiate(const Index& row) {
    const Value origin = origins_.Get(row, 0);
    const Value earlier =
        Combined(k_, Combine::kMul, kF32, totals_.Get(row, lane_), factors_.Get(row, 0));
    const Values total = k_.For(0, panels_, chunk_size_ / panel_, {earlier},
                                [&](const Index& panel, const Values& so_far) {
                                  const Index place = (panel * panel_) + k_.indices().Lane(panel_);
                                  const Value weights = Weights(scores_.Get(row, place), origin);
                                  scores_.Set(row, place, weights);
                                  return Values{Folded(Combine::kAdd, so_far[0], weights)};
                                });
    totals_.Set(row, lane_, total[0]);
    if (!op_.getMask()) return;
    const Index query = Query(row);
    AlongChunk(lanes_, origin, [&](const Index& key, const Index& place, Value unused) {
      scores_.Set(row, place,
                  Select(k_, elements_.Emit(op_.getMask(), {batch_, query, key}),
                         scores_.Get(row, place), k_.Constant(0.0F)));
      return unused;
    });
  }

  Value Weights(Value scores, Value origin) {
    return codegen::EmitExpOfNonPositive(
        k_, arith::SubFOp::create(k_, scores, k_.Splat(origin, KernelBuilder::LanesOf(scores))));
  }

  void Finish() {
    ForGroups([&](const Index& first) {
      factors_.Set(first + lane_, 0,
                   arith::DivFOp::create(k_, Number(1), OfEachRow(Combine::kAdd, totals_, first)));
    });
    const Sizes sizes = ir::SizesOf(op_);
    k_.For(0, rows_, block_, [&](const Index& row) {
      const Value inverse = factors_.Get(row, 0);
      const Index offset =
          codegen::Linearize(Position{batch_ / sizes[2], Query(row), batch_ % sizes[2], 0}, sizes);
      ForVectors(k_, width_, lanes_, [&](const Index& column) {
        Value mean = Combined(k_, Combine::kMul, kF32, sums_.Get(row, column), inverse);
        // A row's weights are all NaN, or none is. Its total is then NaN or zero.
        if (op_.getDropsNans())
          mean = Select(k_, IsLess(k_, kF32, inverse, k_.Constant(-kNoScore)), mean,
                        k_.Constant(0.0F));
        elements_.EmitEpilogue(offset + column, mean);
      });
    });
  }

  // Combines `so_far` with each register of a panel.
  Value Folded(Combine combiner, Value so_far, Value panel) {
    for (int width = panel_ / 2; width >= lanes_; width /= 2) {
      panel = Combined(k_, combiner, kF32, SomeLanes(k_, panel, 0, width),
                       SomeLanes(k_, panel, width, width));
    }
    return Combined(k_, combiner, kF32, so_far, panel);
  }

  // Lane i has the reduction of row `first + i`.
  Value OfEachRow(Combine combiner, const Scratch& matrix, const Index& first) {
    return ReducedAcrossLanes(k_, combiner, llvm::map_to_vector(llvm::seq(lanes_), [&](int r) {
                                return matrix.Get(first + r, lane_);
                              }));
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

  // Carries a value through the chunk's keys, so many at a time. The last `key` may have lanes that
  // are not in use. Its `place` in the chunk has them all.
  using Fold = llvm::function_ref<Value(const Index& key, const Index& place, Value so_far)>;
  Value AlongChunk(int width, Value initial, Fold fold) {
    const int64_t per_chunk = chunk_size_ / width;
    const Size vectors = keys_ / width;
    const Index lane = k_.indices().Lane(width);
    const auto place_of = [&](const Index& vector) {
      return (vector * width) - (chunk_ * chunk_size_) + lane;
    };
    Values carried = {initial};
    if (!Same(vectors, 0)) {
      carried = k_.For(chunk_ * per_chunk, k_.Min((chunk_ + 1) * per_chunk, vectors), vectors,
                       carried, [&](const Index& vector, const Values& so_far) {
                         return Values{fold((vector * width) + lane, place_of(vector), so_far[0])};
                       });
    }
    if (Same(keys_ % width, 0)) return carried[0];
    return k_.ReplaceIf(k_.Less(0, Within(count_, chunk_size_ + 1) % width), carried, [&] {
      return Values{fold(OpenTail(k_, keys_, width), place_of(vectors), carried[0])};
    })[0];
  }

  // A group has a row for each lane. The last may go beyond the last tile, where nothing is used.
  void ForGroups(KernelBuilder::Body body) {
    k_.For(0, k_.Divide((tiles_ * height_) + (lanes_ - 1), lanes_), whole_groups_ / lanes_,
           [&](const Index& group) { body(group * lanes_); });
  }
  void ForTiles(KernelBuilder::Body body) { k_.For(0, tiles_, block_ / height_, body); }
  // The rows of the last tile that lie beyond the queries repeat the last.
  Index Query(const Index& row) {
    return Within(k_.Min(first_row_ + row, sizes_[1] - 1), sizes_[1]);
  }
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
  bool has_small_heads_ = depth_ + width_ <= 128;
  // A wide tile loads least, but few keys would leave much of it idle.
  int panel_vectors_ = has_many_registers_ && Estimate(keys_) >= kShortChunk && has_small_heads_
                           ? kMostPanelVectors
                           : 2;
  int panel_ = panel_vectors_ * lanes_;
  int height_ = has_many_registers_ && panel_vectors_ == 2 ? 8 : 6;
  bool keys_are_transposed_ = product_ && AreKeysTransposed();
  // These keep the stack under 96 KB. A block shares the cost of transposing keys, and a chunk that
  // of scaling the sums.
  int64_t block_ = has_small_heads_ && !keys_are_transposed_ ? 72 : 48;
  int64_t chunk_size_ = kShortChunk * (has_small_heads_ && keys_are_transposed_ ? 2 : 1);
  int64_t whole_groups_ = llvm::alignTo(block_, lanes_);

  Scratch queries_{k_, block_, depth_};
  Scratch turned_keys_{k_, keys_are_transposed_ ? 0 : depth_, panel_};
  Scratch scores_{k_, block_, chunk_size_};
  Scratch sums_{k_, block_, width_};
  Scratch totals_{k_, whole_groups_, lanes_};
  Scratch most_{k_, lanes_,
                lanes_};  // For a group of rows, the chunk's greatest score in each lane.
  Scratch greatest_{k_, whole_groups_, 1};
  Scratch origins_{k_, whole_groups_, 1};  // The score whose weight is one.
  Scratch drops_{k_, whole_groups_, 1};  // The chunk's greatest score, less the greatest before it.
  Scratch factors_{k_, whole_groups_, 1};  // What a row's sums are to be multiplied by.

  // Of the task, and of its chunk.
  Index batch_;
  Index first_row_;
  Index rows_;
  Index tiles_;
  Index chunk_;
  Index count_;
  Index panels_;
};

KernelWork EmitAttentionKernel(ElementEmitter& elements, ir::AttentionOp op) {
  return Attender(elements, op).Emit();
}

const bool kRegistered = RegisterKernels(EmitAttentionKernel);

}  // namespace

Size PaddedKeyCount(Size keys, const Target& target) {
  const int64_t widest_panel = int64_t{kMostPanelVectors} * target.Lanes(kF32);
  return CeilDiv(keys, widest_panel) * widest_panel;
}

}  // namespace sluice::cpu
