#include "compiler/cpu/attention_gradient.h"

#include "compiler/cpu/packing.h"
#include "compiler/dialect/bridge.h"

namespace sluice::cpu {
namespace {

using ir::SizeAt;
using ir::SizesOf;
using ir::TensorBuilder;
using mlir::Value;
using Values = llvm::SmallVector<Value>;

// With fewer queries or keys, keeping the scores costs less than computing them again.
constexpr int64_t kLongSequence = 512;
constexpr int64_t kQueriesPerBlock = 128;
constexpr int64_t kMaxHeadSize = 256;
constexpr size_t kMaxOps = 128;

bool IsHeadSize(Size size) { return size.is_constant() && size <= kMaxHeadSize; }

// A matmul of something as large as the scores, or of its transpose, that gives a small result.
struct Reader {
  ir::MatMulOp op;
  Value wide;
  bool is_rhs;
  bool is_turned;

  bool sums_over_queries() const { return is_rhs != is_turned; }
  Value other() const { return op->getOperand(is_rhs ? 0 : 1); }
  Size width() const { return SizeAt(other(), is_rhs ? 1 : 2); }
};

// The tensors that follow from a product [heads, queries, keys], whatever their ranks.
struct Scores {
  bool IsWide(Value x) const { return Same(ir::TotalSize(x), heads * queries * keys); }
  bool HasRowsOfKeys(Value x) const { return IsWide(x) && Same(SizeAt(x, -1), keys); }

  // Whether each query's part of the result depends on that query's part of the operands alone.
  bool KeepsQueriesApart(mlir::Operation* op) const {
    if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op)) {
      return HasRowsOfKeys(reduce.getInput()) &&
             reduce.getAxes() == llvm::ArrayRef(ir::RankOf(reduce) - 1);
    }
    if (auto broadcast = mlir::dyn_cast<ir::BroadcastOp>(op)) {
      const Value input = broadcast.getInput();
      return HasRowsOfKeys(broadcast) && Same(ir::TotalSize(input), heads * queries) &&
             ir::RankOf(input) > 0 && Same(SizeAt(input, -1), 1);
    }
    return ir::IsElementwise(op) || mlir::isa<ir::ReshapeOp>(op);
  }

  bool SwapsQueriesAndKeys(mlir::Operation* op) const {
    auto transpose = mlir::dyn_cast<ir::TransposeOp>(op);
    if (!transpose || ir::RankOf(transpose) < 2 || !HasRowsOfKeys(transpose.getInput()))
      return false;
    Dims axes = transpose.getPermutation();
    std::swap(axes.end()[-2], axes.back());
    return llvm::is_sorted(axes) && Same(SizeAt(transpose, -1), queries);
  }

  // In their order. None if anything else needs the scores whole, or if they have no softmax.
  std::vector<Reader> ReadersOf(ir::MatMulOp product) const {
    // Each tensor, and if it is turned, what it is the transpose of.
    llvm::SetVector<std::pair<Value, Value>> found;
    found.insert({product, nullptr});
    llvm::SmallPtrSet<mlir::Operation*, 8> matmuls;
    std::vector<Reader> readers;
    bool has_exp = false;
    for (size_t i = 0; i < found.size(); ++i) {
      const auto [tensor, upright] = found[i];
      for (mlir::OpOperand& use : tensor.getUses()) {
        mlir::Operation* user = use.getOwner();
        if (user->getBlock() != product->getBlock() || i > kMaxOps) return {};
        has_exp |= mlir::isa<ir::ExpOp>(user);
        if (auto matmul = mlir::dyn_cast<ir::MatMulOp>(user)) {
          const Reader reader = {matmul, upright ? upright : tensor, use.getOperandNumber() == 1,
                                 upright != nullptr};
          const Sizes whole = upright ? Sizes{heads, keys, queries} : Sizes{heads, queries, keys};
          if (!Same(SizesOf(tensor), whole) || ir::DTypeOf(matmul) != kF32 ||
              !IsHeadSize(reader.width()) || !matmuls.insert(user).second)
            return {};
          readers.push_back(reader);
        } else if (upright ? mlir::isa<ir::ReshapeOp>(user) : KeepsQueriesApart(user)) {
          found.insert({user->getResult(0), upright});
        } else if (!upright && SwapsQueriesAndKeys(user)) {
          found.insert({user->getResult(0), tensor});
        } else {
          return {};
        }
      }
    }
    llvm::sort(readers,
               [](const Reader& a, const Reader& b) { return a.op->isBeforeInBlock(b.op); });
    return has_exp ? readers : std::vector<Reader>();
  }

  Size heads;
  Size queries;
  Size keys;
};

// Loops over the heads, and over the blocks of each one's queries.
class BlockLoops {
 public:
  BlockLoops(Scores scores, mlir::Operation* before)
      : scores_(scores), builder_(before), build_(builder_, before->getLoc()) {}

