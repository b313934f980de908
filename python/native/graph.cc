// The graph: its sources, scopes, signatures and pictures.

#include "api/interop/graph_queries.h"
#include "python/native/define.h"
#include "python/native/gil.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

// For a `with` statement, in which a C++ scope object lives.
struct Context {
  std::function<std::shared_ptr<void>()> enter;
  std::vector<std::shared_ptr<void>> entered;
};

using Ports = nb::typed<nb::dict, nb::str, Held<Value>>;

// A signature's keys if one is in use, or else the names of `values`.
Ports PortsOf(const Graph& graph, std::vector<Signature::Port> Signature::* keyed,
              const std::vector<Value>& values) {
  Ports dict;
  if (const Signature* signature = graph.signature()) {
    for (const auto& [key, value] : signature->*keyed) dict[ToStr(key)] = value;
  } else {
    for (const Value value : values) dict[ToStr(value.name())] = value;
  }
  return dict;
}

std::vector<Signature::Port> ToPorts(const Entries<std::string, Value>& entries) {
  std::vector<Signature::Port> ports;
  for (const auto& [key, value] : entries) ports.push_back({key, value});
  return ports;
}

// Numbers and lists take the type that the caller names.
Operand OperandOfType(const Unconverted<"sluice.typing.Operand">& given,
                      std::optional<DType> dtype) {
  if (!dtype || InstanceOf<Held<Value>>(given.object) != nullptr)
    return Convert<Operand>(given.object, given.origin);
  Tensor tensor = Lend(given.object, *dtype, nullptr, given.origin);
  tensor.Unshare();
  return tensor.Cast(*dtype);
}

Value Placeholder(Graph& graph, const std::string& name, DType dtype,
                  const std::optional<Shape>& given,
                  const std::optional<Unconverted<"sluice.typing.Operand">>& fallback) {
  const Shape shape = given.value_or(Shape::UnknownRank());
  if (!fallback) return graph.Placeholder(name, dtype, shape);
  return graph.Placeholder(name, dtype, shape, OperandOfType(*fallback, dtype));
}

Value Constant(Graph& graph, const Unconverted<"sluice.typing.ArrayLike">& value,
               std::optional<DType> dtype) {
  Tensor tensor = Lend(value.object, dtype.value_or(DType::kUnknown), nullptr, value.origin);
  tensor.Unshare();
  return graph.Constant(tensor.Cast(dtype.value_or(tensor.dtype())));
}

Variable MakeVariable(Graph& graph, const std::string& name,
                      const Unconverted<"sluice.typing.InitialWeights | Value">& initial,
                      const std::optional<Dims>& shape, std::optional<DType> dtype,
                      bool trainable) {
  const bool is_initializer = InstanceOf<BoundInitializer>(initial.object) != nullptr ||
                              PyCallable_Check(initial.object.ptr()) != 0;
  if (is_initializer) {
    if (!shape) initial.origin.Raise(PyExc_TypeError, "is an initialiser, so `shape` is needed");
    return graph.Variable(name, dtype.value_or(kF32), *shape,
                          Convert<InitialWeights>(initial.object, initial.origin).Or({}),
                          {trainable});
  }
  Operand first = OperandOfType({initial.object, initial.origin}, dtype);
  const Value value = first.value();
  if (value.node() != nullptr && dtype && *dtype != value.dtype())
    initial.origin.Raise(PyExc_TypeError, "is " + ToString(value.type()) + ", unlike `dtype`");
  if (!shape) return graph.Variable(name, first, {trainable});
  const auto fill = [&](Graph&, DType, const Dims&) { return first; };
  const DType own = value.node() != nullptr ? value.dtype() : first.tensor().value().dtype();
  return graph.Variable(name, dtype.value_or(first.is_number() && own != kBool ? kF32 : own),
                        *shape, fill, {trainable});
}

using Draw = Value (*)(const Like&, double, double, RandomOptions, Location);

template <Draw kDraw>
void DefineRandom(nb::module_& module, nb::class_<Graph>& graph, const char* name,
                  const char* like_name, const char* first, const char* second) {
  using Seed = std::optional<uint64_t>;
  using Shaped = Value (*)(Graph&, const Dims&, double, double, DType, Seed, Location);
  const Shaped shaped = [](Graph& self, const Dims& shape, double a, double b, DType dtype,
                           Seed seed, Location location) {
    return kDraw({self, dtype, shape}, a, b, {seed}, location);
  };
  DefineOp(graph, name, shaped, "shape"_a, nb::arg(first) = 0, nb::arg(second) = 1, nb::kw_only(),
           "dtype"_a = "f32", "seed"_a = nb::none(), "New numbers in each run.");
  const auto like = [](Value x, double a, double b, Seed seed, Location location) {
    return kDraw(x, a, b, {seed}, location);
  };
  DefineOp(module, like_name, like, "x"_a, nb::arg(first) = 0, nb::arg(second) = 1, nb::kw_only(),
           "seed"_a = nb::none(), "New numbers in each run, of the type and shape of `x`.");
}

template <absl::StatusOr<std::string> (*kDraw)(const Graph&, const ViewOptions&)>
nb::str Picture(const Graph& graph, const std::vector<Endpoint>& fetches,
                const std::vector<Endpoint>& fed, const std::string& title, bool source_lines) {
  const ViewOptions options = {
      .title = title, .fetches = fetches, .assumed_fed = fed, .source_lines = source_lines};
  return ToStr(Require(WithoutGil([&] { return kDraw(graph, options); })));
}

