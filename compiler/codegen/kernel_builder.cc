#include "compiler/codegen/kernel_builder.h"

#include <bit>
#include <numeric>

#include "core/elements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;
namespace scf = mlir::scf;
namespace llvm_ir = mlir::LLVM;

// Tags for `Pure`; only their addresses matter.
constexpr char kIndexTag = 0;
constexpr char kGuardsTag = 0;

mlir::Value IndexVector(KernelBuilder& k, Size size, int lanes) {
  return size.is_constant() ? k.Constant(size.example(), lanes) : k.Splat(k.Evaluate(size), lanes);
}

// A bound of both. Where it is not known which is the looser, a guard decides. One on their signs
// is best, as that seldom differs between runs.
Size LowOfBoth(Size a, Size b) {
  const bool are_ordered = AlwaysLess(a - 1, b) || AlwaysLess(b - 1, a);
  return !are_ordered && a >= 0 && b >= 0 ? Size() : std::min(a, b);
}
Size HighOfBoth(Size a, Size b) {
  const bool has_natural = AlwaysLess(-1, a) || AlwaysLess(-1, b);
  return has_natural ? Larger(a, b) : std::max(a, b);
}

}  // namespace

KernelBuilder::KernelBuilder(mlir::ModuleOp module, mlir::TypeRange arguments)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()) {
  setInsertionPointToEnd(module.getBody());
  function_ = mlir::func::FuncOp::create(*this, kKernelName, getFunctionType(arguments, {}));
  scopes_ = {function_.addEntryBlock()};
  setInsertionPointToEnd(scopes_[0]);
  setInsertionPoint(mlir::func::ReturnOp::create(*this));
}

KernelBuilder::Values KernelBuilder::For(const Index& first, const Index& last, Size extent,
                                         const Values& initial, CarryingBody body) {
  if (first.is_constant() && last.is_constant() && last.constant() - first.constant() <= 1) {
    return last.constant() > first.constant() ? body(first, initial) : initial;
  }
  auto loop =
      scf::ForOp::create(*this, Evaluate(first), Evaluate(last), Evaluate(1), initial,
                         [](mlir::OpBuilder&, mlir::Location, mlir::Value, mlir::ValueRange) {});
  InScope(loop.getBody(), [&] {
    const Index index =
        Bind(loop.getInductionVar(), AlwaysLess(0, first.low()) ? first.low() : Size(), extent - 1);
    scf::YieldOp::create(*this, body(index, Values(loop.getRegionIterArgs())));
  });
  return loop.getResults();
}

void KernelBuilder::For(const Index& first, const Index& last, Size extent, Body body) {
  For(first, last, extent, {}, [&](const Index& index, const Values&) {
    body(index);
    return Values();
  });
}

void KernelBuilder::For(Size extent, Body body) { For(0, extent, extent, body); }

KernelBuilder::Values KernelBuilder::For(Size extent, const Values& initial, CarryingBody body) {
  return For(0, extent, extent, initial, body);
}

KernelBuilder::Values KernelBuilder::ForEach(
    const Sizes& extents, const Values& initial,
    llvm::function_ref<Values(const Position&, const Values&)> body) {
  if (extents.empty()) return body({}, initial);
  return ForEach(Sizes(extents.begin(), extents.end() - 1), initial,
                 [&](const Position& outer, const Values& outer_values) {
                   return For(extents.back(), outer_values,
                              [&](const Index& index, const Values& values) {
                                Position position = outer;
                                position.push_back(index);
                                return body(position, values);
                              });
                 });
}

void KernelBuilder::ForEach(const Sizes& extents, llvm::function_ref<void(const Position&)> body) {
  ForEach(extents, {}, [&](const Position& position, const Values&) {
    body(position);
    return Values();
  });
}

void KernelBuilder::If(mlir::Value condition, llvm::function_ref<void()> then,
                       llvm::function_ref<void()> otherwise) {
  auto branch =
      scf::IfOp::create(*this, condition, /*withElseRegion=*/static_cast<bool>(otherwise));
  InScope(branch.thenBlock(), then);
  if (otherwise) InScope(branch.elseBlock(), otherwise);
}

