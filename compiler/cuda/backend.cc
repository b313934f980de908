#include "compiler/cuda/backend.h"

#include "absl/strings/str_format.h"
#include "compiler/codegen/fusion_numbering.h"
#include "compiler/cuda/kernels/kernels.h"
#include "compiler/cuda/kernels/stock_kernels.h"
#include "compiler/cuda/lower.h"
#include "compiler/cuda/ptx.h"
#include "compiler/cuda/schedule_builder.h"
#include "compiler/passes/parallel.h"
#include "compiler/passes/passes.h"

namespace sluice::cuda {
namespace {

// With no more feeds and fetches than this, a call of the driver for each is quick enough.
constexpr int64_t kFewPorts = 6;

std::vector<Schedule::Port> PortsOf(mlir::func::FuncOp function,
                                    const codegen::CodeOptions& options) {
  using enum Schedule::Port::Kind;
  std::vector<Schedule::Port> ports;
  for (const mlir::BlockArgument input : function.getArguments()) {
    ports.push_back({input.getArgNumber() < options.feeds ? kFed : kOnDevice,
                     input.use_empty() ? 0 : ToAmount(ir::TotalBytes(input), options.sizes)});
  }
  for (mlir::OpOperand& result : function.front().getTerminator()->getOpOperands()) {
    if (!ir::OverwrittenBy(function, result.getOperandNumber()))
      ports.push_back({options.is_run ? kFetched : kOnDevice,
                       ToAmount(ir::TotalBytes(result.get()), options.sizes)});
  }
  return ports;
}

class CudaCode final : public codegen::Code {
 public:
  CudaCode(mlir::func::FuncOp function, const codegen::CodeOptions& options, bool allows_tf32);

  std::string Print(std::optional<codegen::CodeFormat> format) override;
  Segment Load() override;
  codegen::SavedSegment Save(codegen::Objects&) override;

 private:
  void AddStockKernels();

  mlir::MLIRContext* context_;
  Segment segment_;
  // One for each of the schedule's modules, with its kind.
  std::vector<std::pair<std::string, Kernel>> kernels_;
};

CudaCode::CudaCode(mlir::func::FuncOp function, const codegen::CodeOptions& options,
                   bool allows_tf32)
    : context_(function.getContext()) {
  LoadDialects(*context_);
  const codegen::FusionNumbering numbering(function);
  std::vector<FusionKernels> fusions(numbering.distinct().size());
  ir::InParallel(context_, fusions.size(),
                 [&](size_t i) { fusions[i] = EmitKernels(numbering.distinct()[i]); });

  std::vector<FusionCalls> calls;
  std::vector<Amount> words;
  for (FusionKernels& fusion : fusions) {
    calls.push_back({.kind = fusion.kind, .flops = fusion.flops.example()});
    for (Kernel& kernel : fusion.kernels) {
      calls.back().kernels.push_back({std::ssize(kernels_), ToAmount(kernel.blocks, options.sizes),
                                      kernel.words.empty() ? -1 : std::ssize(words)});
      for (const Size word : kernel.words) words.push_back(ToAmount(word, options.sizes));
      kernels_.emplace_back(fusion.kind, std::move(kernel));
    }
  }
  segment_.schedule = std::make_shared<Schedule>(BuildSchedule(
      function, segment_, options.sizes, [&](ir::FusionOp fusion) -> const FusionCalls& {
        return calls[numbering.NumberOf(fusion)];
      }));
  segment_.schedule->ports = PortsOf(function, options);
  segment_.schedule->words = std::move(words);
  segment_.schedule->allows_tf32 = allows_tf32;
  AddStockKernels();
}

void CudaCode::AddStockKernels() {
  Schedule& schedule = *segment_.schedule;
  std::map<std::pair<Element, int>, int64_t> modules;
  const auto fall_back = [&](auto& call, int form) {
    const auto [entry, is_new] = modules.try_emplace({call.element, form}, std::ssize(kernels_));
    if (is_new) kernels_.emplace_back("fallback", EmitFallback(context_, call));
    call.fallback = entry->second;
  };
  for (Gemm& gemm : schedule.gemms) fall_back(gemm, gemm.has_bias ? -1 : -2);
  for (Convolution& each : schedule.convolutions) fall_back(each, static_cast<int>(each.direction));
  const int64_t resident =
      std::ranges::count(schedule.ports, Schedule::Port::Kind::kOnDevice, &Schedule::Port::kind);
  if (std::ssize(schedule.ports) - resident <= kFewPorts) return;
  schedule.copier = std::ssize(kernels_);
  kernels_.emplace_back("copier", EmitCopier(context_));
}

std::string CudaCode::Print(std::optional<codegen::CodeFormat> format) {
  std::vector<std::string> texts;
  for (const auto& [kind, kernel] : kernels_) {
    const bool has_any_grid = Same(kernel.blocks, INT32_MAX);
    texts.push_back(
        absl::StrFormat("%s Kernel %d: %s, %s blocks of %d threads\n",
                        format == codegen::CodeFormat::kLlvmIr ? ";" : "//", texts.size(), kind,
                        has_any_grid ? "any" : ExpressionText(kernel.blocks), kernel.threads));
  }
  ir::InParallel(context_, texts.size(), [&](size_t i) {
    llvm::raw_string_ostream stream(texts[i]);
    if (format) {
      stream << cuda::Translate(*kernels_[i].second.module, *format);
    } else {
      kernels_[i].second.module->print(stream);
    }
  });
  return llvm::join(texts, "\n");
}

Segment CudaCode::Load() {
  std::vector<Ptx>& modules = segment_.schedule->modules;
  modules.resize(kernels_.size());
  ir::InParallel(context_, modules.size(), [&](size_t i) {
    const Kernel& kernel = kernels_[i].second;
    modules[i] = {PtxOf(*kernel.module), kernel.threads, kernel.shared_bytes};
  });
  return std::move(segment_);
}

codegen::SavedSegment CudaCode::Save(codegen::Objects&) {
  Segment segment = Load();
  // A library's host is given a copy of each operand.
  const auto set_apart = [](auto& report) {
    for (int64_t i = 0; i < std::ssize(report.operands); ++i) report.operands[i].placement = {i, 0};
  };
  std::ranges::for_each(segment.checks, set_apart);
  std::ranges::for_each(segment.lines, set_apart);
  return {std::move(segment)};
}

class CudaBackend final : public codegen::Backend {
 public:
  explicit CudaBackend(Rounding rounding) : rounding_(rounding) {}

  void Lower(mlir::func::FuncOp function) const override { LowerForCuda(function, rounding_); }
  std::span<const DType> NarrowTypes() const override { return {}; }
  void Plan(mlir::func::FuncOp function) const override {
    // Kernels that share no memory can run side by side, which is worth more than this much of it.
    ir::PlanMemory(function, {.alignment = kAlignment, .unshared_bytes = 512 << 20});
  }
  std::unique_ptr<codegen::Code> Generate(mlir::func::FuncOp function,
                                          const codegen::CodeOptions& options) const override {
    return std::make_unique<CudaCode>(function, options, rounding_ != Rounding::kNone);
  }

 private:
  Rounding rounding_;
};

}  // namespace

std::unique_ptr<codegen::Backend> MakeBackend(Rounding rounding) {
  return std::make_unique<CudaBackend>(rounding);
}

}  // namespace sluice::cuda
