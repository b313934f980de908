#pragma once

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/element_emitter.h"

namespace sluice::codegen {

// Stores the result's elements [outer, :, inner].
inline void EmitRunningTotals(ElementEmitter& elements, ir::CumulativeOp op, const Index& outer,
                              const Index& inner) {
  using Values = KernelBuilder::Values;
  KernelBuilder& k = elements.builder();
  const DType dtype = ir::DTypeOf(op);
  const DType wide = RunningTotalType(op.getCombiner(), dtype);
  const Sizes dims = ir::SizesOf(op);
  const auto element = [&](const Index& i) {
    return k.Splat(Convert(k, elements.Emit(op.getInput(), {outer, i, inner}), dtype, wide),
                   inner.lanes());
  };
  const auto record = [&](const Index& i, mlir::Value total) {
    elements.StoreResult((((outer * dims[1]) + i) * dims[2]) + inner,
                         Convert(k, total, wide, dtype));
    return Values{total};
  };
  k.For(1, dims[1], dims[1], record(0, element(0)), [&](const Index& i, const Values& total) {
    return record(i, Combined(k, op.getCombiner(), wide, total[0], element(i)));
  });
}

}  // namespace sluice::codegen
