#include "compiler/passes/arena.h"

#include <gtest/gtest.h>

#include <numeric>

#include "core/sizes/size_program_builder.h"
#include "core/sizes/size_space.h"

namespace sluice::ir {
namespace {

TEST(OpenBuffersTest, ATensorThatIsNearlyAMultipleOfTheBatchSharesItsPlace) {
  symbolic::SizeSpace space;
  const Size batch = space.AddInput("batch", 128, /*is_open=*/true);
  const Size first = (batch * 4096) + (Smaller(batch / 8, 1) * 1024);
  OpenBuffers buffers(batch);
  buffers.Free(buffers.Allocate(batch * 8192), batch * 8192);
  const int64_t one = buffers.Allocate(first);
  const int64_t other = buffers.Allocate(batch * 2048);
  const OpenBuffers::Layout layout = buffers.Finish();

  symbolic::SizeProgramBuilder builder(space);
  const auto start_of = [&](int64_t place) {
    return std::accumulate(layout.sizes.begin(), layout.sizes.begin() + place, Size());
  };
  const int64_t room =
      builder.EntryOf(start_of(layout.places.at(other)) - start_of(layout.places.at(one)));
  const int64_t needed = builder.EntryOf(first);
  const int64_t total = builder.EntryOf(start_of(std::ssize(layout.sizes)));
  const symbolic::SizeProgram program = std::move(builder).Finish();
  for (const int64_t rows : {2, 8, 9, 128, 5000}) {
    std::vector<int64_t> sizes = {rows};
    ASSERT_TRUE(program.Run(sizes));
    EXPECT_GE(sizes[room], sizes[needed]) << rows;
    EXPECT_LE(sizes[total], (rows * 8192) + 1024) << rows;
  }
}

TEST(OpenBuffersTest, ATensorOfBoundedSizeDoesNotGrowWithTheBatch) {
  symbolic::SizeSpace space;
  const Size batch = space.AddInput("batch", 2, /*is_open=*/true);
  const Size bounded = Smaller(batch, 8) * 4096;
  OpenBuffers buffers(batch);
  buffers.Allocate(bounded);
  EXPECT_TRUE(Same(buffers.Finish().sizes, Sizes{bounded}));
}

}  // namespace
}  // namespace sluice::ir