// The frame keeps the page's scripts and styles apart from the notebook's.
nb::str NotebookPicture(const Graph& graph) {
  const nb::object page =
      nb::module_::import_("html").attr("escape")(Picture<ToHtml>(graph, {}, {}, "", false));
  return nb::str(R"(<iframe sandbox="allow-scripts" style="width: 100%; height: 600px; border: 0" )"
                 R"(srcdoc="{}"></iframe>)")
      .format(page);
}

void BindScopes(nb::module_& module, nb::class_<Graph>& graph) {
  nb::class_<Context>(module, "Context", "For a `with` statement.")
      .def("__enter__", [](Context& self) { self.entered.push_back(self.enter()); })
      .def(
          "__exit__",
          [](Context& self, const nb::args&) {
            if (!self.entered.empty()) self.entered.pop_back();
          },
          nb::sig("def __exit__(self, *exception: object) -> None"));
  Define(
      graph, "scope",
      [](const Graph& self, const std::string& name, Sharing sharing) {
        return Context{[=] { return std::make_shared<Scope>(self, name, sharing); }};
      },
      "name"_a, nb::kw_only(), "share_variables"_a = false,
      "Within `with`, the nodes that this thread adds are named 'name/...'.");
  Define(
      module, "control_dependencies",
      [](const std::vector<Effect>& effects) {
        return Context{[=] { return std::make_shared<ControlDependencies>(effects); }};
      },
      "effects"_a, "Within `with`, the nodes that this thread adds come after the effects.");
}

void BindSignatures(nb::class_<Graph>& graph) {
  using Given = const Entries<std::string, Value>&;
  Define(
      graph, "add_signature",
      [](Graph& self, const std::string& name, Given inputs, Given outputs,
         const std::vector<Effect>& targets) {
        Require(self.AddSignature({name, ToPorts(inputs), ToPorts(outputs), targets}));
      },
      "name"_a, "inputs"_a, "outputs"_a, "targets"_a = nb::tuple(),
      "Names one way to run the graph, which `save` keeps and `compile` makes a function of.");
  Define(
      graph, "use_signature",
      [](Graph& self, const std::string& name) { Require(self.UseSignature(name)); }, "name"_a,
      "Makes a signature's keys names for feeds and fetches.");
  graph.def_prop_ro("signatures", [](const Graph& self) {
    std::vector<nb::str> names;
    for (const Signature& signature : self.signatures()) names.push_back(ToStr(signature.name));
    return names;
  });
  graph.def_prop_ro(
      "inputs",
      [](const Graph& self) {
        return PortsOf(self, &Signature::inputs,
                       interop::Placeholders(self, interop::Fallback::kNone));
      },
      "Those of the signature in use, or else the placeholders that have no default.");
  graph.def_prop_ro(
      "defaults",
      [](const Graph& self) { return interop::Placeholders(self, interop::Fallback::kSome); },
      "The placeholders that have a default.");
  graph.def_prop_ro(
      "outputs",
      [](const Graph& self) { return PortsOf(self, &Signature::outputs, self.outputs()); },
      "Those of the signature in use, or else a loaded model's results.");
}

}  // namespace

void BindGraph(nb::module_& module) {
  nb::class_<Graph> graph =
      DefineClass(module, "Graph", "A record of a computation, which a `Session` runs.",
                  [] { return Graph(); });
  DefineOp(graph, "placeholder", Placeholder, "name"_a, "dtype"_a, "shape"_a,
           "default"_a = nb::none(),
           "An input. Each size is a number, a name or None; those of one name must be fed alike.");
  DefineOp(graph, "constant", Constant, "value"_a, "dtype"_a = nb::none());
  DefineOp(graph, "variable", MakeVariable, "name"_a, "initial"_a, "shape"_a = nb::none(),
           "dtype"_a = nb::none(), nb::kw_only(), "trainable"_a = true,
           "State that a session keeps. With `shape`, `initial` is an initialiser or fills it.");
  DefineOp(
      graph, "training_phase", [](Graph& self) { return self.TrainingPhase(); },
      "The bool placeholder 'training', which layers consult.");
  Define(
      graph, "variables",
      [](const Graph& self, const std::string& scope) { return self.Variables(scope); },
      "scope"_a = "");
  Define(
      graph, "trainable_variables",
      [](const Graph& self, const std::string& scope) { return self.TrainableVariables(scope); },
      "scope"_a = "");
  Define(
      graph, "find",
      [](const Graph& self, const std::string& name) { return Require(self.Find(name)); }, "name"_a,
      "The value called 'node' or 'node:output'.");
  Define(
      graph, "set_seed", [](Graph& self, uint64_t seed) { self.set_seed(seed); }, "seed"_a,
      "Decides the values of the random ops that are added from now on.");
  DefineRandom<RandomUniform>(module, graph, "random_uniform", "random_uniform_like", "low",
                              "high");
  DefineRandom<RandomNormal>(module, graph, "random_normal", "random_normal_like", "mean",
                             "deviation");
  DefineRandom<TruncatedNormal>(module, graph, "truncated_normal", "truncated_normal_like", "mean",
                                "deviation");
  BindScopes(module, graph);
  BindSignatures(graph);

  for (const auto& [name, draw] :
       {std::pair("to_html", &Picture<ToHtml>), std::pair("to_dot", &Picture<ToDot>)}) {
    Define(graph, name, draw, nb::kw_only(), "fetches"_a = nb::tuple(), "fed"_a = nb::tuple(),
           "title"_a = "", "source_lines"_a = false,
           "A picture, which marks what `fetches` need and the feeds that they lack.");
  }
  graph.def("_repr_html_", NotebookPicture);
}

}  // namespace sluice::python
