#include "runtime/session/dataset_function.h"

#include "frontend/hidden_variables.h"
#include "runtime/session/session_state.h"
#include "runtime/session/variable_access.h"

namespace sluice {
namespace {

class DatasetFunction final : public data::CompiledFunction {
 public:
  DatasetFunction(const Region& region, SessionState& session)
      : CompiledFunction(region),
        outer_(session),
        request_{.fetches = function().results, .targets = function().effects} {
    SessionOptions options = session.options();
    options.threads = 1;
    options.device = Device::kCpu;  // A pipeline works on the host, while the device does the step.
    session_ = std::make_unique<SessionState>(function().graph, std::move(options));
    for (const auto& [original, copy] : function().variables) {
      VariableState* state = IsRandomState(*original.node())
                                 ? nullptr
                                 : &session.variables().StateOf(*original.node());
      variables_.push_back({original, state, &session_->variables().StateOf(*copy.node())});
    }
    for (const Value argument : function().arguments) request_.feeds.push_back({argument});
    for (const auto& capture : function().captures) request_.feeds.push_back({capture.copy});
  }

  std::vector<Tensor> Call(const data::Parts& element, const std::vector<Tensor>& captured,
                           uint64_t key) override {
    if (element.size() != function().arguments.size()) {
      Fail("invalid-argument", "an element has %s, but the function takes %d",
           CountOf(std::ssize(element), "part"), function().arguments.size());
    }
    const std::vector<Tensor> arguments = data::ToTensors(element);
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

 private:
  struct Mirror {
    Value variable;
    VariableState* original;  // Null for the count of a random op's runs.
    VariableState* copy;
    uint64_t version = 0;
  };

  SessionState& outer_;
  std::unique_ptr<SessionState> session_;
  FairMutex mutex_;
  std::vector<Mirror> variables_;
  Request request_;
};

}  // namespace

std::unique_ptr<data::CompiledFunction> CompileFunction(SessionState& session,
                                                        const Region& function) {
  return std::make_unique<DatasetFunction>(function, session);
}

}  // namespace sluice
