#include "runtime/session/session_state.h"

#include <cstdio>

#include "absl/cleanup/cleanup.h"
#include "compiler/check/feed_check.h"
#include "core/support/processors.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/run_checks.h"
#include "ops/primitives/strided.h"
#include "runtime/data/host_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/data/input_check.h"
#include "runtime/profiling/tracing.h"
#include "runtime/session/buffers.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/numerics_guard.h"

namespace sluice {
namespace {

constexpr int kMaxThreads = 1024;

// The session whose first values this thread is computing.
thread_local const SessionState* initializer_of = nullptr;

SessionOptions WithDefaults(SessionOptions options) {
  options.threads =
      std::min(options.threads > 0 ? options.threads : AvailableProcessors(), kMaxThreads);
  if (!options.print)
    options.print = [](std::string_view line) {
      std::fputs((std::string(line) + "\n").c_str(), stderr);
    };
  return options;
}

// An initialiser's result, as the variable's value. A scalar fills it.
Tensor FirstValue(const Node& variable, const Tensor& initial) {
  const Dims dims = variable.types[0].shape.sizes();
  const bool has_dtype = initial.dtype() == variable.types[0].dtype;
  if (has_dtype && initial.rank() == 0) return ReadView(initial, BroadcastView({}, dims), dims);
  if (has_dtype && initial.dims() == dims) return initial;
  throw Error(Blame(variable, {.code = has_dtype ? "shape-mismatch" : "type-mismatch",
                               .message = absl::StrFormat(
                                   "the variable is %s, but its initial value is %s",
                                   ToString(variable.types[0]), ToString(initial.type()))}));
}

// A program reads only the sizes of a feed of strings, so an empty tensor stands in for it. Nothing
// if there is no such feed.
std::optional<Request> WithoutStrings(const Request& request) {
  static const auto* const empty = new Tensor;
  std::optional<Request> numeric;
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    if (request.feeds[i].type.dtype != kString) continue;
    if (!numeric) numeric = request;
    numeric->feeds[i].tensor = empty;
  }
  return numeric;
}

}  // namespace

SessionState::SessionState(Graph graph, SessionOptions options)
    : graph_(std::move(graph)),
      options_(WithDefaults(std::move(options))),
      executor_(options_.threads, options_.print),
      planner_({.check = std::bind_front(&SessionState::Admit, this),
                .make =
                    [this](const Request& request, const NeededNodes& needed) {
                      return MakePlan(request, needed, compile_options());
                    },
                .approve =
                    [this](const Request& request, const Plan& plan) {
                      if (std::optional<Diagnostic> warning = recompilations_.Observe(
                              request, plan.compiled().assumed_feeds, plan.compiled().pinned_by))
                        warnings_.Raise({*std::move(warning)});
                    }}),
      host_ops_(std::make_unique<data::HostOps>(*this)) {}

SessionState::~SessionState() { planner_.Stop(); }

std::vector<Diagnostic> SessionState::CheckWithoutIterators(const Request& request,
                                                            const NeededNodes& needed) {
  std::vector<Diagnostic> errors = CheckRequest(request, needed, UnsetVariables());
  if (std::optional<Diagnostic> lacking = CheckInitialized(needed, variables_))
    errors.push_back(*std::move(lacking));
  return errors;
}

LacksValue SessionState::UnsetVariables() {
  return [this](const Node& variable) { return !variables_.StateOf(variable).has_value(); };
}

std::vector<Value> SessionState::RequiredFeeds(const Request& request) {
  std::map<int64_t, Value> missing;
  data::CheckWithBoundFeeds(request, NeededNodes(request),
                            [&](const Request& part, const NeededNodes& needed) {
                              for (const Value feed : MissingFeeds(part, needed, UnsetVariables()))
                                missing[feed.node()->id] = feed;
                              return std::vector<Diagnostic>();
                            });
  std::vector<Value> feeds;
  for (const auto& [id, feed] : missing) feeds.push_back(feed);
  return feeds;
}

void SessionState::WatchGrowth() {
  if (std::optional<Diagnostic> warning = growth_.Observe(NodeStore::Of(graph_)))
    warnings_.Raise({*std::move(warning)});
}

std::shared_ptr<const Plan> SessionState::PlanFor(const Request& request) {
  return planner_.PlanFor(request, /*is_nested=*/initializer_of == this);
}

