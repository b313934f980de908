#include "executor/library/processor.h"

#include "core/support/libc.h"

namespace sluice::support {
namespace {

#ifdef __x86_64__

struct Registers {
  uint32_t eax, ebx, ecx, edx;
};

Registers Cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Registers r;
  asm("cpuid" : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx) : "a"(leaf), "c"(subleaf));
  return r;
}

// Zeros for a leaf that the processor lacks. The first of each range says which is its last.
Registers Leaf(uint32_t leaf, uint32_t subleaf = 0) {
  return Cpuid(leaf & 0x8000'0000).eax >= leaf ? Cpuid(leaf, subleaf) : Registers{};
}

uint64_t Read(Word word) {
  if (word == Word::kLeaf1Ecx) return Leaf(1).ecx;
  if (word == Word::kLeaf7Ebx) return Leaf(7).ebx;
  if (word == Word::kLeaf7Ecx) return Leaf(7).ecx;
  if (word == Word::kLeaf7Subleaf1Eax) return Leaf(7, 1).eax;
  return word == Word::kExtendedLeaf1Ecx ? Leaf(0x8000'0001).ecx : 0;
}

uint32_t SavedState() {
  constexpr uint32_t kHasXgetbv = 1U << 27U;
  uint32_t low = 0;
  if ((Leaf(1).ecx & kHasXgetbv) != 0) asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

#else

uint64_t Read(Word word) { return word == Word::kHwcap ? getauxval(AT_HWCAP) : 0; }
uint32_t SavedState() { return 0; }

#endif

}  // namespace

int64_t AvailableFeatures() {
  const uint32_t state = SavedState();
  uint64_t available = 0;
  uint64_t entry = 1;
  for (const Feature& feature : kFeatures) {
    if (((Read(feature.word) >> feature.bit) & 1U) != 0 && (state & feature.state) == feature.state)
      available |= entry;
    entry <<= 1U;
  }
  return static_cast<int64_t>(available);
}

}  // namespace sluice::support