  // What replaces each reader.
  Values Emit(llvm::ArrayRef<Reader> readers) {
    Values results = llvm::map_to_vector(readers, [&](const Reader& reader) {
      return build_.Splat(0, kF32, {scores_.heads, LengthOf(reader) * reader.width()});
    });
    results = build_.Repeat(scores_.heads, results, [&](Value head, Values all) {
      head_ = head;
      for (auto [table, part, reader] : llvm::zip_equal(all, OfHead(readers), readers)) {
        table =
            Written(table, build_.Reshape(head, {1}),
                    reader.sums_over_queries() ? LaidOut(build_.Transpose(part, {1, 0})) : part);
      }
      return all;
    });
    for (auto [result, reader] : llvm::zip_equal(results, readers)) {
      result = build_.Reshape(result, {scores_.heads, LengthOf(reader), reader.width()});
      if (reader.is_rhs) result = Turned(result);
    }
    return results;
  }

 private:
  Size LengthOf(const Reader& reader) const {
    return reader.sums_over_queries() ? scores_.keys : scores_.queries;
  }

  // Sums over the queries are [width, keys], so that no block of scores is ever turned.
  Values OfHead(llvm::ArrayRef<Reader> readers) {
    const Values zeros = llvm::map_to_vector(readers, [&](const Reader& reader) {
      return build_.Splat(0, kF32,
                          reader.sums_over_queries() ? Sizes{reader.width(), scores_.keys}
                                                     : Sizes{scores_.queries, reader.width()});
    });
    return build_.Repeat(CeilDiv(scores_.queries, height_), zeros, [&](Value block, Values parts) {
      queries_ = build_.Binary<ir::AddOp>(
          build_.Iota(height_), build_.Binary<ir::MulOp>(block, build_.SizeValue(height_)));
      for (auto [part, reader] : llvm::zip_equal(parts, readers)) part = WithBlock(part, reader);
      return parts;
    });
  }

  Value WithBlock(Value so_far, const Reader& reader) {
    const Value other = reader.is_rhs ? Turned(reader.other()) : reader.other();
    if (!reader.sums_over_queries())
      return Written(so_far, queries_, MatMul(BlockOf(reader.wide), HeadOf(other)));
    const Value sums =
        MatMul(Turned(WithoutSurplus(RowsOf(other))), WithoutSurplus(BlockOf(reader.wide)));
    return build_.Binary<ir::AddOp>(so_far, build_.Reshape(sums, SizesOf(so_far)));
  }

  // The block's part of a tensor that has a row, or one element, for each query: [1, height,
  // width].
  Value BlockOf(Value tensor, size_t depth = 0) {
    if (const Value known = blocks_.lookup(tensor)) return known;
    const Sizes sizes = {1, height_, scores_.IsWide(tensor) ? scores_.keys : Size(1)};
    mlir::Operation* op = tensor.getDefiningOp();
    auto product = mlir::dyn_cast_or_null<ir::MatMulOp>(op);
    Value block;
    if (const std::optional<Tensor> splat = ir::SplatValue(tensor)) {
      block = build_.Splat(*splat, splat->dtype(), sizes);
    } else if (product &&
               Same(SizesOf(product), Sizes{scores_.heads, scores_.queries, scores_.keys})) {
      block = MatMul(RowsOf(product.getLhs()), HeadOf(product.getRhs()));
    } else if (op == nullptr || depth > kMaxOps || !scores_.KeepsQueriesApart(op)) {
      block = RowsOf(build_.Reshape(tensor, {scores_.heads, scores_.queries, sizes[2]}));
    } else {
      const Values operands =
          llvm::map_to_vector(op->getOperands(), [&](Value x) { return BlockOf(x, depth + 1); });
      auto reduce = mlir::dyn_cast<ir::ReduceOp>(op);
      block = reduce ? build_.Reduce(operands[0], reduce.getCombiner(), {2})
                     : build_.Like(op, operands, ir::Resized(tensor, sizes));
    }
    return blocks_[tensor] = block;
  }

  // Of [heads, queries, width]. Those beyond the last query are surplus, and hold anything.
  Value RowsOf(Value matrices) {
    const Value first = build_.Binary<ir::MulOp>(head_, build_.SizeValue(scores_.queries));
    const Size width = SizeAt(matrices, 2);
    return build_.Reshape(Read(matrices, {scores_.heads * scores_.queries, width},
                               build_.Binary<ir::AddOp>(queries_, first)),
                          {1, height_, width});
  }

  Value WithoutSurplus(Value block) {
    if (ExactQuotient(scores_.queries, height_)) return block;
    const Value counts = build_.Compare<ir::LessOp>(
        queries_, build_.Broadcast(build_.SizeValue(scores_.queries), {height_}));
    return build_.Select(build_.Broadcast(build_.Reshape(counts, {height_, 1}), SizesOf(block)),
                         block, build_.Splat(0, kF32, SizesOf(block)));
  }

