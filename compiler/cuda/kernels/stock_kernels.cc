#include "compiler/cuda/kernels/stock_kernels.h"

#include <bit>
#include <numeric>

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/memory.h"
#include "executor/cuda/fallback.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sluice::cuda {
namespace {

namespace arith = mlir::arith;

constexpr int64_t kThreads = 256;

// An i64 in a register. Unlike indices, two of these can be multiplied.
struct Number {
  template <typename Op>
  Number Apply(Number other) const {
    return {k, Op::create(*k, value, other.value)};
  }
  Number operator+(Number other) const { return Apply<arith::AddIOp>(other); }
  Number operator-(Number other) const { return Apply<arith::SubIOp>(other); }
  Number operator*(Number other) const { return Apply<arith::MulIOp>(other); }
  Number operator/(Number other) const { return Apply<arith::DivUIOp>(other); }
  Number operator%(Number other) const { return Apply<arith::RemUIOp>(other); }
  // A negative number is not.
  mlir::Value IsBelow(Number limit) const { return IsLess(*k, kU64, value, limit.value); }
  // Takes off its last digit, which is of this base.
  Number Pop(Number base) { return std::exchange(*this, *this / base) % base; }
  Index AsIndex() const { return k->Bind(value, 0, kMaxElements); }

  KernelBuilder* k;
  mlir::Value value;
};

DType DTypeOf(Element element) {
  constexpr std::array kDTypes = {kF16, kBF16, kF32, kF64, kI64};
  return kDTypes.at(static_cast<size_t>(element));
}

// A thread adds all the products of its element in order, so it does that in f64.
template <typename Parameters>
class FallbackBuilder {
 public:
  // The places of a term's two factors, and whether there is such a term.
  struct Term {
    Number first;
    Number second;
    mlir::Value exists;
  };

  FallbackBuilder(mlir::MLIRContext* context, Element element)
      : k_(kernel_, context, 4, /*in_place=*/false, kFields), dtype_(DTypeOf(element)) {}

  // Each field has its own position, to give to `operator()`.
  static constexpr Parameters Positions() {
    std::array<int64_t, kFields> positions = {};
    std::iota(positions.begin(), positions.end(), 0);
    return std::bit_cast<Parameters>(positions);
  }
  Number operator()(int64_t position) { return {&k_, k_.Number(position)}; }
  KernelBuilder& k() { return k_; }

  // `bias` may give the place of an element to add.
  Kernel Emit(Number terms, llvm::function_ref<Term(Number element, Number term)> locate,
              llvm::function_ref<Number(Number)> bias = nullptr) && {
    k_.ForAnyGrid(kThreads, [&](mlir::Value thread) {
      const Number element = {&k_, thread};
      k_.If(element.IsBelow((*this)(Positions().count)), [&] {
        const auto add = [&](const Index& i, const Values& sum) {
          const Term term = locate(element, {&k_, k_.Evaluate(i)});
          return k_.ReplaceIf(term.exists, sum, [&] {
            return Values{MultiplyAdd(k_, kF64, Read(0, term.first), Read(1, term.second), sum[0])};
          });
        };
        const mlir::Value start = bias ? Read(2, bias(element)) : k_.Constant(0.0);
        const mlir::Value sum = k_.For(0, terms.AsIndex(), kMaxElements, {start}, add)[0];
        Store(k_, k_.Buffer(3), dtype_, element.AsIndex(), Convert(k_, sum, kF64, dtype_));
      });
    });
    return std::move(kernel_);
  }

 private:
  static constexpr unsigned kFields = sizeof(Parameters) / sizeof(int64_t);

  mlir::Value Read(unsigned buffer, Number place) {
    return Convert(k_, Load(k_, k_.Buffer(buffer), dtype_, place.AsIndex()), dtype_, kF64);
  }

  Kernel kernel_;
  KernelBuilder k_;
  DType dtype_;
};

}  // namespace

Kernel EmitCopier(mlir::MLIRContext* context) {
  Kernel kernel;
  KernelBuilder k(kernel, context, 1, /*in_place=*/false);
  constexpr int64_t kTeam = Transfer::kBlocks * kThreads;
  k.ForAnyGrid(kThreads, [&](mlir::Value number) {
    const Index thread = k.Bind(number, 0, INT32_MAX);
    const auto field = [&](size_t offset) {
      return Load(k, k.Buffer(0), kI64, ((thread / kTeam * sizeof(Transfer)) + offset) / 8);
    };
    const auto address = [&](size_t offset) {
      return mlir::LLVM::IntToPtrOp::create(k, k.Buffer(0).getType(), field(offset));
    };
    const mlir::Value to = address(offsetof(Transfer, to));
    const mlir::Value from = address(offsetof(Transfer, from));
    const Index vectors = k.Bind(field(offsetof(Transfer, vectors)), 0, INT32_MAX);
    const Index steps = (vectors + (kTeam - 1) - (thread % kTeam)) / kTeam;
    k.For(0, steps, INT32_MAX, [&](const Index& step) {
      const Index place = (((step * kTeam) + (thread % kTeam)) * 4) + k.indices().Lane(4);
      Store(k, to, kI32, place, Load(k, from, kI32, place));
    });
  });
  return kernel;
}