std::shared_ptr<const Plan> SessionState::PlanForProfiling(const Request& request) {
  if (options_.engine != Engine::kCompiled) {
    Fail("invalid-argument", "the reference engine has no kernels to profile");
  }
  CompileOptions options = compile_options();
  options.profile = true;
  return MakeOwnPlan(request, options);
}

std::shared_ptr<const Plan> SessionState::MakeOwnPlan(const Request& request,
                                                      const CompileOptions& options) {
  const NeededNodes needed(request);
  Admit(request, needed);
  return MakePlan(request, needed, options);
}

void SessionState::Admit(const Request& request, const NeededNodes& needed) {
  const bool has_host_ops = data::HasHostOps(needed);
  // A segment has been checked as a part of the whole.
  if (!has_host_ops && request.cuts > 0) return;
  if (std::vector<Diagnostic> errors = Check(request, needed); !errors.empty()) {
    has_host_ops ? host_ops_->NoteFailure(needed.nodes(), Error(errors))
                 : NoteFailedInitializers(needed, errors.front(), variables_);
    throw Error(std::move(errors));
  }
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite && Variable(node->inputs[0].node()).trainable())
      node->store->NoteTrained(*node->inputs[0].node());
  }
  // What iterators and queues leave to compute is admitted in its turn.
  if (!has_host_ops) warnings_.Raise(WarningsFor(needed));
}

std::shared_ptr<const Plan> SessionState::MakePlan(const Request& request,
                                                   const NeededNodes& needed,
                                                   const CompileOptions& options) {
  if (data::HasHostOps(needed)) return MakeHostPlan(request, needed);
  OpenDevice();
  std::variant<Specialization, std::shared_ptr<Plan>> attempt = SpecializeOrCut(request, needed);
  if (const auto* eager = std::get_if<std::shared_ptr<Plan>>(&attempt)) return *eager;
  auto& graph = std::get<Specialization>(attempt);
  const auto plan = std::make_shared<Plan>();
  RequireInitialized(graph, needed, variables_);
  plan->assumed_feeds = graph.assumed_feeds;
  if (options_.check_numerics) {
    for (Request::Feed& feed : plan->watched.emplace(request).feeds) feed.tensor = nullptr;
  }
  std::vector<const Node*> variables;
  for (const auto& variable : graph.variables) variables.push_back(variable.placeholder->origin);
  AddVariables(*plan, variables, request);
  if (options_.engine == Engine::kCompiled &&
      (options.profile || !OnlyInitializes(graph, variables_))) {
    plan->program = Compile(graph, options);
    if (graph.sizes) plan->pinned_by = static_cast<const Node*>(graph.sizes->first_to_pin());
  } else {
    // It is evaluated later, when it could pin nothing.
    if (graph.sizes) graph = Specialize(request, needed);
    plan->program = SignatureOf(graph);
    plan->reference = std::move(graph);
  }
  derived_.Provide(plan->program, plan->derived);
  for (size_t i = 0; i < variables.size(); ++i) {
    if (plan->program.variables[i].is_written) plan->variables[i]->Unshare();
  }
  if (!plan->program.open) return plan;
  std::shared_ptr<const Plan> bound = Bind(plan, request);
  if (!bound) Fail("internal", "a program does not serve the sizes that it was compiled for");
  return bound;
}

// Where the value of a small feed decides a shape, a cheap cut is better than a plan for each
// value.
std::variant<Specialization, std::shared_ptr<Plan>> SessionState::SpecializeOrCut(
    Request request, const NeededNodes& needed) {
  // A NaN is traced through the whole run.
  const bool may_cut = TakesOpenSizes() && !options_.check_numerics;
  const bool has_small_feed = std::ranges::any_of(request.feeds, [](const Request::Feed& feed) {
    return feed.tensor != nullptr && !feed.is_passed && feed.tensor->size() <= kMaxAssumedElements;
  });
  for (request.assumes_feeds = !may_cut || !has_small_feed;; request.assumes_feeds = true) {
    try {
      return SpecializeForDevice(request, needed);
    } catch (const Error& error) {
      if (!NeedsData(error) && request.assumes_feeds) throw;
      std::optional<Cut> cut = may_cut ? FindCut(request, needed) : std::nullopt;
      if (!request.assumes_feeds && !(cut && cut->is_cheap)) continue;
      std::shared_ptr<Plan> plan = MakeEagerPlan(request, needed, error);
      plan->eager->cut = std::move(cut);
      return plan;
    }
  }
}

bool SessionState::TakesOpenSizes() const { return options_.engine == Engine::kCompiled; }

