#include "compiler/cuda/library_calls.h"

#include <numeric>

#include "compiler/cuda/operands.h"
#include "compiler/passes/expansions.h"
#include "llvm/ADT/TypeSwitch.h"

namespace sluice::cuda {
namespace {

using ir::SizeAt;
using ir::SizesOf;
using ir::TensorBuilder;
using Direction = Convolution::Direction;

constexpr int64_t kMaxBatch = 65535;

bool HasFloatsOf32BitSizes(mlir::Operation* op) {
  const auto fits = [](mlir::Value tensor) { return ir::TotalSize(tensor) <= INT32_MAX; };
  return IsFloat(ir::DTypeOf(op->getResult(0))) && fits(op->getResult(0)) &&
         llvm::all_of(op->getOperands(), fits);
}

Sizes Joined(std::initializer_list<Sizes> lists) {
  Sizes joined;
  for (const Sizes& list : lists) llvm::append_range(joined, list);
  return joined;
}

// The depth, and the two layouts.
Sizes NumbersOf(ir::GemmOp op) {
  return ir::OpenAttribute(
      op, ExamplesOf(Joined({{Size(op.getDepth())}, op.getLhsLayout(), op.getRhsLayout()})));
}

// cuDNN pads both sides alike, takes filters as [outputs, window..., inputs], and knows no
// sequences.
class ConvolutionCaller {
 public:
  template <typename Op>
  ConvolutionCaller(Op op, mlir::Value input, mlir::Value filter, mlir::Value output,
                    TensorBuilder& build)
      : build_(build),
        call_{.filter = ir::DimsOf(filter),
              .strides = op.getStrides(),
              .dilations = op.getDilations(),
              .groups = static_cast<int64_t>(op.getGroups())},
        input_(SizesOf(input)),
        output_(SizesOf(output)),
        low_(input_.size()),
        high_(input_.size()) {
    for (size_t i = 0; i < call_.strides.size(); ++i) {
      const int64_t reach = (call_.filter[i] - 1) * call_.dilations[i];
      const int64_t low = op.getLow()[i];
      const Size span = input_[i + 1] + (2 * low) - reach - 1;
      const bool is_even = low <= reach && AlwaysLess(-1, span) &&
                           Same((span / call_.strides[i]) + 1, output_[i + 1]);
      call_.padding.push_back(is_even ? low : std::min({low, op.getHigh()[i], reach}));
      if (is_even) continue;
      low_[i + 1] = low - call_.padding[i];
      high_[i + 1] = op.getHigh()[i] - call_.padding[i];
      input_[i + 1] += low_[i + 1] + high_[i + 1];
    }
    std::ranges::rotate(call_.filter, call_.filter.end() - 1);
  }

  mlir::Value Forward(mlir::Value input, mlir::Value filter) {
    return Call(Direction::kForward, output_, build_.Pad(input, low_, high_), Turned(filter, 1));
  }
  mlir::Value InputGradient(mlir::Value gradient, mlir::Value filter, const Sizes& sizes) {
    return build_.Slice(Call(Direction::kInputGradient, input_, gradient, Turned(filter, 1)), low_,
                        sizes);
  }
  mlir::Value FilterGradient(mlir::Value input, mlir::Value gradient) {
    const mlir::Value result =
        Call(Direction::kFilterGradient, call_.filter, build_.Pad(input, low_, high_), gradient);
    return Turned(result, std::ssize(call_.filter) - 1);
  }

