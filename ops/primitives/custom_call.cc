#include "ops/primitives/custom_call.h"

#include <map>
#include <mutex>

#include "frontend/node.h"
#include "ops/primitives/attributes.h"

namespace sluice::primitive {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, CustomOpDefinition> definitions;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

const CustomOpDefinition& Find(const std::string& callee) {
  const std::scoped_lock lock(TheRegistry().mutex);
  const auto entry = TheRegistry().definitions.find(callee);
  if (entry != TheRegistry().definitions.end()) return entry->second;
  throw Error(
      Diagnostic{.code = "unregistered-op",
                 .message = "the custom op `" + callee + "` is not registered in this program",
                 .help = "make a `CustomOp` of that name before the run, or feed the op's result"});
}

[[noreturn]] void FailIn(const std::string& callee, const char* part, std::string_view reason) {
  Fail("custom-op-failed", "the %s of `%s` failed: %s", part, callee, reason);
}

// Calls the user's code.
template <typename Body>
auto Guarded(const std::string& callee, const char* part, const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& exception) {
    FailIn(callee, part, exception.what());
  } catch (...) {
    FailIn(callee, part, "it threw an exception");
  }
}

bool IsPlain(DType dtype) { return dtype != kString && dtype != kC64 && dtype != DType::kUnknown; }

TensorType Infer(const Inference& op) {
  const auto& callee = op.Get(kCalleeAttr);
  const CustomOpDefinition& definition = Find(callee);
  const absl::StatusOr<TensorType> type = Guarded(callee, "type rule", [&] {
    return definition.type_rule(absl::MakeConstSpan(op.inputs.data(), op.inputs.size()));
  });
  if (!type.ok())
    Fail("invalid-argument", "`%s` refuses its inputs: %s", callee,
         std::string(type.status().message()));
  if (!IsPlain(type->dtype) || !std::ranges::all_of(op.inputs, IsPlain, &TensorType::dtype))
    Fail("unsupported-dtype", "a custom op takes and gives only real numbers and bools");
  if (!type->shape.is_static() &&
      std::ranges::all_of(op.inputs, &Shape::is_static, &TensorType::shape))
    FailIn(callee, "type rule",
           "it gave " + ToString(*type) + " for inputs whose sizes are all known");
  return *type;
}

Tensor Evaluate(const Evaluation& op) {
  Tensor result = Tensor::Uninitialized(op.result.dtype, op.result.shape.sizes());
  CallKernel(op.Get(kCalleeAttr), op.inputs, result);
  return result;
}

Value Gradient(const Backward& op) {
  const auto& callee = op.Get(kCalleeAttr);
  const CustomOpDefinition& definition = Find(callee);
  if (!definition.gradient) Fail("no-gradient", "the custom op `%s` has no gradient", callee);
  const std::vector<Value> gradients = Guarded(callee, "gradient", [&] {
    return definition.gradient({op.inputs.begin(), op.inputs.end()}, op.result, op.gradient);
  });
  if (gradients.size() != op.inputs.size()) {
    FailIn(callee, "gradient",
           absl::StrFormat("it gave %s for %s", CountOf(std::ssize(gradients), "value"),
                           CountOf(std::ssize(op.inputs), "input")));
  }
  const Value gradient = gradients[op.input];
  if (gradient.node() == nullptr) return {};
  if (gradient.node()->store != op.result.node()->store)
    FailIn(callee, "gradient", "it gave a value that is not made from its arguments");
  if (gradient.type() != op[op.input].type()) {
    FailIn(callee, "gradient",
           absl::StrFormat("it gave %s for input %d, which is %s", ToString(gradient.type()),
                           op.input, ToString(op[op.input].type())));
  }
  return gradient;
}

const OpDef& kCustomCall = RegisterOp({.name = "custom_call",
                                       .attributes = {kCalleeAttr},
                                       .traits = {Kind::kOpaque},
                                       .infer = Infer,
                                       .evaluate = Evaluate,
                                       .gradient = Gradient});

}  // namespace

bool RegisterCallee(const std::string& name, CustomOpDefinition definition) {
  const std::scoped_lock lock(TheRegistry().mutex);
  return TheRegistry().definitions.emplace(name, std::move(definition)).second;
}

const OpDef& CustomCallOp() { return kCustomCall; }

void CallKernel(const std::string& callee, std::span<const Tensor> inputs, Tensor& result) {
  const CustomOpDefinition& definition = Find(callee);
  const std::span<std::byte> place = result.mutable_bytes();
  // The kernel may assign to its tensor, which must not free the memory.
  Tensor own = Tensor::Over({std::shared_ptr<void>(), place.data()}, result.dtype(), result.dims());
  const absl::Status status = Guarded(callee, "kernel", [&] {
    return definition.kernel(absl::MakeConstSpan(inputs.data(), inputs.size()), own);
  });
  if (!status.ok()) FailIn(callee, "kernel", std::string(status.message()));
  if (own.dtype() != result.dtype() || own.dims() != result.dims()) {
    FailIn(callee, "kernel",
           absl::StrFormat("it gave %s, and its type rule %s", ToString(own.type()),
                           ToString(result.type())));
  }
  if (own.bytes().data() != place.data()) std::ranges::copy(own.bytes(), place.begin());
}

}  // namespace sluice::primitive
