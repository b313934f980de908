// One libFuzzer program for all the targets. libFuzzer leaves flags with two dashes alone:
//
//   fuzzer --list
//   fuzzer --target=NAME [--seeds=FOLDER] [FLAG...] [CORPUS... | INPUT...]
//
// `--seeds` first writes the target's seeds there.

#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <new>
#include <optional>
#include <span>

#include "tests/fuzz/targets.h"
#include "tests/fuzz/wire_mutator.h"

// NOLINTNEXTLINE(readability-identifier-naming): it is libFuzzer's.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace sluice::fuzz {
namespace {

// A few bytes may rightly ask for gigabytes, and minutes to fill them. So each input runs on what
// looks like a small machine, and must end in `out-of-memory` there. Small requests always succeed.
class Allowance {
 public:
  void Start() { left_ = kInAll; }
  void Stop() { left_ = kUnlimited; }

  bool Grants(size_t bytes) {
    if (left_ == kUnlimited) return true;
    if (bytes > kAtOnce || (bytes > kSmall && left_ < 0)) return false;
    left_ -= static_cast<int64_t>(bytes);
    return true;
  }

 private:
  static constexpr int64_t kUnlimited = INT64_MAX;
  static constexpr int64_t kInAll = 96 << 20;
  static constexpr size_t kAtOnce = 2 << 20;
  static constexpr size_t kSmall = 256;

  int64_t left_ = kUnlimited;
};

constinit thread_local Allowance allowance;

struct Campaign {
  Target target;
  ScratchFolder folder;
  std::optional<WireMutator> mutator;
};

std::optional<Campaign> campaign;

void MutateBytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

std::optional<std::string> FlagOf(std::span<char*> arguments, std::string_view name) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(name)) return std::string(argument.substr(name.size()));
  }
  return std::nullopt;
}

void Start(std::span<char*> arguments) {
  const std::vector<Target> targets = AllTargets();
  const std::string name = FlagOf(arguments, "--target=").value_or("");
  const auto target = std::ranges::find(targets, name, &Target::name);
  if (target == targets.end()) {
    const bool is_asked = FlagOf(arguments, "--list").has_value();
    if (!is_asked) std::cerr << "there is no target `" << name << "`; there are:\n";
    for (const Target& each : targets) (is_asked ? std::cout : std::cerr) << each.name << '\n';
    std::exit(is_asked ? 0 : 2);
  }
  Campaign& own = campaign.emplace(*target);
  const std::optional<std::string> folder = FlagOf(arguments, "--seeds=");
  if (!folder) return;
  const Inputs seeds = target->seeds();
  std::filesystem::create_directories(*folder);
  for (size_t i = 0; i < seeds.size(); ++i)
    std::ofstream(*folder + "/seed-" + std::to_string(i), std::ios::binary) << seeds[i];
  if (target->is_protobuf) own.mutator.emplace(seeds, MutateBytes);
}

}  // namespace
}  // namespace sluice::fuzz

using sluice::fuzz::allowance;
using sluice::fuzz::campaign;

// NOLINTBEGIN(bugprone-reserved-identifier,misc-*,readability-*): the names are not ours.
void* operator new(size_t size) {
  void* memory = allowance.Grants(size) ? std::malloc(size) : nullptr;
  return memory != nullptr ? memory : throw std::bad_alloc();
}

extern "C" {

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = allowance.Grants(size) ? memalign(alignment, size) : nullptr;
  return *memory != nullptr ? 0 : ENOMEM;
}

const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=128:alloc_dealloc_mismatch=0:"
         "quarantine_size_mb=32:malloc_context_size=2";
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

int LLVMFuzzerInitialize(int* count, char*** arguments) {
  // libFuzzer needs memory to save the input.
  static const std::terminate_handler kUsual = std::set_terminate([] {
    allowance.Stop();
    kUsual();
  });
  sluice::fuzz::Start({*arguments, static_cast<size_t>(*count)});
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto& [target, folder, mutator] = campaign.value();
  allowance.Start();
  target.Try({reinterpret_cast<const char*>(data), size}, folder).IgnoreError();
  allowance.Stop();
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  auto& mutator = campaign.value().mutator;
  if (!mutator) return LLVMFuzzerMutate(data, size, max_size);
  const std::string mutant = mutator->Mutate({data, data + size}, seed);
  if (mutant.size() > max_size) return size;
  std::ranges::copy(mutant, data);
  return mutant.size();
}
}
// NOLINTEND(bugprone-reserved-identifier,misc-*,readability-*)
