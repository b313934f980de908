#include "compiler/aot/plan_compiler.h"

#include "compiler/aot/support/cuda/schedule_format.h"
#include "compiler/compilation.h"
#include "compiler/cpu/winograd.h"
#include "compiler/cuda/backend.h"
#include "compiler/dialect/bridge.h"
#include "compiler/passes/packed_product.h"
#include "compiler/passes/passes.h"
#include "core/portable_site.h"
#include "core/sizes/size_program_builder.h"
#include "llvm/Support/BLAKE3.h"

namespace sluice::aot {
namespace {

// A session leaves deep products of constants to a kernel that runs once. A library should map them
// like its other weights, and may be for another processor than this one.
void FoldProducts(mlir::func::FuncOp function, WeightCache& weights) {
  function.walk([&](ir::PackedMatMulOp op) {
    if (ir::DTypeOf(op) != kF32 || ir::HasOpenSizes(op)) return;
    const std::optional<Tensor> lhs = ir::ConstantValue(op.getLhs());
    const std::optional<Tensor> panels = lhs ? ir::ConstantValue(op.getPanels()) : std::nullopt;
    if (!lhs || !panels) return;
    std::string text;
    llvm::raw_string_ostream(text)
        << op.getType() << ToString(panels->dims()) << panels->bytes().data()
        << llvm::StringRef(reinterpret_cast<const char*>(lhs->bytes().data()), lhs->bytes().size());
    const auto key =
        llvm::BLAKE3::hash<sizeof(WeightCache::Key)>(llvm::arrayRefFromStringRef(text));
    std::optional<Tensor> product = weights.Find(key);
    if (!product)
      product = weights.Add(
          key, ir::MultiplyPacked(*lhs, ir::LazyTensor(panels->Cast(kF32)), ir::DimsOf(op)),
          {*panels});
    mlir::OpBuilder builder(op);
    op.replaceAllUsesWith(ir::MakeConstant(builder, op.getLoc(), *product));
  });
  ir::FoldWeights(function, weights);
}

// Its operands are the condition, the data, and the iteration of each loop around it.
Wording WordingOf(ir::AssertOp op, const Check& check) {
  llvm::SmallVector<llvm::StringRef> loops;
  if (const auto names = op->getAttrOfType<mlir::StringAttr>("loops"))
    names.getValue().split(loops, '\n', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  auto iteration = check.operands.end() - std::ssize(loops);
  Wording wording = {.code = op.getCode().str(),
                     .message = op.getMessage().str(),
                     .operands = {check.operands.begin() + 1, iteration},
                     .limit = op.getLimit(),
                     .subject = Portable(Blame(*ir::NodeAt(op.getLoc()), {}).subjects.front())};
  for (const llvm::StringRef loop : loops) wording.turns.emplace_back(loop, *iteration++);
  return wording;
}

// Takes all but its code from the segment.
Code CodeOf(mlir::func::FuncOp function, Segment& segment) {
  Code code = {.constants = std::move(segment.constants),
               .arena_bytes = segment.arena_bytes,
               .open_buffers = segment.open_buffers,
               .tapes = segment.tapes};
  // In the order in which both back ends number them.
  function.walk([&](mlir::Operation* op) {
    if (auto check = mlir::dyn_cast<ir::AssertOp>(op))
      code.checks.push_back(WordingOf(check, segment.checks.at(code.checks.size())));
    if (auto print = mlir::dyn_cast<ir::PrintOp>(op)) {
      Wording line = {.message = print.getMessage().str()};
      for (const auto& [type, placement, open_dims] : segment.lines.at(code.lines.size()).operands)
        line.operands.push_back({type, placement, open_dims});
      code.lines.push_back(std::move(line));
    }
  });
  if (code.checks.size() != segment.checks.size() || code.lines.size() != segment.lines.size())
    Fail("internal", "the back end has numbered a check or a line twice");
  return code;
}

Code SaveForCpu(Compilation& compilation, mlir::func::FuncOp function, cpu::Objects& objects) {
  auto [segment, step, kernels] = compilation.GenerateCode(function).Save(objects);
  Code code = CodeOf(function, segment);
  code.step = std::move(step);
  code.kernels = std::move(kernels);
  return code;
}

Code SaveForGpu(Compilation& compilation, mlir::func::FuncOp function, size_t feeds) {
  Segment segment = compilation.GenerateGpuCode(function, feeds).Translate();
  // The host is given a copy of each operand.
  const auto set_apart = [](auto& report) {
    for (int64_t i = 0; i < std::ssize(report.operands); ++i) report.operands[i].placement = {i, 0};
  };
  std::ranges::for_each(segment.checks, set_apart);
  std::ranges::for_each(segment.lines, set_apart);
  Code code = CodeOf(function, segment);
  code.schedule = cuda::Encode(std::move(*segment.schedule));
  return code;
}

}  // namespace

Plan CompilePlan(const Specialization& graph, const PlanOptions& options, WeightCache& weights,
                 ModelCode& model) {
  const Device device = model.description.device;
  Compilation compilation(graph, model.target, options.threads, device,
                          RoundingFor(model.description.allow_tf32, model.description.allow_bf16));
  mlir::func::FuncOp run = compilation.functions()[0];
  if (options.packs_for_one_row)
    run->setAttr(cpu::kBatchMultipleAttribute, mlir::Builder(run).getI64IntegerAttr(options.batch));
  compilation.RunPasses(weights, "folded");
  if (!compilation.is_outdated()) {
    FoldProducts(run, weights);
    compilation.RunPasses(weights);
  }
  if (compilation.is_outdated()) return CompilePlan(graph, options, weights, model);

  const Program signature = SignatureOf(graph);
  Plan plan = {.batch = options.batch, .ports = signature.feeds, .stage_end = graph.stage_end};
  llvm::append_range(plan.ports, signature.fetches);
  for (const auto& [placeholder, written] : graph.variables)
    plan.variables.emplace_back(placeholder->origin, written.node() != nullptr);
  llvm::SmallVector<mlir::func::FuncOp> functions = compilation.functions();
  for (const mlir::Value derived :
       run.getArguments().drop_front(graph.feeds.size() + graph.variables.size())) {
    plan.derived.push_back({ir::DTypeOf(derived), ir::DimsOf(derived)});
  }
  const auto save = [&](mlir::func::FuncOp function) {
    if (device == Device::kCpu) return SaveForCpu(compilation, function, model.objects);
    return SaveForGpu(compilation, function, signature.feeds.size());
  };
  if (functions.size() > 1) plan.derivation = save(functions[1]);
  plan.run = save(run);
  if (compilation.is_outdated()) return CompilePlan(graph, options, weights, model);
  plan.open = compilation.FinishSizes();
  // Where every size is 0 or 1, the code needs no table, but the plan still needs its guards.
  if (graph.sizes && !plan.open) {
    symbolic::SizeProgramBuilder sizes(*graph.sizes);
    std::vector<SizeEntries> fetches;
    for (const Value fetch : graph.fetches) fetches.push_back(sizes.EntriesOf(PortSizesOf(fetch)));
    plan.open = {std::move(sizes).Finish(), std::move(fetches)};
  }
  return plan;
}

}  // namespace sluice::aot
