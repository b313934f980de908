#include "compiler/aot/variant_compiler.h"

#include "compiler/compilation.h"
#include "compiler/cpu/winograd.h"
#include "compiler/dialect/bridge.h"
#include "compiler/passes/packed_product.h"
#include "compiler/passes/passes.h"
#include "core/diagnostics/portable_site.h"
#include "core/sizes/size_program_builder.h"
#include "executor/library/cuda/schedule_format.h"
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
  for (const llvm::StringRef loop : loops) wording.iterations.emplace_back(loop, *iteration++);
  return wording;
}

Code Save(Compilation& compilation, mlir::func::FuncOp function, codegen::Objects& objects) {
  auto [segment, step, kernels] = compilation.GenerateCode(function)->Save(objects);
  Code code = {.step = std::move(step),
               .kernels = std::move(kernels),
               .schedule = segment.schedule ? cuda::Encode(std::move(*segment.schedule)) : "",
               .constants = std::move(segment.constants),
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

}  // namespace

Variant CompileVariant(const Specialization& graph, const VariantOptions& options,
                       WeightCache& weights, ModelCode& model) {
  const LibraryDescription& library = model.description;
  Compilation compilation(graph,
                          {.threads = options.threads,
                           .device = library.device,
                           .rounding = RoundingFor(library.allow_tf32, library.allow_bf16)},
                          model.target);
  mlir::func::FuncOp run = compilation.functions()[0];
  if (options.packs_for_one_row)
    run->setAttr(cpu::kBatchMultipleAttribute, mlir::Builder(run).getI64IntegerAttr(options.batch));
  compilation.RunPasses(weights, "folded");
  if (!compilation.is_outdated()) {
    FoldProducts(run, weights);
    compilation.RunPasses(weights);
  }
  if (compilation.is_outdated()) return CompileVariant(graph, options, weights, model);

  const Program signature = SignatureOf(graph);
  Variant variant = {
      .batch = options.batch, .ports = signature.feeds, .stage_end = graph.stage_end};
  llvm::append_range(variant.ports, signature.fetches);
  for (const auto& [placeholder, written] : graph.variables)
    variant.variables.emplace_back(placeholder->origin, written.node() != nullptr);
  llvm::SmallVector<mlir::func::FuncOp> functions = compilation.functions();
  for (const mlir::Value precomputed :
       run.getArguments().drop_front(graph.feeds.size() + graph.variables.size())) {
    variant.precomputed.push_back({ir::DTypeOf(precomputed), ir::DimsOf(precomputed)});
  }
  if (functions.size() > 1) variant.precomputation = Save(compilation, functions[1], model.objects);
  variant.run = Save(compilation, run, model.objects);
  if (compilation.is_outdated()) return CompileVariant(graph, options, weights, model);
  variant.open = compilation.FinishSizes();
  // Where every size is 0 or 1, the code needs no table, but the variant still needs its guards.
  if (graph.sizes && !variant.open) {
    symbolic::SizeProgramBuilder sizes(*graph.sizes);
    std::vector<SizeEntries> fetches;
    for (const Value fetch : graph.fetches) fetches.push_back(sizes.EntriesOf(PortSizesOf(fetch)));
    variant.open = {std::move(sizes).Finish(), std::move(fetches)};
  }
  return variant;
}

}  // namespace sluice::aot
