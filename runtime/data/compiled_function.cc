#include "runtime/data/compiled_function.h"

#include "frontend/hidden_variables.h"
#include "ops/data/data_ops.h"
#include "runtime/session/session_state.h"
#include "runtime/session/variable_access.h"

namespace sluice::data {

CompiledFunction::CompiledFunction(const Region& function, SessionState& session)
    : outer_(session),
      function_(function),
      request_{.fetches = function_.results, .targets = function_.effects} {
  SessionOptions options = session.options();
  options.threads = 1;
  options.device = Device::kCpu;  // A pipeline works on the host, while the device does the step.
  session_ = std::make_unique<SessionState>(function_.graph, std::move(options));
  for (const auto& [original, copy] : function_.variables) {
    VariableState* state =
        IsRandomState(*original.node()) ? nullptr : &session.variables().StateOf(*original.node());
    variables_.push_back({original, state, &session_->variables().StateOf(*copy.node())});
  }
  for (const Value argument : function_.arguments) request_.feeds.push_back({argument});
  for (const auto& capture : function_.captures) request_.feeds.push_back({capture.copy});
}

CompiledFunction::~CompiledFunction() = default;

std::vector<Value> CompiledFunction::captures() const {
  std::vector<Value> values;
  for (const auto& capture : function_.captures) values.push_back(capture.original);
  return values;
}

std::vector<Tensor> CompiledFunction::constants() const {
  std::vector<Tensor> tensors;
  for (const Node* node : NodeStore::Of(function_.graph).nodes()) {
    if (node->types.size() != 1 || node->types[0].dtype == DType::kUnknown) continue;
    if (std::optional<Tensor> constant = ConstantOf({node, 0}))
      tensors.push_back(*std::move(constant));
  }
  return tensors;
}

std::vector<Tensor> CompiledFunction::Call(const Parts& element,
                                           const std::vector<Tensor>& captured, uint64_t key) {
  if (element.size() != function_.arguments.size()) {
    Fail("invalid-argument", "an element has %s, but the function takes %d",
         CountOf(std::ssize(element), "part"), function_.arguments.size());
  }
  const std::vector<Tensor> arguments = ToTensors(element);
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < request_.feeds.size(); ++i) {
    Request::Feed& feed = request_.feeds[i];
    feed.tensor = i < arguments.size() ? &arguments[i] : &captured[i - arguments.size()];
    feed.type.dtype = feed.tensor->dtype();
    feed.type.dims = feed.tensor->dims();
  }
  for (auto& [variable, original, copy, version] : variables_) {
    if (original == nullptr) {
      copy->Set(key);
    } else if (const uint64_t latest = original->version(); latest != version || latest == 0) {
      copy->Set(GetVariable(outer_, variable));
      version = latest;
    }
  }
  return session_->Run(*session_->PlanFor(request_), request_);
}

}  // namespace sluice::data
