#pragma once

#include <map>
#include <vector>

#include "compiler/codegen/reads.h"
#include "compiler/cpu/target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

namespace sluice::cpu {

using codegen::Guards;
using codegen::Index;
using codegen::Position;

// Builds the function of a kernel (see `KernelFunction`) from loops, symbolic indices and memory
// accesses, so that a generator reads as the loop nest that it emits.
//
// A value is a scalar, or a vector if its index has lanes; vectors have whatever width is needed,
// so tails need no masks. Whatever depends only on indices is emitted once, outside the loops that
// it does not depend on. That is safe because an index never leaves the range that it declares.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
 public:
  using Values = llvm::SmallVector<mlir::Value>;
  using Body = llvm::function_ref<void(const Index&)>;
  using CarryingBody = llvm::function_ref<Values(const Index&, const Values&)>;

  KernelBuilder(mlir::ModuleOp module, const Target& target, unsigned buffers);

  const Target& target() const { return target_; }
  codegen::IndexContext& indices() { return indices_; }

  mlir::Value Buffer(unsigned position) const { return buffers_[position]; }
  // A number that is passed at run time, so that kernels which differ only in it share their code.
  Index Parameter(int64_t value);
  const std::vector<int64_t>& parameters() const { return parameters_; }
  // Stack space, aligned for vectors.
  mlir::Value Scratch(DType dtype, int64_t count);

  // Loops over the tasks of this call, which are some of [0, tasks).
  void ForTasks(int64_t tasks, Body body);
  // Loops over those of them that are in [first, first + count), numbering these from zero.
  void ForTasks(int64_t first, int64_t count, Body body);
  // Loops over [first, last), a part of [0, extent).
  void For(const Index& first, const Index& last, int64_t extent, Body body);
  Values For(const Index& first, const Index& last, int64_t extent, const Values& initial,
             CarryingBody body);
  void For(int64_t extent, Body body);
  Values For(int64_t extent, const Values& initial, CarryingBody body);
  // A nest of loops, the last innermost.
  Values ForEach(llvm::ArrayRef<int64_t> extents, const Values& initial,
                 llvm::function_ref<Values(const Position&, const Values&)> body);
  void ForEach(llvm::ArrayRef<int64_t> extents, llvm::function_ref<void(const Position&)> body);
  void If(mlir::Value condition, llvm::function_ref<void()> then,
          llvm::function_ref<void()> otherwise = nullptr);
  // Repeats `body` until it returns a false condition, along with the next values.
  void DoWhile(const Values& initial,
               llvm::function_ref<std::pair<mlir::Value, Values>(const Values&)> body);

  // An index for an i64 that is known to lie in [low, high] here, inside the current loop or
  // branch.
  Index Bind(mlir::Value value, int64_t low, int64_t high);
  mlir::Value Evaluate(const Index& index);
  Index Min(const Index& a, const Index& b);
  Index Max(const Index& a, const Index& b);
  // For a divisor that is not constant. Neither may be negative.
  Index Divide(const Index& a, const Index& b);
  Index Multiply(const Index& a, const Index& b);
  mlir::Value Less(const Index& a, const Index& b);
  // Whether all hold; there must be at least one.
  mlir::Value Hold(const Guards& guards);

  // What `emit` gives, which must depend on nothing but `key`; hoisted, and shared by `tag` and
  // `key`.
  mlir::Value Pure(const void* tag, const Position& key, llvm::function_ref<mlir::Value()> emit);

  // The address of element `offset`, which has no lanes.
  mlir::Value Address(mlir::Value buffer, DType dtype, const Index& offset);

  // Calls a function of the C library.
  mlir::Value Call(const std::string& name, mlir::Type result, mlir::ValueRange arguments);

  // The type of `lanes` elements in registers.
  mlir::Type TypeOf(DType dtype, int lanes = 1);
  mlir::Value Constant(const Tensor& scalar, int lanes = 1);
  // Repeats a scalar. A vector is returned as it is.
  mlir::Value Splat(mlir::Value value, int lanes);
  static int LanesOf(mlir::Value value);

 private:
  mlir::Value Argument(size_t slot, mlir::Type type);
  void InScope(mlir::Block* block, llvm::function_ref<void()> body);
  mlir::Value AtDepth(size_t depth, llvm::function_ref<mlir::Value()> emit);
  size_t DepthOf(const Index& index) const;
  // The terms that vary in the index's innermost scope, and the rest.
  std::pair<Index, Index> SplitByDepth(const Index& index) const;
  mlir::Value EvaluateTerm(const codegen::Term& term);

  const Target& target_;
  codegen::IndexContext indices_;
  mlir::func::FuncOp function_;
  Values buffers_;
  std::vector<int64_t> parameters_;

  std::vector<mlir::Block*> scopes_;  // The open blocks, outermost first.
  struct Binding {
    mlir::Value value;
    size_t depth;
  };
  llvm::DenseMap<const codegen::Term*, Binding> bindings_;
  std::map<std::pair<const void*, Position>, mlir::Value> pure_values_;
};

inline constexpr const char* kKernelName = "kernel";

}  // namespace sluice::cpu
