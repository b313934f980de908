#include "compiler/passes/expansions.h"

namespace sluice::ir {
namespace {

// With fewer input channels than this, a convolution back to them would leave its vectors half
// empty.
constexpr int64_t kNarrowInput = 8;

// The sizes of one convolution. `inputs` and `outputs` are the channels of one group.
struct Geometry {
  Geometry(mlir::Value filter, mlir::Value result, uint64_t groups)
      : positions(llvm::ArrayRef<Size>(SizesOf(result)).drop_back()),
        window(DimsOf(filter).drop_back(2)),
        groups(static_cast<int64_t>(groups)),
        inputs(DimsOf(filter)[window.size()]),
        outputs(DimsOf(filter).back() / this->groups) {}

  // [n, position, tap, position, tap, ..., channels...], with ones for what is left out.
  Sizes Interleaved(bool with_pixels, bool with_taps, const Dims& channels) const {
    Sizes dims = {with_pixels ? positions[0] : Size(1)};
    for (size_t i = 0; i < window.size(); ++i)
      dims.insert(dims.end(),
                  {with_pixels ? positions[i + 1] : Size(1), with_taps ? window[i] : 1});
    llvm::append_range(dims, channels);
    return dims;
  }

  // The axes of that form.
  Dims PixelAxes() const {
    Dims axes = {0};
    for (int64_t i = 0; i < spatial; ++i) axes.push_back((2 * i) + 1);
    return axes;
  }
  Dims TapAxes() const {
    Dims axes;
    for (int64_t i = 0; i < spatial; ++i) axes.push_back((2 * i) + 2);
    return axes;
  }
  int64_t ChannelAxis() const { return (2 * spatial) + 1; }

