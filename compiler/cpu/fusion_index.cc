#include "compiler/cpu/fusion_index.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/compiler_identity.h"

namespace sluice::cpu {

// A kernel's generator calls into most of Sluice, so a note holds for one build only. The kernels
// that the notes name outlive it.
FusionIndex::FusionIndex(const Target& target, int threads) {
  static const auto* const program = new std::optional(codegen::ProgramIdentity());
  if (!program->has_value()) return;
  disk_ = codegen::SharedDiskCache();
  settings_ = absl::StrCat(**program, " ", target.Name(), " ", target.l1_bytes, " ",
                           target.l2_bytes, " ", threads, " ");
}

std::optional<LoadedKernel> FusionIndex::Find(ir::FusionOp fusion) const {
  if (disk_ == nullptr) return std::nullopt;
  const std::optional<std::string> bytes = disk_->Find(codegen::KeyOf(fusion, settings_));
  if (!bytes) return std::nullopt;
  codegen::CodeKey code = {};
  std::copy_n(bytes->begin(), code.size(), code.begin());
  std::istringstream fields(bytes->substr(code.size()));
  fields.imbue(std::locale::classic());
  LoadedKernel kernel;
  int64_t tasks = 0;
  int64_t flops = 0;
  fields >> kernel.work.kind >> tasks >> flops;
  kernel.work.tasks = tasks;
  kernel.work.flops = flops;
  for (int64_t parameter = 0; fields >> parameter;) kernel.work.parameters.emplace_back(parameter);
  kernel.function = FindCode(code, kKernelName);
  return kernel.function ? std::optional(std::move(kernel)) : std::nullopt;
}

void FusionIndex::Add(ir::FusionOp fusion, const KernelWork& work,
                      const codegen::CodeKey& code) const {
  if (disk_ == nullptr) return;
  disk_->Add(
      codegen::KeyOf(fusion, settings_),
      absl::StrCat(std::string(code.begin(), code.end()), work.kind, " ", work.tasks.example(), " ",
                   work.flops.example(), " ", absl::StrJoin(ExamplesOf(work.parameters), " ")));
}

}  // namespace sluice::cpu
