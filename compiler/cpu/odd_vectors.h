#pragma once

namespace llvm {
class Function;
}

namespace sluice::cpu {

// LLVM passes a vector whose width is no power of two from block to block as scalars, and puts it
// together again in every iteration of a loop. This pads such vectors for the crossing. It must
// come after `instcombine`, which would take the padding off.
void PadOddVectors(llvm::Function& function);

}  // namespace sluice::cpu
