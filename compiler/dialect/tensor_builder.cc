#include "compiler/dialect/tensor_builder.h"

#include "compiler/dialect/bridge.h"
#include "ops/primitives/primitives.h"

namespace sluice::ir {

mlir::Value TensorBuilder::Select(mlir::Value condition, mlir::Value if_true,
                                  mlir::Value if_false) {
  return SelectOp::create(builder_, location_, if_true.getType(), condition, if_true, if_false);
}

mlir::Value TensorBuilder::Like(mlir::Operation* model, mlir::ValueRange operands,
                                mlir::Type type) {
  mlir::Operation* op = builder_.create(model->getLoc(), model->getName().getIdentifier(), operands,
                                        type, model->getAttrDictionary().getValue());
  return op->getResult(0);
}

mlir::Value TensorBuilder::Constant(const Tensor& tensor) {
  return MakeConstant(builder_, location_, tensor);
}

mlir::Value TensorBuilder::Splat(const Tensor& number, DType dtype, const Sizes& sizes) {
  return MakeSplat(builder_, location_, number.Cast(dtype), sizes);
}

mlir::Value TensorBuilder::Cast(mlir::Value x, DType dtype) {
  if (DTypeOf(x) == dtype) return x;
  return CastOp::create(builder_, location_, TypeOf(x).clone(ElementType(x.getContext(), dtype)),
                        x);
}

mlir::Value TensorBuilder::Reshape(mlir::Value x, const Sizes& sizes) {
  return Same(SizesOf(x), sizes) ? x : Make<ReshapeOp>(sizes, x);
}

mlir::Value TensorBuilder::Broadcast(mlir::Value x, const Sizes& sizes) {
  return Same(SizesOf(x), sizes) ? x : Make<BroadcastOp>(sizes, x);
}

mlir::Value TensorBuilder::Transpose(mlir::Value x, Axes permutation) {
  if (llvm::is_sorted(permutation)) return x;
  Sizes sizes;
  for (const int64_t axis : permutation) sizes.push_back(SizeAt(x, axis));
  return Make<TransposeOp>(sizes, x, permutation);
}

mlir::Value TensorBuilder::Iota(Size count) {
  return IotaOp::create(builder_, location_, TensorOf(builder_.getI64Type(), {count}));
}

mlir::Value TensorBuilder::SizeValue(Size size) {
  if (size.is_constant()) return Constant(size.example());
  auto op = SizeOp::create(builder_, location_, TensorOf(builder_.getI64Type(), {}),
                           Dims{size.example()});
  SetOpenAttribute(op, {size});
  return op;
}

mlir::Value TensorBuilder::Slice(mlir::Value x, const Sizes& starts, const Sizes& sizes) {
  return Same(SizesOf(x), sizes) ? x : Slice(x, starts, Dims(sizes.size(), 1), sizes);
}

mlir::Value TensorBuilder::Slice(mlir::Value x, const Sizes& starts, Axes strides,
                                 const Sizes& sizes) {
  const mlir::Value slice = Make<SliceOp>(sizes, x, ExamplesOf(starts), strides);
  SetOpenAttribute(slice.getDefiningOp(), starts);
  return slice;
}

mlir::Value TensorBuilder::Pad(mlir::Value x, Axes low, const Sizes& high, const Tensor& fill) {
  Sizes sizes = SizesOf(x);
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] += low[axis] + high[axis];
  if (Same(SizesOf(x), sizes)) return x;
  return Make<PadOp>(sizes, x, Splat(fill, DTypeOf(x), {}), low, ExamplesOf(high));
}

mlir::Value TensorBuilder::Concat(mlir::ValueRange parts, size_t axis) {
  if (parts.size() == 1) return parts[0];
  Sizes sizes = SizesOf(parts[0]);
  for (const mlir::Value part : parts.drop_front()) sizes[axis] += SizesOf(part)[axis];
  return ConcatOp::create(builder_, location_, Resized(parts[0], sizes), parts, axis);
}

mlir::Value TensorBuilder::Windows(mlir::Value x, int64_t axis, int64_t size, int64_t stride,
                                   int64_t dilation) {
  Sizes sizes = SizesOf(x);
  sizes[axis] = primitive::WindowPositions(sizes[axis], size, stride, dilation);
  sizes.insert(sizes.begin() + axis + 1, size);
  return Make<WindowsOp>(sizes, x, axis, size, stride, dilation);
}

mlir::Value TensorBuilder::Reduce(mlir::Value x, Combine combiner, Axes axes) {
  Sizes sizes = SizesOf(x);
  for (const int64_t axis : axes) sizes[axis] = 1;
  return Make<ReduceOp>(sizes, x, combiner, axes);
}

TensorBuilder::Values TensorBuilder::Repeat(Size count, Values initial,
                                            llvm::function_ref<Values(mlir::Value, Values)> body) {
  initial.insert(initial.begin(), SizeValue(0));
  const mlir::TypeRange types = mlir::ValueRange(initial).getTypes();
  auto loop = LoopOp::create(builder_, location_, types, Constant(true), initial);
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  const mlir::ValueRange carried =
      builder_.createBlock(&loop.getRegion(), {}, types, std::vector(types.size(), location_))
          ->getArguments();
  Values yielded = body(carried[0], carried.drop_front());
  const mlir::Value next = Binary<AddOp>(carried[0], SizeValue(1));
  yielded.insert(yielded.begin(), {Compare<LessOp>(next, SizeValue(count)), next});
  YieldOp::create(builder_, location_, yielded);
  return loop.getResults().drop_front();
}

}  // namespace sluice::ir
