#include "compiler/dialect/segment_layout.h"

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/open_layout.h"
#include "ops/primitives/custom_call.h"

namespace sluice::ir {

namespace {

// Of a table, a kernel touches only the rows that it gathers, or updates in place.
Size BytesRead(mlir::Value input, FusionOp fusion) {
  mlir::Value view = input;
  while (view.hasOneUse() && IsView(*view.user_begin())) view = view.user_begin()->getResult(0);
  Size bytes = TotalBytes(input);
  if (!view.hasOneUse() || view.use_begin()->getOperandNumber() != 0) return bytes;
  if (auto gather = mlir::dyn_cast<GatherOp>(*view.user_begin()))
    return Smaller(bytes, TotalBytes(gather));
  mlir::Operation* user = *view.user_begin();
  return IsScatter(user) && fusion.getInPlace() ? Smaller(bytes, TotalBytes(user->getOperand(2)))
                                                : bytes;
}

}  // namespace

Size SegmentLayout::BytesTouched(mlir::Operation* op) {
  auto fusion = mlir::dyn_cast<FusionOp>(op);
  Size bytes = 0;
  for (mlir::OpOperand& input : op->getOpOperands()) {
    bytes += fusion ? BytesRead(fusion.getBody()->getArgument(input.getOperandNumber()), fusion)
                    : TotalBytes(input.get());
  }
  if (auto append = mlir::dyn_cast_if_present<AppendOp>(fusion ? HeroOf(fusion) : nullptr))
    return bytes + TotalBytes(append.getRows());
  if (fusion && fusion.getInPlace()) {
    if (mlir::Operation* hero = HeroOf(fusion); hero != nullptr && IsScatter(hero))
      return bytes + TotalBytes(hero->getOperand(2));
  }
  for (const mlir::Value result : op->getResults()) bytes += TotalBytes(result);
  return bytes;
}

int64_t LastPortOf(mlir::func::FuncOp function) {
  int64_t last = function.getNumArguments();
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    last += OverwrittenBy(function, i) ? 0 : 1;
  return last;
}

void SetPlacements(mlir::Operation* op, llvm::ArrayRef<Placement> placements) {
  mlir::Builder builder(op);
  op->setAttr("buffers", builder.getDenseI64ArrayAttr(
                             llvm::map_to_vector(placements, std::mem_fn(&Placement::buffer))));
  op->setAttr("offsets", builder.getDenseI64ArrayAttr(
                             llvm::map_to_vector(placements, std::mem_fn(&Placement::offset))));
}

SegmentLayout::SegmentLayout(mlir::func::FuncOp function, Segment& segment,
                             symbolic::SizeProgramBuilder* sizes)
    : sizes_(sizes) {
  segment.arena_bytes = function->getAttrOfType<mlir::IntegerAttr>(kArenaBytesAttribute).getInt();
  for (const mlir::BlockArgument input : function.getArguments())
    placements_[input] = {.buffer = input.getArgNumber() + 1};
  if (sizes != nullptr) segment.open_buffers = OpenLayout::Of(function).EmitDistances(*sizes);
  int64_t last_buffer = LastPortOf(function) + std::ssize(segment.open_buffers);

  function.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    if (mlir::isa<ConstantOp, WeightOp>(op)) {
      segment.constants.push_back(ConstantValue(op->getResult(0)).value());
      placements_[op->getResult(0)] = {.buffer = ++last_buffer};
    } else if (const auto buffers = op->getAttrOfType<mlir::DenseI64ArrayAttr>("buffers")) {
      const auto offsets = op->getAttrOfType<mlir::DenseI64ArrayAttr>("offsets");
      for (unsigned i = 0; i < op->getNumResults(); ++i) {
        const Placement placement = placements_[op->getResult(i)] = {buffers[i], offsets[i]};
        if (auto loop = mlir::dyn_cast<LoopOp>(op))
          placements_[loop.getBody()->getArgument(i)] = placement;
      }
    }
    if (auto record = mlir::dyn_cast<RecordOp>(op))
      segment.tapes = std::max(segment.tapes, record.getTapeAttr().getInt() + 1);
    return mlir::isa<FusionOp>(op) ? mlir::WalkResult::skip() : mlir::WalkResult::advance();
  });
}

