// Kernels in which a team of threads shares each row's reductions: sums along rows or down columns,
// softmax and layer norm.

#include <bit>

#include "compiler/cuda/kernels/kernels.h"

namespace sluice::cuda {
namespace {

// With no more terms than this, a thread is quicker alone.
constexpr int64_t kFewTerms = 4;
// A member takes no more vectors than this, even if the device is full.
constexpr int64_t kLongShare = 16;
constexpr int64_t kBlocksToFillDevice = 128;
// Eight floats make the smallest piece that memory delivers.
constexpr int64_t kMinAdjacentColumns = 8;

int64_t PowerOfTwoAbove(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(count));
}

struct Arrangement {
  int64_t members;
  int64_t teams;  // In each block.
  bool are_members_adjacent;
};

// The terms are next to each other in memory, and so are the members.
Arrangement AlongRows(int64_t rows, int64_t vectors) {
  int64_t members = std::min(PowerOfTwoAbove(vectors), kWarpSize);
  while (members < kMaxBlockSize && vectors > members &&
         (rows * members < kThreadsToFillDevice || vectors > members * kLongShare)) {
    members *= 2;
  }
  return {members, std::max<int64_t>(BlockSizeFor(rows * members) / members, 1), true};
}

// The rows are next to each other in memory, and so are the teams.
Arrangement DownColumns(int64_t rows, int64_t terms) {
  const int64_t fewest_teams = std::min(PowerOfTwoAbove(rows), kMinAdjacentColumns);
  int64_t members = 1;
  while (members * fewest_teams < kMaxBlockSize && terms > members * kFewTerms &&
         rows * members < 2 * kThreadsToFillDevice) {
    members *= 2;
  }
  int64_t teams = std::min({PowerOfTwoAbove(rows), kWarpSize, kMaxBlockSize / members});
  while (teams > fewest_teams && rows < teams * kBlocksToFillDevice) teams /= 2;
  return {members, std::max(teams, kWarpSize / members), false};
}

int64_t MostTerms(ir::FusionOp fusion, Size rows) {
  int64_t terms = 0;
  for (mlir::Operation& op : *fusion.getBody()) {
    if (ir::IsReduction(&op) && Same(ir::TotalSize(op.getResult(0)), rows))
      terms = std::max(terms, Assumed(Product(codegen::InnerExtents(&op))));
  }
  return terms;
}

// A member's share of a row of the result.
void FinishRow(ElementEmitter& elements, const Team& team, const codegen::LoopPlan& plan) {
  KernelBuilder& k = elements.builder();
  const mlir::Value result = ir::ResultOf(elements.fusion());
  const Size length = ir::TotalSize(result) / team.rows;
  int width =
      !Same(length, 1) && plan.is_contiguous
          ? static_cast<int>(CommonFactor(VectorWidth(elements.fusion()), plan.extents.back()))
          : 1;
  while (width > 1 && Assumed(length) / width < team.size) width /= 2;
  const Size vectors = length / width;
  const auto finish = [&](const Index& vector) {
    const Index offset = (team.row * length) + (vector * width) + k.indices().Lane(width);
    elements.EmitResults(result, codegen::Delinearize(offset, ir::SizesOf(result)), offset);
  };
  if (!vectors.is_constant()) {
    return k.For(CeilDiv(vectors, team.size), [&](const Index& step) {
      k.IfWithin((step * team.size) + team.member, vectors, finish);
    });
  }
  k.For(vectors / team.size, [&](const Index& step) { finish((step * team.size) + team.member); });
  if (vectors % team.size == 0) return;
  k.IfWithin(team.member, vectors % team.size,
             [&](const Index& rest) { finish(rest + (vectors / team.size * team.size)); });
}

}  // namespace

bool EmitReducingKernel(ElementEmitter& elements) {
  KernelBuilder& k = elements.builder();
  ir::FusionOp fusion = elements.fusion();
  const mlir::Value result = ir::ResultOf(fusion);
  const Size rows = ir::RowsOf(fusion).value_or(ir::TotalSize(result));
  const Size length = ir::TotalSize(result) / rows;
  const int64_t terms = MostTerms(fusion, rows);
  if (terms <= kFewTerms) return false;

  const codegen::LoopPlan plan =
      codegen::PlanLoops(k.indices(), result, Same(length, 1) ? Size(1) : rows);
  const bool goes_along = !Same(length, 1) || Same(rows, 1) || plan.leave_lanes_to_reductions;
  const int64_t vectors =
      llvm::divideCeilSigned(std::max(terms, Assumed(length)), VectorWidth(fusion));
  const auto [members, teams, are_adjacent] =
      goes_along ? AlongRows(Estimate(rows), vectors) : DownColumns(Estimate(rows), terms);
  if (members == 1 && !goes_along) return false;

  k.ForBlocks(CeilDiv(rows, teams), members * teams, [&](const Index& block) {
    // A team past the last row works on that again, as barriers need the whole block.
    const Index wanted =
        (block * teams) + (are_adjacent ? k.thread() / members : k.thread() % teams);
    const Team team = {
        .rows = rows,
        .size = members,
        .stride = are_adjacent ? 1 : teams,
        .row = Same(rows, 1) ? Index() : k.Bind(k.Evaluate(k.Min(wanted, rows - 1)), 0, rows - 1),
        .member = are_adjacent ? k.thread() % members : k.thread() / teams};
    elements.Share(team);
    k.IfWithin(wanted, rows, [&](const Index&) { FinishRow(elements, team, plan); });
  });
  return true;
}

}  // namespace sluice::cuda
