#include <gtest/gtest.h>

#include "executor/cuda/executor.h"

namespace sluice::cuda {
namespace {

// The simulated cuDNN's best algorithm copies the input. Its other is deterministic only forwards.
std::optional<int64_t> WorkspaceFor(Convolution::Direction direction, int64_t mebibytes) {
  const Workplace place(Gpu::Open(std::nullopt));
  const Gpu::Use use(place.gpu);
  const Convolution convolution = {.direction = direction,
                                   .input = {mebibytes, 64, 64, 64},
                                   .filter = {8, 3, 3, 64},
                                   .output = {mebibytes, 64, 64, 8},
                                   .padding = {1, 1},
                                   .strides = {1, 1},
                                   .dilations = {1, 1}};
  const auto plan = Dnn(place.stream).Plan(convolution, /*allows_tf32=*/false);
  return plan ? std::optional(plan->workspace_bytes()) : std::nullopt;
}

TEST(Workspace, ALargeOneIsTakenOnlyIfNoOtherAlgorithmIsDeterministic) {
  using enum Convolution::Direction;
  EXPECT_EQ(WorkspaceFor(kForward, 100), 100 << 20);
  EXPECT_EQ(WorkspaceFor(kForward, 1500), 0);
  EXPECT_EQ(WorkspaceFor(kInputGradient, 1500), 1500 << 20);
}

TEST(Workspace, NoEngineWithoutNotesIsTrustedWithAFilterGradient) {
  EXPECT_EQ(WorkspaceFor(Convolution::Direction::kFilterGradient, 1), std::nullopt);
}

TEST(Workplace, OneThatHasClosedLeavesItsStreamToTheNext) {
  Gpu& gpu = Gpu::Open(std::nullopt);
  Handle first = Workplace(gpu).stream;
  const Workplace second(gpu);
  EXPECT_EQ(second.stream, first);
  EXPECT_NE(Workplace(gpu).stream, first);
}

}  // namespace
}  // namespace sluice::cuda
