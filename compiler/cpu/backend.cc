#include "compiler/cpu/backend.h"

#include "compiler/cpu/code_cache.h"
#include "compiler/cpu/step_builder.h"
#include "compiler/dialect/segment_layout.h"
#include "compiler/passes/parallel.h"

namespace sluice::cpu {
namespace {

// Handing work to another thread and hearing back costs a microsecond or so.
constexpr int64_t kCyclesWorthSharing = 6000;
constexpr int64_t kCyclesPerGrain = 2000;
constexpr int64_t kBytesPerCycle = 32;

// Numbers the distinct fusions: a network repeats most of its layers.
class FusionNumbering {
 public:
  size_t NumberOf(ir::FusionOp fusion) {
    llvm::hash_code hash = llvm::hash_combine(fusion.getType(), fusion.getRowsAttr());
    for (mlir::Operation& op : *fusion.getBody()) {
      hash = llvm::hash_combine(hash, op.getName(), op.getAttrDictionary(),
                                llvm::hash_combine_range(op.getOperandTypes()));
    }
    std::vector<size_t>& candidates = by_hash_[hash];
    for (const size_t number : candidates) {
      ir::FusionOp other = distinct_[number];
      if (other.getRowsAttr() == fusion.getRowsAttr() &&
          mlir::OperationEquivalence::isRegionEquivalentTo(
              &other.getRegion(), &fusion.getRegion(),
              mlir::OperationEquivalence::IgnoreLocations)) {
        return number;
      }
    }
    distinct_.push_back(fusion);
    return candidates.emplace_back(distinct_.size() - 1);
  }

  const std::vector<ir::FusionOp>& distinct() const { return distinct_; }

 private:
  std::map<size_t, std::vector<size_t>> by_hash_;
  std::vector<ir::FusionOp> distinct_;
};

// How many tasks a thread should take at once, if the launch is worth sharing at all.
std::optional<int64_t> GrainOf(const Launch& launch, int64_t tasks, const Target& target) {
  const int64_t cycles =
      (launch.flops / (int64_t{2} * target.Lanes(kF32))) + (launch.bytes / kBytesPerCycle);
  if (tasks == 1 || cycles < kCyclesWorthSharing) return std::nullopt;
  return std::max<int64_t>(tasks / (cycles / kCyclesPerGrain), 1);
}

}  // namespace

Backend::Backend(mlir::func::FuncOp function, const Target& target, int threads, bool profile)
    : target_(target) {
  mlir::MLIRContext* context = function.getContext();
  LoadDialects(*context);
  FusionNumbering numbering;
  llvm::DenseMap<mlir::Operation*, size_t> kernel_of;
  for (ir::FusionOp fusion : function.getOps<ir::FusionOp>())
    kernel_of[fusion] = numbering.NumberOf(fusion);
  kernels_.resize(numbering.distinct().size());
  ir::InParallel(context, kernels_.size(), [&](size_t i) {
    kernels_[i] = EmitKernel(numbering.distinct()[i], target, threads);
  });

  const ir::SegmentLayout layout(function, segment_);
  StepBuilder step(context);
  for (mlir::Operation& op : function.front()) {
    if (auto assertion = mlir::dyn_cast<ir::AssertOp>(op)) {
      step.Check(layout.PlacementOf(assertion.getCondition()), std::ssize(segment_.checks));
      segment_.checks.push_back(layout.Describe(assertion));
    }
    auto fusion = mlir::dyn_cast<ir::FusionOp>(op);
    if (!fusion) continue;
    const KernelWork& work = kernels_[kernel_of[fusion]].work;
    Launch& launch = segment_.launches.emplace_back(ir::SegmentLayout::Describe(fusion));
    launch.kind = work.kind;
    launch.flops = work.flops;
    std::vector<Placement> buffers;
    for (const mlir::Value input : fusion.getInputs()) buffers.push_back(layout.PlacementOf(input));
    buffers.push_back(layout.PlacementOf(fusion));
    step.Launch(static_cast<int64_t>(kernel_of[fusion]), buffers, work,
                threads > 1 ? GrainOf(launch, work.tasks, target) : std::nullopt);
    if (profile) step.ReportLaunch(std::ssize(segment_.launches) - 1);
  }
  step_ = step.Finish();
}

std::string Backend::Print(std::optional<CodeFormat> format) && {
  const char* comment = format == CodeFormat::kLlvmIr ? "; " : "// ";
  std::vector<std::string> texts(kernels_.size() + 1);
  ir::InParallel(step_->getContext(), texts.size(), [&](size_t i) {
    const bool is_kernel = i < kernels_.size();
    mlir::ModuleOp module = is_kernel ? *kernels_[i].module : *step_;
    llvm::raw_string_ostream stream(texts[i]);
    stream << comment
           << (is_kernel ? "Kernel " + std::to_string(i) + ": " + kernels_[i].work.kind
                         : "The step")
           << "\n";
    if (format) {
      stream << Translate(module, target_, *format, /*optimize=*/is_kernel);
    } else {
      module.print(stream);
    }
  });
  return llvm::join(texts, "\n");
}

Segment Backend::Load() && {
  std::vector<std::shared_ptr<const void>>& code = segment_.code;
  code.resize(kernels_.size() + 1);
  ir::InParallel(step_->getContext(), code.size(), [&](size_t i) {
    code[i] = i < kernels_.size()
                  ? CompileAndLoad(*kernels_[i].module, kKernelName, target_, /*optimize=*/true)
                  : CompileAndLoad(*step_, kStepName, target_, /*optimize=*/false);
  });
  const auto address = [&](size_t i) { return const_cast<void*>(code[i].get()); };
  for (size_t i = 0; i < kernels_.size(); ++i)
    segment_.kernels.push_back(reinterpret_cast<KernelFunction>(address(i)));
  segment_.step = reinterpret_cast<StepFunction>(address(kernels_.size()));
  return std::move(segment_);
}

}  // namespace sluice::cpu
