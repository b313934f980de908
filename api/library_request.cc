#include "api/library_request.h"

#include "core/support/processors.h"
#include "core/support/thread_pool.h"
#include "frontend/hidden_variables.h"
#include "frontend/name_lookup.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kThreadsElsewhere = 4;

// The same words as a session has for a wrong endpoint.
void RequireSound(const Session& session, const std::vector<Endpoint>& fetches,
                  const std::vector<Endpoint>& targets) {
  std::vector<Diagnostic> problems = Diagnostics(session.Check({}, fetches, targets));
  std::erase_if(problems, [](const Diagnostic& problem) {
    return problem.code != "unknown-name" && !problem.code.ends_with("-value");
  });
  FailIfAny(problems);
}

Value ValueOf(const Session& session, const Endpoint& endpoint, std::string_view verb) {
  const std::optional<std::string>& name = endpoint.name();
  const Value value =
      name ? FindValue(NodeStore::Of(session.graph()), *name, verb) : endpoint.value();
  RequireSound(session, {value}, {});
  return value;
}

aot::FunctionRequest FromSignature(const Signature& signature) {
  aot::FunctionRequest function = {
      .name = signature.name, .keys = signature.inputs, .outputs = signature.outputs};
  for (const Signature::Port& input : signature.inputs) function.inputs.push_back({input.value});
  for (const Effect& target : signature.targets) function.targets.push_back(target.value().node());
  return function;
}

aot::FunctionRequest FromEndpoints(const Session& session, const std::vector<Endpoint>& fetches,
                                   const std::vector<Endpoint>& targets) {
  RequireSound(session, fetches, targets);
  const Graph& graph = session.graph();
  const Signature in_use = graph.signature() != nullptr ? *graph.signature() : Signature();
  aot::FunctionRequest function = {.name = "run", .keys = in_use.inputs};
  for (const Endpoint& fetch : fetches) {
    const Value value = ValueOf(session, fetch, "fetch");
    std::string name = fetch.name().value_or("");
    if (std::ranges::count(in_use.outputs, name, &Signature::Port::key) == 0) name = value.name();
    if (std::ranges::count(function.outputs, name, &Signature::Port::key) == 0)
      function.outputs.push_back({name, value});
  }
  for (const Endpoint& target : targets) {
    const std::optional<std::string>& name = target.name();
    function.targets.push_back(name ? &FindNode(NodeStore::Of(graph), *name, "run")
                                    : target.value().node());
  }
  return function;
}

std::vector<aot::FunctionRequest> ChooseFunctions(const Session& session,
                                                  const LibraryOptions& options) {
  if (!options.fetches.empty() || !options.targets.empty()) {
    if (!options.signatures.empty())
      Fail("invalid-argument", "a library is made from signatures or from fetches, not from both");
    return {FromEndpoints(session, options.fetches, options.targets)};
  }
  const std::vector<Signature> signatures = session.graph().signatures();
  for (const std::string& name : options.signatures) {
    if (std::ranges::count(signatures, name, &Signature::name) == 0)
      Fail("unknown-name", "the graph has no signature `%s`", name);
  }
  std::vector<aot::FunctionRequest> functions;
  for (const Signature& signature : signatures) {
    const bool is_wanted =
        options.signatures.empty() || std::ranges::count(options.signatures, signature.name) > 0;
    if (is_wanted && !(signature.outputs.empty() && signature.targets.empty()))
      functions.push_back(FromSignature(signature));
  }
  if (!functions.empty()) return functions;
  const std::vector<Value> outputs = session.graph().outputs();
  if (outputs.empty() || !options.signatures.empty()) {
    throw Error(Diagnostic{.code = "nothing-to-run",
                           .message = "the graph declares no outputs to compile",
                           .help = "say what to compute with `--fetch` or `--target`, or in "
                                   "`LibraryOptions`"});
  }
  return {FromEndpoints(session, {outputs.begin(), outputs.end()}, {})};
}

// Calls `use` with each function and what the endpoint is there. A key may mean another tensor in
// each signature, and nothing in some.
void ForEachMeaning(const Session& session, std::vector<aot::FunctionRequest>& functions,
                    const Endpoint& endpoint,
                    const std::function<void(aot::FunctionRequest&, Value)>& use) {
  bool is_key = false;
  for (aot::FunctionRequest& function : functions) {
    for (const auto& [key, value] : function.keys) {
      if (key != endpoint.name()) continue;
      is_key = true;
      use(function, value);
    }
  }
  if (is_key) return;
  const Value value = ValueOf(session, endpoint, "feed");
  for (aot::FunctionRequest& function : functions) use(function, value);
}

