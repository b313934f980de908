#include "compiler/stages.h"

#include "compiler/cpu/backend.h"
#include "compiler/cuda/backend.h"
#include "compiler/passes/passes.h"

namespace sluice {
namespace {

constexpr auto kPassStages = std::to_array<Stage>({
    {"primitives", [](auto, auto&) {}},
    {"simplified", [](auto function, auto&) { ir::Simplify(function); }},
    {"lowered", [](auto function, auto& context) { context.backend.Lower(function); }},
    {"folded",
     [](auto function, auto& context) {
       ir::FoldWeights(function, context.weights, context.backend.NarrowTypes());
     }},
    {"hoisted", [](auto function, auto&) { ir::HoistInvariants(function); }},
    {"separated", [](auto function, auto&) { ir::SeparatePrecomputed(function); }},
    {"fused", [](auto function, auto&) { ir::Fuse(function); }},
    {"merged",
     [](auto function, auto&) {
       ir::CopyForAliases(function);
       ir::MergeMaps(function);
       ir::ShareKernels(function);
     }},
    {"ordered", [](auto function, auto&) { ir::WriteInPlace(function); }},
    {"planned", [](auto function, auto& context) { context.backend.Plan(function); }},
});

}  // namespace

std::unique_ptr<codegen::Backend> BackendFor(const CompileOptions& options, cpu::Target target) {
  if (options.device == Device::kCuda) return cuda::MakeBackend(options.rounding);
  return cpu::MakeBackend(std::move(target), options.rounding, options.threads, options.profile);
}

std::span<const Stage> PassStages() { return kPassStages; }

}  // namespace sluice
