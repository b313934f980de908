// Attention with no scores in memory. A block has some queries, and goes through the keys tile by
// tile. Each row keeps its greatest score so far, and its sums are scaled down when that rises.

#include <limits>
#include <numbers>

#include "compiler/codegen/arithmetic.h"
#include "compiler/cuda/kernels/kernels.h"
#include "compiler/cuda/kernels/tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace sluice::cuda {
namespace {

constexpr int64_t kQueries = 64;
constexpr int64_t kWarpRows = 16;
constexpr int64_t kOwnRows = 2;
constexpr float kNoScore = -std::numeric_limits<float>::infinity();

class Attender {
 public:
  Attender(ElementEmitter& elements, ir::AttentionOp op) : elements_(elements), op_(op) {
    for (const ir::TiledMatMulOp each : elements.fusion().getBody()->getOps<ir::TiledMatMulOp>())
      product_ = each;
    const int bytes = SizeOf(arithmetic_.dtype);
    const auto padded = [&](int64_t count) { return llvm::alignTo(count * bytes, 64) / bytes; };
    if (product_) depth_ = static_cast<int64_t>(padded(ir::SizeAt(product_.getLhs(), 2)));
    width_ = static_cast<int64_t>(llvm::alignTo(int64_t{ir::SizeAt(op, -1)}, 8));
    // Registers hold a tile's scores, the sums, and the next tile on its way.
    keys_ = arithmetic_.has_tensor_cores() && std::max(depth_, width_) * bytes <= 128 ? 64 : 32;
  }

  void Emit() {
    const Sizes tiles = {sizes_[0], CeilDiv(sizes_[1], kQueries)};
    k_.ForBlocks(Product(tiles), kQueries / kWarpRows * kWarpSize, [&](const Index& block) {
      k_.AllowManyRegisters();
      const Position tile = codegen::Delinearize(block, tiles);
      batch_ = tile[0];
      first_row_ = tile[1] * kQueries;
      warp_row_ = k_.thread() / kWarpSize * kWarpRows;
      EmitBlock();
    });
  }

 private:
  // What a thread carries from one tile of keys to the next.
  struct State {
    explicit State(llvm::ArrayRef<mlir::Value> all)
        : greatest(all.take_front(kOwnRows)),
          totals(all.slice(kOwnRows, kOwnRows)),
          sums(all.drop_front(2 * kOwnRows)) {}
    Values all() const {
      return llvm::to_vector(llvm::concat<const mlir::Value>(greatest, totals, sums));
    }

    Values greatest;
    Values totals;  // Of this thread's share of the weights.
    Values sums;
  };

  void EmitBlock() {
    const DType dtype = arithmetic_.dtype;
    const int64_t deep = SharedTile::PitchFor(depth_, dtype);
    const int64_t wide = SharedTile::PitchFor(keys_, dtype);
    const int64_t result_pitch = ResultTile::PitchFor(width_, kF32);
    const int64_t values_start = (kQueries + keys_) * deep;
    const mlir::Value shared =
        k_.Shared(std::max(values_start + ((width_ + kQueries) * wide), kQueries * result_pitch));
    const SharedTile queries = {shared, 0, deep};
    const SharedTile keys = queries.From(kQueries);
    const SharedTile values = {shared, values_start, wide};
    const SharedTile weights = values.From(width_ + warp_row_);

    const WarpProduct scoring(k_, arithmetic_, kWarpRows, keys_);
    const WarpProduct weighing(k_, arithmetic_, kWarpRows, width_);
    TileLoader value_loader(elements_, op_.getValues(), arithmetic_, width_, keys_);
    std::optional<TileLoader> key_loader;
    const auto fetch = [&](const Index& step) {
      return std::pair(key_loader ? key_loader->Fetch(batch_, step * keys_, 0) : Values(),
                       value_loader.Fetch(batch_, 0, step * keys_));
    };
    const auto put = [&](const std::pair<Values, Values>& fetched) {
      if (key_loader) key_loader->Put(keys, fetched.first);
      value_loader.Put(values, fetched.second);
      k_.Barrier();
    };
    if (product_) key_loader.emplace(elements_, product_.getRhs(), arithmetic_, keys_, depth_);
    const auto first = fetch(0);
    if (product_) {
      TileLoader loader(elements_, product_.getLhs(), arithmetic_, kQueries, depth_);
      loader.Put(queries, loader.Fetch(batch_, first_row_, 0));
    }
    put(first);

    Values start(kOwnRows, k_.Constant(kNoScore));
    start.append(kOwnRows + weighing.Zeros().size(), k_.Constant(0.0F));
    const Size steps = CeilDiv(sizes_[2], keys_);
    State last(k_.For(steps, start, [&](const Index& step, const Values& before) {
      std::pair<Values, Values> next;
      if (!Same(steps, 1)) next = fetch(k_.Min(step + 1, steps - 1));
      State state(before);
      Values products = scoring.Add(scoring.Zeros(), queries.From(warp_row_), keys, depth_);
      for (int64_t row = 0; row < kOwnRows; ++row)
        Weigh(scoring, row, step * keys_, products, state);
      scoring.Store(products, dtype, weights);
      k_.Barrier();
      state.sums = weighing.Add(state.sums, weights, values, keys_);
      k_.Barrier();
      if (!Same(steps, 1)) put(next);
      return state.all();
    }));

    for (int64_t row = 0; row < kOwnRows; ++row) {
      const mlir::Value total = AcrossRow(scoring, Combine::kAdd, last.totals[row]);
      Scale(last.sums, row, mlir::arith::DivFOp::create(k_, k_.Constant(1.0F), total));
    }
    const SharedTile result = {shared, 0, result_pitch};
    weighing.Store(last.sums, kF32, result.From(warp_row_));
    k_.Barrier();
    const Sizes sizes = ir::SizesOf(op_);
    ResultTile{result, kF32, 1, {kQueries, width_}, {first_row_, 0}, {sizes[1], sizes[3]}}.Finish(
        elements_, [&](const Index& row) {
          return codegen::Linearize(Position{batch_ / sizes[2], row, batch_ % sizes[2], 0}, sizes);
        });
  }

