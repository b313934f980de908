// Notes on disk of which kernel each fusion became. With one, a later process need not generate
// the kernel only to find that it is compiled already.

#pragma once

#include "compiler/cpu/code_cache.h"
#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {

struct LoadedKernel {
  KernelWork work;
  std::shared_ptr<const void> function;
};

class FusionIndex {
 public:
  FusionIndex(const Target& target, int threads);

  std::optional<LoadedKernel> Find(ir::FusionOp fusion) const;
  void Add(ir::FusionOp fusion, const KernelWork& work, const codegen::CodeKey& code) const;

 private:
  const codegen::DiskCache* disk_ = nullptr;
  std::string settings_;
};

}  // namespace sluice::cpu
