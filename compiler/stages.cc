#include "compiler/stages.h"

#include "compiler/cpu/lower.h"
#include "compiler/passes/passes.h"

namespace sluice {
namespace {

constexpr auto kPassStages = std::to_array<Stage>({
    {"primitives", [](auto, auto&, auto&) {}},
    {"simplified", [](auto function, auto&, auto&) { ir::Simplify(function); }},
    {"lowered", [](auto function, auto& target, auto&) { cpu::LowerForCpu(function, target); }},
    {"folded", [](auto function, auto&, auto& weights) { ir::FoldWeights(function, weights); }},
    {"hoisted", [](auto function, auto&, auto&) { ir::HoistInvariants(function); }},
    {"separated", [](auto function, auto&, auto&) { ir::SeparateDerived(function); }},
    {"fused", [](auto function, auto&, auto&) { ir::Fuse(function); }},
    {"merged",
     [](auto function, auto&, auto&) {
       ir::CopyForHandovers(function);
       ir::MergeMaps(function);
     }},
    {"ordered", [](auto function, auto&, auto&) { ir::WriteInPlace(function); }},
    {"planned", [](auto function, auto&, auto&) { ir::PlanMemory(function); }},
});

}  // namespace

std::span<const Stage> PassStages() { return kPassStages; }

}  // namespace sluice