  // Turns one of the thread's rows of products into weights.
  void Weigh(const WarpProduct& scoring, int64_t row, const Index& first_key, Values& products,
             State& state) {
    const auto own =
        llvm::MutableArrayRef(products).slice(row * scoring.own_columns(), scoring.own_columns());
    const Index query = Within(first_row_ + warp_row_ + scoring.Row(row), sizes_[1]);
    Values masks;
    mlir::Value greatest = state.greatest[row];
    for (int64_t column = 0; column < std::ssize(own); ++column) {
      const Index key = first_key + scoring.Column(column);
      const Position position = {batch_, query, Within(key, sizes_[2])};
      own[column] = Convert(k_, elements_.Follow(own[column], op_.getScores(), position),
                            ir::DTypeOf(op_.getScores()), kF32);
      if (const codegen::Guard guard = {key, sizes_[2]}; !guard.AlwaysHolds())
        own[column] = Select(k_, k_.Hold({guard}), own[column], k_.Constant(kNoScore));
      if (op_.getMask()) masks.push_back(elements_.Emit(op_.getMask(), position));
      // This passes over a NaN, which spoils the total in any case.
      greatest = mlir::arith::MaxNumFOp::create(k_, greatest, own[column]);
    }
    greatest = AcrossRow(scoring, Combine::kMax, greatest);
    // Until a row has a score above minus infinity, its weights are zeros, and not NaNs.
    const mlir::Value origin =
        Select(k_, IsEqual(k_, kF32, greatest, k_.Constant(kNoScore)), k_.Constant(0.0F), greatest);
    const mlir::Value factor = Exp(state.greatest[row], origin);
    state.greatest[row] = greatest;
    Scale(state.sums, row, factor);
    mlir::Value total = k_.Constant(-0.0F);
    for (int64_t column = 0; column < std::ssize(own); ++column) {
      mlir::Value weight = Exp(own[column], origin);
      total = Combined(k_, Combine::kAdd, kF32, total, weight);
      if (op_.getMask()) weight = Select(k_, masks[column], weight, k_.Constant(0.0F));
      own[column] = AsOperand(k_, arithmetic_, weight);
    }
    state.totals[row] = MultiplyAdd(k_, kF32, state.totals[row], factor, total);
  }

  Index Within(const Index& index, Size extent) {
    if (codegen::Guard{index, extent}.AlwaysHolds()) return index;
    return k_.Bind(k_.Evaluate(k_.Min(index, extent - 1)), 0, extent - 1);
  }

  // Of x - origin, to two units in the last place of the greatest weight.
  mlir::Value Exp(mlir::Value x, mlir::Value origin) {
    const mlir::Value power =
        Combined(k_, Combine::kMul, kF32, mlir::arith::SubFOp::create(k_, x, origin),
                 k_.Constant(std::numbers::log2e_v<float>));
    return k_.Instruction("ex2.approx.ftz.f32 $0, $1;", power.getType(), power)[0];
  }

  mlir::Value AcrossRow(const WarpProduct& product, Combine combiner, mlir::Value own) {
    for (const int64_t mask : product.RowMates())
      own = Combined(k_, combiner, kF32, own, k_.Exchange(own, mask));
    return own;
  }

  void Scale(Values& sums, int64_t row, mlir::Value factor) {
    const int64_t count = std::ssize(sums) / kOwnRows;
    for (mlir::Value& sum : llvm::MutableArrayRef(sums).slice(row * count, count))
      sum = Combined(k_, Combine::kMul, kF32, sum, factor);
  }

  ElementEmitter& elements_;
  KernelBuilder& k_ = elements_.builder();
  ir::AttentionOp op_;
  ir::TiledMatMulOp product_;  // Null if the scores come from memory.
  Arithmetic arithmetic_ = {ir::DTypeOf(op_.getValues()), op_.getTf32()};
  Sizes sizes_ = ir::SizesOf(op_.getScores());
  // Of the tiles: the keys, and the elements of a query and of a value.
  int64_t keys_ = 0;
  int64_t depth_ = 0;
  int64_t width_ = 0;
  Index batch_;
  Index first_row_;
  Index warp_row_;
};

void EmitAttentionKernel(ElementEmitter& elements, ir::AttentionOp op) {
  Attender(elements, op).Emit();
}

const bool kRegistered = RegisterKernel("attention", EmitAttentionKernel);

}  // namespace

}  // namespace sluice::cuda
