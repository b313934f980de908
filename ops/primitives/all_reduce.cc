#include "ops/primitives/all_reduce.h"

#include "core/collectives/collectives.h"
#include "ops/primitives/rules.h"

namespace sluice::primitive {
namespace {

constexpr Attr<std::string> kLabelAttr("label");

const OpDef& kAllReduce = RegisterOp({
    .name = "all_reduce",
    .attributes = {kLabelAttr},
    .traits = {Kind::kOpaque},
    .infer =
        [](const Inference& op) {
          Expect(op[0].dtype == kF32 || op[0].dtype == kF64 || op[0].dtype == kI64,
                 "f32, f64 or i64");
          return op[0];
        },
    .evaluate =
        [](const Evaluation& op) {
          Tensor sum = Tensor::Uninitialized(op[0].dtype(), op[0].dims());
          collective::Sum(op.Get(kLabelAttr), sum.dtype(), sum.size(), op[0].bytes().data(),
                          sum.mutable_bytes().data());
          return sum;
        },
    // What is differentiated is the sum of all the replicas' results.
    .gradient =
        [](const Backward& op) { return AllReduce(op.gradient, op.Get(kLabelAttr) + "/gradient"); },
});

}  // namespace

Value AllReduce(Value x, const std::string& label) {
  return Apply(kAllReduce, {x}, {{kLabelAttr, label}});
}

const OpDef& AllReduceOp() { return kAllReduce; }

}  // namespace sluice::primitive
