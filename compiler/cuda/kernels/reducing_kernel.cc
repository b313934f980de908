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

int64_t MostTerms(ir::FusionOp fusion, int64_t rows) {
  int64_t terms = 0;
  for (mlir::Operation& op : *fusion.getBody()) {
    if (ir::IsReduction(&op) && ir::NumElements(op.getResult(0)) == rows)
      terms = std::max<int64_t>(terms, ir::Product(codegen::InnerExtents(&op)));
  }
  return terms;
}

}  // namespace

bool EmitReducingKernel(ElementEmitter& elements) {
  KernelBuilder& k = elements.builder();
  ir::FusionOp fusion = elements.fusion();
  const mlir::Value result = ir::ResultOf(fusion);
  const auto rows = static_cast<int64_t>(fusion.getRows().value_or(ir::NumElements(result)));
  const int64_t length = ir::NumElements(result) / rows;
  const int64_t terms = MostTerms(fusion, rows);
  if (terms <= kFewTerms) return false;

  const codegen::LoopPlan plan = codegen::PlanLoops(k.indices(), result, length > 1 ? rows : 1);
  const bool goes_along = length > 1 || rows == 1 || plan.leave_lanes_to_reductions;
  const auto [members, teams, are_adjacent] =
      goes_along
          ? AlongRows(rows, llvm::divideCeilSigned(std::max(terms, length), VectorWidth(fusion)))
          : DownColumns(rows, terms);
  if (members == 1 && !goes_along) return false;
  k.SetGrid(llvm::divideCeilSigned(rows, teams), members * teams);

  // A team past the last row works on that again, as barriers need the whole block.
  const Index wanted =
      (k.block() * teams) + (are_adjacent ? k.thread() / members : k.thread() % teams);
  const Index row = rows == 1 ? Index() : k.Min(wanted, rows - 1);
  const Index member = are_adjacent ? k.thread() % members : k.thread() / teams;
  elements.Share({rows, members, are_adjacent ? 1 : teams, row, member});

  int width = length > 1 && plan.is_contiguous
                  ? static_cast<int>(CommonFactor(VectorWidth(fusion), plan.extents.back()))
                  : 1;
  while (width > 1 && length / width < members) width /= 2;
  const int64_t vectors = length / width;
  const auto finish = [&](const Index& vector) {
    const Index offset = (row * length) + (vector * width) + k.indices().Lane(width);
    elements.EmitResults(result, codegen::Delinearize(offset, ir::DimsOf(result)), offset);
  };
  const int64_t size = members;
  k.IfWithin(wanted, rows, [&](const Index&) {
    k.For(vectors / size, [&](const Index& step) { finish((step * size) + member); });
    if (vectors % size == 0) return;
    k.IfWithin(member, vectors % size,
               [&](const Index& rest) { finish(rest + (vectors / size * size)); });
  });
  return true;
}

}  // namespace sluice::cuda
