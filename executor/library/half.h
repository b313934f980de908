#pragma once

#include <cstdint>

namespace sluice::support {

// Between IEEE half precision, as bits, and wider floats.
float WidenHalf(uint16_t half);
// Rounds once, to the nearest and ties to even.
uint16_t NarrowToHalf(double number);

}  // namespace sluice::support
