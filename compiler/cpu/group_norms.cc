#include "compiler/cpu/group_norms.h"

#include "compiler/cpu/packing.h"
#include "compiler/dialect/bridge.h"
#include "compiler/passes/passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace sluice::cpu {
namespace {

using ir::SizesOf;
using ir::TensorBuilder;

// A norm and its gradient have fewer between an image and a statistic.
constexpr size_t kMaxOps = 32;
constexpr int64_t kMinChannels = 8;

// The tensor, and those that it comes from element by element.
llvm::SetVector<mlir::Value> ElementsBehind(mlir::Value tensor) {
  llvm::SetVector<mlir::Value> behind;
  behind.insert(tensor);
  for (size_t i = 0; i < std::min(behind.size(), kMaxOps); ++i) {
    mlir::Operation* op = behind[i].getDefiningOp();
    if (op != nullptr && ir::IsElementwise(op))
      behind.insert(op->operand_begin(), op->operand_end());
  }
  return behind;
}

Dims ChannelsFirst(int64_t rank) {
  Dims permutation = {0, rank - 1};
  llvm::append_range(permutation, llvm::seq<int64_t>(1, rank - 1));
  return permutation;
}

// A way to view images by groups: [batch, groups, ...] after a transposition, or else
// [batch, ..., groups, channels of a group].
struct Grouping {
  Sizes view;
  Sizes images;  // With channels last.
  int64_t axis;  // Of the groups, in the view.

  bool is_transposed() const { return axis == 1; }
  bool operator==(const Grouping& other) const {
    return axis == other.axis && Same(view, other.view) && Same(images, other.images);
  }
};

// The one that the op reduces within, if any.
std::optional<Grouping> GroupingOf(ir::ReduceOp op) {
  const Sizes view = SizesOf(op.getInput());
  const llvm::ArrayRef<int64_t> axes = op.getAxes();
  const int64_t rank = std::ssize(view);
  if (axes.empty() || std::ssize(axes) != rank - 2 || axes.front() == 0 ||
      axes.back() != rank - 1 || IsHalf(ir::DTypeOf(op)))
    return std::nullopt;
  const int64_t axis = axes.front() > 1 ? 1 : rank - 2;
  if (llvm::is_contained(axes, axis) || !view[axis].is_constant() || view[axis] == 0)
    return std::nullopt;

  for (const mlir::Value tensor : ElementsBehind(op.getInput())) {
    mlir::Value images = ir::WithoutReshapes(tensor);
    if (axis == 1) {
      auto transpose = images.getDefiningOp<ir::TransposeOp>();
      if (!transpose || !llvm::equal(transpose.getPermutation(), ChannelsFirst(ir::RankOf(images))))
        continue;
      images = transpose.getInput();
    }
    const Sizes sizes = SizesOf(images);
    if (sizes.size() < 3 || !Same(sizes[0], view[0]) || !sizes.back().is_constant()) continue;
    const bool has_whole_groups =
        axis == 1 ? sizes.back() % view[axis] == 0 : Same(sizes.back(), view[axis] * view.back());
    if (has_whole_groups && sizes.back() >= kMinChannels) return Grouping{view, sizes, axis};
  }
  return std::nullopt;
}

// Makes a twin of each tensor in a grouping's view, which has the sizes of its images.
class Twins {
 public:
  explicit Twins(Grouping grouping) : grouping_(std::move(grouping)) {}

  const Grouping& grouping() const { return grouping_; }

  bool AreBehind(mlir::Value tensor) const {
    return Same(SizesOf(tensor), grouping_.view) &&
           llvm::any_of(ElementsBehind(tensor), [&](mlir::Value x) { return twins_.contains(x); });
  }

  // Rows go first, as they are enough to share among threads.
  mlir::Value Reduce(ir::ReduceOp op, TensorBuilder& build) {
    mlir::Value totals = Of(op.getInput());
    if (rank_ > 3)
      totals =
          build.Reduce(totals, op.getCombiner(), llvm::to_vector(llvm::seq<int64_t>(2, rank_ - 1)));
    totals = build.Reshape(build.Reduce(totals, op.getCombiner(), {1}), ByGroup());
    return build.Reshape(build.Reduce(totals, op.getCombiner(), {2}), SizesOf(op));
  }

  mlir::Value Reshape(ir::ReshapeOp op, TensorBuilder& build) {
    mlir::Value images = Of(op.getInput());
    if (grouping_.is_transposed()) images = build.Transpose(images, ChannelsFirst(rank_));
    return build.Reshape(images, SizesOf(op));
  }