Specialization SessionState::SpecializeForDevice(const Request& request,
                                                 const NeededNodes& needed) const {
  return TakesOpenSizes() ? SpecializeOpenly(request, needed) : Specialize(request, needed);
}

// Also for a run that leaves a GPU nothing to do, so that asking for one is never ignored.
void SessionState::OpenDevice() {
  if (options_.device == Device::kCpu) return;
  if (options_.engine == Engine::kReference)
    Fail("invalid-argument", "the reference engine runs on the CPU alone");
  executor_.UseGpu(options_.gpu, options_.cuda_graphs);
}

const GpuExecutor* SessionState::Gpu() {
  OpenDevice();
  return executor_.gpu();
}

Program SessionState::Compile(const Specialization& graph, CompileOptions options) {
  const TraceSpan span("compile");
  options.profile |= TracedRun::Current() != nullptr;
  OpenDevice();
  Program program = compiler_.Compile(graph, options);
  executor_.Load(program);
  return program;
}

void SessionState::AddVariables(Plan& plan, const std::vector<const Node*>& variables,
                                const Request& request) {
  for (const Node* variable : variables) {
    plan.variables.push_back(&variables_.StateOf(*variable));
    if (const Node* tested = TestedVariable(*variable))
      plan.tests.emplace_back(plan.variables.back(), &variables_.StateOf(*tested));
  }
  Initialize(variables, request.feeds);
}

// All in one run, which may in turn have variables to initialise: those defined earlier.
void SessionState::Initialize(const std::vector<const Node*>& variables,
                              const std::vector<Request::Feed>& feeds) {
  Request request;
  std::vector<const Node*> computed;
  for (const Node* variable : variables) {
    VariableState& state = variables_.StateOf(*variable);
    if (!state.has_value() && IsSessionSeed(*variable))
      state.Initialize(NewSessionSeed(*variable->store));
    if (state.has_value()) continue;
    if (!HasInitializer(*variable)) {
      state.Allocate(variable->types[0]);
      continue;
    }
    const Node& initial = *variable->inputs[0].node();
    if (initial.op == &ConstantOp() || (initial.op == &NumberOp() && !initial.defect)) {
      state.Initialize(FirstValue(
          *variable, initial.attributes.Get<Tensor>("value").Cast(variable->types[0].dtype)));
    } else {
      computed.push_back(variable);
      request.fetches.push_back(variable->inputs[0]);
    }
  }
  if (computed.empty()) return;
  if (initializer_of != this) {
    const std::scoped_lock lock(initializing_);
    const absl::Cleanup leave = [outer = std::exchange(initializer_of, this)] {
      initializer_of = outer;
    };
    return Initialize(computed, feeds);
  }
  std::ranges::copy_if(feeds, std::back_inserter(request.feeds),
                       [](const Request::Feed& feed) { return feed.tensor != nullptr; });
  if (std::optional<Diagnostic> missing =
          ReportMissingFeeds(request, NeededNodes(request), UnsetVariables()))
    throw Error(InitializerLacksFeeds(computed, *std::move(missing)));
  const std::shared_ptr<const Plan> plan = MakeOwnPlan(request, compile_options());
  if (plan->host) {
    throw Error(Blame(*plan->host->ops.front(),
                      {.code = "invalid-argument",
                       .message = "a variable's initial value cannot take an element of its own "
                                  "from an iterator or a queue",
                       .help = "give the variable its value with `Assign`, or `Session::Set`"}));
  }
  const Fetched values = Run(*plan, request);
  for (size_t i = 0; i < computed.size(); ++i)
    variables_.StateOf(*computed[i]).Initialize(FirstValue(*computed[i], values[i]));
}

void SessionState::Provide(const std::vector<const Node*>& variables) { Initialize(variables, {}); }

const Node& SessionState::FindVariable(const Endpoint& endpoint) const {
  const Request request = Resolve(absl::Span<const Feed>(), {endpoint}, {});
  const Node& node = *request.fetches[0].node();
  if (node.op->role != Role::kVariable) {
    throw Error(Blame(
        node, {.code = "invalid-argument", .message = "`" + node.name + "` is not a variable"}));
  }
  if (node.defect || node.types[0].dtype == DType::kUnknown)
    throw Error(CheckRequest(request, NeededNodes(request)));
  return node;
}