  Value HeadOf(Value matrices) {
    const Sizes sizes = {1, SizeAt(matrices, 1), SizeAt(matrices, 2)};
    return build_.Reshape(Read(matrices, {scores_.heads, ir::Product(sizes)}, head_), sizes);
  }

  Value Read(Value tensor, const Sizes& table, Value rows) {
    const Size count = ir::TotalSize(rows);
    return build_.Make<ir::GatherOp>({1, 1, count, table[1]},
                                     build_.Reshape(tensor, {1, 1, table[0], table[1]}),
                                     build_.Reshape(rows, {1, count}));
  }

  Value Written(Value table, Value rows, Value part) {
    return build_.Make<ir::ScatterOp>(SizesOf(table), table, rows,
                                      build_.Reshape(part, {SizeAt(rows, 0), SizeAt(table, 1)}),
                                      Combine::kReplace);
  }

  Value MatMul(Value a, Value b) {
    return build_.Make<ir::MatMulOp>({1, SizeAt(a, 1), SizeAt(b, 2)}, a, b);
  }
  Value Turned(Value matrices) { return build_.Transpose(matrices, {0, 2, 1}); }

  Scores scores_;
  mlir::OpBuilder builder_;
  TensorBuilder build_;
  Size height_ = scores_.queries.is_constant()
                     ? CeilDiv(scores_.queries, CeilDiv(scores_.queries, kQueriesPerBlock))
                     : Size(kQueriesPerBlock);
  Value head_;
  Value queries_;  // The numbers of the block's, within their head.
  llvm::DenseMap<Value, Value> blocks_;
};

// The last readers, as many as can run together: none needs another's result, or a later effect.
llvm::ArrayRef<Reader> LastIndependent(llvm::ArrayRef<Reader> readers) {
  llvm::SmallPtrSet<mlir::Operation*, 32> needed = {readers.back().op};
  size_t count = 0;
  for (mlir::Operation* op = readers.back().op; count < readers.size(); op = op->getPrevNode()) {
    const bool is_reader = op == readers[readers.size() - 1 - count].op;
    if (!is_reader && !needed.contains(op)) continue;
    if (count > 0 && needed.contains(op) &&
        (is_reader || op->getNumRegions() > 0 || !mlir::isPure(op)))
      break;
    count += is_reader ? 1 : 0;
    for (const Value operand : op->getOperands()) needed.insert(operand.getDefiningOp());
  }
  return readers.take_back(count);
}

// Moves what the later readers need to before the first, where their loop will be.
void RaiseOperands(llvm::ArrayRef<Reader> readers) {
  llvm::SmallPtrSet<mlir::Operation*, 32> needed;
  const auto need_operands = [&](mlir::Operation* op) {
    for (const Value operand : op->getOperands()) needed.insert(operand.getDefiningOp());
  };
  for (const Reader& reader : readers) need_operands(reader.op);
  std::vector<mlir::Operation*> raised;
  for (mlir::Operation* op = readers.back().op; op != readers[0].op; op = op->getPrevNode()) {
    if (!needed.contains(op)) continue;
    need_operands(op);
    raised.push_back(op);
  }
  for (mlir::Operation* op : llvm::reverse(raised)) op->moveBefore(readers[0].op);
}

void ReplaceByLoops(const Scores& scores, llvm::ArrayRef<Reader> readers) {
  RaiseOperands(readers);
  const Values results = BlockLoops(scores, readers[0].op).Emit(readers);
  for (const auto [reader, result] : llvm::zip_equal(readers, results))
    reader.op->getResult(0).replaceAllUsesWith(result);
}

}  // namespace

void RecomputeScoresInBlocks(mlir::func::FuncOp function,
                             llvm::function_ref<bool(ir::MatMulOp)> is_fused) {
  std::vector<std::pair<Scores, std::vector<Reader>>> found;
  llvm::SmallPtrSet<mlir::Operation*, 32> taken;
  function.walk([&](ir::MatMulOp product) {
    const Scores scores = {SizeAt(product, 0), SizeAt(product, 1), SizeAt(product, 2)};
    if (!IsHeadSize(SizeAt(product.getLhs(), 2))) return;
    std::vector<Reader> readers = scores.ReadersOf(product);
    // The lengths are compared last, as an open one then gets a guard.
    if (readers.size() < 2 ||
        llvm::any_of(readers, [&](const Reader& reader) { return taken.contains(reader.op); }) ||
        scores.queries < kLongSequence || scores.keys < kLongSequence)
      return;
    for (const Reader& reader : readers) taken.insert(reader.op);
    found.emplace_back(scores, std::move(readers));
  });
  for (const auto& [scores, all] : found) {
    for (llvm::ArrayRef<Reader> readers = all; !readers.empty();) {
      if (readers.size() == 1 && is_fused(readers[0].op)) break;
      const llvm::ArrayRef<Reader> last = LastIndependent(readers);
      ReplaceByLoops(scores, last);
      readers = readers.drop_back(last.size());
      ir::EraseDeadOps(function);
    }
  }
}

}  // namespace sluice::cpu
