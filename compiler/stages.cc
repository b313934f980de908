#include "compiler/stages.h"

#include "compiler/cpu/lower.h"
#include "compiler/cuda/lower.h"
#include "compiler/passes/concurrent_loops.h"
#include "compiler/passes/passes.h"

namespace sluice {
namespace {

void Lower(mlir::func::FuncOp function, const StageContext& context) {
  context.device == Device::kCuda ? cuda::LowerForCuda(function, context.rounding)
                                  : cpu::LowerForCpu(function, context.cpu);
}

constexpr auto kPassStages = std::to_array<Stage>({
    {"primitives", [](auto, auto&) {}},
    {"simplified", [](auto function, auto&) { ir::Simplify(function); }},
    {"lowered", Lower},
    {"folded",
     [](auto function, auto& context) {
       ir::FoldWeights(function, context.weights, context.cpu.NarrowTypes());
     }},
    {"hoisted", [](auto function, auto&) { ir::HoistInvariants(function); }},
    {"separated", [](auto function, auto&) { ir::SeparateDerived(function); }},
    {"fused", [](auto function, auto&) { ir::Fuse(function); }},
    {"merged",
     [](auto function, auto&) {
       ir::CopyForHandovers(function);
       ir::MergeMaps(function);
       ir::ShareKernels(function);
     }},
    {"ordered", [](auto function, auto&) { ir::WriteInPlace(function); }},
    {"planned",
     [](auto function, auto& context) {
       if (context.device != Device::kCuda) ir::GroupConcurrentLoops(function);
       ir::PlanMemory(function,
                      context.device == Device::kCuda ? cuda::kMemoryPolicy : ir::MemoryPolicy());
     }},
});

}  // namespace

std::span<const Stage> PassStages() { return kPassStages; }

}  // namespace sluice