KernelBuilder::Values KernelBuilder::ReplaceIf(mlir::Value condition, const Values& otherwise,
                                               llvm::function_ref<Values()> then) {
  auto branch = scf::IfOp::create(*this, mlir::ValueRange(otherwise).getTypes(), condition,
                                  /*withElseRegion=*/true);
  InScope(branch.thenBlock(), [&] { scf::YieldOp::create(*this, then()); });
  InScope(branch.elseBlock(), [&] { scf::YieldOp::create(*this, otherwise); });
  return branch.getResults();
}

KernelBuilder::Values KernelBuilder::DoWhile(
    const Values& initial, llvm::function_ref<std::pair<mlir::Value, Values>(const Values&)> body) {
  const auto pass_on = [](mlir::OpBuilder& builder, mlir::Location location,
                          mlir::ValueRange values) {
    scf::YieldOp::create(builder, location, values);
  };
  auto loop =
      scf::WhileOp::create(*this, mlir::ValueRange(initial).getTypes(), initial, nullptr, pass_on);
  InScope(loop.getBeforeBody(), [&] {
    const auto [again, next] = body(Values(loop.getBeforeArguments()));
    scf::ConditionOp::create(*this, again, next);
  });
  return loop.getResults();
}

Index KernelBuilder::Bind(mlir::Value value, Size low, Size high) {
  Index variable = indices_.Variable(low, high, LanesOf(value));
  bindings_[variable.AsTerm()] = {value, scopes_.size() - 1};
  return variable;
}

Index KernelBuilder::BindAtTop(llvm::function_ref<mlir::Value()> emit, Size low, Size high) {
  Index variable = indices_.Variable(low, high);
  bindings_[variable.AsTerm()] = {AtTop(emit), 0};
  return variable;
}

mlir::Value KernelBuilder::Evaluate(const Index& index) {
  return Pure(&kIndexTag, {index}, [&]() -> mlir::Value {
    if (index.is_constant()) return Constant(index.constant().example());
    if (index.parts().empty()) return EvaluateSize(index.constant());
    if (const Term* term = index.AsTerm()) return EvaluateTerm(*term);
    const auto operand = [&](const Index& part) { return Splat(Evaluate(part), index.lanes()); };
    const auto [term, coefficient] = index.parts().back();
    if (index == Index(term, coefficient)) {
      return arith::MulIOp::create(*this, operand(Index(term)), operand(coefficient));
    }
    const auto [inner, outer] = SplitByDepth(index);
    const Index last = outer == 0 ? Index(term, coefficient) : inner;
    return arith::AddIOp::create(*this, operand(index - last), operand(last));
  });
}

mlir::Value KernelBuilder::EvaluateTerm(const Term& term) {
  if (term.kind == Term::kVariable) return bindings_.at(&term).value;
  if (term.kind == Term::kLane) {
    std::vector<int64_t> lanes(term.lanes);
    std::iota(lanes.begin(), lanes.end(), 0);
    return arith::ConstantOp::create(*this, getI64VectorAttr(lanes));
  }
  const mlir::Value dividend = Evaluate(term.dividend);
  return EvaluateDivision(term, dividend, IndexVector(*this, term.divisor, term.lanes));
}

mlir::Value KernelBuilder::EvaluateDivision(const Term& term, mlir::Value dividend,
                                            mlir::Value divisor) {
  if (term.kind == Term::kQuotient) return arith::DivUIOp::create(*this, dividend, divisor);
  return arith::RemUIOp::create(*this, dividend, divisor);
}

Index KernelBuilder::Min(const Index& a, const Index& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.constant(), b.constant());
  return Bind(arith::MinSIOp::create(*this, Evaluate(a), Evaluate(b)), LowOfBoth(a.low(), b.low()),
              AlwaysLess(a.high(), b.high()) ? a.high() : b.high());
}

