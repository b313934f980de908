#include "compiler/specialize/piece_runner.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/basic_ops.h"
#include "ops/complex/complex.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

// About as many elements as the reference evaluator gets through while a few kernels compile.
constexpr double kWorthCompiling = 4e6;
// A multiply-add costs it much less than an element of any other op.
constexpr double kElementsPerMultiplyAdd = 0.1;

double WorkOf(const Node& node) {
  if (node.op->role == Role::kLoop) return kWorthCompiling;
  if (node.inputs.empty() || node.types.empty() || node.op->name == "reshape") return 0;
  const auto elements = [](const Shape& shape) {
    return static_cast<double>(ElementCount(shape.sizes()));
  };
  const double result = elements(node.types[0].shape);
  const std::string& op = node.op->name;
  if (node.op->traits.kind != Kind::kContraction)
    return std::max(result, elements(node.inputs[0].shape()));
  // An adjoint has the products of its convolution.
  const bool finds_filter = op == "convolution_filter_gradient";
  const Dims weights = (finds_filter ? node.types[0].shape : node.inputs[1].shape()).sizes();
  const double sums =
      op.ends_with("gradient") ? elements(node.inputs[finds_filter ? 1 : 0].shape()) : result;
  const int64_t depth = Product(weights, op == "matmul" ? 1 : 0, weights.size() - 1);
  return sums * static_cast<double>(depth) * kElementsPerMultiplyAdd;
}

// `piece` lacks only its fetches, which are the distinct `values`.
void CompileAndRun(ReferenceEvaluator& known, const EagerHost& host,
                   const std::vector<Value>& values, Specialization piece) {
  std::unordered_set<ValueKey> seen;
  std::ranges::copy_if(values, std::back_inserter(piece.fetches),
                       [&](Value value) { return seen.insert(KeyOf(value)).second; });
  const std::vector<Tensor> results = host.run(piece, known.Evaluate(piece.feeds));
  for (size_t i = 0; i < results.size(); ++i) known.Remember(piece.fetches[i], AsPairs(results[i]));
}

}  // namespace

bool IsWorthCompiling(const Node& node) { return WorkOf(node) >= kWorthCompiling; }

std::vector<Tensor> RunPiece(PrimitiveStore& store, ReferenceEvaluator& known,
                             const EagerHost& host, const std::vector<Value>& values,
                             const std::function<std::vector<Value>()>& wanted_later) {
  if (std::ranges::count(values, kC64, &Value::dtype) > 0)
    Fail("unsupported-dtype", "complex numbers cannot be used here");
  const std::vector<const Node*> effects = store.TakeEffects();
  const auto is_known = [&](Value value) { return known.IsKnown(value); };
  if (effects.empty() && std::ranges::all_of(values, is_known)) return known.Evaluate(values);
  // A branch or a loop with effects must not run again for another of its outputs.
  std::vector<Value> roots = values;
  std::erase_if(roots, [](Value value) { return value.dtype() == kString; });  // Those are at hand.
  for (const Node* effect : effects) {
    for (int i = 0; i < std::ssize(effect->types); ++i) roots.emplace_back(effect, i);
  }
  std::vector<Value> given;
  std::unordered_set<ValueKey> seen;
  // What is static stays a constant, so that weights are folded.
  const auto is_given = [&](Value value) {
    if (value.node()->op != &PlaceholderOp() && (store.IsStatic(value) || !known.IsKnown(value)))
      return false;
    if (seen.insert(KeyOf(value)).second) given.push_back(value);
    return true;
  };
  const Dependencies piece(roots, effects, {.is_given = is_given});

  double work = 0;
  bool is_in_open_loop = false;
  for (const Node* node : piece.nodes()) {
    const double own = store.IsStatic({node, 0}) ? 0 : WorkOf(*node);
    work +=
        host.runs_all_floats && own > 0 && IsFloat(node->inputs[0].dtype()) ? kWorthCompiling : own;
    is_in_open_loop |= node->op->role == Role::kArgument && node->region->owner == nullptr;
  }
  if (is_in_open_loop) {
    known.Evaluate({}, effects);
  } else if (host.run && work >= kWorthCompiling) {
    std::ranges::copy_if(wanted_later(), std::back_inserter(roots), [&](Value value) {
      return piece.Contains(value) && value.node()->region == nullptr && !store.IsStatic(value);
    });
    CompileAndRun(known, host, roots, {.feeds = given, .effects = effects});
  } else {
    known.Evaluate(roots, effects);
  }
  return known.Evaluate(values);
}

}  // namespace sluice
