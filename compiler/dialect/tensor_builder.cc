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

mlir::Value TensorBuilder::Splat(const Tensor& number, DType dtype, Sizes dims) {
  return MakeSplat(builder_, location_, number.Cast(dtype), dims);
}

mlir::Value TensorBuilder::Cast(mlir::Value x, DType dtype) {
  if (DTypeOf(x) == dtype) return x;
  return CastOp::create(builder_, location_, TypeOf(x).clone(ElementType(x.getContext(), dtype)),
                        x);
}

mlir::Value TensorBuilder::Reshape(mlir::Value x, Sizes dims) {
  return DimsOf(x) == dims ? x : Make<ReshapeOp>(dims, x);
}

mlir::Value TensorBuilder::Broadcast(mlir::Value x, Sizes dims) {
  return DimsOf(x) == dims ? x : Make<BroadcastOp>(dims, x);
}

mlir::Value TensorBuilder::Transpose(mlir::Value x, Sizes permutation) {
  if (llvm::is_sorted(permutation)) return x;
  Dims dims;
  for (const int64_t axis : permutation) dims.push_back(DimsOf(x)[axis]);
  return Make<TransposeOp>(dims, x, permutation);
}

mlir::Value TensorBuilder::Iota(int64_t count) {
  return IotaOp::create(builder_, location_,
                        mlir::RankedTensorType::get({count}, builder_.getI64Type()));
}

mlir::Value TensorBuilder::Slice(mlir::Value x, Sizes starts, Sizes dims) {
  return DimsOf(x) == dims ? x : Make<SliceOp>(dims, x, starts, Dims(dims.size(), 1));
}

mlir::Value TensorBuilder::Pad(mlir::Value x, Sizes low, Sizes high, const Tensor& fill) {
  Dims dims = DimsOf(x);
  for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] += low[axis] + high[axis];
  return DimsOf(x).equals(dims) ? x : Make<PadOp>(dims, x, Splat(fill, DTypeOf(x), {}), low, high);
}

mlir::Value TensorBuilder::Concat(mlir::ValueRange parts, size_t axis) {
  if (parts.size() == 1) return parts[0];
  Dims dims = DimsOf(parts[0]);
  for (const mlir::Value part : parts.drop_front()) dims[axis] += DimsOf(part)[axis];
  return ConcatOp::create(builder_, location_, TypeOf(parts[0]).clone(dims), parts, axis);
}

mlir::Value TensorBuilder::Windows(mlir::Value x, int64_t axis, int64_t size, int64_t stride,
                                   int64_t dilation) {
  Dims dims = DimsOf(x);
  dims[axis] = primitive::WindowPositions(dims[axis], size, stride, dilation);
  dims.insert(dims.begin() + axis + 1, size);
  return Make<WindowsOp>(dims, x, axis, size, stride, dilation);
}

mlir::Value TensorBuilder::Reduce(mlir::Value x, llvm::StringRef combiner, Sizes axes) {
  Dims dims = DimsOf(x);
  for (const int64_t axis : axes) dims[axis] = 1;
  return Make<ReduceOp>(dims, x, combiner, axes);
}

}  // namespace sluice::ir