 private:
  // With its last `count` axes first.
  mlir::Value Turned(mlir::Value filter, int64_t count) {
    Dims order(call_.filter.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::rotate(order, order.end() - count);
    return build_.Transpose(filter, order);
  }

  mlir::Value Call(Direction direction, const Sizes& sizes, mlir::Value first, mlir::Value second) {
    Convolution call = call_;
    Sizes input = input_;
    Sizes output = output_;
    if (call.strides.size() == 1) {
      for (Sizes* images : {&input, &output}) images->insert(images->begin() + 1, 1);
      call.filter.insert(call.filter.begin() + 1, 1);
      call.padding.insert(call.padding.begin(), 0);
      for (Dims* steps : {&call.strides, &call.dilations}) steps->insert(steps->begin(), 1);
    }
    const mlir::Value result = build_.Make<ir::LibraryConvolutionOp>(
        sizes, first, second, static_cast<uint64_t>(direction), ExamplesOf(input), call.filter,
        ExamplesOf(output), call.padding, call.strides, call.dilations, call.groups);
    ir::SetOpenAttribute(result.getDefiningOp(), Joined({input, output}));
    return result;
  }

  TensorBuilder& build_;
  Convolution call_;
  Sizes input_;
  Sizes output_;
  Dims low_;  // The padding that cuDNN does not add.
  Dims high_;
};

}  // namespace

bool SuitsCublas(ir::MatMulOp op) {
  // No reduction can have so many terms.
  const bool has_no_other_way =
      IsFloat(ir::DTypeOf(op)) && ir::TotalSize(op) > kMaxElements / SizeAt(op.getLhs(), 2);
  return SizeAt(op, 0) <= kMaxBatch && (has_no_other_way || HasFloatsOf32BitSizes(op));
}

// One with a window of one element is a matmul, which can take a bias. With channels last, cuDNN
// does not promise a deterministic engine for f64, or for the gradients of the rarer forms.
bool SuitsCudnn(mlir::Operation* op) {
  const mlir::Value filter =
      mlir::isa<ir::ConvolutionFilterGradientOp>(op) ? op->getResult(0) : op->getOperand(1);
  if (ir::IsOpen(filter)) return false;
  const llvm::ArrayRef<int64_t> window = ir::DimsOf(filter).drop_back(2);
  const auto dilations = op->getAttrOfType<mlir::DenseI64ArrayAttr>("dilations").asArrayRef();
  const bool is_promised = mlir::isa<ir::ConvolutionOp>(op)
                               ? window.size() <= 3
                               : window.size() <= 2 && ir::Product(dilations) == 1;
  return is_promised && ir::DTypeOf(filter) != kF64 && !ir::IsDepthwise(op) &&
         ir::Product(window) > 1 && HasFloatsOf32BitSizes(op);
}

mlir::Value AsGemm(mlir::Value lhs, mlir::Value rhs, TensorBuilder& build) {
  // The tensor cores take both operands with the depth along their rows.
  if (IsWeight(rhs) && !IsWidenedWeight(rhs)) rhs = build.Transpose(Turned(rhs, build), {0, 2, 1});
  const Matrices left = Locate(lhs);
  const Matrices right = Locate(rhs);
  const Size depth = SizeAt(lhs, 2);
  const mlir::Value result = build.Make<ir::GemmOp>(
      {SizeAt(lhs, 0), SizeAt(lhs, 1), SizeAt(rhs, 2)}, left.source, right.source, mlir::Value(),
      depth.example(), ExamplesOf(left.layout), ExamplesOf(right.layout));
  ir::SetOpenAttribute(result.getDefiningOp(), Joined({{depth}, left.layout, right.layout}));
  return result;
}

mlir::Value AsLibraryConvolution(mlir::Operation* op, mlir::Value first, mlir::Value second,
                                 TensorBuilder& build) {
  return llvm::TypeSwitch<mlir::Operation*, mlir::Value>(op)
      .Case([&](ir::ConvolutionOp c) {
        return ConvolutionCaller(c, first, second, c, build).Forward(first, second);
      })
      .Case([&](ir::ConvolutionInputGradientOp c) {
        return ConvolutionCaller(c, c, second, first, build)
            .InputGradient(first, second, SizesOf(c));
      })
      .Case([&](ir::ConvolutionFilterGradientOp c) {
        return ConvolutionCaller(c, first, c, second, build).FilterGradient(first, second);
      });
}

// A call gives the sizes itself, so a reshape before it would be a copy for nothing.
mlir::Value DropReshapes(mlir::Operation* op, TensorBuilder& build) {
  if (!ir::IsLibraryCall(op)) return nullptr;
  const auto operands = llvm::map_to_vector(op->getOperands(), WithoutReshapes);
  return llvm::equal(operands, op->getOperands())
             ? nullptr
             : build.Like(op, operands, op->getResult(0).getType());
}

mlir::Value AbsorbBias(ir::AddOp op, bool may_narrow, TensorBuilder& build) {
  for (auto [product, row] : {std::pair<mlir::Value, mlir::Value>(op.getLhs(), op.getRhs()),
                              std::pair<mlir::Value, mlir::Value>(op.getRhs(), op.getLhs())}) {
    if (product.hasOneUse() && product.getDefiningOp<ir::ReshapeOp>())
      product = product.getDefiningOp()->getOperand(0);
    if (auto cast = product.getDefiningOp<ir::CastOp>(); may_narrow && cast && cast->hasOneUse() &&
                                                         ir::DTypeOf(cast) == kF32 &&
                                                         ir::DTypeOf(cast.getInput()) == kBF16)
      product = cast.getInput();
    auto gemm = product.getDefiningOp<ir::GemmOp>();
    auto broadcast = row.getDefiningOp<ir::BroadcastOp>();
    if (!gemm || !broadcast || gemm.getBias() || !gemm->hasOneUse() ||
        gemm->getBlock() != op->getBlock())
      continue;
    const Sizes bias = SizesOf(broadcast.getInput());
    const Size columns = SizeAt(gemm, -1);
    if (!Same(SizeAt(gemm, 0), 1) || bias.empty() || !Same(bias.back(), columns) ||
        !Same(Product(bias), columns))
      continue;
    const mlir::Value biased = build.Like(
        gemm, {gemm.getLhs(), gemm.getRhs(), build.Cast(broadcast.getInput(), ir::DTypeOf(gemm))},
        gemm.getType());
    return build.Reshape(build.Cast(biased, ir::DTypeOf(op)), SizesOf(op));
  }
  return nullptr;
}

Element ElementOf(mlir::Value tensor) {
  const DType dtype = ir::DTypeOf(tensor);
  if (IsHalf(dtype)) return dtype == kF16 ? Element::kF16 : Element::kBF16;
  if (dtype == kF32) return Element::kF32;
  return dtype == kF64 ? Element::kF64 : Element::kI64;
}

std::array<Size, 2> StartsOf(ir::GemmOp op) {
  const Sizes numbers = NumbersOf(op);
  return {numbers[1] * SizeOf(ir::DTypeOf(op)), numbers[5] * SizeOf(ir::DTypeOf(op))};
}

Gemm Describe(ir::GemmOp op, AmountOf amount_of) {
  const Sizes numbers = NumbersOf(op);
  const auto operand = [&](size_t i) -> Gemm::Operand {
    const std::span layout = std::span(numbers).subspan(1 + (4 * i), 4);
    const bool is_transposed = !Same(layout[3], 1);
    return {is_transposed, amount_of(layout[is_transposed ? 3 : 2]), amount_of(layout[1]),
            CommonFactor(kAlignment, StartsOf(op).at(i))};
  };
  return {.element = ElementOf(op),
          .batch = amount_of(SizeAt(op, 0)),
          .m = amount_of(SizeAt(op, 1)),
          .n = amount_of(SizeAt(op, 2)),
          .k = amount_of(numbers[0]),
          .lhs = operand(0),
          .rhs = operand(1),
          .has_bias = op.getBias() != nullptr};
}

Convolution Describe(ir::LibraryConvolutionOp op, AmountOf amount_of) {
  const auto amounts = llvm::map_to_vector(
      ir::OpenAttribute(op, ExamplesOf(Joined({op.getInput(), op.getOutput()}))), amount_of);
  const size_t rank = op.getInput().size();
  return {static_cast<Direction>(op.getDirection()),
          ElementOf(op),
          llvm::ArrayRef(amounts).take_front(rank),
          op.getFilter(),
          llvm::ArrayRef(amounts).drop_front(rank),
          op.getPadding(),
          op.getStrides(),
          op.getDilations(),
          static_cast<int64_t>(op.getGroups())};
}

}  // namespace sluice::cuda
