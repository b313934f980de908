#include "api/machine_limits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <future>
#include <latch>
#include <vector>

#include "core/support/processors.h"
#include "core/support/thread_pool.h"

namespace sluice {
namespace {

constexpr int kTrials = 9;
// Enough to hide the latency of an instruction, and few enough to stay in registers.
constexpr int kChains = 12;
constexpr int64_t kMultiplyAddsPerChain = 1 << 16;
constexpr int64_t kLeastBytes = 16 << 10;
constexpr int64_t kMostBytes = 128 << 20;
constexpr int64_t kBytesPerTrial = 4 << 20;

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

// The sum of the threads' median rates. They run together, as they may share a core or a cache.
double WorkPerSecond(int threads, int64_t bytes_each) {
  const Tensor memory = Tensor::Zeros(kU8, {threads * bytes_each});
  std::latch start(threads);
  const auto measure = [&](int thread) {
    start.arrive_and_wait();
    std::array<double, kTrials> rates = {};
    for (double& rate : rates) {
      const auto before = std::chrono::steady_clock::now();
      const int64_t work =
          RunWithWidestVectors(memory.bytes().subspan(thread * bytes_each, bytes_each));
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - before;
      rate = static_cast<double>(work) / time.count();
    }
    std::ranges::sort(rates);
    return rates[kTrials / 2];
  };
  std::vector<std::future<double>> rates;
  rates.reserve(threads);
  for (int i = 0; i < threads; ++i) rates.push_back(std::async(std::launch::async, measure, i));
  double total = 0;
  for (std::future<double>& rate : rates) total += rate.get();
  return total;
}

}  // namespace

MachineLimits::MachineLimits(int threads)
    : threads_(threads > 0 ? std::min(threads, AvailableProcessors()) : AvailableProcessors()),
      flops_per_second_(WorkPerSecond(threads_, 0)) {}

MachineLimits::Share MachineLimits::ShareOf(const KernelProfile& kernel) {
  const double computing = static_cast<double>(kernel.flops) / flops_per_second_;
  const double reading = static_cast<double>(kernel.bytes) /
                         BytesPerSecond(kernel.bytes / std::max<int64_t>(kernel.launches, 1));
  return {computing >= reading ? "fma" : "memory", std::max(computing, reading) / kernel.seconds};
}

double MachineLimits::BytesPerSecond(int64_t bytes) {
  const uint64_t each = std::max(std::min(bytes, kMostBytes) / threads_, kLeastBytes);
  const auto [entry, is_new] = bytes_per_second_.try_emplace(std::bit_floor(each));
  if (is_new) entry->second = WorkPerSecond(threads_, entry->first);
  return entry->second;
}

}  // namespace sluice