Index KernelBuilder::Max(const Index& a, const Index& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.constant(), b.constant());
  return Bind(arith::MaxSIOp::create(*this, Evaluate(a), Evaluate(b)),
              AlwaysLess(b.low(), a.low()) ? a.low() : b.low(), HighOfBoth(a.high(), b.high()));
}

Index KernelBuilder::Divide(const Index& a, const Index& b) {
  return Bind(arith::DivUIOp::create(*this, Evaluate(a), Evaluate(b)), 0, a.high());
}

Index KernelBuilder::Multiply(const Index& a, const Index& b) {
  return Bind(arith::MulIOp::create(*this, Evaluate(a), Evaluate(b)), 0, a.high() * b.high());
}

mlir::Value KernelBuilder::Less(const Index& a, const Index& b) {
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, Evaluate(a), Evaluate(b));
}

mlir::Value KernelBuilder::Hold(const Guards& guards) {
  Position key;
  for (const auto& [index, extent] : guards) key.insert(key.end(), {index, extent});
  return Pure(&kGuardsTag, key, [&]() -> mlir::Value {
    const auto& [index, extent] = guards.back();
    if (guards.size() == 1) {  // As an unsigned number, a negative index is too large.
      return arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, Evaluate(index),
                                   IndexVector(*this, extent, index.lanes()));
    }
    const mlir::Value others = Hold({guards.begin(), guards.end() - 1});
    const mlir::Value last = Hold({guards.back()});
    return arith::AndIOp::create(*this, Splat(others, LanesOf(last)), Splat(last, LanesOf(others)));
  });
}

mlir::Value KernelBuilder::MaskOf(const Index& index) {
  const Term* lane = index.partial_lane();
  if (lane == nullptr) return nullptr;
  return Pure(lane, {}, [&] {
    // In 32 bits it is a mask for floats as it stands.
    const auto narrow = [&](const Index& each) {
      return Splat(arith::TruncIOp::create(*this, TypeOf(kI32, each.lanes()), Evaluate(each)),
                   lane->lanes);
    };
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::sle, narrow(Index(lane)),
                                 narrow(lane->high));
  });
}

mlir::Value KernelBuilder::Pure(const void* tag, const Position& key,
                                llvm::function_ref<mlir::Value()> emit) {
  mlir::Value& value = pure_values_[{tag, key}];
  if (value) return value;
  size_t depth = 0;
  for (const Index& index : key) depth = std::max(depth, DepthOf(index));
  return value = AtDepth(depth, emit);
}

mlir::Value KernelBuilder::Address(mlir::Value buffer, DType dtype, const Index& offset) {
  if (offset == 0) return buffer;
  return Pure(buffer.getAsOpaquePointer(), {offset, SizeOf(dtype)}, [&]() -> mlir::Value {
    // One step for each loop, and the constant last, where it fits in the instruction that loads.
    const Index step =
        !Same(offset.constant(), 0) ? Index(offset.constant()) : SplitByDepth(offset).first;
    const mlir::Type element = dtype == kBool ? getI8Type() : TypeOf(dtype);
    return llvm_ir::GEPOp::create(*this, buffer.getType(), element,
                                  Address(buffer, dtype, offset - step),
                                  mlir::ValueRange{Evaluate(step)});
  });
}

mlir::Value KernelBuilder::Call(const std::string& name, mlir::Type result,
                                mlir::ValueRange arguments) {
  if (function_->getParentOfType<mlir::ModuleOp>().lookupSymbol(name) == nullptr) {
    const InsertionGuard guard(*this);
    setInsertionPoint(function_);
    mlir::func::FuncOp::create(*this, name, getFunctionType(arguments.getTypes(), result))
        .setPrivate();
  }
  return mlir::func::CallOp::create(*this, name, mlir::TypeRange(result), arguments).getResult(0);
}