Kernel EmitFallback(mlir::MLIRContext* context, const Gemm& gemm) {
  using Builder = FallbackBuilder<GemmParameters>;
  static constexpr GemmParameters kAt = Builder::Positions();
  Builder get(context, gemm.element);
  const auto locate = [&](Number element, Number term) -> Builder::Term {
    const Number column = element.Pop(get(kAt.n));
    const Number row = element.Pop(get(kAt.m));
    const auto place = [&](const std::array<int64_t, 3>& strides, Number i, Number j) {
      return (element * get(strides[0])) + (i * get(strides[1])) + (j * get(strides[2]));
    };
    return {place(kAt.lhs_strides, row, term), place(kAt.rhs_strides, term, column),
            get.k().Constant(true)};
  };
  const auto bias = [&](Number element) { return element % get(kAt.n); };
  const Number terms = get(kAt.k);
  return gemm.has_bias ? std::move(get).Emit(terms, locate, bias)
                       : std::move(get).Emit(terms, locate);
}

Kernel EmitFallback(mlir::MLIRContext* context, const Convolution& convolution) {
  using Builder = FallbackBuilder<ConvolutionParameters>;
  using enum Convolution::Direction;
  static constexpr ConvolutionParameters kAt = Builder::Positions();
  const Convolution::Direction direction = convolution.direction;
  Builder get(context, convolution.element);
  KernelBuilder& k = get.k();
  const Number inputs = get(kAt.inputs);
  const Number outputs = get(kAt.outputs);
  const Number groups = get(kAt.groups);
  Number terms = std::array{inputs, outputs, get(kAt.batch)}[static_cast<size_t>(direction)];
  for (const auto& axis : kAt.axes)
    terms = terms * get(direction == kFilterGradient ? axis.output : axis.window);

  // Each index of the sum is a digit of the element's number, or else of the term's.
  const auto locate = [&](Number element, Number term) -> Builder::Term {
    const bool finds_filter = direction == kFilterGradient;
    const Number input = (direction == kForward ? term : element).Pop(inputs);
    Number output = finds_filter ? input : (direction == kForward ? element : term).Pop(outputs);
    Number group = finds_filter ? input : element.Pop(groups);
    // Within one image and one filter: a place, and the size, of each of the three tensors.
    const Number zero = {&k, k.Evaluate(0)};
    const Number one = {&k, k.Evaluate(1)};
    std::array places = {zero, zero, zero};
    std::array sizes = {one, one, one};
    Number& taps = finds_filter ? element : term;
    Number& pixels = finds_filter ? term : element;
    mlir::Value exists = k.Constant(true);
    for (const auto& axis : llvm::reverse(kAt.axes)) {
      const Number tap = taps.Pop(get(axis.window));
      const Number shift = (tap * get(axis.dilation)) - get(axis.padding);
      const Number source = direction == kInputGradient ? element.Pop(get(axis.input)) : zero;
      const Number y = direction == kInputGradient ? (source - shift) / get(axis.stride)
                                                   : pixels.Pop(get(axis.output));
      const Number x = (y * get(axis.stride)) + shift;
      for (const mlir::Value holds : {x.IsBelow(get(axis.input)), y.IsBelow(get(axis.output))})
        exists = And(k, exists, holds);
      if (direction == kInputGradient)
        exists = And(k, exists, IsEqual(k, kI64, x.value, source.value));
      const std::array digits = {x, tap, y};
      const std::array bases = {axis.input, axis.window, axis.output};
      for (size_t i = 0; i < 3; ++i) {
        places[i] = places[i] + (digits[i] * sizes[i]);
        sizes[i] = sizes[i] * get(bases[i]);
      }
    }
    if (finds_filter) {
      output = element.Pop(outputs);
      group = element;
    }
    const Number image = pixels;
    const Number in_input =
        (((((image * sizes[0]) + places[0]) * groups) + group) * inputs) + input;
    const Number in_filter =
        (((((group * outputs) + output) * sizes[1]) + places[1]) * inputs) + input;
    const Number in_output =
        (((((image * sizes[2]) + places[2]) * groups) + group) * outputs) + output;
    return {direction == kInputGradient ? in_output : in_input,
            finds_filter ? in_output : in_filter, exists};
  };
  return std::move(get).Emit(terms, locate);
}

}  // namespace sluice::cuda
