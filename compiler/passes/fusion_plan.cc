// Groups grow backwards from their roots. Each op tells its operands how the kernel will read them,
// and an op that cannot be computed cheaply under those reads becomes the root of a new group.

#include "compiler/passes/fusion_plan.h"

namespace sluice::ir {
namespace {

// These bound the code of a kernel, and so keep compile time linear in the graph.
constexpr int kMaxOpsPerKernel = 96;
constexpr int kMaxDepth = 128;
constexpr size_t kMaxAccessesPerOp = 4;
constexpr size_t kMaxAccessesPerView = 16;
constexpr size_t kMaxInlineConcatParts = 4;
constexpr int64_t kFewTerms = 2;
constexpr int kMaxShortSums = 3;
// A row belongs to one thread, so a few long rows are better off in separate kernels.
constexpr int64_t kEnoughRows = 16;
constexpr int64_t kShortRow = 1 << 14;
constexpr int64_t kManyColumns = 256;
constexpr int64_t kGreatDepth = 128;

// What a reader can afford to have computed for it, from the most to the least.
enum class Budget : uint8_t {
  kAnything,  // It reads each element once.
  kGuards,    // It reads elements again and again: views and padding.
  kViews,     // It is the inner loop of a matmul.
  kMemory,    // It needs the layout as it is.
};

// One way in which a kernel reads a value.
struct Access {
  size_t group;
  int path;  // Accesses with the same path are at the same position, and share their code.
  // Cut the value and the kernel's result into this many equal runs, and run i of the result reads
  // only run i of the value. Zero below ops that keep no such order.
  Size rows;
  Budget budget = Budget::kAnything;
  bool is_result = false;  // Only reshapes lie between the value and the kernel's result.
  bool is_score = false;   // Only element-wise ops and reshapes lie between it and an attention.
  int depth = 0;
};

// The product of the leading dimensions that `op` passes through untouched from an operand, or zero
// for an op whose rows are not followed.
Size RowsKept(mlir::Operation* op, unsigned operand) {
  if (!mlir::isa<GatherOp, BroadcastOp, ReduceOp, ArgReduceOp>(op)) return 0;
  Sizes result = SizesOf(op->getResult(0));
  if (mlir::isa<GatherOp>(op))
    return operand == 1 && Same(result[1], 1) ? result[0] * result[2] : Size();
  Sizes input = SizesOf(op->getOperand(0));
  input.insert(input.begin(), result.size() - input.size(), 1);
  result.erase(std::ranges::mismatch(input, result, [](Size a, Size b) { return Same(a, b); }).in2,
               result.end());
  return Product(result);
}

// A matmul reads a transposed left operand a cache line for each step, a fifth slower. With enough
// columns to share the cost, a copy that is the right way round is cheaper.
bool IsWorthTurning(PackedMatMulOp op) {
  mlir::Value lhs = op.getLhs();
  if (auto reshape = lhs.getDefiningOp<ReshapeOp>()) lhs = reshape.getInput();
  auto transpose = lhs.getDefiningOp<TransposeOp>();
  return transpose &&
         transpose.getPermutation().back() + 1 != std::ssize(transpose.getPermutation()) &&
         !transpose.getInput().getDefiningOp<WindowsOp>() &&
         Estimate(SizeAt(op, -1)) >= kManyColumns &&
         Estimate(SizeAt(op.getLhs(), -1)) >= kGreatDepth;
}

Budget BudgetFor(mlir::Operation* op, unsigned operand, bool is_result) {
  if (auto matmul = mlir::dyn_cast<PackedMatMulOp>(op)) {
    const bool reads_in_place = operand == 0 ? !IsWorthTurning(matmul) : matmul.getUnpacked();
    return reads_in_place ? Budget::kViews : Budget::kMemory;
  }
  if (mlir::isa<WinogradOutputOp>(op)) return operand == 0 ? Budget::kMemory : Budget::kGuards;
  if (mlir::isa<ConvolutionOp, TreeEnsembleOp, BlockMatMulOp>(op)) return Budget::kMemory;
  // Updates are often made from rows of the table, which the kernel could then not overwrite.
  if (IsScatter(op) && operand == 2) return Budget::kViews;
  const bool repeats =
      TraitsOf(op).rereads_operands || (mlir::isa<AttentionOp>(op) && operand == 1) ||
      (mlir::isa<ConcatOp>(op) && !is_result) || (mlir::isa<PadOp>(op) && operand == 1);
  return repeats ? Budget::kGuards : Budget::kAnything;
}

// Such a sum is as good as element-wise: it is written out, and reads each term once.
bool SumsFewTerms(mlir::Operation* op) {
  auto sum = mlir::dyn_cast<OverlapAddOp>(op);
  return sum && sum.getDilation() == 1 &&
         SizesOf(sum.getInput())[sum.getAxis() + 1] <= kFewTerms * sum.getStrideAttr().getInt();
}

// Comparing views again is cheaper than writing the answers and reading them back.
bool IsWorthRepeating(mlir::Operation* op) {
  return mlir::isa<EqualOp, NotEqualOp, LessOp, LessEqualOp>(op) &&
         llvm::all_of(op->getOperands(), [](mlir::Value operand) {
           return mlir::isa_and_present<WindowsOp, BroadcastOp>(operand.getDefiningOp());
         });
}

bool IsNarrowing(mlir::Operation* op) {
  auto cast = mlir::dyn_cast<CastOp>(op);
  return cast && SizeOf(DTypeOf(cast)) < SizeOf(DTypeOf(cast.getInput()));
}

bool IsPrefixProduct(Size count, const Sizes& sizes) {
  Size product = 1;
  for (size_t axis = 0; axis < sizes.size() && !Same(product, count); ++axis)
    product *= sizes[axis];
  return Same(product, count);
}

class Planner {
 public:
  std::vector<FusionGroup> Run(mlir::Block& body) {
    FindEpilogueOps(body);
    for (mlir::Operation& op : llvm::reverse(body)) {
      if (op.getNumResults() == 0 || op.getNumRegions() > 0 || KindOf(&op) == Kind::kOpaque ||
          IsLibraryCall(&op)) {
        op.walk([&](mlir::Operation* user) {
          in_memory_.insert(user->operand_begin(), user->operand_end());
        });
      } else if (KindOf(&op) != Kind::kConstant) {
        Place(&op);
      }
    }
    return {std::make_move_iterator(groups_.begin()), std::make_move_iterator(groups_.end())};
  }

