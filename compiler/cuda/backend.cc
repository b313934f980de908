#include "compiler/cuda/backend.h"

#include "absl/strings/str_format.h"
#include "compiler/codegen/fusion_numbering.h"
#include "compiler/cuda/ptx.h"
#include "compiler/cuda/schedule_builder.h"
#include "compiler/passes/parallel.h"

namespace sluice::cuda {
namespace {

std::vector<Schedule::Port> PortsOf(mlir::func::FuncOp function, const BackendOptions& options) {
  using enum Schedule::Port::Kind;
  std::vector<Schedule::Port> ports;
  for (const mlir::BlockArgument input : function.getArguments()) {
    ports.push_back({input.getArgNumber() < options.feeds ? kFed : kOnDevice,
                     input.use_empty() ? 0 : ir::NumBytes(input)});
  }
  for (mlir::OpOperand& result : function.front().getTerminator()->getOpOperands()) {
    if (!ir::OverwrittenBy(function, result.getOperandNumber()))
      ports.push_back({options.fetches_results ? kFetched : kOnDevice, ir::NumBytes(result.get())});
  }
  return ports;
}

}  // namespace

Backend::Backend(mlir::func::FuncOp function, const BackendOptions& options)
    : context_(function.getContext()) {
  LoadDialects(*context_);
  const codegen::FusionNumbering numbering(function);
  fusions_.resize(numbering.distinct().size());
  ir::InParallel(context_, fusions_.size(),
                 [&](size_t i) { fusions_[i] = EmitKernels(numbering.distinct()[i]); });

  std::vector<FusionCalls> calls;
  for (const FusionKernels& fusion : fusions_) {
    calls.push_back({fusion.kind});
    for (const Kernel& kernel : fusion.kernels) {
      calls.back().kernels.push_back({std::ssize(modules_), kernel.blocks, kernel.threads});
      modules_.push_back(*kernel.module);
    }
  }
  segment_.schedule = std::make_shared<Schedule>(
      BuildSchedule(function, segment_, [&](ir::FusionOp fusion) -> const FusionCalls& {
        return calls[numbering.NumberOf(fusion)];
      }));
  segment_.schedule->ports = PortsOf(function, options);
  segment_.schedule->allows_tf32 = options.allows_tf32;
}

std::string Backend::Print(std::optional<codegen::CodeFormat> format) && {
  std::vector<std::string> texts;
  for (const FusionKernels& fusion : fusions_) {
    for (const Kernel& kernel : fusion.kernels) {
      texts.push_back(absl::StrFormat("%s Kernel %d: %s, %d blocks of %d threads\n",
                                      format == codegen::CodeFormat::kLlvmIr ? ";" : "//",
                                      texts.size(), fusion.kind, kernel.blocks, kernel.threads));
    }
  }
  ir::InParallel(context_, texts.size(), [&](size_t i) {
    llvm::raw_string_ostream stream(texts[i]);
    if (format) {
      stream << cuda::Translate(modules_[i], *format);
    } else {
      modules_[i].print(stream);
    }
  });
  return llvm::join(texts, "\n");
}

Segment Backend::Translate() && {
  std::vector<std::string>& ptx = segment_.schedule->modules;
  ptx.resize(modules_.size());
  ir::InParallel(context_, ptx.size(), [&](size_t i) { ptx[i] = PtxOf(modules_[i]); });
  return std::move(segment_);
}

}  // namespace sluice::cuda
