// If, Loop and Scan.

#include "frontend/control_flow.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "importers/onnx/recorded/recorded_ops.h"
#include "ops/array.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice::onnx {
namespace {

using List = std::vector<Value>;

// ONNX takes any tensor of one element for a condition or a count. A condition that is fed is
// settled here, so that the branches, such as a decoder's with and without a cache, may differ.
Value ExpandScalar(const Expansion& op) {
  if (op[0].dtype() != op.Get<DType>("dtype") || ElementCount(SizesOf(op[0])) != 1) {
    Fail("type-mismatch", "a condition or a count must be one %s, not %s",
         ToString(op.Get<DType>("dtype")), ToString(op[0].type()));
  }
  const Value scalar = Reshape(op[0], {});
  if (!op.Get<bool>("settle") || op[0].node()->op != &PlaceholderOp()) return scalar;
  try {
    return op.Constant(op.Known(scalar));
  } catch (const Error&) {
    return scalar;  // The feed comes later, or this is a variable.
  }
}

const OpDef& kScalar = RegisterOp({
    .name = "onnx.control.Scalar",
    .infer = [](const Inference& op) { return TensorType{op.Get<DType>("dtype"), {}}; },
    .expand = ExpandScalar,
});

// The numbers of a loop's iterations, given their count.
const OpDef& kIterations = RegisterOp({
    .name = "onnx.control.Iterations",
    .infer = [](const Inference&) { return TensorType{kI64, {Dim()}}; },
    .expand =
        [](const Expansion& op) {
          return primitive::Iota(op.store, op.Known(op[0]).item<int64_t>());
        },
});

// Moves an axis to the front, or back from there. Its result's shape is not recorded, as ONNX lets
// the branches of a condition that shapes decide differ even in rank.
const OpDef& kMoveAxis = RegisterOp({
    .name = "onnx.control.MoveAxis",
    .infer = [](const Inference& op) { return TensorType{op[0].dtype}; },
    .expand =
        [](const Expansion& op) {
          Value x = op[0];
          const int64_t given = op.Get<int64_t>("axis");
          const int axis = given == 0 ? 0 : NormalizeAxis(given, x.rank());
          for (int i = 1; i <= axis; ++i) {
            const int outer = op.Get<bool>("to_front") ? axis - i : i - 1;
            x = SwapAxes(x, outer, outer + 1);
          }
          return x;
        },
});

Value Scalar(Value x, DType dtype, bool settle = false) {
  if (x.type() == TensorType{dtype, {}}) return x;
  return Apply(kScalar, {x}, {{"dtype", dtype}, {"settle", settle}});
}

Value MoveAxis(Value x, int64_t axis, bool to_front) {
  return Apply(kMoveAxis, {x}, {{"axis", axis}, {"to_front", to_front}});
}

List Shapeless(List values) {
  for (Value& value : values) {
    if (value.shape().has_rank()) value = MoveAxis(value, 0, /*to_front=*/true);
  }
  return values;
}

template <typename T = Value>
std::vector<T> Part(const List& values, size_t first, size_t end = SIZE_MAX) {
  return {values.begin() + first, values.begin() + std::min(end, values.size())};
}

List Joined(List first, const List& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void Require(bool holds, const Recording& op, const char* what) {
  if (!holds) Fail("invalid-node", "`%s` needs %s", op.node.callee.name, what);
}

// One that has so many inputs, and at least so many outputs.
void RequireGraph(const Recording& op, const std::string& attribute, size_t inputs,
                  size_t outputs) {
  const auto graph = op.node.graphs.find(attribute);
  if (graph == op.node.graphs.end() || graph->second->inputs.size() != inputs ||
      graph->second->outputs.size() < outputs) {
    Fail("invalid-node", "`%s` needs a graph `%s` of %s and %s here", op.node.callee.name,
         attribute, CountOf(inputs, "input"), CountOf(outputs, "output"));
  }
}

void RequireInputsFrom(const Recording& op, size_t first) {
  for (size_t i = first; i < op.inputs.size(); ++i) Require(op.HasInput(i), op, "all its operands");
}

void CheckIf(const Recording& op) {
  Require(op.inputs.size() == 1 && op.HasInput(0), op, "one input");
  for (const char* branch : {"then_branch", "else_branch"}) {
    RequireGraph(op, branch, 0, op.node.outputs.size());
  }
}

List RecordIf(const Recording& op) {
  const auto branch = [&](const char* name) {
    return
        [&op, name] { return Shapeless(Part(op.add_graph(name, {}), 0, op.node.outputs.size())); };
  };
  return Cond(Scalar(op.inputs[0], kBool, /*settle=*/true), branch("then_branch"),
              branch("else_branch"), kNowhere);
}

// The inputs are the most iterations, the first condition, and the carried values. The body takes
// the iteration, the condition and those values, and gives the last two and then rows to stack.
void CheckLoop(const Recording& op) {
  Require(op.HasInput(0) || op.HasInput(1), op, "a count or a condition, or it never ends");
  RequireInputsFrom(op, 2);
  const size_t inputs = std::max<size_t>(op.inputs.size(), 2);
  RequireGraph(op, "body", inputs, std::max(inputs - 1, op.node.outputs.size() + 1));
}

// The stacked rows need their number ahead of the run. So a `While` counts the iterations, pruned
// to what decides that, and a `Scan` then does the work.
List RecordLoop(const Recording& op) {
  Graph graph = op.graph;
  const List initial = Shapeless(Part(op.inputs, std::min<size_t>(op.inputs.size(), 2)));
  const size_t carried = initial.size() + 1;
  const Value enter = op.HasInput(1) ? Scalar(op.inputs[1], kBool) : graph.Constant(true, kNowhere);
  const Value most = op.HasInput(0) ? Scalar(op.inputs[0], kI64) : Value();
  const auto step = [&](const List& arguments) {
    List results = Shapeless(op.add_graph("body", arguments));
    results[0] = Scalar(results[0], kBool);
    return results;
  };

  // The standard ignores the body's condition if the first is left out. Runtimes do not, and
  // exporters count on them.
  const List last = While(
      Joined({graph.Constant(int64_t{0}, kNowhere), enter}, initial),
      [&](const List& now) {
        return op.HasInput(0) ? And(Less(now[0], most, kNowhere), now[1], kNowhere) : now[1];
      },
      [&](const List& now) {
        return Joined({Add(now[0], 1, kNowhere)}, Part(step(now), 0, carried));
      },
      kNowhere);
  if (op.node.outputs.size() <= initial.size()) return Part(last, 2);

  const Scanned scanned = Scan(
      Part<Operand>(Joined({enter}, initial), 0), List{Apply(kIterations, {last[0]})},
      [&](const List& state, const List& iteration) {
        const List results = step(Joined(iteration, state));
        return ScanStep{Part<Operand>(results, 0, carried), Part<Operand>(results, carried)};
      },
      {}, kNowhere);
  return Joined(Part(scanned.state, 1), scanned.outputs);
}

// In opset 8, the first input holds the sequences' lengths, and all the others have a batch axis.
bool IsBatched(const Recording& op) { return op.opset < 9; }

size_t StateCount(const Recording& op) {
  return op.inputs.size() - (IsBatched(op) ? 1 : 0) -
         op.node.attributes.Get<int64_t>("num_scan_inputs");
}

// Zero for each sequence, unless it is set.
int64_t Setting(const Recording& op, const char* name, size_t sequence) {
  const Dims list = op.node.attributes.GetOr(name, Dims());
  return sequence < list.size() ? list[sequence] : 0;
}

void CheckScan(const Recording& op) {
  if (IsBatched(op) && op.HasInput(0)) {
    Fail("unsupported-op", "the ONNX op `Scan` is not supported with `sequence_lens`");
  }
  const int64_t operands = std::ssize(op.inputs) - (IsBatched(op) ? 1 : 0);
  const int64_t sequences = op.node.attributes.Get<int64_t>("num_scan_inputs");
  Require(sequences >= 1 && sequences <= operands, op, "as many inputs as `num_scan_inputs` says");
  RequireInputsFrom(op, IsBatched(op) ? 1 : 0);
  RequireGraph(op, "body", operands, std::max(StateCount(op), op.node.outputs.size()));
  for (const auto& [name, value] : op.node.attributes.entries()) {
    if (name != "num_scan_inputs") op.node.attributes.Get<Dims>(name);
  }
}

List ScanOnce(const Recording& op, const List& operands) {
  const size_t states = StateCount(op);
  List sequences = Part(operands, states);
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = MoveAxis(sequences[i], Setting(op, "scan_input_axes", i), /*to_front=*/true);
    if (Setting(op, IsBatched(op) ? "directions" : "scan_input_directions", i) != 0) {
      sequences[i] = Reverse(sequences[i], 0, kNowhere);
    }
  }
  Scanned scanned = Scan(
      Part<Operand>(Shapeless(Part(operands, 0, states)), 0), sequences,
      [&](const List& state, const List& elements) {
        const List results = op.add_graph("body", Joined(state, elements));
        return ScanStep{Part<Operand>(results, 0, states), Part<Operand>(results, states)};
      },
      {}, kNowhere);
  for (size_t i = 0; i < scanned.outputs.size(); ++i) {
    Value& output = scanned.outputs[i];
    if (Setting(op, "scan_output_directions", i) != 0) output = Reverse(output, 0, kNowhere);
    output = MoveAxis(output, Setting(op, "scan_output_axes", i), /*to_front=*/false);
  }
  return Joined(scanned.state, scanned.outputs);
}

List RecordScan(const Recording& op) {
  if (!IsBatched(op)) return ScanOnce(op, op.inputs);
  const auto each_sample = [&](const List&, const List& operands) {
    return ScanStep{.outputs = Part<Operand>(ScanOnce(op, operands), 0)};
  };
  return Scan(std::vector<Operand>(), Part(op.inputs, 1), each_sample, {}, kNowhere).outputs;
}

}  // namespace

const RecordedOps& ControlFlowOps() {
  static const auto* const ops = new RecordedOps{
      {"If", {1, {"else_branch", "then_branch"}, CheckIf, RecordIf}},
      {"Loop", {1, {"body"}, CheckLoop, RecordLoop}},
      {"Scan",
       {8,
        {"body", "directions", "num_scan_inputs", "scan_input_axes", "scan_input_directions",
         "scan_output_axes", "scan_output_directions"},
        CheckScan,
        RecordScan}},
  };
  return *ops;
}

}  // namespace sluice::onnx
