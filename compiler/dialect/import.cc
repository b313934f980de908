#include "compiler/dialect/import.h"

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/tensor_builder.h"
#include "frontend/basic_ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::ir {
namespace {

// By node id. Most of what is not live is the arithmetic that decided shapes.
std::vector<bool> FindLiveNodes(const Specialization& graph,
                                const std::vector<const Node*>& nodes) {
  std::vector<bool> live(nodes.size());
  for (const Value fetch : graph.fetches) live[fetch.node()->id] = true;
  for (const Node* effect : graph.effects) live[effect->id] = true;
  for (const Node* node : llvm::reverse(nodes)) {
    if (!live[node->id]) continue;
    for (const Value input : node->inputs) live[input.node()->id] = true;
  }
  return live;
}

// Null for an effect.
mlir::Value ImportNode(mlir::OpBuilder& builder, const Node& node,
                       const std::vector<mlir::Value>& values) {
  const mlir::Location location = LocationOf(builder.getContext(), *node.origin);
  if (node.op == &sluice::ConstantOp())
    return MakeConstant(builder, location, node.attributes.Get<Tensor>("value"));

  mlir::OperationState state(location, "sluice." + node.op->name);
  for (const Value input : node.inputs) {
    mlir::Value operand = values[input.node()->id];
    if (state.name.hasTrait<mlir::OpTrait::Elementwise>()) {
      operand = TensorBuilder(builder, location).Broadcast(operand, node.types[0].shape.sizes());
    }
    state.addOperands(operand);
  }
  for (const auto& [name, attribute] : node.attributes.entries()) {
    if (name != "shape" && name != "dtype") state.addAttribute(name, ToMlir(builder, attribute));
  }
  for (const TensorType& type : node.types) state.addTypes(ToMlir(builder.getContext(), type));
  mlir::Operation* op = builder.create(state);
  return node.types.empty() ? mlir::Value() : op->getResult(0);
}

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> Import(mlir::MLIRContext& context, const Specialization& graph) {
  context.loadDialect<SluiceDialect, mlir::func::FuncDialect>();
  mlir::ImplicitLocOpBuilder builder(mlir::UnknownLoc::get(&context), &context);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder);
  builder.setInsertionPointToEnd(module->getBody());
  auto function = mlir::func::FuncOp::create(builder, "main", builder.getFunctionType({}, {}));
  mlir::Block* body = function.addEntryBlock();
  builder.setInsertionPointToEnd(body);

  const std::vector<const Node*> nodes = graph.store->nodes();
  const std::vector<bool> live = FindLiveNodes(graph, nodes);
  std::vector<mlir::Value> values(nodes.size());
  for (const Node* feed : graph.feeds) {
    values[feed->id] =
        body->addArgument(ToMlir(&context, feed->types[0]), LocationOf(&context, *feed->origin));
  }
  for (const Node* node : nodes) {
    if (live[node->id] && !values[node->id]) values[node->id] = ImportNode(builder, *node, values);
  }

  llvm::SmallVector<mlir::Value> results;
  for (const Value fetch : graph.fetches) results.push_back(values[fetch.node()->id]);
  mlir::func::ReturnOp::create(builder, results);
  function.setType(
      builder.getFunctionType(body->getArgumentTypes(), mlir::ValueRange(results).getTypes()));
  return module;
}

}  // namespace sluice::ir
