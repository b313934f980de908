#include "compiler/cpu/odd_vectors.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

namespace sluice::cpu {
namespace {

unsigned WidthOf(const llvm::Value& value) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value.getType());
  return type != nullptr ? type->getNumElements() : 1;
}

llvm::Value* Padded(llvm::Value* vector, llvm::BasicBlock::iterator place) {
  const unsigned width = WidthOf(*vector);
  return llvm::IRBuilder<>(&*place).CreateShuffleVector(
      vector, llvm::createSequentialMask(0, width, llvm::PowerOf2Ceil(width) - width));
}

llvm::Value* Trimmed(llvm::Value* vector, unsigned width, llvm::BasicBlock::iterator place) {
  return llvm::IRBuilder<>(&*place).CreateShuffleVector(vector,
                                                        llvm::createSequentialMask(0, width, 0));
}

void PadPhi(llvm::PHINode& phi) {
  const unsigned width = WidthOf(phi);
  llvm::PHINode* padded = llvm::PHINode::Create(
      llvm::FixedVectorType::get(phi.getType()->getScalarType(), llvm::PowerOf2Ceil(width)),
      phi.getNumIncomingValues(), "", phi.getIterator());
  for (llvm::BasicBlock* block : phi.blocks()) {
    // A block that comes twice must bring the same value.
    const int earlier = padded->getBasicBlockIndex(block);
    padded->addIncoming(earlier >= 0 ? padded->getIncomingValue(earlier)
                                     : Padded(phi.getIncomingValueForBlock(block),
                                              block->getTerminator()->getIterator()),
                        block);
  }
  phi.replaceAllUsesWith(Trimmed(padded, width, phi.getParent()->getFirstInsertionPt()));
  phi.eraseFromParent();
}

void PadForOtherBlocks(llvm::Instruction& vector) {
  llvm::Value* padded = nullptr;
  for (llvm::Use* use : llvm::to_vector(llvm::make_pointer_range(vector.uses()))) {
    auto* user = llvm::cast<llvm::Instruction>(use->getUser());
    if (user->getParent() == vector.getParent()) continue;
    if (padded == nullptr) padded = Padded(&vector, std::next(vector.getIterator()));
    use->set(Trimmed(padded, WidthOf(vector), user->getIterator()));
  }
}

// For AVX-512, LLVM 22 aborts on some odd widths of a truncation that is then extended to 64 bits.
void PadSignExtension(llvm::SExtInst& extension) {
  if (extension.getType()->getScalarSizeInBits() != 64) return;
  llvm::Value* narrow = Padded(extension.getOperand(0), extension.getIterator());
  llvm::Value* wide =
      llvm::IRBuilder<>(&extension).CreateSExt(narrow, narrow->getType()->getWithNewBitWidth(64));
  extension.replaceAllUsesWith(Trimmed(wide, WidthOf(extension), extension.getIterator()));
  extension.eraseFromParent();
}

std::vector<llvm::Instruction*> OddVectorsOf(llvm::Function& function) {
  std::vector<llvm::Instruction*> odd;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (!llvm::isPowerOf2_32(WidthOf(instruction))) odd.push_back(&instruction);
  }
  return odd;
}

}  // namespace

void PadOddVectors(llvm::Function& function) {
  for (llvm::Instruction* vector : OddVectorsOf(function)) {
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(vector)) {
      PadPhi(*phi);
    } else if (auto* extension = llvm::dyn_cast<llvm::SExtInst>(vector)) {
      PadSignExtension(*extension);
    }
  }
  for (llvm::Instruction* vector : OddVectorsOf(function)) PadForOtherBlocks(*vector);
}

}  // namespace sluice::cpu
