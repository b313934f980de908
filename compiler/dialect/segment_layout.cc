#include "compiler/dialect/segment_layout.h"

#include "compiler/dialect/bridge.h"

namespace sluice::ir {

SegmentLayout::SegmentLayout(mlir::func::FuncOp function, Segment& segment) {
  segment.arena_bytes = function->getAttrOfType<mlir::IntegerAttr>(kArenaBytesAttribute).getInt();
  int slot = 0;
  for (const mlir::Value feed : function.getArguments()) {
    segment.inputs.push_back(slot++);
    placements_[feed] = {.buffer = slot};
  }
  const int64_t first_output = slot + 1;
  for (unsigned i = 0; i < function.getNumResults(); ++i) segment.outputs.push_back(slot++);

  for (mlir::Operation& op : function.front()) {
    if (auto fusion = mlir::dyn_cast<FusionOp>(op)) {
      const mlir::IntegerAttr output = fusion.getOutputAttr();
      placements_[fusion] = output ? Placement{.buffer = first_output + output.getInt()}
                                   : Placement{.offset = fusion.getOffsetAttr().getInt()};
    } else if (mlir::isa<ConstantOp, WeightOp>(op)) {
      segment.constants.push_back(ConstantValue(op.getResult(0)).value());
      placements_[op.getResult(0)] = {.buffer = slot + std::ssize(segment.constants)};
    }
  }
}

Check SegmentLayout::Describe(AssertOp op) const {
  Check check;
  for (const mlir::Value operand : op->getOperands()) {
    check.operands.push_back({{DTypeOf(operand), DimsOf(operand)}, PlacementOf(operand)});
  }
  // The reference evaluation words the error, so that both engines say the same.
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

Launch SegmentLayout::Describe(FusionOp op) {
  llvm::SetVector<const Node*> nodes;
  if (mlir::Operation* hero = HeroOf(op)) nodes.insert(NodeAt(hero->getLoc()));
  for (mlir::Operation& inner : op.getBody()->without_terminator()) {
    if (!IsView(&inner) && !mlir::isa<ConstantOp>(inner)) nodes.insert(NodeAt(inner.getLoc()));
  }
  nodes.insert(NodeAt(op.getLoc()));
  nodes.remove(nullptr);

  Launch launch = {.bytes = NumBytes(op)};
  for (const mlir::Value input : op.getInputs()) launch.bytes += NumBytes(input);
  for (const Node* node : nodes) launch.nodes.push_back(node->name);
  launch.locate = [node = nodes.empty() ? nullptr : nodes[0]] {
    return node != nullptr ? SubjectOf(*node, "").location : SourceFrame();
  };
  return launch;
}

}  // namespace sluice::ir
