#include "compiler/dialect/import.h"

#include <unordered_map>
#include <unordered_set>

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/tensor_builder.h"
#include "frontend/basic_ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"

namespace sluice::ir {
namespace {

std::function<bool(Value)> IsAmong(const std::vector<Value>& values) {
  std::unordered_set<ValueKey> keys;
  for (const Value value : values) keys.insert(KeyOf(value));
  return [keys = std::move(keys)](Value value) { return keys.contains(KeyOf(value)); };
}

// Only what is live is imported. Most of the rest is the arithmetic that decided shapes, and the
// parts of a region that its backward pass copied and did not use.
class Importer {
 public:
  Importer(mlir::OpBuilder& builder, const Specialization& graph)
      : builder_(builder),
        graph_(graph),
        live_(graph.Results(), graph.effects, {.is_given = IsAmong(graph.feeds)}) {
    for (const Node* node : live_.nodes()) {
      if (node->op == &primitive::RecallOp())
        tapes_.try_emplace(KeyOf(node->inputs[0]), tapes_.size());
    }
  }

  void ImportFunction() {
    auto function = mlir::func::FuncOp::create(builder_, builder_.getUnknownLoc(), "main",
                                               builder_.getFunctionType({}, {}));
    mlir::Block* body = function.addEntryBlock();
    builder_.setInsertionPointToEnd(body);
    for (const Value feed : graph_.feeds) AddArgument(*body, feed);
    for (const auto& variable : graph_.variables) AddArgument(*body, {variable.placeholder, 0});
    ImportNodes(nullptr);
    llvm::SmallVector<mlir::Value> results = Lookup(graph_.Results());
    for (const Extension& extension : graph_.extensions) Extend(extension, results);
    mlir::func::ReturnOp::create(builder_, function.getLoc(), results);
    function.setType(
        builder_.getFunctionType(body->getArgumentTypes(), mlir::ValueRange(results).getTypes()));

    size_t result = graph_.fetches.size();
    unsigned argument = graph_.feeds.size();
    for (const auto& [placeholder, written] : graph_.variables) {
      if (written.node() != nullptr) {
        function.setResultAttr(result++, kOverwritesAttribute,
                               builder_.getI64IntegerAttr(argument));
      } else {
        function.setArgAttr(argument, kReadOnlyAttribute, builder_.getUnitAttr());
      }
      ++argument;
    }
  }

 private:
  // The fetch becomes the whole buffer, and what read the concatenation reads a slice of that.
  void Extend(const Extension& extension, llvm::SmallVector<mlir::Value>& results) {
    auto concat = results[extension.fetch].getDefiningOp<ConcatOp>();
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    builder_.setInsertionPoint(concat);
    TensorBuilder build(builder_, concat.getLoc());
    const Sizes sizes = SizesOf(concat);
    Sizes capacity = sizes;
    capacity[extension.axis] = Extension::CapacityFor(sizes[extension.axis]);
    const Size start = SizeAt(concat.getParts()[0], extension.axis);
    const mlir::Value buffer = build.Make<AppendOp>(capacity, concat.getParts()[1], extension.axis,
                                                    start.example(), extension.fetch);
    SetOpenAttribute(buffer.getDefiningOp(), {start});
    const mlir::Value rows = build.Slice(buffer, Sizes(sizes.size(), 0), sizes);
    std::ranges::replace(results, mlir::Value(concat), rows);
    results[extension.fetch] = buffer;
    concat.replaceAllUsesWith(rows);
    concat.erase();
  }

  mlir::Location LocationOf(const Node& node) const {
    return ir::LocationOf(builder_.getContext(), *node.origin);
  }
  // A feed of strings lends a program only its sizes.
  mlir::Type TypeOf(Value value) const {
    return ToMlir(builder_.getContext(),
                  value.dtype() == kString ? TensorType{kU8, Dims{0}} : value.type());
  }
  mlir::Value Lookup(Value value) const { return values_.at(KeyOf(value)); }

  llvm::SmallVector<mlir::Value> Lookup(const std::vector<Value>& values) const {
    return llvm::map_to_vector(values, [&](Value value) { return Lookup(value); });
  }

  void AddArgument(mlir::Block& block, Value value) {
    Define(value, block.addArgument(TypeOf(value), LocationOf(*value.node())));
  }

  void Define(Value value, mlir::Value imported) {
    values_[KeyOf(value)] = imported;
    if (const auto tape = tapes_.find(KeyOf(value)); tape != tapes_.end()) {
      RecordOp::create(builder_, imported.getLoc(), imported,
                       Lookup(value.node()->region->arguments[0]), tape->second);
    }
  }

