#include "core/support/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <latch>
#include <thread>

#include <atomic>
#include <vector>
#include "core/support/processors.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

template <typename Body>
void ForEachTask(ThreadPool& pool, int64_t tasks, int64_t grain, const Body& body) {
  const auto kernel = [](const void* arguments, int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) (*static_cast<const Body*>(arguments))(task);
  };
  pool.ParallelFor(kernel, &body, tasks, grain);
}

void ExpectEachTaskDoneOnce(ThreadPool& pool, int64_t tasks, int64_t grain) {
  std::vector<std::atomic<int>> counts(tasks);
  ForEachTask(pool, tasks, grain, [&](int64_t task) { ++counts.at(task); });
  EXPECT_EQ(std::count(counts.begin(), counts.end(), 1), tasks) << "at a grain of " << grain;
}

int64_t ThreadsInProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(ThreadPoolTest, DoesEachTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    for (const int64_t tasks : {0, 1, 6, 7, 8, 1009}) {
      for (const int64_t grain : {1, 3, 2000}) ExpectEachTaskDoneOnce(pool, tasks, grain);
    }
  }
}

TEST(ThreadPoolTest, EveryWorkerTakesPart) {
  constexpr int kThreads = 4;
  ThreadPool pool(kThreads);
  for (int job = 0; job < 20; ++job) {
    // No task ends until each has a thread.
    std::latch all_started(kThreads);
    std::vector<std::thread::id> doers(kThreads);
    ForEachTask(pool, kThreads, 1, [&](int64_t task) {
      doers[task] = std::this_thread::get_id();
      all_started.arrive_and_wait();
    });
    EXPECT_EQ(std::ranges::count(doers, std::this_thread::get_id()), 1);
  }
}

TEST(ThreadPoolTest, ServesSeveralCallersAtOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int tasks = 0; tasks < 300; ++tasks) ExpectEachTaskDoneOnce(pool, tasks, 1);
    });
  }
}

TEST(ThreadPoolTest, ASessionHonoursTheAffinityMask) {
  // On a thread of its own, so that the mask ends with it.
  std::jthread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(AvailableProcessors(), 1);
    const int64_t before = ThreadsInProcess();
    const Session session{Graph()};
    // A thread of an earlier test may still be leaving the list.
    EXPECT_LE(ThreadsInProcess(), before);
  }).join();
}

}  // namespace
}  // namespace sluice
