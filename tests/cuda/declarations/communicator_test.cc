#include <nccl.h>

#include "executor/cuda/communicator.cc"  // NOLINT(bugprone-suspicious-include): they are private to it.
#include "tests/cuda/declarations/declarations.h"

namespace sluice::cuda {
namespace {

static_assert(Nccl::kInt64 == ncclInt64);
static_assert(Nccl::kFloat32 == ncclFloat32);
static_assert(Nccl::kFloat64 == ncclFloat64);
static_assert(Nccl::kSum == ncclSum);

TEST(Declarations, OfNccl) {
  const Nccl& api = Nccl::Get();
  EXPECT_DECLARED_AS(api.make_identity, ncclGetUniqueId);
  EXPECT_DECLARED_AS(api.join, ncclCommInitRank);
  EXPECT_DECLARED_AS(api.destroy, ncclCommDestroy);
  EXPECT_DECLARED_AS(api.all_reduce, ncclAllReduce);
  EXPECT_DECLARED_AS(api.abort, ncclCommAbort);
  EXPECT_DECLARED_AS(api.get_error, ncclCommGetAsyncError);
}

}  // namespace
}  // namespace sluice::cuda
