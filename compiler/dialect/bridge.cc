#include "compiler/dialect/bridge.h"

#include <algorithm>

namespace sluice::ir {
namespace {

std::vector<Tensor>& Weights(mlir::MLIRContext* context) {
  return context->getLoadedDialect<SluiceDialect>()->weights;
}

// `tensor` has the elements of `type`, or just one for all.
mlir::DenseElementsAttr ToElements(mlir::RankedTensorType type, const Tensor& tensor) {
  if (tensor.dtype() == kBool) {
    return mlir::DenseElementsAttr::get(type,
                                        llvm::ArrayRef(tensor.data<bool>().data(), tensor.size()));
  }
  const auto* bytes = reinterpret_cast<const char*>(tensor.bytes().data());
  return mlir::DenseElementsAttr::getFromRawBuffer(type, {bytes, tensor.bytes().size()});
}

// A tensor of shape `dims` from the first of the elements.
Tensor FromElements(mlir::DenseElementsAttr elements, DType dtype, Dims dims) {
  Tensor tensor = Tensor::Uninitialized(dtype, std::move(dims));
  if (dtype == kBool) {
    std::copy_n(elements.value_begin<bool>(), tensor.size(), tensor.mutable_data<bool>().begin());
    return tensor;
  }
  // The data of a splat is one element.
  const std::span<const std::byte> data = std::as_bytes(std::span(elements.getRawData()));
  for (std::span<std::byte> rest = tensor.mutable_bytes(); !rest.empty();
       rest = rest.subspan(data.size())) {
    std::ranges::copy(data, rest.begin());
  }
  return tensor;
}

mlir::DenseElementsAttr ElementsOf(mlir::Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? mlir::dyn_cast<mlir::DenseElementsAttr>(constant.getValue()) : nullptr;
}

}  // namespace

TensorType TensorTypeOf(mlir::Value tensor) {
  return {DTypeOf(tensor), TypeOf(tensor).getShape().vec()};
}

mlir::RankedTensorType ToMlir(mlir::MLIRContext* context, const TensorType& type) {
  return TensorOf(ElementType(context, type.dtype), type.shape.symbolic_sizes());
}

mlir::Attribute ToMlir(mlir::Builder& builder, const Attribute& attribute) {
  if (const auto* flag = std::get_if<bool>(&attribute)) return builder.getBoolAttr(*flag);
  if (const auto* number = std::get_if<int64_t>(&attribute))
    return builder.getI64IntegerAttr(*number);
  if (const auto* text = std::get_if<std::string>(&attribute)) return builder.getStringAttr(*text);
  if (const auto* list = std::get_if<Dims>(&attribute)) return builder.getDenseI64ArrayAttr(*list);
  if (const auto* sizes = std::get_if<Sizes>(&attribute))
    return builder.getDenseI64ArrayAttr(ExamplesOf(*sizes));
  return nullptr;
}

PrimitiveCall::PrimitiveCall(mlir::Operation* op) : op(PrimitiveOf(op)) {
  for (const mlir::NamedAttribute entry : op->getAttrDictionary()) {
    const std::string name = entry.getName().str();
    if (const auto flag = mlir::dyn_cast<mlir::BoolAttr>(entry.getValue())) {
      attributes.Set(name, flag.getValue());
    } else if (const auto number = mlir::dyn_cast<mlir::IntegerAttr>(entry.getValue())) {
      attributes.Set(name, number.getInt());
    } else if (const auto text = mlir::dyn_cast<mlir::StringAttr>(entry.getValue())) {
      attributes.Set(name, text.str());
    } else if (const auto list = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(entry.getValue())) {
      attributes.Set(name, list.asArrayRef().vec());
    }
  }
  if (op->getNumResults() == 0) return;
  result = TensorTypeOf(op->getResult(0));
  attributes.Set("shape", result.shape.sizes());
  attributes.Set("dtype", result.dtype);
}

Tensor PrimitiveCall::Evaluate(std::span<const Tensor> inputs) const {
  return op->evaluate({{inputs, attributes}, result});
}

mlir::LogicalResult VerifyPrimitive(mlir::Operation* op) {
  const auto is_static = [](mlir::Type type) {
    const auto tensor = mlir::dyn_cast<mlir::RankedTensorType>(type);
    return tensor && tensor.hasStaticShape();
  };
  if (!llvm::all_of(op->getOperandTypes(), is_static) ||
      !llvm::all_of(op->getResultTypes(), is_static)) {
    return op->emitOpError("expects tensors of static shape");
  }
  const PrimitiveCall call(op);
  if (call.op == nullptr || !call.op->evaluate) return op->emitOpError("names no primitive");
  std::vector<TensorType> inputs;
  for (const mlir::Value operand : op->getOperands()) inputs.push_back(TensorTypeOf(operand));
  try {
    const Types types = call.op->infer({inputs, call.attributes});
    if (types.empty() || types[0] == call.result) return mlir::success();
    return op->emitOpError("gives ") << ToString(types[0]) << ", not " << ToString(call.result);
  } catch (const Error& error) {
    return op->emitOpError(error.what());
  }
}

mlir::Value MakeConstant(mlir::OpBuilder& builder, mlir::Location location, const Tensor& tensor) {
  const mlir::RankedTensorType type = ToMlir(builder.getContext(), tensor.type());
  if (tensor.size() <= kMaxInlineElements)
    return ConstantOp::create(builder, location, type, ToElements(type, tensor));
  std::vector<Tensor>& weights = Weights(builder.getContext());
  weights.push_back(tensor);
  return WeightOp::create(builder, location, type, weights.size() - 1);
}

mlir::Value MakeSplat(mlir::OpBuilder& builder, mlir::Location location, const Tensor& scalar,
                      const Sizes& sizes) {
  const mlir::RankedTensorType type =
      TensorOf(ElementType(builder.getContext(), scalar.dtype()), sizes);
  if (type.getNumElements() == 0)
    return ConstantOp::create(builder, location, type,
                              ToElements(type, Tensor::Zeros(scalar.dtype(), {0})));
  return ConstantOp::create(builder, location, type, ToElements(type, scalar));
}

void InlineWeights(mlir::ModuleOp module) {
  module.walk([](WeightOp weight) {
    mlir::OpBuilder builder(weight);
    weight.replaceAllUsesWith(
        ConstantOp::create(builder, weight.getLoc(), weight.getType(),
                           ToElements(weight.getType(), ConstantValue(weight).value()))
            .getResult());
    weight.erase();
  });
}

void OutlineWeights(mlir::ModuleOp module) {
  module.walk([](ConstantOp constant) {
    if (SplatValue(constant) || NumElements(constant) <= kMaxInlineElements) return;
    mlir::OpBuilder builder(constant);
    constant.replaceAllUsesWith(
        MakeConstant(builder, constant.getLoc(), ConstantValue(constant).value()));
    constant.erase();
  });
}

std::optional<Tensor> ConstantValue(mlir::Value value) {
  if (const mlir::DenseElementsAttr elements = ElementsOf(value)) {
    return FromElements(elements, DTypeOf(value), DimsOf(value).vec());
  }
  auto weight = value.getDefiningOp<WeightOp>();
  const std::vector<Tensor>& weights = Weights(value.getContext());
  if (weight && weight.getIndex() < weights.size()) return weights[weight.getIndex()];
  return std::nullopt;
}

std::optional<Tensor> SplatValue(mlir::Value value) {
  const mlir::DenseElementsAttr elements = ElementsOf(value);
  if (!elements || elements.empty() || !elements.isSplat()) return std::nullopt;
  return FromElements(elements, DTypeOf(value), {});
}

mlir::Location LocationOf(mlir::MLIRContext* context, const Node& node) {
  return mlir::OpaqueLoc::get(reinterpret_cast<uintptr_t>(&node), mlir::TypeID::get<const Node*>(),
                              mlir::NameLoc::get(mlir::StringAttr::get(context, node.name)));
}

const Node* NodeAt(mlir::Location location) {
  return mlir::OpaqueLoc::getUnderlyingLocationOrNull<const Node*>(location);
}

}  // namespace sluice::ir