 private:
  struct Group : FusionGroup {
    mlir::Value result() const { return ops.front()->getResult(0); }

    bool has_hero = false;
    bool has_reduction = false;
    int size = 0;
    int short_sums = 0;
  };

  // The element-wise ops that could run on a contraction's results while they are in registers.
  void FindEpilogueOps(mlir::Block& body) {
    const auto keeps_positions = [](mlir::Operation* op) {
      return IsElementwise(op) || mlir::isa<ReshapeOp>(op);
    };
    const auto contraction_behind = [&](mlir::Value operand) -> mlir::Operation* {
      mlir::Operation* producer = operand.getDefiningOp();
      if (producer == nullptr || producer->getBlock() != &body ||
          operand.hasNUsesOrMore(kMaxAccessesPerOp + 1) ||
          !llvm::all_of(operand.getUsers(), keeps_positions))
        return nullptr;
      return IsContraction(producer) ? producer : epilogue_of_.lookup(producer);
    };
    for (mlir::Operation& op : body) {
      if (!keeps_positions(&op)) continue;
      for (mlir::Operation* contraction : llvm::map_range(op.getOperands(), contraction_behind)) {
        mlir::Operation* other = epilogue_of_.lookup(&op);
        if (contraction && (!other || other->isBeforeInBlock(contraction)))
          epilogue_of_[&op] = contraction;
      }
    }
  }

  void Place(mlir::Operation* op) {
    const mlir::Value value = op->getResult(0);
    std::vector<Access> accesses = std::move(accesses_[value]);
    if (in_memory_.contains(value) || !CanInline(op, accesses)) {
      accesses = {
          {.group = groups_.size(), .path = 0, .rows = TotalSize(value), .is_result = true}};
      groups_.emplace_back();
    }
    for (const Access& access : accesses) {
      Group& group = groups_[access.group];
      if (group.ops.empty() || group.ops.back() != op) group.ops.push_back(op);
      group.size += IsView(op) ? 0 : 1;
      group.has_hero |= IsContraction(op) || IsSequential(op);
      group.has_reduction |= IsReduction(op);
      group.short_sums += SumsFewTerms(op) ? 1 : 0;
      if (IsReduction(op) && !SumsFewTerms(op) && !Same(access.rows, TotalSize(group.result()))) {
        group.rows = CommonFactor(access.rows, group.rows.value_or(access.rows));
      }
      for (mlir::OpOperand& operand : op->getOpOperands()) Read(operand, access);
    }
  }

