#pragma once

#include "compiler/dialect/dialect.h"

namespace sluice::ir {

// Makes ops at one location, working out their result types. For passes that rewrite.
class TensorBuilder {
 public:
  using Axes = llvm::ArrayRef<int64_t>;

  TensorBuilder(mlir::OpBuilder& builder, mlir::Location location)
      : builder_(builder), location_(location) {}

  // An op whose result has the element type of its first operand.
  template <typename Op, typename... Rest>
  mlir::Value Make(const Sizes& sizes, mlir::Value first, const Rest&... rest) {
    return Op::create(builder_, location_, Resized(first, sizes), first, rest...);
  }
  template <typename Op, typename... Operands>
  mlir::Value MakeOfType(DType dtype, const Sizes& sizes, const Operands&... operands) {
    return Op::create(builder_, location_,
                      TensorOf(ElementType(builder_.getContext(), dtype), sizes), operands...);
  }
  // `b` is broadcast to the shape of `a`.
  template <typename Op>
  mlir::Value Binary(mlir::Value a, mlir::Value b) {
    return Make<Op>(SizesOf(a), a, Broadcast(b, SizesOf(a)));
  }

  template <typename Op>
  mlir::Value Compare(mlir::Value a, mlir::Value b) {
    return Op::create(builder_, location_, TypeOf(a).clone(builder_.getI1Type()), a, b);
  }
  mlir::Value Select(mlir::Value condition, mlir::Value if_true, mlir::Value if_false);
  // `model` again, with its attributes and its location, but other operands and result type.
  mlir::Value Like(mlir::Operation* model, mlir::ValueRange operands, mlir::Type type);

  mlir::Value Constant(const Tensor& tensor);
  mlir::Value Iota(Size count);
  mlir::Value SizeValue(Size size);  // A scalar of i64.
  // `number`, converted to `dtype`, in every element.
  mlir::Value Splat(const Tensor& number, DType dtype, const Sizes& sizes);

  // These return their operand when they would change nothing.
  mlir::Value Cast(mlir::Value x, DType dtype);
  mlir::Value Reshape(mlir::Value x, const Sizes& sizes);
  mlir::Value Broadcast(mlir::Value x, const Sizes& sizes);
  mlir::Value Transpose(mlir::Value x, Axes permutation);
  mlir::Value Slice(mlir::Value x, const Sizes& starts, const Sizes& sizes);
  mlir::Value Slice(mlir::Value x, const Sizes& starts, Axes strides, const Sizes& sizes);
  mlir::Value Pad(mlir::Value x, Axes low, const Sizes& high, const Tensor& fill = 0);
  mlir::Value Concat(mlir::ValueRange parts, size_t axis);

  mlir::Value Windows(mlir::Value x, int64_t axis, int64_t size, int64_t stride, int64_t dilation);
  mlir::Value Reduce(mlir::Value x, Combine combiner, Axes axes);

  // A loop of `count` iterations, at least one. `body` gets the iteration's number and the carried
  // values, and gives the next.
  using Values = llvm::SmallVector<mlir::Value>;
  Values Repeat(Size count, Values initial, llvm::function_ref<Values(mlir::Value, Values)> body);

 private:
  mlir::OpBuilder& builder_;
  mlir::Location location_;
};

}  // namespace sluice::ir
