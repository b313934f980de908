#include "core/dtype.h"

#include <array>
#include <bit>

namespace sluice {
namespace {

struct Traits {
  const char* name;
  int size;
};

// In the order of the enumerators.
constexpr auto kTraits = std::to_array<Traits>({{"?", 0},
                                                {"bool", 1},
                                                {"i8", 1},
                                                {"i16", 2},
                                                {"i32", 4},
                                                {"i64", 8},
                                                {"u8", 1},
                                                {"u16", 2},
                                                {"u32", 4},
                                                {"u64", 8},
                                                {"f16", 2},
                                                {"f32", 4},
                                                {"f64", 8},
                                                {"c64", 8}});

}  // namespace

int SizeOf(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).size; }

std::string ToString(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).name; }

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << ToString(dtype); }

Half::Half(float value) : bits_(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}

Half::operator float() const { return std::bit_cast<_Float16>(bits_); }

}  // namespace sluice