  // Passes an access to an op's result on to one of its operands.
  void Read(mlir::OpOperand& operand, Access access) {
    mlir::Operation* op = operand.getOwner();
    ++access.depth;
    if (!IsElementwise(op) && !mlir::isa<ReshapeOp>(op)) {
      access.path = ++last_path_;
      access.is_score = mlir::isa<AttentionOp>(op) && operand.getOperandNumber() == 0;
      const Size kept = RowsKept(op, operand.getOperandNumber());
      access.rows =
          Same(access.rows, 0) || Same(kept, 0) ? Size() : CommonFactor(access.rows, kept);
      access.budget =
          std::max(access.budget, BudgetFor(op, operand.getOperandNumber(), access.is_result));
    }
    access.is_result &= mlir::isa<ReshapeOp>(op);
    // One element for each row: however it is reached, it is computed once, outside the row's
    // loops.
    if (Same(access.rows, TotalSize(operand.get())) && access.budget <= Budget::kGuards) {
      access.path = 0;
      access.budget = Budget::kAnything;
    }
    std::vector<Access>& accesses = accesses_[operand.get()];
    if (accesses.size() > kMaxAccessesPerView) return;  // It goes to memory anyway.
    const auto same = llvm::find_if(accesses, [&](const Access& other) {
      return other.group == access.group && other.path == access.path;
    });
    if (same == accesses.end()) {
      accesses.push_back(access);
    } else {
      same->depth = std::max(same->depth, access.depth);
    }
  }

  bool CanInline(mlir::Operation* op, const std::vector<Access>& accesses) const {
    const auto all = [&](auto predicate) { return llvm::all_of(accesses, predicate); };
    const auto affords = [&](Budget budget) {
      return all([&](const Access& a) { return a.budget <= budget; });
    };
    if (accesses.size() > kMaxAccessesPerView ||
        !all([](const Access& a) { return a.depth < kMaxDepth; })) {
      return false;
    }
    if (accesses.empty() || mlir::isa<ReshapeOp>(op)) return true;
    if (IsLaidOut(op)) return accesses.size() == 1 && accesses[0].is_result;
    if (IsView(op) || IsPositional(op)) return affords(Budget::kViews);
    if (mlir::isa<PadOp>(op) || IsRecomputed(op)) return affords(Budget::kGuards);
    if (IsWorthRepeating(op) && affords(Budget::kAnything)) return true;

    const Access& first = accesses.front();
    const Group& group = groups_[first.group];
    if (!all([&](const Access& a) { return a.group == first.group; }) ||
        !affords(Budget::kAnything) || accesses.size() > kMaxAccessesPerOp ||
        group.size >= kMaxOpsPerKernel) {
      return false;
    }
    const Size elements = TotalSize(op->getResult(0));
    const Size result_elements = TotalSize(group.result());
    const bool once_per_row = accesses.size() == 1 && first.path == 0;
    const bool in_step = once_per_row && Same(elements, result_elements);

    const bool is_score = accesses.size() == 1 && first.is_score;
    if (auto product = mlir::dyn_cast<TiledMatMulOp>(op);
        product && product.getScores() && is_score)
      return true;
    if (IsContraction(op)) return in_step && !group.has_hero && !group.has_reduction;
    if (IsSequential(op)) return first.is_result;
    if (mlir::isa<ConcatOp>(op))
      return first.is_result || op->getNumOperands() <= kMaxInlineConcatParts;
    if (SumsFewTerms(op))
      return accesses.size() == 1 && !group.has_hero && group.short_sums < kMaxShortSums;
    if (IsReduction(op)) {
      const bool enough_rows = Estimate(elements) >= kEnoughRows ||
                               Estimate(result_elements) / Estimate(elements) <= kShortRow;
      return once_per_row && !group.has_hero &&
             (in_step || (Same(RowsKept(op, 0), elements) && enough_rows &&
                          IsPrefixProduct(elements, SizesOf(group.result()))));
    }
    mlir::Operation* contraction = epilogue_of_.lookup(op);
    if (contraction == nullptr) return true;
    // Where two epilogues meet, the earlier goes to memory, and best where it is narrow.
    mlir::Operation* hero = epilogue_of_.lookup(group.ops.front());
    if (hero != nullptr && hero != contraction && IsNarrowing(op)) return false;
    return in_step || is_score;
  }

  std::vector<Group> groups_;
  llvm::DenseMap<mlir::Value, std::vector<Access>> accesses_;
  llvm::DenseSet<mlir::Value> in_memory_;
  // For each such op, the last contraction that it follows from.
  llvm::DenseMap<mlir::Operation*, mlir::Operation*> epilogue_of_;
  int last_path_ = 0;
};

}  // namespace

std::vector<FusionGroup> PlanFusion(mlir::Block& body) { return Planner().Run(body); }

}  // namespace sluice::ir