template <typename Words>
Report<Words> SegmentLayout::ReportOn(mlir::Operation* op) const {
  Report<Words> report;
  for (const mlir::Value operand :
       llvm::concat<mlir::Value>(op->getOperands(), mlir::ValueRange(op->getResults()))) {
    report.operands.push_back(
        {{DTypeOf(operand), TypeOf(operand).getShape()}, PlacementOf(operand)});
    if (IsOpen(operand)) report.operands.back().open_dims = sizes_->EntriesOf(SizesOf(operand));
  }
  return report;
}

// The reference evaluation finds the words, so that both engines say the same.
Check SegmentLayout::Describe(AssertOp op) const {
  Check check = ReportOn<std::vector<Diagnostic>>(op);
  check.describe = [call = PrimitiveCall(op),
                    node = NodeAt(op.getLoc())](std::span<const Tensor> operands) {
    Diagnostic diagnostic = {.code = "internal",
                             .message = "a check failed on data that passes it"};
    try {
      call.Evaluate(operands);
    } catch (const Error& error) {
      diagnostic = error.diagnostics().front();
    }
    return std::vector{Blame(*node, diagnostic)};
  };
  return check;
}

Line SegmentLayout::Describe(PrintOp op) const {
  Line line = ReportOn<std::string>(op);
  line.describe = [call = PrimitiveCall(op)](std::span<const Tensor> operands) {
    const Tensor text = call.Evaluate(operands);
    return std::string(text.data<uint8_t>().begin(), text.data<uint8_t>().end());
  };
  return line;
}

Exchange SegmentLayout::Describe(AllReduceOp op) const {
  return {.label = op.getLabel().str(),
          .type = {DTypeOf(op), DimsOf(op)},
          .own = PlacementOf(op.getInput()),
          .sum = PlacementOf(op),
          .blame = [node = NodeAt(op.getLoc())](Diagnostic diagnostic) {
            return Blame(*node, std::move(diagnostic));
          }};
}

CustomCall SegmentLayout::Describe(CustomCallOp op) const {
  return {.operands = ReportOn<std::vector<Diagnostic>>(op).operands,
          .run = [callee = op.getCallee().str(), node = NodeAt(op.getLoc())](
                     std::span<const Tensor> inputs, Tensor& result) {
            try {
              primitive::CallKernel(callee, inputs, result);
            } catch (const Error& error) {
              throw Error(Blame(*node, error.diagnostics().front()));
            }
          }};
}

Launch SegmentLayout::DescribeLaunch(mlir::Operation* op) {
  llvm::SetVector<const Node*> nodes;
  if (auto fusion = mlir::dyn_cast<FusionOp>(op)) {
    if (mlir::Operation* hero = HeroOf(fusion)) nodes.insert(NodeAt(hero->getLoc()));
    for (mlir::Operation& inner : fusion.getBody()->without_terminator()) {
      if (!IsView(&inner) && !mlir::isa<ConstantOp>(inner)) nodes.insert(NodeAt(inner.getLoc()));
    }
  }
  nodes.insert(NodeAt(op->getLoc()));
  nodes.remove(nullptr);

  Launch launch;
  launch.bytes = BytesTouched(op).example();
  for (const Node* node : nodes) launch.nodes.push_back(node->name);
  launch.blame = [node = nodes.empty() ? nullptr : nodes[0]](Diagnostic diagnostic) {
    return node != nullptr ? Blame(*node, std::move(diagnostic)) : diagnostic;
  };
  launch.locate = [node = nodes.empty() ? nullptr : nodes[0]] {
    return node != nullptr ? SubjectOf(*node, "").location : SourceFrame();
  };
  return launch;
}

}  // namespace sluice::ir
