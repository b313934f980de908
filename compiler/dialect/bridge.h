// Translation between the dialect and the primitives of ops/. It goes by name, so that it needs no
// change for a new primitive, and the dialect needs no type rules or folders of its own.

#pragma once

#include <optional>
#include <span>

#include "compiler/dialect/dialect.h"
#include "frontend/node.h"
#include "frontend/op_def.h"
#include "mlir/IR/BuiltinOps.h"

namespace sluice::ir {

// Constants up to this many elements are held in the IR, and are folded as soon as they can be.
inline constexpr int64_t kMaxInlineElements = 4096;

// With the examples of any open sizes.
TensorType TensorTypeOf(mlir::Value tensor);
mlir::RankedTensorType ToMlir(mlir::MLIRContext* context, const TensorType& type);
// Null for an attribute that no primitive has.
mlir::Attribute ToMlir(mlir::Builder& builder, const Attribute& attribute);

// An op that has the `Primitive` trait, as the frontend would describe it.
struct PrimitiveCall {
  explicit PrimitiveCall(mlir::Operation* op);

  // On the reference evaluator, for an op with no open size. Throws only for `assert`.
  Tensor Evaluate(std::span<const Tensor> inputs) const;

  const OpDef* op;
  Attributes attributes;
  TensorType result;
};

mlir::Value MakeConstant(mlir::OpBuilder& builder, mlir::Location location, const Tensor& tensor);
// A tensor of shape `dims` whose every element is `scalar`.
mlir::Value MakeSplat(mlir::OpBuilder& builder, mlir::Location location, const Tensor& scalar,
                      const Sizes& sizes);

// Between IR that is self-contained, and IR whose large constants are weights, as passes expect.
void InlineWeights(mlir::ModuleOp module);
void OutlineWeights(mlir::ModuleOp module);

// The result of a `constant` or a `weight`.
std::optional<Tensor> ConstantValue(mlir::Value value);
// The one element of a `constant` that repeats it, as a scalar.
std::optional<Tensor> SplatValue(mlir::Value value);

// An op's location is the user's node that it came from. IR that was parsed has none.
mlir::Location LocationOf(mlir::MLIRContext* context, const Node& node);
const Node* NodeAt(mlir::Location location);

}  // namespace sluice::ir
