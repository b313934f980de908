#include "ops/linalg/decompositions.h"

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/complex/complex.h"
#include "ops/strings/host_op.h"

namespace sluice::tensorflow {
namespace {

bool IsFull(const HostCall& op) { return op.attributes.GetOr("full_matrices", false); }

// The outputs that were not asked for are scalars of no meaning.
Tensors WithAllOutputs(Tensors results, size_t count) {
  results.resize(count, Tensor::Zeros(results[0].dtype(), {}));
  return results;
}

Tensors Lu(const HostCall& op) {
  Tensors results = linalg::Lu(op[0]);
  results[1] = results[1].Cast(op.attributes.GetOr("output_idx_type", kI32));
  return results;
}

Tensors Svd(const HostCall& op) {
  return WithAllOutputs(linalg::Svd(op[0], op.attributes.GetOr("compute_uv", true), IsFull(op)), 3);
}

Tensors SymmetricEigen(const HostCall& op) {
  return WithAllOutputs(linalg::SymmetricEigen(op[0], op.attributes.GetOr("compute_v", true)), 2);
}

Values ExpandEig(const Expansion& op) {
  RequireDType(op[0].type(), Accepts::kFloats, "the matrices");
  Values results = OnHost([](const HostCall& call) {
    Tensors pairs = linalg::GeneralEigen(call[0], call.attributes.GetOr("compute_v", true));
    pairs.resize(2, Tensor::Zeros(kF32, {2}));
    for (Tensor& each : pairs) each = each.Cast(kF32);
    return pairs;
  })(op);
  for (Value& result : results) result = Deinterleaved(result);
  return results;
}

// Only the fast form is regularised.
Tensors LeastSquares(const HostCall& op) {
  if (op[2].rank() != 0)
    Fail("shape-mismatch", "the regularisation must be a scalar, not %s", ToString(op[2].type()));
  const bool is_fast = op.attributes.GetOr("fast", true);
  return linalg::LeastSquares(op[0], op[1], is_fast ? op[2].item<double>() : 0);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Qr", "T -> q:T, r:T",
     OnHost([](const HostCall& op) { return linalg::Qr(op[0], IsFull(op)); })},
    {"Lu", "T -> lu:T, p:output_idx_type=i32", OnHost(Lu)},
    {"Svd", "T -> s:T, u:T, v:T", OnHost(Svd)},
    {"SelfAdjointEigV2", "T -> e:T, v:T", OnHost(SymmetricEigen)},
    {"Eig", "T -> e:Tout, v:Tout", ExpandEig},
    {"MatrixSolveLs", "T, T, f64 -> T", OnHost(LeastSquares)},
});

}  // namespace
}  // namespace sluice::tensorflow
