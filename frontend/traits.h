// What the compiler asks of a primitive. Each states its traits once, where it is defined.

#pragma once

#include <cstdint>

namespace sluice {

enum class Kind : uint8_t {
  kNone,  // It is no primitive, or it has regions.
  kConstant,
  kPositional,   // Each element is worked out from its position, with no operand.
  kElementwise,  // Each comes from those at its position in the operands, which broadcast.
  kView,         // Each is one of the operand's, at a position that is known beforehand.
  kCopy,         // Each is one of the operands', and the kernel has to find out which.
  kReduction,    // Each comes from a loop of its own over the operand.
  kContraction,  // Each is a sum of products.
  kSequential,   // They are made together, so that none can be had alone.
  kLibraryCall,  // Another library computes it, from operands in memory.
  kOpaque,       // No kernel computes it: the host does, or a pass has to expand it.
};

// Leaving one false can cost speed or a feature, and never gives a wrong result.
struct Traits {
  Kind kind = Kind::kNone;
  // It only picks elements, or merges them by its `combiner`, so it suits those of any type.
  bool picks_elements = false;
  bool takes_indices = false;     // As its second operand.
  bool rereads_operands = false;  // So they should not be computed as they are read.
  bool is_linear = false;         // So it applies to the parts of a complex number in turn.
  bool is_exact = false;          // Compiled code gives the bits of its reference evaluation.
  bool is_costly = false;         // An element takes longer than a store and a load.
};

}  // namespace sluice
