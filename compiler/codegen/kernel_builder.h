#pragma once

#include <map>
#include <vector>

#include "compiler/codegen/reads.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

namespace sluice::codegen {

// Builds the function of a kernel from loops, symbolic indices and memory accesses, so that a
// generator reads as the loop nest that it emits. Each device adds how its kernels are called.
//
// A value is a scalar, or a vector if its index has lanes; vectors have whatever width is needed,
// so a tail needs a mask only if its length is open. Whatever depends only on indices is emitted
// once, outside the loops that it does not depend on. That is safe because an index never leaves
// the range that it declares.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
 public:
  using Values = llvm::SmallVector<mlir::Value>;
  using Body = llvm::function_ref<void(const Index&)>;
  using CarryingBody = llvm::function_ref<Values(const Index&, const Values&)>;

  virtual ~KernelBuilder() = default;

  IndexContext& indices() { return indices_; }

  mlir::Value Buffer(unsigned position) const { return buffers_[position]; }

  // Loops over [first, last), a part of [0, extent).
  void For(const Index& first, const Index& last, Size extent, Body body);
  Values For(const Index& first, const Index& last, Size extent, const Values& initial,
             CarryingBody body);
  void For(Size extent, Body body);
  Values For(Size extent, const Values& initial, CarryingBody body);
  // A nest of loops, the last innermost.
  Values ForEach(const Sizes& extents, const Values& initial,
                 llvm::function_ref<Values(const Position&, const Values&)> body);
  void ForEach(const Sizes& extents, llvm::function_ref<void(const Position&)> body);
  void If(mlir::Value condition, llvm::function_ref<void()> then,
          llvm::function_ref<void()> otherwise = nullptr);
  // What `then` gives if the condition holds, or else `otherwise`.
  Values ReplaceIf(mlir::Value condition, const Values& otherwise,
                   llvm::function_ref<Values()> then);
  // Repeats `body` until it returns a false condition, along with the next values. Gives the last.
  Values DoWhile(const Values& initial,
                 llvm::function_ref<std::pair<mlir::Value, Values>(const Values&)> body);

  // An index for an i64 that is known to lie in [low, high] here, inside the current loop or
  // branch.
  Index Bind(mlir::Value value, Size low, Size high);
  mlir::Value Evaluate(const Index& index);
  Index Min(const Index& a, const Index& b);
  Index Max(const Index& a, const Index& b);
  // For a divisor that is not constant. Neither may be negative.
  Index Divide(const Index& a, const Index& b);
  Index Multiply(const Index& a, const Index& b);
  mlir::Value Less(const Index& a, const Index& b);
  // Whether all hold; there must be at least one.
  mlir::Value Hold(const Guards& guards);

  // Which lanes of the index are in use, or null if all are.
  mlir::Value MaskOf(const Index& index);

  // What `emit` gives, which must depend on nothing but `key`; hoisted, and shared by `tag` and
  // `key`.
  mlir::Value Pure(const void* tag, const Position& key, llvm::function_ref<mlir::Value()> emit);

  // The address of element `offset`, which has no lanes.
  mlir::Value Address(mlir::Value buffer, DType dtype, const Index& offset);

  // What is known of the address of `lanes` elements from `offset` on.
  virtual unsigned AlignmentOf(DType dtype, const Index& offset, int lanes) const = 0;

  // A function of the device's maths library, by its name for doubles, on operands with equal
  // lanes.
  virtual mlir::Value CallMath(llvm::StringRef name, DType dtype, const Values& operands) = 0;

  // The bits of the bf16 that is nearest to each f32.
  virtual mlir::Value RoundToBFloat16(mlir::Value x);

  // The type of `lanes` elements in registers. A bf16 is held as its bits.
  mlir::Type TypeOf(DType dtype, int lanes = 1);
  mlir::Value Constant(const Tensor& scalar, int lanes = 1);
  // Repeats a scalar. A vector is returned as it is.
  mlir::Value Splat(mlir::Value value, int lanes);
  static int LanesOf(mlir::Value value);

 protected:
  KernelBuilder(mlir::ModuleOp module, mlir::TypeRange arguments);

  mlir::func::FuncOp function() const { return function_; }
  void AddBuffer(mlir::Value address) { buffers_.push_back(address); }
  // Emits at the top of the function, wherever the builder is now.
  mlir::Value AtTop(llvm::function_ref<mlir::Value()> emit) { return AtDepth(0, emit); }
  Index BindAtTop(llvm::function_ref<mlir::Value()> emit, Size low, Size high);
  mlir::Value Call(const std::string& name, mlir::Type result, mlir::ValueRange arguments);
  // An open size, at the top of the function. By default it is pinned.
  virtual mlir::Value EvaluateSize(Size size) { return Constant(int64_t{size}); }
  // Of a quotient or a remainder.
  virtual mlir::Value EvaluateDivision(const Term& term, mlir::Value dividend, mlir::Value divisor);

 private:
  void InScope(mlir::Block* block, llvm::function_ref<void()> body);
  mlir::Value AtDepth(size_t depth, llvm::function_ref<mlir::Value()> emit);
  size_t DepthOf(const Index& index) const;
  // The terms that vary in the index's innermost scope, and the rest.
  std::pair<Index, Index> SplitByDepth(const Index& index) const;
  mlir::Value EvaluateTerm(const Term& term);

  IndexContext indices_;
  mlir::func::FuncOp function_;
  Values buffers_;

  std::vector<mlir::Block*> scopes_;  // The open blocks, outermost first.
  struct Binding {
    mlir::Value value;
    size_t depth;
  };
  llvm::DenseMap<const Term*, Binding> bindings_;
  std::map<std::pair<const void*, Position>, mlir::Value> pure_values_;
};

inline constexpr const char* kKernelName = "kernel";

}  // namespace sluice::codegen
