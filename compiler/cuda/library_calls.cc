#include "compiler/cuda/library_calls.h"

#include <numeric>

#include "compiler/codegen/reads.h"
#include "compiler/passes/expansions.h"
#include "llvm/ADT/TypeSwitch.h"

namespace sluice::cuda {
namespace {

using ir::DimsOf;
using ir::TensorBuilder;
using Direction = Convolution::Direction;

// A generated reduction is done with so many multiply-adds before a library's kernel has warmed up,
// and it fuses with what follows.
constexpr int64_t kSmallProduct = 1 << 22;
// A library's tiles would be mostly empty.
constexpr int64_t kSmallMatrix = 1 << 12;
constexpr int64_t kShallow = 4;
constexpr int64_t kMaxBatch = 65535;

bool FitsLibrary(mlir::Operation* op) {
  // cuBLASLt's sizes have 64 bits, and no reduction can have so many terms.
  const bool has_no_other_way =
      mlir::isa<ir::MatMulOp>(op) &&
      ir::NumElements(op->getResult(0)) > kMaxElements / DimsOf(op->getOperand(0))[2];
  const auto fits = [&](mlir::Value tensor) {
    return has_no_other_way || llvm::isInt<32>(ir::NumElements(tensor));
  };
  return IsFloat(ir::DTypeOf(op->getResult(0))) && fits(op->getResult(0)) &&
         llvm::all_of(op->getOperands(), fits);
}

bool SuitsCublas(ir::MatMulOp op) {
  const llvm::ArrayRef<int64_t> dims = DimsOf(op);
  const int64_t depth = DimsOf(op.getLhs())[2];
  const int64_t each = dims[1] * dims[2] * depth;
  return dims[0] <= kMaxBatch && dims[1] > 1 && dims[2] > 1 && depth > kShallow &&
         each > kSmallMatrix && each > kSmallProduct / dims[0];
}

// One with a window of one element is a matmul, which can take a bias. With channels last, cuDNN
// does not promise a deterministic algorithm for f64, or for the gradients of the rarer forms.
template <typename Op>
bool SuitsCudnn(Op op, mlir::Value filter) {
  const llvm::ArrayRef<int64_t> window = DimsOf(filter).drop_back(2);
  const bool is_promised = std::is_same_v<Op, ir::ConvolutionOp>
                               ? window.size() <= 3
                               : window.size() <= 2 && ir::Product(op.getDilations()) == 1;
  return is_promised && ir::DTypeOf(filter) != kF64 && !ir::IsDepthwise(op) &&
         ir::Product(window) > 1;
}

mlir::Value WithoutReshapes(mlir::Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ir::ReshapeOp>()) tensor = reshape.getInput();
  return tensor;
}

// Matrices [b, rows, columns] where they lie in `source`. See `GemmOp` for the layout.
struct Matrices {
  mlir::Value source;
  Dims layout;
};

std::optional<Dims> LayoutOf(const codegen::Index& offset, const codegen::Position& position,
                             llvm::ArrayRef<int64_t> dims) {
  Dims layout = {offset.constant()};
  codegen::Index rest = offset - offset.constant();
  for (const codegen::Index& index : position) {
    layout.push_back(index.is_constant() ? Size() : offset.CoefficientOf(index.AsTerm()));
    rest = rest - (index * layout.back());
  }
  const bool is_dense =
      (layout[3] == 1 && layout[2] >= dims[2]) || (layout[2] == 1 && layout[3] >= dims[1]);
  return rest == 0 && is_dense && layout[1] >= 0 ? std::optional(layout) : std::nullopt;
}

// Looks through as many views as the library can do without.
Matrices Locate(mlir::Value matrices) {
  const llvm::ArrayRef<int64_t> dims = DimsOf(matrices);
  codegen::IndexContext context;
  codegen::Position position;
  for (const int64_t size : dims)
    position.push_back(size > 1 ? context.Variable(0, size - 1) : codegen::Index());
  Matrices best;
  for (codegen::Read read = {matrices, position};;) {
    const std::optional<Dims> layout = LayoutOf(read.offset(), position, dims);
    if (layout && (!best.source || llvm::isInt<32>(ir::NumElements(read.tensor))))
      best = {read.tensor, *layout};
    mlir::Operation* view = read.tensor.getDefiningOp();
    if (view == nullptr || !ir::IsView(view)) return best;
    read = codegen::ReadsOf(view, read.position)[0];
  }
}

mlir::Value AsGemm(ir::MatMulOp op, TensorBuilder& build) {
  const Matrices lhs = Locate(op.getLhs());
  const Matrices rhs = Locate(op.getRhs());
  return build.Make<ir::GemmOp>(DimsOf(op), lhs.source, rhs.source, mlir::Value(),
                                DimsOf(op.getLhs())[2], lhs.layout, rhs.layout);
}

// cuDNN pads both sides alike, takes filters as [outputs, window..., inputs], and knows no
// sequences.
class ConvolutionCaller {
 public:
  template <typename Op>
  ConvolutionCaller(Op op, mlir::Value input, mlir::Value filter, mlir::Value output,
                    TensorBuilder& build)
      : build_(build),
        call_{.input = DimsOf(input),
              .filter = DimsOf(filter),
              .output = DimsOf(output),
              .strides = op.getStrides(),
              .dilations = op.getDilations(),
              .groups = static_cast<int64_t>(op.getGroups())},
        low_(call_.input.size()),
        high_(call_.input.size()) {
    for (size_t i = 0; i < call_.strides.size(); ++i) {
      const int64_t reach = (call_.filter[i] - 1) * call_.dilations[i];
      const int64_t low = op.getLow()[i];
      const int64_t span = call_.input[i + 1] + (2 * low) - reach - 1;
      const bool is_even =
          low <= reach && span >= 0 && (span / call_.strides[i]) + 1 == call_.output[i + 1];
      call_.padding.push_back(is_even ? low : std::min({low, op.getHigh()[i], reach}));
      if (is_even) continue;
      low_[i + 1] = low - call_.padding[i];
      high_[i + 1] = op.getHigh()[i] - call_.padding[i];
      call_.input[i + 1] += low_[i + 1] + high_[i + 1];
    }
    std::ranges::rotate(call_.filter, call_.filter.end() - 1);
  }