 private:
  Sizes ByGroup() const {
    const Size groups = grouping_.view[grouping_.axis];
    return {grouping_.images[0], groups, grouping_.images.back() / groups};
  }

  mlir::Value Of(mlir::Value tensor, size_t depth = 0) {
    if (const mlir::Value known = twins_.lookup(tensor)) return known;
    mlir::OpBuilder builder(tensor.getContext());
    builder.setInsertionPointAfterValue(tensor);
    TensorBuilder build(builder, tensor.getLoc());
    if (const std::optional<Tensor> splat = ir::SplatValue(tensor))
      return build.Splat(*splat, splat->dtype(), grouping_.images);

    mlir::Operation* op = tensor.getDefiningOp();
    mlir::Value twin;
    if (auto broadcast = mlir::dyn_cast_if_present<ir::BroadcastOp>(op)) {
      twin = Spread(broadcast.getInput(), build);
    } else if (op != nullptr && ir::IsElementwise(op) && depth < kMaxOps) {
      const auto operands =
          llvm::map_to_vector(op->getOperands(), [&](mlir::Value x) { return Of(x, depth + 1); });
      twin = build.Like(op, operands, ir::Resized(tensor, grouping_.images));
      // The variance and the result both subtract the mean, which is cheaper than storing that.
      if (mlir::isa<ir::SubOp>(op))
        twin.getDefiningOp()->setAttr(ir::kRecomputedAttribute, builder.getUnitAttr());
    }
    return twins_[tensor] = twin ? twin : Viewed(tensor, build);
  }

  mlir::Value Viewed(mlir::Value tensor, TensorBuilder& build) const {
    if (!grouping_.is_transposed()) return build.Reshape(tensor, grouping_.images);
    const Dims permutation = ChannelsFirst(rank_);
    const Sizes turned =
        mlir::applyPermutation(llvm::ArrayRef<Size>(grouping_.images), permutation);
    return build.Transpose(build.Reshape(tensor, turned),
                           mlir::invertPermutationVector(permutation));
  }

  // Null unless it has at most one element for each group of an image.
  mlir::Value Spread(mlir::Value statistic, TensorBuilder& build) const {
    Sizes sizes = SizesOf(statistic);
    sizes.insert(sizes.begin(), grouping_.view.size() - sizes.size(), 1);
    const Size batch = std::exchange(sizes[0], 1);
    const Size groups = std::exchange(sizes[grouping_.axis], 1);
    if (!Same(ir::Product(sizes), 1)) return nullptr;
    sizes.assign(rank_, 1);
    sizes[0] = grouping_.images[0];
    sizes.back() = grouping_.images.back();
    const mlir::Value by_channel =
        LaidOut(build.Broadcast(build.Reshape(statistic, {batch, groups, 1}), ByGroup()));
    return build.Broadcast(build.Reshape(by_channel, sizes), grouping_.images);
  }

  Grouping grouping_;
  int64_t rank_ = std::ssize(grouping_.images);
  llvm::DenseMap<mlir::Value, mlir::Value> twins_;
};

}  // namespace

void NormalizeGroupsByChannel(mlir::func::FuncOp function) {
  std::vector<mlir::Operation*> ops;
  function.walk([&](mlir::Operation* op) {
    if (mlir::isa<ir::ReduceOp, ir::ReshapeOp>(op)) ops.push_back(op);
  });
  std::vector<Twins> all;
  for (mlir::Operation* op : ops) {
    mlir::OpBuilder builder(op);
    TensorBuilder build(builder, op->getLoc());
    if (auto reshape = mlir::dyn_cast<ir::ReshapeOp>(op)) {
      const auto twins =
          llvm::find_if(all, [&](const Twins& each) { return each.AreBehind(reshape.getInput()); });
      if (twins != all.end()) reshape.replaceAllUsesWith(twins->Reshape(reshape, build));
      continue;
    }
    auto reduce = mlir::cast<ir::ReduceOp>(op);
    if (const std::optional<Grouping> grouping = GroupingOf(reduce)) {
      const auto known = std::ranges::find(all, *grouping, &Twins::grouping);
      Twins& twins = known != all.end() ? *known : all.emplace_back(*grouping);
      reduce.replaceAllUsesWith(twins.Reduce(reduce, build));
    }
  }
  if (!all.empty()) ir::Simplify(function);
}

}  // namespace sluice::cpu