Tensor SessionState::Get(const Endpoint& variable) {
  const Node& node = FindVariable(variable);
  VariableState& state = variables_.StateOf(node);
  if (!state.has_value()) {
    if (!HasInitializer(node)) throw Error(Uninitialized({&node}, variables_));
    Initialize({&node}, {});
  }
  return state.Get();
}

void SessionState::Set(const Endpoint& variable, const Tensor& value) {
  const Node& node = FindVariable(variable);
  if (value.type() != node.types[0]) {
    throw Error(Blame(
        node, {.code = value.dtype() == node.types[0].dtype ? "shape-mismatch" : "type-mismatch",
               .message = absl::StrFormat("cannot set `%s`, which is %s, to %s", node.name,
                                          ToString(node.types[0]), ToString(value.type()))}));
  }
  variables_.StateOf(node).Set(value);
}

std::string SessionState::Emit(const Request& request, std::string_view stage) {
  const NeededNodes needed(request);
  if (std::vector<Diagnostic> errors = CheckRequest(request, needed); !errors.empty())
    throw Error(std::move(errors));
  return compiler_.Emit(SpecializeForDevice(request, needed), compile_options(), stage);
}

Fetched SessionState::Run(const Plan& plan, const Request& request, std::span<LaunchTotal> totals) {
  if (plan.host) return RunWithHostOps(plan, request);
  if (plan.eager) return RunOnData(plan, request);
  // The host has to look at the tensors of the others.
  const bool is_direct = !plan.compiled().watched && !plan.compiled().reference;
  const std::optional<Request> numeric = WithoutStrings(request);
  RunBuffers buffers(numeric ? *numeric : request, plan.program.fetches, executor_.results(),
                     is_direct ? executor_.gpu() : nullptr);
  Execute(plan, buffers.inputs, buffers.outputs, totals);
  return std::move(buffers.results);
}

void SessionState::Execute(const Plan& bound, absl::Span<const InputBuffer> inputs,
                           absl::Span<const OutputBuffer> outputs, std::span<LaunchTotal> totals) {
  const Plan& plan = bound.compiled();
  if (plan.host) return ExecuteWithHostOps(plan, inputs, outputs);
  plan.UpdateTests();
  const VariableLocks locks(plan.variables, plan.program.variables);
  const auto address = [&](size_t slot) -> void* {
    if (slot < inputs.size()) return const_cast<void*>(inputs[slot].data);
    slot -= inputs.size();
    if (slot < plan.variables.size()) {
      VariableState& variable = *plan.variables[slot];
      const bool is_written = plan.program.variables[slot].is_written;
      return executor_.gpu() != nullptr ? variable.AddressOn(*executor_.gpu(), is_written)
                                        : variable.Address(is_written);
    }
    slot -= plan.variables.size();
    return slot < outputs.size() ? outputs[slot].data : plan.derived.address(slot - outputs.size());
  };
  std::optional<NumericsGuard> guard;
  if (plan.watched) guard.emplace(bound);
  if (plan.reference) {
    ExecuteReference(plan, inputs, outputs);
  } else {
    derived_.Refresh(plan.program, plan.derived, plan.variables, address);
    executor_.Run(plan.program, address, bound.sizes, totals);
  }
  if (guard) guard->Check(inputs, outputs, CompiledPieces());
  for (size_t i = 0; i < plan.variables.size(); ++i) {
    if (plan.program.variables[i].is_written) plan.variables[i]->MarkWritten();
  }
}

void SessionState::ExecuteReference(const Plan& plan, absl::Span<const InputBuffer> inputs,
                                    absl::Span<const OutputBuffer> outputs) const {
  std::vector<Tensor> tensors;
  const auto add = [&](const BufferType& type, const void* data) {
    tensors.push_back(CopyOfBuffer(type, data));
  };
  for (size_t i = 0; i < inputs.size(); ++i) add(plan.program.feeds[i], inputs[i].data);
  for (size_t i = 0; i < plan.variables.size(); ++i)
    add(plan.program.variables[i].type, plan.variables[i]->bytes().data());
  const std::vector<Tensor> results = Evaluate(plan.reference.value(), tensors, options_.print);
  auto result = results.begin();
  for (const OutputBuffer& output : outputs)
    std::ranges::copy((result++)->bytes(), static_cast<std::byte*>(output.data));
  for (size_t i = 0; i < plan.variables.size(); ++i) {
    if (plan.program.variables[i].is_written) plan.variables[i]->Overwrite((result++)->bytes());
  }
}

}  // namespace sluice
