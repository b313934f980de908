#include "runtime/session_state.h"

#include "compiler/feed_check.h"
#include "frontend/name_lookup.h"

namespace sluice {
namespace {

constexpr int kMaxThreads = 1024;

SessionOptions WithThreadCount(SessionOptions options) {
  options.threads =
      std::min(options.threads > 0 ? options.threads : AvailableProcessors(), kMaxThreads);
  return options;
}

// Builds a request from endpoints, going on past those that are wrong.
class Resolver {
 public:
  explicit Resolver(const NodeStore& store) : store_(store) {}

  void AddFeed(const Feed& feed) {
    Attempt([&] {
      request_.feeds.push_back(
          {Find(feed.endpoint, "feed"), {feed.tensor.dtype(), feed.tensor.dims()}, &feed.tensor});
    });
  }

  void AddFeed(const FeedShape& feed) {
    Attempt([&] {
      const Value value = Find(feed.endpoint, "feed");
      if (value.dtype() == DType::kUnknown || (!feed.dims && !value.shape().is_static())) {
        incomplete_ = true;
        throw Error(Diagnostic{
            .code = "feed-shape",
            .message = absl::StrFormat("the %s of the feed `%s` is not known",
                                       value.dtype() == DType::kUnknown ? "element type" : "shape",
                                       value.name()),
            .subjects = {SubjectOf(*value.node(), ToString(value.type()))},
            .help = value.dtype() == DType::kUnknown
                        ? ""
                        : "give its sizes in the `FeedShape`, or `--shape` on the command line"});
      }
      if (feed.dims) RequirePossible(value, *feed.dims);
      request_.feeds.push_back(
          {value, {value.dtype(), feed.dims ? *feed.dims : value.shape().sizes()}});
    });
  }

  Request Finish(absl::Span<const Endpoint> fetches, absl::Span<const Endpoint> targets) {
    for (const Endpoint& fetch : fetches) {
      Attempt([&] { request_.fetches.push_back(Find(fetch, "fetch")); });
    }
    for (const Endpoint& target : targets) {
      Attempt([&] {
        const std::optional<std::string>& name = target.name();
        request_.targets.push_back(name ? &FindNode(store_, *name, "run")
                                        : Find(target, "run").node());
      });
    }
    if (errors_.empty()) return std::move(request_);
    if (!incomplete_)
      std::ranges::move(CheckRequest(request_, NeededNodes(request_)), std::back_inserter(errors_));
    throw Error(errors_);
  }

 private:
  template <typename Body>
  void Attempt(const Body& body) {
    try {
      body();
    } catch (const Error& error) {
      errors_.push_back(error.diagnostics().front());
    }
  }

  void RequirePossible(Value value, const Dims& dims) {
    try {
      ElementCount(dims);
    } catch (const Error& error) {
      incomplete_ = true;
      throw Error(Blame(*value.node(), error.diagnostics().front()));
    }
  }

  Value Find(const Endpoint& endpoint, std::string_view verb) const {
    if (const std::optional<std::string>& name = endpoint.name())
      return FindValue(store_, *name, verb);
    const Node* node = endpoint.value().node();
    if (node == nullptr) Fail("empty-value", "cannot %s a `Value` that belongs to no graph", verb);
    if (node->store != &store_) {
      const std::string message = absl::StrFormat(
          "cannot %s `%s`: it belongs to another graph than the session's", verb, node->name);
      throw Error(Blame(*node, {.code = "foreign-value", .message = message}));
    }
    return endpoint.value();
  }

  const NodeStore& store_;
  Request request_;
  std::vector<Diagnostic> errors_;
  bool incomplete_ = false;  // A feed that was given is left out, and must not be called missing.
};

Specialization CheckAndSpecialize(const Request& request) {
  const NeededNodes needed(request);
  if (std::vector<Diagnostic> errors = CheckRequest(request, needed); !errors.empty()) {
    throw Error(std::move(errors));
  }
  return Specialize(request, needed);
}

void ExecuteReference(const Specialization& graph, absl::Span<const InputBuffer> inputs,
                      absl::Span<const OutputBuffer> outputs) {
  std::vector<Tensor> feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType& type = graph.feeds[i]->types[0];
    const std::span bytes =
        feeds.emplace_back(Tensor::Uninitialized(type.dtype, type.shape.sizes())).mutable_bytes();
    std::copy_n(static_cast<const std::byte*>(inputs[i].data), bytes.size(), bytes.begin());
  }
  const std::vector<Tensor> results = Evaluate(graph, feeds);
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::ranges::copy(results[i].bytes(), static_cast<std::byte*>(outputs[i].data));
  }
}

}  // namespace

SessionState::SessionState(Graph graph, SessionOptions options)
    : graph_(std::move(graph)),
      options_(WithThreadCount(std::move(options))),
      executor_(options_.threads) {}

Request SessionState::Resolve(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                              absl::Span<const Endpoint> targets) const {
  Resolver resolver(graph_.store());
  for (const Feed& feed : feeds) resolver.AddFeed(feed);
  return resolver.Finish(fetches, targets);
}

Request SessionState::Resolve(absl::Span<const FeedShape> feeds, absl::Span<const Endpoint> fetches,
                              absl::Span<const Endpoint> targets) const {
  Resolver resolver(graph_.store());
  for (const FeedShape& feed : feeds) resolver.AddFeed(feed);
  return resolver.Finish(fetches, targets);
}

std::shared_ptr<const Plan> SessionState::PlanFor(const Request& request) {
  if (auto plan = plans_.Find(request)) return plan;
  const std::scoped_lock lock(planning_);
  if (auto plan = plans_.Find(request)) return plan;

  Specialization graph = CheckAndSpecialize(request);
  const auto plan = std::make_shared<Plan>(Plan{.assumed_feeds = graph.assumed_feeds});
  if (options_.engine == Engine::kCompiled) {
    plan->program = compiler_.Compile(graph, compile_options());
  } else {
    plan->program = SignatureOf(graph);
    plan->reference = std::move(graph);
  }
  plans_.Add(request, plan);
  return plan;
}

Plan SessionState::PlanForProfiling(const Request& request) {
  if (options_.engine != Engine::kCompiled) {
    Fail("invalid-argument", "the reference engine has no kernels to profile");
  }
  CompileOptions options = compile_options();
  options.profile = true;
  return {.program = compiler_.Compile(CheckAndSpecialize(request), options)};
}

std::string SessionState::Emit(const Request& request, std::string_view stage) {
  return compiler_.Emit(CheckAndSpecialize(request), compile_options(), stage);
}

void SessionState::Execute(const Plan& plan, absl::Span<const InputBuffer> inputs,
                           absl::Span<const OutputBuffer> outputs, std::span<double> seconds) {
  if (plan.reference) return ExecuteReference(*plan.reference, inputs, outputs);
  const auto address = [&](size_t slot) {
    return slot < inputs.size() ? const_cast<void*>(inputs[slot].data)
                                : outputs[slot - inputs.size()].data;
  };
  executor_.Run(plan.program, address, seconds);
}

}  // namespace sluice