  mlir::Value Forward(mlir::Value input, mlir::Value filter) {
    return Call(Direction::kForward, call_.output, build_.Pad(input, low_, high_),
                Turned(filter, 1));
  }
  mlir::Value InputGradient(mlir::Value gradient, mlir::Value filter,
                            llvm::ArrayRef<int64_t> dims) {
    return build_.Slice(Call(Direction::kInputGradient, call_.input, gradient, Turned(filter, 1)),
                        low_, dims);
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

  mlir::Value Call(Direction direction, const Dims& dims, mlir::Value first, mlir::Value second) {
    Convolution call = call_;
    if (call.strides.size() == 1) {
      for (Dims* sizes : {&call.input, &call.filter, &call.output})
        sizes->insert(sizes->begin() + 1, 1);
      call.padding.insert(call.padding.begin(), 0);
      for (Dims* steps : {&call.strides, &call.dilations}) steps->insert(steps->begin(), 1);
    }
    return build_.Make<ir::LibraryConvolutionOp>(
        dims, first, second, static_cast<uint64_t>(direction), call.input, call.filter, call.output,
        call.padding, call.strides, call.dilations, call.groups);
  }

  TensorBuilder& build_;
  Convolution call_;
  Dims low_;  // The padding that cuDNN does not add.
  Dims high_;
};

Gemm::Operand DescribeOperand(mlir::Value source, llvm::ArrayRef<int64_t> layout) {
  const bool is_transposed = layout[3] != 1;
  const int64_t leading = layout[is_transposed ? 3 : 2];
  return {is_transposed, leading, layout[1],
          std::gcd(kAlignment, layout[0] * SizeOf(ir::DTypeOf(source)))};
}

}  // namespace

bool SuitsLibrary(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
             .Case(SuitsCublas)
             .Case<ir::ConvolutionOp, ir::ConvolutionInputGradientOp>(
                 [](auto op) { return SuitsCudnn(op, op.getFilter()); })
             .Case(
                 [](ir::ConvolutionFilterGradientOp op) { return SuitsCudnn(op, op.getResult()); })
             .Default(false) &&
         FitsLibrary(op);
}

mlir::Value AsLibraryCall(mlir::Operation* op, TensorBuilder& build) {
  // A call gives the sizes itself, so a reshape before it would be a copy for nothing.
  if (ir::IsLibraryCall(op)) {
    const auto operands = llvm::map_to_vector(op->getOperands(), WithoutReshapes);
    return llvm::equal(operands, op->getOperands())
               ? nullptr
               : build.Like(op, operands, op->getResult(0).getType());
  }
  if (!SuitsLibrary(op)) return nullptr;
  return llvm::TypeSwitch<mlir::Operation*, mlir::Value>(op)
      .Case([&](ir::MatMulOp product) { return AsGemm(product, build); })
      .Case([&](ir::ConvolutionOp c) {
        return ConvolutionCaller(c, c.getInput(), c.getFilter(), c, build)
            .Forward(c.getInput(), c.getFilter());
      })
      .Case([&](ir::ConvolutionInputGradientOp c) {
        return ConvolutionCaller(c, c, c.getFilter(), c.getGradient(), build)
            .InputGradient(c.getGradient(), c.getFilter(), DimsOf(c));
      })
      .Case([&](ir::ConvolutionFilterGradientOp c) {
        return ConvolutionCaller(c, c.getInput(), c, c.getGradient(), build)
            .FilterGradient(c.getInput(), c.getGradient());
      });
}

mlir::Value AbsorbBias(ir::AddOp op, TensorBuilder& build) {
  for (auto [product, row] : {std::pair<mlir::Value, mlir::Value>(op.getLhs(), op.getRhs()),
                              std::pair<mlir::Value, mlir::Value>(op.getRhs(), op.getLhs())}) {
    if (product.hasOneUse() && product.getDefiningOp<ir::ReshapeOp>())
      product = product.getDefiningOp()->getOperand(0);
    auto gemm = product.getDefiningOp<ir::GemmOp>();
    auto broadcast = row.getDefiningOp<ir::BroadcastOp>();
    if (!gemm || !broadcast || gemm.getBias() || !gemm->hasOneUse() ||
        gemm->getBlock() != op->getBlock())
      continue;
    const llvm::ArrayRef<int64_t> bias = DimsOf(broadcast.getInput());
    const int64_t columns = DimsOf(gemm).back();
    if (DimsOf(gemm)[0] != 1 || bias.empty() || bias.back() != columns ||
        ir::Product(bias) != columns)
      continue;
    return build.Reshape(
        build.Like(gemm, {gemm.getLhs(), gemm.getRhs(), broadcast.getInput()}, gemm.getType()),
        DimsOf(op));
  }
  return nullptr;
}

Element ElementOf(mlir::Value tensor) {
  const DType dtype = ir::DTypeOf(tensor);
  if (dtype == kF16) return Element::kF16;
  if (dtype == kF32) return Element::kF32;
  return dtype == kF64 ? Element::kF64 : Element::kI64;
}

Gemm Describe(ir::GemmOp op) {
  return {.element = ElementOf(op),
          .batch = DimsOf(op)[0],
          .m = DimsOf(op)[1],
          .n = DimsOf(op)[2],
          .k = static_cast<int64_t>(op.getDepth()),
          .lhs = DescribeOperand(op.getLhs(), op.getLhsLayout()),
          .rhs = DescribeOperand(op.getRhs(), op.getRhsLayout()),
          .has_bias = op.getBias() != nullptr};
}

Convolution Describe(ir::LibraryConvolutionOp op) {
  return {static_cast<Direction>(op.getDirection()),
          ElementOf(op),
          op.getInput(),
          op.getFilter(),
          op.getOutput(),
          op.getPadding(),
          op.getStrides(),
          op.getDilations(),
          static_cast<int64_t>(op.getGroups())};
}

}  // namespace sluice::cuda
