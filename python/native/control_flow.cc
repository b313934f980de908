// Branches, loops, effects and gradients.

#include "python/native/define.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

// Whether a user gave nothing, one operand, or a list or tuple of them. Results take the same form.
enum class Form : uint8_t { kNothing, kOne, kList, kTuple };

Form FormOf(nb::handle object) {
  if (object.is_none() || InstanceOf<Held<Effect>>(object) != nullptr) return Form::kNothing;
  if (nb::isinstance<nb::list>(object)) return Form::kList;
  return nb::isinstance<nb::tuple>(object) ? Form::kTuple : Form::kOne;
}

template <typename T = Operand>
std::vector<T> Flattened(nb::handle object, const Origin& origin) {
  if (FormOf(object) == Form::kNothing) return {};
  if (FormOf(object) == Form::kOne) return {Convert<T>(object, origin)};
  return Convert<std::vector<T>>(object, origin);
}

nb::object InForm(Form form, const std::vector<Value>& values) {
  for (const Value value : values) RequireSound(value);
  if (form == Form::kNothing) return nb::none();
  if (form == Form::kOne) return nb::cast(values.at(0));
  const nb::object list = nb::cast(values);
  return form == Form::kList ? list : nb::tuple(list);
}

// Records a branching op. Its result takes the form of the first branch's.
template <typename Record>
nb::object Branching(const std::vector<Callback>& callbacks, const Record& record) {
  std::optional<Form> form;
  std::vector<internal::Branch> branches;
  for (const Callback& callback : callbacks) {
    branches.emplace_back([&] {
      const auto result = callback.Call<nb::object>();
      std::vector<Operand> operands = Flattened(result, callback.result_origin());
      const Form own = operands.empty() ? Form::kNothing : FormOf(result);
      if (form && (*form == Form::kNothing) != (own == Form::kNothing))
        callback.result_origin().Raise(PyExc_TypeError,
                                       "and that of the first branch differ in length");
      form = form.value_or(own);
      return operands;
    });
  }
  const std::vector<Value> results = record(branches);
  if (form && *form != Form::kNothing) return InForm(*form, results);
  return nb::cast(Effect(RequireSound(results.at(0))));
}

nb::object CondOver(Value predicate, const Callback& if_true, const Callback& if_false,
                    Location location) {
  return Branching({if_true, if_false}, [&](const std::vector<internal::Branch>& branches) {
    return internal::Cond(predicate, branches[0], branches[1], location);
  });
}

nb::object SwitchOver(Value index, const std::vector<Callback>& cases) {
  return Branching(cases, [&](const std::vector<internal::Branch>& branches) {
    std::vector<Case> lambdas;
    lambdas.reserve(branches.size());
    for (const internal::Branch& branch : branches) lambdas.emplace_back([&] { return branch(); });
    return Switch(index, lambdas);
  });
}

using Operands =
    Unconverted<"sluice.typing.Operand | collections.abc.Sequence[sluice.typing.Operand]">;
using Values = Unconverted<"Value | collections.abc.Sequence[Value]">;

nb::object WhileOver(const Operands& initial, const Callback& condition, const Callback& body) {
  const auto unpacking = [](const Callback& callback) {
    return [&](const std::vector<Value>& carried) {
      return Flattened(callback.Call<nb::object>(*InForm(Form::kTuple, carried)),
                       callback.result_origin());
    };
  };
  const auto decide = [&](const std::vector<Value>& carried) {
    return condition.Call<Operand>(*InForm(Form::kTuple, carried));
  };
  const std::vector<Operand> operands = Flattened(initial.object, initial.origin);
  if (operands.empty()) initial.origin.Raise(PyExc_ValueError, "must not be empty");
  return InForm(FormOf(initial.object), While(operands, decide, unpacking(body)));
}

