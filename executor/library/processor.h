// The optional instructions that a compiled library may use. Its code is made for the baseline plus
// entries of this table alone, so what it checks for when it starts is all that it needs.

#pragma once

#include <cstdint>

namespace sluice::support {

// Where the system says that the processor has a feature.
enum class Word : uint8_t {
  kLeaf1Ecx,  // Of CPUID.
  kLeaf7Ebx,
  kLeaf7Ecx,
  kLeaf7Subleaf1Eax,
  kExtendedLeaf1Ecx,
  kHwcap,  // On aarch64.
};

// The registers that the operating system must save, as bits of XCR0.
inline constexpr uint8_t kYmmState = 0x06;
inline constexpr uint8_t kZmmState = 0xe6;

struct Feature {
  const char* name;  // LLVM's.
  Word word;
  uint8_t bit;
  uint8_t state = 0;
};

// Any feature that one of these implies is here too.
// NOLINTNEXTLINE(modernize-avoid-c-arrays): there is no <array> here.
inline constexpr Feature kFeatures[] = {
    {"sse3", Word::kLeaf1Ecx, 0},
    {"ssse3", Word::kLeaf1Ecx, 9},
    {"sse4.1", Word::kLeaf1Ecx, 19},
    {"sse4.2", Word::kLeaf1Ecx, 20},
    {"popcnt", Word::kLeaf1Ecx, 23},
    {"avx", Word::kLeaf1Ecx, 28, kYmmState},
    {"avx2", Word::kLeaf7Ebx, 5, kYmmState},
    {"fma", Word::kLeaf1Ecx, 12, kYmmState},
    {"f16c", Word::kLeaf1Ecx, 29, kYmmState},
    {"bmi", Word::kLeaf7Ebx, 3},
    {"bmi2", Word::kLeaf7Ebx, 8},
    {"lzcnt", Word::kExtendedLeaf1Ecx, 5},
    {"avx512f", Word::kLeaf7Ebx, 16, kZmmState},
    {"avx512cd", Word::kLeaf7Ebx, 28, kZmmState},
    {"avx512dq", Word::kLeaf7Ebx, 17, kZmmState},
    {"avx512bw", Word::kLeaf7Ebx, 30, kZmmState},
    {"avx512vl", Word::kLeaf7Ebx, 31, kZmmState},
    {"avx512vnni", Word::kLeaf7Ecx, 11, kZmmState},
    {"avx512bf16", Word::kLeaf7Subleaf1Eax, 5, kZmmState},
    {"avxvnni", Word::kLeaf7Subleaf1Eax, 4, kYmmState},
    {"fullfp16", Word::kHwcap, 10},
    {"dotprod", Word::kHwcap, 20},
};

// Those that this processor has, as a bit for each entry.
int64_t AvailableFeatures();

}  // namespace sluice::support
