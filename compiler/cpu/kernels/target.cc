#include "compiler/cpu/kernels/target.h"

#include <unistd.h>

#include <mutex>

#include "core/diagnostics/error.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

namespace sluice::cpu {
namespace {

constexpr std::array kTriples = {"x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"};

const llvm::Target& BackEndFor(const std::string& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), error);
  if (back_end == nullptr)
    Fail("unsupported-cpu", "Sluice runs on x86-64 and aarch64, not %s", triple);
  return *back_end;
}

std::unique_ptr<llvm::MCSubtargetInfo> Describe(const Target& target) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      BackEndFor(target.triple)
          .createMCSubtargetInfo(llvm::Triple(target.triple), target.cpu, target.features));
}

Target WithVectorUnit(Target target) {
  const std::unique_ptr<llvm::MCSubtargetInfo> info = Describe(target);
  if (!target.is_x86()) {
    target.vector_registers = 32;
  } else if (info->checkFeatures("+avx512f,+avx512bw,+avx512dq,+avx512vl")) {
    target.vector_bytes = 64;
    // Intel's processors have the instruction too, at a lower rate than that for f32.
    target.multiplies_bf16 = info->checkFeatures("+avx512bf16") && target.cpu.starts_with("znver");
    target.vector_registers = 32;
  } else if (info->checkFeatures("+avx")) {
    target.vector_bytes = 32;
  }
  target.widens_halves = !target.is_x86() || info->checkFeatures("+f16c");
  if (!target.is_x86()) {
    if (info->checkFeatures("+dotprod")) target.dot = DotInstructions::kNeon;
  } else if (info->checkFeatures(target.vector_bytes == 64 ? "+avx512vnni" : "+avxvnni")) {
    target.dot = DotInstructions::kVnni;
  } else if (info->checkFeatures("+avx2")) {
    target.dot = DotInstructions::kPairs;
  }
  return target;
}

Target ThisMachine() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  }
  llvm::sort(features);
  Target target = {.triple = llvm::sys::getProcessTriple(),
                   .cpu = llvm::sys::getHostCPUName().str(),
                   .features = llvm::join(features, ",")};
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
  return WithVectorUnit(target);
}

}  // namespace

Target Target::Named(const std::string& name) {
  if (name.empty() || name == "native") {
    static const auto* const this_machine = new Target(ThisMachine());
    return *this_machine;
  }
  if (name == "aarch64") return Named("generic");
  if (name == "x86_64") return Named("x86-64");
  for (const char* triple : kTriples) {
    const Target target = {.triple = triple, .cpu = name};
    // "generic" is left to aarch64; x86-64's is called just that.
    if (!Describe({.triple = triple})->isCPUStringValid(name) ||
        (target.is_x86() && name == "generic"))
      continue;
    if (!target.is_x86() || Describe(target)->checkFeatures("+64bit"))
      return WithVectorUnit(target);
  }
  throw Error(Diagnostic{
      .code = "unsupported-cpu",
      .message = "there is no 64-bit processor called `" + name + "`",
      .help = "use one of LLVM's names, such as x86-64-v3 (AVX2), x86-64-v4 (AVX-512) or "
              "neoverse-n1 (NEON)"});
}

std::unique_ptr<llvm::TargetMachine> Target::CreateMachine(bool optimize) const {
  return std::unique_ptr<llvm::TargetMachine>(BackEndFor(triple).createTargetMachine(
      llvm::Triple(triple), cpu, features, llvm::TargetOptions(), llvm::Reloc::PIC_,
      llvm::CodeModel::Small,
      optimize ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
}

std::span<const DType> Target::NarrowTypes() const {
  static constexpr std::array kTypes = {kI8, kBF16, kF16};
  return std::span(kTypes).first(widens_halves ? 3 : 2);
}

bool Target::HasFeature(const std::string& feature) const {
  return Describe(*this)->checkFeatures("+" + feature);
}

void Target::RequireRunnable() const {
  if (llvm::Triple(triple).getArch() != llvm::Triple(Named("").triple).getArch()) {
    Fail("unsupported-cpu",
         "code for `%s` cannot run on this machine, which has another architecture", cpu);
  }
  if (!features.empty()) return;  // They are this machine's own.
  const llvm::StringMap<bool> available = llvm::sys::getHostCPUFeatures();
  for (const llvm::SubtargetFeatureKV& feature : Describe(*this)->getEnabledProcessorFeatures()) {
    if (const auto entry = available.find(feature.Key);
        entry != available.end() && !entry->getValue()) {
      Fail("unsupported-cpu", "code for `%s` cannot run on this machine, which lacks %s", cpu,
           feature.Key);
    }
  }
}

}  // namespace sluice::cpu
