// Each sizeable allocation of a call fails in turn: those of tables and lists as they grow.

#include <cstdlib>
#include <functional>
#include <new>

#include "core/diagnostics/error.h"
#include "tests/support/engine_test.h"
#include "tests/support/scratch.h"

namespace {

constexpr size_t kSizeable = 1024;
thread_local int64_t allocations_until_failure = 0;  // None fails if it is not positive.

}  // namespace

// ThreadSanitizer does not let a program replace these.
#if !__has_feature(thread_sanitizer)
// NOLINTBEGIN(misc-*,readability-*): the declarations are the standard's.
void* operator new(size_t size) {
  const bool fails = size >= kSizeable && --allocations_until_failure == 0;
  void* memory = fails ? nullptr : std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
// NOLINTEND(misc-*,readability-*)
#endif

namespace sluice {
namespace {

constexpr int kLinks = 150;

class FailedAllocationTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (__has_feature(thread_sanitizer)) GTEST_SKIP() << "no allocation can be made to fail";
    const Value x = graph.Placeholder("x", kF64, {});
    Value total = x;
    for (int link = 0; link < kLinks; ++link) total += x;
    Gradient(total, x).Named("slope");
    ASSERT_TRUE(Save(graph, file).ok());
  }

  // Calls it until none of its allocations is left to fail, and then it must succeed.
  static void FailEachAllocation(const std::function<absl::Status()>& call) {
    for (int64_t failing = 1;; ++failing) {
      allocations_until_failure = failing;
      const absl::Status status = call();
      if (std::exchange(allocations_until_failure, 0) > 0) {
        EXPECT_TRUE(status.ok()) << status;
        EXPECT_GT(failing, 1);
        return;
      }
      ASSERT_TRUE(FailsWith(status, "out-of-memory")) << "allocation " << failing;
    }
  }

  Graph graph;
  ScratchFolder folder;
  std::filesystem::path file = folder / "chain.sluice";
};

TEST_F(FailedAllocationTest, InARun) {
  const Session session(graph, {.engine = Engine::kReference});
  Fetched results;
  FailEachAllocation([&] {
    absl::StatusOr<Fetched> fetched = session.Run({{"x", 2.0}}, {"slope"});
    if (fetched.ok()) results = *fetched;
    return fetched.status();
  });
  EXPECT_EQ(results.at(0).item<double>(), kLinks + 1);
}

TEST_F(FailedAllocationTest, InSaving) {
  FailEachAllocation([&] { return Save(graph, file); });
  EXPECT_TRUE(Unwrap(Load(file)).Find("slope").ok());
}

TEST_F(FailedAllocationTest, InLoading) {
  FailEachAllocation([&] { return Load(file).status(); });
}

TEST_F(FailedAllocationTest, InRenderingADiagnostic) {
  const std::vector<Diagnostic> long_one = {
      {.code = "invalid-file", .message = std::string(4 * kSizeable, 'x')}};
  allocations_until_failure = 1;
  EXPECT_TRUE(FailsWith(ToStatus(long_one), "out-of-memory"));
}

}  // namespace
}  // namespace sluice