  Sizes positions;
  llvm::ArrayRef<int64_t> window;
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
  int64_t spatial = std::ssize(window);
  Size pixels = Product(positions);
  int64_t taps = Product(window);
};

Dims Joined(std::initializer_list<llvm::ArrayRef<int64_t>> lists) {
  Dims joined;
  for (const llvm::ArrayRef<int64_t> list : lists) llvm::append_range(joined, list);
  return joined;
}

// [n, position, tap, position, tap, ..., channels]
template <typename Op>
mlir::Value Patches(Op op, const Geometry& sizes, TensorBuilder& build) {
  mlir::Value patches =
      build.Pad(op.getInput(), Joined({{0}, op.getLow(), {0}}), Joined({{0}, op.getHigh(), {0}}));
  for (int64_t i = 0; i < sizes.spatial; ++i) {
    patches = build.Windows(patches, (2 * i) + 1, sizes.window[i], op.getStrides()[i],
                            op.getDilations()[i]);
  }
  return patches;
}

// Every product of a depthwise convolution, interleaved, from two operands of the given shapes.
mlir::Value DepthwiseProducts(mlir::Value a, const Sizes& a_dims, mlir::Value b,
                              const Sizes& b_dims, const Geometry& sizes, TensorBuilder& build) {
  const Sizes all = sizes.Interleaved(true, true, {sizes.groups, sizes.outputs});
  return build.Binary<MulOp>(build.Broadcast(build.Reshape(a, a_dims), all),
                             build.Reshape(b, b_dims));
}

mlir::Value MatMul(mlir::Value a, mlir::Value b, TensorBuilder& build) {
  return build.Make<MatMulOp>({SizeAt(a, 0), SizeAt(a, 1), SizeAt(b, 2)}, a, b);
}

mlir::Value ByGroup(mlir::Value gradient, const Geometry& sizes, TensorBuilder& build) {
  return build.Transpose(build.Reshape(gradient, {sizes.pixels, sizes.groups, sizes.outputs}),
                         {1, 0, 2});
}

// For strides of one.
mlir::Value ConvolveBack(ConvolutionInputGradientOp op, const Geometry& sizes,
                         TensorBuilder& build) {
  Sizes whole = SizesOf(op);
  Dims skipped(whole.size());
  Dims low;
  Dims high;
  for (int64_t i = 0; i < sizes.spatial; ++i) {
    const int64_t reach = (sizes.window[i] - 1) * op.getDilations()[i];
    skipped[i + 1] = std::max<int64_t>(op.getLow()[i] - reach, 0);
    low.push_back(std::max<int64_t>(reach - op.getLow()[i], 0));
    high.push_back(std::max<int64_t>(reach - op.getHigh()[i], 0));
    whole[i + 1] = low[i] + sizes.positions[i + 1] + high[i] - reach;
  }
  const Dims grouped = {sizes.taps, sizes.inputs, sizes.groups, sizes.outputs};
  const mlir::Value flipped = build.Make<SliceOp>(grouped, build.Reshape(op.getFilter(), grouped),
                                                  Dims{sizes.taps - 1, 0, 0, 0}, Dims{-1, 1, 1, 1});
  const mlir::Value turned =
      build.Reshape(build.Transpose(flipped, {0, 3, 2, 1}),
                    Joined({sizes.window, {sizes.outputs, int64_t{whole.back()}}}));
  return build.Slice(build.Make<ConvolutionOp>(whole, op.getGradient(), turned, op.getStrides(),
                                               op.getDilations(), low, high, op.getGroups()),
                     skipped, SizesOf(op));
}

// What each pixel of the result gives to each element of its window, interleaved.
mlir::Value WindowShares(ConvolutionInputGradientOp op, const Geometry& sizes,
                         TensorBuilder& build) {
  const int64_t channels = SizesOf(op).back();
  if (IsDepthwise(op)) {
    const Dims each = {sizes.groups, sizes.outputs};
    const mlir::Value products =
        DepthwiseProducts(op.getGradient(), sizes.Interleaved(true, false, each), op.getFilter(),
                          sizes.Interleaved(false, true, each), sizes, build);
    return build.Reshape(build.Reduce(products, Combine::kAdd, {sizes.ChannelAxis() + 1}),
                         sizes.Interleaved(true, true, {channels}));
  }
  const mlir::Value matrices = build.Transpose(
      build.Reshape(op.getFilter(), {sizes.taps * sizes.inputs, sizes.groups, sizes.outputs}),
      {1, 2, 0});
  const mlir::Value product =
      build.Reshape(MatMul(ByGroup(op.getGradient(), sizes, build), matrices, build),
                    {sizes.groups, sizes.pixels, sizes.taps, sizes.inputs});
  Sizes apart = sizes.positions;
  llvm::append_range(apart, Joined({sizes.window, {channels}}));
  Dims order = {0};
  for (int64_t i = 1; i <= sizes.spatial; ++i) order.insert(order.end(), {i, i + sizes.spatial});
  order.push_back(sizes.ChannelAxis());
  return build.Transpose(build.Reshape(build.Transpose(product, {1, 2, 0, 3}), apart), order);
}

}  // namespace

bool IsDepthwise(mlir::Operation* op) {
  const mlir::Value filter =
      mlir::isa<ConvolutionFilterGradientOp>(op) ? op->getResult(0) : op->getOperand(1);
  return op->getAttrOfType<mlir::IntegerAttr>("groups").getInt() > 1 &&
         DimsOf(filter).drop_back().back() == 1;
}

// Sums would soon overflow f16, and a CPU multiplies none.
mlir::Value WidenHalves(mlir::Operation* op, TensorBuilder& build) {
  const mlir::Value result = op->getResult(0);
  if (!IsContraction(op) || !IsHalf(DTypeOf(result))) return nullptr;
  const mlir::Value lhs = build.Cast(op->getOperand(0), kF32);
  const mlir::Value rhs = build.Cast(op->getOperand(1), kF32);
  return build.Cast(build.Like(op, {lhs, rhs}, Resized(lhs, SizesOf(result))), DTypeOf(result));
}

mlir::Value ExpandDequantize(DequantizeOp op, TensorBuilder& build) {
  const auto bits = static_cast<int>(op.getBits());
  Sizes sizes = SizesOf(op.getCodes());
  sizes.emplace_back(1);
  mlir::Value codes = build.Reshape(op.getCodes(), sizes);
  if (bits < 8) {
    // Each code is moved to the top of its byte, as only a constant divisor becomes a shift.
    std::vector<uint32_t> shifts;
    for (int shift = 8 - bits; shift >= 0; shift -= bits) shifts.push_back(1U << shift);
    sizes.back() = std::ssize(shifts);
    codes = build.Binary<MulOp>(build.Cast(build.Broadcast(codes, sizes), kU32),
                                build.Constant(Tensor::Vector(shifts)));
    codes = build.Binary<AndOp>(codes, build.Splat(255, kU32, sizes));
    codes = build.Binary<DivOp>(codes, build.Splat(1 << (8 - bits), kU32, sizes));
  }
  const Sizes blocks = {sizes[0], sizes[1], 1, 1};
  const mlir::Value centred = build.Binary<SubOp>(build.Cast(codes, DTypeOf(op)),
                                                  build.Reshape(op.getZeroPoints(), blocks));
  return build.Reshape(build.Binary<MulOp>(centred, build.Reshape(op.getScales(), blocks)),
                       SizesOf(op));
}

mlir::Value ConvolutionAsMatMul(ConvolutionOp op, TensorBuilder& build) {
  const Geometry sizes(op.getFilter(), op, op.getGroups());
  const int64_t depth = sizes.taps * sizes.inputs;
  mlir::Value lhs =
      build.Transpose(Patches(op, sizes, build),
                      Joined({sizes.PixelAxes(), sizes.TapAxes(), {sizes.ChannelAxis()}}));
  lhs = build.Reshape(lhs, {sizes.pixels, sizes.taps, sizes.groups, sizes.inputs});
  lhs = build.Reshape(build.Transpose(lhs, {2, 0, 1, 3}), {sizes.groups, sizes.pixels, depth});
  const mlir::Value rhs = build.Transpose(
      build.Reshape(op.getFilter(), {depth, sizes.groups, sizes.outputs}), {1, 0, 2});
  return build.Reshape(build.Transpose(MatMul(lhs, rhs, build), {1, 0, 2}), SizesOf(op));
}

mlir::Value DepthwiseAsReduction(ConvolutionOp op, TensorBuilder& build) {
  const Geometry sizes(op.getFilter(), op, op.getGroups());
  const mlir::Value products = DepthwiseProducts(
      Patches(op, sizes, build), sizes.Interleaved(true, true, {sizes.groups, 1}), op.getFilter(),
      sizes.Interleaved(false, true, {sizes.groups, sizes.outputs}), sizes, build);
  return build.Reshape(build.Reduce(products, Combine::kAdd, sizes.TapAxes()), SizesOf(op));
}

mlir::Value ExpandInputGradient(ConvolutionInputGradientOp op, TensorBuilder& build) {
  const Geometry sizes(op.getFilter(), op.getGradient(), op.getGroups());
  const Sizes input = SizesOf(op);
  const bool is_dense = llvm::count(op.getStrides(), 1) == sizes.spatial;
  // Much padding would be multiplied for nothing when the result is far smaller than the input.
  const bool keeps_size =
      2 * Estimate(sizes.pixels) > Estimate(Product(llvm::ArrayRef<Size>(input).drop_back()));
  if (is_dense && keeps_size && input.back() >= kNarrowInput) return ConvolveBack(op, sizes, build);

  // Unlike convolving a dilated gradient, adding the windows where they overlap multiplies no
  // zeros.
  mlir::Value sums = WindowShares(op, sizes, build);
  for (int64_t i = 0; i < sizes.spatial; ++i) {
    Sizes dims = SizesOf(sums);
    dims.erase(dims.begin() + i + 2);
    dims[i + 1] = op.getLow()[i] + input[i + 1] + op.getHigh()[i];
    sums = build.Make<OverlapAddOp>(dims, sums, i + 1, dims[i + 1].example(), op.getStrides()[i],
                                    op.getDilations()[i]);
    Dims starts(dims.size());
    starts[i + 1] = op.getLow()[i];
    dims[i + 1] = input[i + 1];
    sums = build.Slice(sums, starts, dims);
  }
  return sums;
}

mlir::Value ExpandFilterGradient(ConvolutionFilterGradientOp op, TensorBuilder& build) {
  const Geometry sizes(op, op.getGradient(), op.getGroups());
  const mlir::Value patches = Patches(op, sizes, build);
  if (IsDepthwise(op)) {
    const mlir::Value products = DepthwiseProducts(
        patches, sizes.Interleaved(true, true, {sizes.groups, 1}), op.getGradient(),
        sizes.Interleaved(true, false, {sizes.groups, sizes.outputs}), sizes, build);
    return build.Reshape(build.Reduce(products, Combine::kAdd, sizes.PixelAxes()), SizesOf(op));
  }
  mlir::Value rows =
      build.Transpose(patches, Joined({sizes.TapAxes(), {sizes.ChannelAxis()}, sizes.PixelAxes()}));
  rows = build.Reshape(rows, {sizes.taps, sizes.groups, sizes.inputs, sizes.pixels});
  rows = build.Reshape(build.Transpose(rows, {1, 0, 2, 3}),
                       {sizes.groups, sizes.taps * sizes.inputs, sizes.pixels});
  const mlir::Value product = MatMul(rows, ByGroup(op.getGradient(), sizes, build), build);
  return build.Reshape(build.Transpose(product, {1, 0, 2}), SizesOf(op));
}

}  // namespace sluice::ir