  void ImportNodes(const Region* region) {
    for (const Node* node : live_.NodesIn(region)) {
      const Role role = node->op->role;
      if (role == Role::kBranch || role == Role::kLoop) {
        ImportOwner(*node);
      } else if (role != Role::kArgument && node->op != &PlaceholderOp()) {
        if (const mlir::Value result = ImportPlain(*node)) Define({node, 0}, result);
      }
    }
  }

  // Null for an effect.
  mlir::Value ImportPlain(const Node& node) {
    const mlir::Location location = LocationOf(node);
    if (node.op == &sluice::ConstantOp())
      return MakeConstant(builder_, location, node.attributes.Get(kValueAttr));
    if (node.op == &primitive::SizeOp() &&
        AreConstant(node.attributes.Get(primitive::kSizeValueAttr)))
      return MakeConstant(builder_, location,
                          node.attributes.Get(primitive::kSizeValueAttr)[0].example());
    if (node.op->role == Role::kReroute) return Lookup(node.inputs[0]);
    if (node.op == &primitive::RecallOp()) {
      return RecallOp::create(builder_, location, TypeOf({&node, 0}), Lookup(node.inputs[2]),
                              tapes_.at(KeyOf(node.inputs[0])));
    }
    mlir::OperationState state(location, "sluice." + node.op->name);
    if (!state.name.isRegistered()) {
      state.name = mlir::OperationName(MathOp::getOperationName(), builder_.getContext());
      state.addAttribute("function", builder_.getStringAttr(node.op->name));
    }
    for (mlir::Value operand : Lookup(node.inputs)) {
      if (state.name.hasTrait<mlir::OpTrait::Elementwise>()) {
        operand = TensorBuilder(builder_, location)
                      .Broadcast(operand, node.types[0].shape.symbolic_sizes());
      }
      state.addOperands(operand);
    }
    for (const auto& [name, attribute] : node.attributes.entries()) {
      // The type of the result says these.
      if (name != "shape" && name != "dtype" && name != "open_extent")
        state.addAttribute(name, ToMlir(builder_, attribute));
    }
    if (!node.types.empty()) state.addTypes(TypeOf({&node, 0}));
    mlir::Operation* op = builder_.create(state);
    if (mlir::isa<SliceOp, SizeOp>(op))
      SetOpenAttribute(op, node.attributes.Get(mlir::isa<SliceOp>(op) ? primitive::kStartsAttr
                                                                      : primitive::kSizeValueAttr));
    return node.types.empty() ? mlir::Value() : op->getResult(0);
  }

  void ImportOwner(const Node& node) {
    const bool is_loop = node.op->role == Role::kLoop;
    const auto outputs = llvm::filter_to_vector(llvm::seq<int>(node.types.size()), [&](int i) {
      return live_.Contains(is_loop ? node.regions[0]->arguments[i] : Value(&node, i));
    });
    mlir::OperationState state(LocationOf(node), "sluice." + node.op->name);
    state.addOperands(Lookup(node.inputs.back()));
    for (const int i : outputs) {
      if (is_loop) state.addOperands(Lookup(node.inputs[i]));
      state.addTypes(TypeOf({&node, i}));
    }
    for (const Region* region : node.regions) {
      const mlir::OpBuilder::InsertionGuard guard(builder_);
      mlir::Block& block = *builder_.createBlock(state.addRegion());
      for (const int i : outputs) {
        if (is_loop) AddArgument(block, region->arguments[i]);
      }
      ImportNodes(region);
      llvm::SmallVector<mlir::Value> results;
      if (is_loop) results.push_back(Lookup(region->condition));
      for (const int i : outputs) results.push_back(Lookup(region->results[i]));
      YieldOp::create(builder_, state.location, results);
    }
    for (const auto [i, result] : llvm::zip_equal(outputs, builder_.create(state)->getResults()))
      Define({&node, i}, result);
  }

  mlir::OpBuilder& builder_;
  const Specialization& graph_;
  Dependencies live_;
  std::unordered_map<ValueKey, mlir::Value> values_;
  std::unordered_map<ValueKey, int64_t> tapes_;
};

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> Import(mlir::MLIRContext& context, const Specialization& graph) {
  context.loadDialect<SluiceDialect, mlir::func::FuncDialect>();
  context.getLoadedDialect<SluiceDialect>()->sizes = graph.sizes.get();
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  mlir::OpBuilder builder = mlir::OpBuilder::atBlockEnd(module->getBody());
  Importer(builder, graph).ImportFunction();
  return module;
}

}  // namespace sluice::ir
