#include "compiler/dialect/dialect.h"

#include "compiler/dialect/dialect.cc.inc"
#define GET_OP_CLASSES
#include "compiler/dialect/ops.cc.inc"

namespace sluice::ir {

namespace {

template <typename Op>
Traits DeclaredTraits() {
  if constexpr (Op::template hasTrait<Primitive>()) {
    const OpDef* primitive = FindOp(Op::getOperationName().split('.').second);
    return primitive != nullptr ? primitive->traits : Traits();
  } else {
    return Op::kTraits;
  }
}

}  // namespace

void SluiceDialect::initialize() {
  const auto add = [&]<typename... Ops>() {
    addOperations<Ops...>();
    traits = {{mlir::TypeID::get<Ops>(), DeclaredTraits<Ops>()}...};
  };
  add.operator()<
#define GET_OP_LIST
#include "compiler/dialect/ops.cc.inc"
      >();
}

mlir::Operation* SluiceDialect::materializeConstant(mlir::OpBuilder& builder, mlir::Attribute value,
                                                    mlir::Type type, mlir::Location loc) {
  return ConstantOp::create(builder, loc, type, mlir::cast<mlir::ElementsAttr>(value));
}

mlir::OpFoldResult ConstantOp::fold(FoldAdaptor adaptor) { return getValue(); }

std::optional<Combine> CombinerOf(mlir::Attribute name) {
  const auto text = mlir::dyn_cast<mlir::StringAttr>(name);
  const auto* found =
      llvm::find(primitive::kCombiners, std::string_view(text ? text.strref() : ""));
  if (found == primitive::kCombiners.end()) return std::nullopt;
  return static_cast<Combine>(found - primitive::kCombiners.begin());
}

const OpDef* PrimitiveOf(mlir::Operation* op) {
  auto math = mlir::dyn_cast<MathOp>(op);
  return FindOp(math ? math.getFunction() : op->getName().stripDialect());
}

Traits TraitsOf(mlir::Operation* op) {
  if (mlir::isa<MathOp>(op)) return PrimitiveOf(op)->traits;
  const auto* dialect = mlir::dyn_cast_if_present<SluiceDialect>(op->getDialect());
  return dialect != nullptr ? dialect->traits.lookup(op->getName().getTypeID()) : Traits();
}

DType DTypeOf(mlir::Value tensor) {
  const mlir::Type type = TypeOf(tensor).getElementType();
  if (type.isInteger(1)) return kBool;
  auto real = mlir::dyn_cast<mlir::FloatType>(type);
  const char sign = type.isUnsignedInteger() ? 'u' : 'i';
  const DTypeFacts facts = {"", real ? 'f' : sign,
                            static_cast<int>(type.getIntOrFloatBitWidth() / 8),
                            real ? static_cast<int>(real.getFPMantissaWidth()) : 0};
  return FindDType([&](DType dtype) {
           return FactsOf(dtype).kind == facts.kind && SizeOf(dtype) == facts.bytes &&
                  SignificandBits(dtype) == facts.significand_bits;
         })
      .value_or(DType::kUnknown);
}

mlir::Type ElementType(mlir::MLIRContext* context, DType dtype) {
  if (dtype == kF16) return mlir::Float16Type::get(context);
  if (dtype == kBF16) return mlir::BFloat16Type::get(context);
  if (dtype == kF32) return mlir::Float32Type::get(context);
  if (dtype == kF64) return mlir::Float64Type::get(context);
  if (IsFloat(dtype)) Fail("internal", "the dialect has no type for %s", ToString(dtype));
  return mlir::IntegerType::get(
      context, dtype == kBool ? 1 : 8 * SizeOf(dtype),
      IsUnsignedInteger(dtype) ? mlir::IntegerType::Unsigned : mlir::IntegerType::Signless);
}

mlir::Value OverwrittenBy(mlir::func::FuncOp function, unsigned result) {
  const auto argument =
      function.getResultAttrOfType<mlir::IntegerAttr>(result, kOverwritesAttribute);
  return argument ? function.getArgument(argument.getInt()) : nullptr;
}

std::vector<mlir::Block*> BlocksOf(mlir::func::FuncOp function) {
  std::vector<mlir::Block*> blocks;
  function->walk([&](mlir::Block* block) {
    if (!mlir::isa<FusionOp>(block->getParentOp())) blocks.push_back(block);
  });
  return blocks;
}

void EraseDeadOps(mlir::func::FuncOp function) {
  for (mlir::Block* block : BlocksOf(function)) {
    for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(*block))) {
      if (mlir::isOpTriviallyDead(&op)) op.erase();
    }
  }
}

Size CountOperations(FusionOp fusion) {
  Size operations = TotalSize(ResultOf(fusion));
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    if (IsElementwise(&op) || IsReduction(&op)) operations += TotalSize(op.getOperand(0));
  }
  return operations;
}

mlir::Operation* HeroOf(FusionOp fusion) {
  for (mlir::Operation& op : llvm::reverse(*fusion.getBody())) {
    if (IsContraction(&op) || IsSequential(&op)) return &op;
  }
  return WithoutReshapes(ResultOf(fusion)).getDefiningOp<ConcatOp>();
}

}  // namespace sluice::ir