// As `BFloat16` does it.
mlir::Value KernelBuilder::RoundToBFloat16(mlir::Value x) {
  const int lanes = LanesOf(x);
  const auto number = [&](uint32_t value) { return Constant(value, lanes); };
  const mlir::Value bits = arith::BitcastOp::create(*this, TypeOf(kU32, lanes), x);
  const mlir::Value is_odd =
      arith::AndIOp::create(*this, arith::ShRUIOp::create(*this, bits, number(16)), number(1));
  const mlir::Value rounded = arith::SelectOp::create(
      *this, arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, x, x),
      arith::OrIOp::create(*this, bits, number(0x40'0000)),
      arith::AddIOp::create(*this, arith::AddIOp::create(*this, bits, number(0x7fff)), is_odd));
  return arith::TruncIOp::create(*this, TypeOf(kBF16, lanes),
                                 arith::ShRUIOp::create(*this, rounded, number(16)));
}

mlir::Type KernelBuilder::TypeOf(DType dtype, int lanes) {
  const mlir::Type element = IsInteger(dtype) || dtype == kBF16
                                 ? getIntegerType(8 * SizeOf(dtype))
                                 : ir::ElementType(getContext(), dtype);
  return lanes == 1 ? element : mlir::VectorType::get({lanes}, element);
}

mlir::Value KernelBuilder::Constant(const Tensor& scalar, int lanes) {
  const DType dtype = scalar.dtype();
  mlir::TypedAttr value;
  if (dtype == kBF16) {
    value = getIntegerAttr(TypeOf(dtype), std::bit_cast<int16_t>(scalar.item<BFloat16>()));
  } else if (IsFloat(dtype)) {
    value = getFloatAttr(TypeOf(dtype), Elements<double>(scalar)[0]);
  } else {
    const unsigned bits = TypeOf(dtype).getIntOrFloatBitWidth();
    value =
        getIntegerAttr(TypeOf(dtype), llvm::APInt(64, Elements<uint64_t>(scalar)[0]).trunc(bits));
  }
  if (lanes > 1)
    value = mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(TypeOf(dtype, lanes)), value);
  return Pure(value.getAsOpaquePointer(), {},
              [&] { return arith::ConstantOp::create(*this, value); });
}

mlir::Value KernelBuilder::Splat(mlir::Value value, int lanes) {
  if (LanesOf(value) >= lanes) return value;
  // Straight after the scalar, so that it is outside every loop that the scalar is outside.
  const InsertionGuard guard(*this);
  setInsertionPointAfterValue(value);
  return mlir::vector::BroadcastOp::create(*this, mlir::VectorType::get({lanes}, value.getType()),
                                           value);
}

int KernelBuilder::LanesOf(mlir::Value value) {
  const auto vector = mlir::dyn_cast<mlir::VectorType>(value.getType());
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

void KernelBuilder::InScope(mlir::Block* block, llvm::function_ref<void()> body) {
  const InsertionGuard guard(*this);
  setInsertionPointToStart(block);
  scopes_.push_back(block);
  body();
  scopes_.pop_back();
}

mlir::Value KernelBuilder::AtDepth(size_t depth, llvm::function_ref<mlir::Value()> emit) {
  if (depth + 1 == scopes_.size()) return emit();
  const InsertionGuard guard(*this);
  const std::vector<mlir::Block*> open = scopes_;
  setInsertionPoint(open[depth + 1]->getParentOp());
  scopes_.resize(depth + 1);
  const mlir::Value value = emit();
  scopes_ = open;
  return value;
}

size_t KernelBuilder::DepthOf(const Index& index) const {
  size_t depth = 0;
  for (const auto& [term, coefficient] : index.parts()) {
    depth = std::max(
        depth, term->kind == Term::kVariable ? bindings_.at(term).depth : DepthOf(term->dividend));
  }
  return depth;
}

std::pair<Index, Index> KernelBuilder::SplitByDepth(const Index& index) const {
  const size_t depth = DepthOf(index);
  Index inner;
  for (const auto& [term, coefficient] : index.parts()) {
    if (DepthOf(Index(term)) == depth) inner = inner + Index(term, coefficient);
  }
  return {inner, index - inner};
}

}  // namespace sluice::codegen