nb::object ScanOver(const Unconverted<"typing.Any">& initial, const Values& sequences,
                    const Callback& step, bool reverse) {
  const std::vector<Value> scanned = Flattened<Value>(sequences.object, sequences.origin);
  if (scanned.empty()) sequences.origin.Raise(PyExc_ValueError, "must not be empty");
  const Form state_form = FormOf(initial.object);
  const Form element_form = FormOf(sequences.object);
  Form output_form = Form::kNothing;
  const auto record = [&](const std::vector<Value>& state, const std::vector<Value>& elements) {
    const auto pair =
        step.Call<nb::object>(InForm(state_form, state), InForm(element_form, elements));
    const Origin origin = step.result_origin();
    if (!IsListOrTuple(pair) || nb::len(pair) != 2)
      origin.Mismatch("a pair of the next state and the outputs", pair);
    const std::vector<nb::object> parts = ItemsOf(pair, origin);
    output_form = FormOf(parts[1]);
    return ScanStep{Flattened(parts[0], origin.Item()), Flattened(parts[1], origin.Item())};
  };
  const Scanned result =
      Scan(Flattened(initial.object, initial.origin), scanned, record, {reverse});
  return nb::make_tuple(InForm(state_form, result.state), InForm(output_form, result.outputs));
}

void BindRegions(nb::module_& module) {
  DefineOp(module, "cond", CondOver, "predicate"_a, "if_true"_a, "if_false"_a,
           "Runs one of two branches. Each callable is called once, now, to record its branch.");
  DefineOp(module, "switch", SwitchOver, "index"_a, "cases"_a,
           "Runs the branch that `index` numbers, or the last if it numbers none.");
  DefineOp(module, "while_loop", WhileOver, "initial"_a, "condition"_a, "body"_a,
           "Both callables take the carried values, and `body` returns their successors.");
  DefineOp(module, "scan", ScanOver, "initial"_a, "sequences"_a, "step"_a, nb::kw_only(),
           "reverse"_a = false,
           "`step(state, element)` returns the next state and the outputs. Gives the last state, "
           "and the outputs of all steps along a new first axis.");
  DefineOp(module, "map", Map, "sequence"_a, "function"_a,
           "`function` of each element along the first axis.");
  DefineOp(
      module, "in_train_phase",
      [](const Operand& training, const Operand& inference) {
        return InTrainPhase(training, inference);
      },
      "training"_a, "inference"_a, "One or the other, by `Graph.training_phase`.");
}

void BindEffects(nb::module_& module) {
  for (const auto& [name, op] : {std::pair("assign", &Assign), std::pair("assign_add", &AssignAdd),
                                 std::pair("assign_sub", &AssignSub)})
    DefineOp(module, name, op, "variable"_a, "value"_a, "Gives the variable's new value.");
  DefineOp(module, "assign_rows", AssignRows, "variable"_a, "indices"_a, "updates"_a,
           "combine"_a = "replace", "`scatter`, in place.");
  DefineOp(module, "group", Group, "effects"_a, "One effect that runs them all.");
  DefineOp(module, "after", After, "effects"_a, "value"_a, "`value`, once the effects have run.");
  DefineOp(
      module, "print_values",
      [](const std::string& message, const std::vector<Value>& values) {
        return Print(message, values);
      },
      "message"_a, "values"_a, "Prints a line in each run that needs it.");
  DefineOp(
      module, "printed", [](Value x, const std::string& message) { return Print(x, message); },
      "x"_a, "message"_a = "", "`x`, printed on its way.");
  DefineOp(module, "assert_", Assert, "condition"_a, "message"_a, "values"_a = nb::tuple(),
           "Fails the run unless every element of `condition` is true.");
}

void BindGradients(nb::module_& module) {
  DefineOp(module, "gradient", Gradient, "y"_a, "source"_a, "The gradient of the sum of `y`.");
  DefineOp(
      module, "gradients",
      [](Value y, const std::vector<Source>& sources) { return Gradients(y, sources); }, "y"_a,
      "sources"_a, "The gradient of the sum of `y` by each source.");
  DefineOp(module, "stop_gradient", StopGradient, "x"_a);
  DefineOp(module, "custom_gradient", CustomGradient, "y"_a, "sources"_a, "backward"_a,
           "`y`, whose gradient `backward` turns into one for each source.");
}

}  // namespace

void BindControlFlow(nb::module_& module) {
  BindRegions(module);
  BindEffects(module);
  BindGradients(module);
}

}  // namespace sluice::python
