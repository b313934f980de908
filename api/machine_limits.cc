#include "api/machine_limits.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <span>

#include "core/support/processors.h"

namespace sluice {
namespace {

constexpr int kTrials = 15;
// Enough to hide the latency of an instruction, and few enough to stay in registers.
constexpr int kChains = 12;
constexpr int64_t kMultiplyAddsPerChain = 1 << 16;
constexpr int64_t kLeastBytes = 16 << 10;
constexpr int64_t kMostBytes = 128 << 20;
constexpr uint64_t kSizesPerDoubling = 8;
constexpr int64_t kBytesPerTrial = 16 << 20;

// The results of the loops go here, so that they are computed.
thread_local volatile float sink = 0;

// Each gives the work that it has done. They are inlined into code for each vector unit.
template <int kLanes>
struct Loops {
  using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;

  [[gnu::always_inline]] static int64_t MultiplyAdd() {
    std::array<Vector, kChains> sums;
    for (Vector& sum : sums) sum = Vector{} + sink;
    const Vector half = Vector{} + (sink * 0) + 0.5F;
    for (int64_t i = 0; i < kMultiplyAddsPerChain; ++i) {
#pragma unroll
      for (Vector& sum : sums) sum = (sum * half) + half;
    }
    Keep(sums);
    return 2 * kMultiplyAddsPerChain * kChains * kLanes;
  }

  [[gnu::always_inline]] static int64_t Read(std::span<const std::byte> bytes) {
    const std::span vectors(reinterpret_cast<const Vector*>(bytes.data()),
                            bytes.size() / sizeof(Vector));
    std::array<Vector, 8> sums = {};
    int64_t done = 0;
    for (; done < kBytesPerTrial; done += std::ssize(bytes)) {
      for (size_t i = 0; i + sums.size() <= vectors.size(); i += sums.size()) {
#pragma unroll
        for (size_t j = 0; j < sums.size(); ++j) sums[j] += vectors[i + j];
      }
    }
    Keep(sums);
    return done;
  }

  [[gnu::always_inline]] static void Keep(std::span<const Vector> sums) {
    Vector total = {};
    for (const Vector& sum : sums) total += sum;
    for (int lane = 0; lane < kLanes; ++lane) sink = total[lane];
  }

  // Multiplies if there is nothing to read.
  [[gnu::always_inline]] static int64_t Run(std::span<const std::byte> bytes) {
    return bytes.empty() ? MultiplyAdd() : Read(bytes);
  }
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] int64_t RunWithAvx512(std::span<const std::byte> bytes) {
  return Loops<16>::Run(bytes);
}
[[gnu::target("avx2,fma")]] int64_t RunWithAvx2(std::span<const std::byte> bytes) {
  return Loops<8>::Run(bytes);
}
#endif

int64_t RunWithWidestVectors(std::span<const std::byte> bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return RunWithAvx512(bytes);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return RunWithAvx2(bytes);
#endif
  return Loops<4>::Run(bytes);
}

// The median of some trials. Each is timed as a whole, as the threads may share a core or a cache.
double WorkPerSecond(ThreadPool& pool, int threads, int64_t bytes_each) {
  struct Trial {
    std::span<const std::byte> memory;
    int64_t bytes_each;
    mutable std::atomic<int64_t> work;
  };
  const auto run = [](const void* arguments, int64_t begin, int64_t end) {
    const Trial& trial = *static_cast<const Trial*>(arguments);
    for (int64_t part = begin; part < end; ++part)
      trial.work +=
          RunWithWidestVectors(trial.memory.subspan(part * trial.bytes_each, trial.bytes_each));
  };
  const Tensor memory = Tensor::Zeros(kU8, {threads * bytes_each});
  std::array<double, kTrials> rates = {};
  for (double& rate : rates) {
    const Trial trial = {memory.bytes(), bytes_each, 0};
    const auto before = std::chrono::steady_clock::now();
    pool.ParallelFor(run, &trial, threads, 1);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - before;
    rate = static_cast<double>(trial.work) / time.count();
  }
  std::ranges::sort(rates);
  return rates[kTrials / 2];
}

}  // namespace

MachineLimits::MachineLimits(int threads)
    : threads_(threads > 0 ? std::min(threads, AvailableProcessors()) : AvailableProcessors()),
      pool_(threads_),
      flops_per_second_(WorkPerSecond(pool_, threads_, 0)) {}

MachineLimits::Share MachineLimits::ShareOf(const KernelProfile& kernel) {
  const double computing = static_cast<double>(kernel.flops) / flops_per_second_;
  const double reading = static_cast<double>(kernel.bytes) /
                         BytesPerSecond(kernel.bytes / std::max<int64_t>(kernel.launches, 1));
  return {computing >= reading ? "fma" : "memory", std::max(computing, reading) / kernel.seconds};
}

double MachineLimits::BytesPerSecond(int64_t bytes) {
  const uint64_t each = std::max(std::min(bytes, kMostBytes) / threads_, kLeastBytes);
  // Near the size of a cache, a little less would be much faster to read.
  const uint64_t step = std::bit_floor(each) / kSizesPerDoubling;
  const auto [entry, is_new] = bytes_per_second_.try_emplace(each / step * step);
  if (is_new) entry->second = WorkPerSecond(pool_, threads_, entry->first);
  return entry->second;
}

}  // namespace sluice
