#include "compiler/dialect/segment_layout.h"

#include "compiler/dialect/bridge.h"

namespace sluice::ir {

namespace {

// Of a table, a kernel touches only the rows that it gathers, or updates in place.
int64_t BytesRead(mlir::Value input, FusionOp fusion) {
  mlir::Value view = input;
  while (view.hasOneUse() && IsView(*view.user_begin())) view = view.user_begin()->getResult(0);
  int64_t bytes = NumBytes(input);
  if (!view.hasOneUse() || view.use_begin()->getOperandNumber() != 0) return bytes;
  if (auto gather = mlir::dyn_cast<GatherOp>(*view.user_begin()))
    return std::min(bytes, NumBytes(gather));
  mlir::Operation* user = *view.user_begin();
  return IsScatter(user) && fusion.getInPlace() ? std::min(bytes, NumBytes(user->getOperand(2)))
                                                : bytes;
}

int64_t BytesTouched(mlir::Operation* op) {
  auto fusion = mlir::dyn_cast<FusionOp>(op);
  int64_t bytes = 0;
  for (mlir::OpOperand& input : op->getOpOperands()) {
    bytes += fusion ? BytesRead(fusion.getBody()->getArgument(input.getOperandNumber()), fusion)
                    : NumBytes(input.get());
  }
  if (fusion && fusion.getInPlace()) {
    if (mlir::Operation* hero = HeroOf(fusion); hero != nullptr && IsScatter(hero))
      return bytes + NumBytes(hero->getOperand(2));
  }
  for (const mlir::Value result : op->getResults()) bytes += NumBytes(result);
  return bytes;
}

}  // namespace

void SetPlacements(mlir::Operation* op, llvm::ArrayRef<Placement> placements) {
  mlir::Builder builder(op);
  op->setAttr("buffers", builder.getDenseI64ArrayAttr(
                             llvm::map_to_vector(placements, std::mem_fn(&Placement::buffer))));
  op->setAttr("offsets", builder.getDenseI64ArrayAttr(
                             llvm::map_to_vector(placements, std::mem_fn(&Placement::offset))));
}

SegmentLayout::SegmentLayout(mlir::func::FuncOp function, Segment& segment) {
  segment.arena_bytes = function->getAttrOfType<mlir::IntegerAttr>(kArenaBytesAttribute).getInt();
  int64_t last_buffer = 0;
  for (const mlir::Value input : function.getArguments())
    placements_[input] = {.buffer = ++last_buffer};
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    last_buffer += OverwrittenBy(function, i) ? 0 : 1;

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
  for (const mlir::Value operand : op->getOperands())
    report.operands.push_back({{DTypeOf(operand), DimsOf(operand)}, PlacementOf(operand)});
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
  launch.bytes = BytesTouched(op);
  for (const Node* node : nodes) launch.nodes.push_back(node->name);
  launch.locate = [node = nodes.empty() ? nullptr : nodes[0]] {
    return node != nullptr ? SubjectOf(*node, "").location : SourceFrame();
  };
  return launch;
}

}  // namespace sluice::ir