void SetShape(aot::FunctionRequest& function, Value value, const Shape& shape) {
  const auto known = std::ranges::find(function.inputs, KeyOf(value),
                                       [](const auto& input) { return KeyOf(input.value); });
  if (known == function.inputs.end()) return function.inputs.push_back({value, shape});
  if (known->shape && known->shape != shape) {
    Fail("duplicate-feed", "`%s` was given two shapes, %s and %s", value.name(),
         ToString(*known->shape), ToString(shape));
  }
  known->shape = shape;
}

std::set<const Node*> FindSettable(const Graph& graph, const std::vector<std::string>& names) {
  std::set<const Node*> settable;
  for (const std::string& name : names) {
    const std::vector<Variable> in_scope = graph.Variables(name);
    for (const Variable& variable : in_scope) settable.insert(variable.node());
    if (!in_scope.empty() && NodeStore::Of(graph).Find(name) == nullptr) continue;
    const Node& node = FindNode(NodeStore::Of(graph), name, "set");
    if (node.op->role == Role::kVariable) {
      settable.insert(&node);
    } else if (in_scope.empty()) {
      throw Error(
          Blame(node, {.code = "invalid-argument", .message = "`" + name + "` is not a variable"}));
    }
  }
  return settable;
}

std::vector<Tensor> FirstValues(const Session& session, const std::vector<const Node*>& variables) {
  // A loaded model's test of whether a variable has a value is true, as all of them must have one.
  std::vector<Endpoint> needed;
  for (const Node* variable : variables) {
    const Node* tested = TestedVariable(*variable);
    needed.emplace_back(Value(tested != nullptr ? tested : variable, 0));
  }
  Require(session.Check({}, needed));
  // In one run, the initialisers are compiled together.
  const auto initialises_itself = [](const Node* variable) { return !variable->inputs.empty(); };
  if (std::ranges::any_of(variables, initialises_itself)) std::ignore = session.Run({}, {}, needed);
  std::vector<Tensor> values;
  for (const Node* variable : variables)
    values.push_back(TestedVariable(*variable) != nullptr
                         ? Tensor(true)
                         : Require(session.Get(Value(variable, 0))));
  return values;
}

aot::OutputKind KindOf(const std::filesystem::path& path, std::optional<LibraryKind> kind) {
  if (kind ? kind == LibraryKind::kObject : path.extension() == ".o")
    return aot::OutputKind::kObject;
  if (kind ? kind == LibraryKind::kStatic : path.extension() == ".a")
    return aot::OutputKind::kStatic;
  return aot::OutputKind::kShared;
}

std::string StemOf(const std::filesystem::path& path) {
  const std::string file = path.filename();
  const std::string stem = file.substr(0, file.find('.'));
  return stem.starts_with("lib") && stem.size() > 3 ? stem.substr(3) : stem;
}

int ThreadsOf(const LibraryOptions& options) {
  if (options.threads > 0) return std::min(options.threads, kMaxThreads);
  // Two at least, or a library from a small machine would never use threads.
  return options.cpu.empty() ? std::max(AvailableProcessors(), 2) : kThreadsElsewhere;
}

}  // namespace

aot::LibraryRequest ResolveLibrary(const Session& session, const std::filesystem::path& path,
                                   const LibraryOptions& options) {
  const std::set<int64_t> batch_sizes(options.batch_sizes.begin(), options.batch_sizes.end());
  if (!batch_sizes.empty() && *batch_sizes.begin() < 1)
    Fail("invalid-argument", "a batch size must be at least 1, not %d", *batch_sizes.begin());
  aot::LibraryRequest request = {.name = options.name.empty() ? StemOf(path) : options.name,
                                 .file_name = path.filename(),
                                 .kind = KindOf(path, options.kind),
                                 .cpu = options.cpu,
                                 .device = options.device,
                                 .rounding = RoundingFor(options.allow_tf32, options.allow_bf16),
                                 .threads = ThreadsOf(options),
                                 .functions = ChooseFunctions(session, options),
                                 .batch_sizes = {batch_sizes.begin(), batch_sizes.end()},
                                 .settable = FindSettable(session.graph(), options.settable),
                                 .first_values = std::bind_front(FirstValues, std::cref(session))};
  for (const InputShape& input : options.shapes) {
    ForEachMeaning(session, request.functions, input.endpoint,
                   [&](auto& function, Value value) { SetShape(function, value, input.shape); });
  }
  for (const Feed& binding : options.bindings) {
    ForEachMeaning(session, request.functions, binding.endpoint, [&](auto& function, Value value) {
      function.bindings.emplace_back(value, binding.tensor);
    });
  }
  return request;
}

}  // namespace sluice
