// If, Loop and Scan.

#include "frontend/control_flow.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "frontend/node_store.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/recorded/recorded_ops.h"
#include "importers/onnx/recorded/stacked_rows.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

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

const OpDef& kScalar = RegisterComposite(
    "onnx.control.Scalar", {},
    [](const Inference& op) { return TensorType{op.Get<DType>("dtype"), {}}; }, ExpandScalar);

// The numbers of a loop's iterations, given their count.
const OpDef& kIterations = RegisterComposite(
    "onnx.control.Iterations", {}, [](const Inference&) { return TensorType{kI64, {Dim()}}; },
    [](const Expansion& op) { return primitive::Iota(op.store, op.Known(op[0]).item<int64_t>()); });

// Moves an axis to the front, or back from there. Its result's shape is not recorded, as ONNX lets
// the branches of a condition that shapes decide differ even in rank.
const OpDef& kMoveAxis = RegisterComposite(
    "onnx.control.MoveAxis", {}, [](const Inference& op) { return TensorType{op[0].dtype}; },
    [](const Expansion& op) {
      const int64_t given = op.Get<int64_t>("axis");
      const int axis = given == 0 ? 0 : NormalizeAxis(given, op[0].rank());
      return op.Get<bool>("to_front") ? WithAxisMoved(op[0], axis, 0)
                                      : WithAxisMoved(op[0], 0, axis);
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

void CheckIf(const Recording& op) {
  op.Require(op.inputs.size() == 1 && op.HasInput(0), "one input");
  for (const char* branch : {"then_branch", "else_branch"}) {
    op.RequireGraph(branch, 0, op.node.outputs.size());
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
  op.Require(op.HasInput(0) || op.HasInput(1), "a count or a condition, or it never ends");
  op.RequireInputsFrom(2);
  const size_t inputs = std::max<size_t>(op.inputs.size(), 2);
  op.RequireGraph("body", inputs, std::max(inputs - 1, op.node.outputs.size() + 1));
}

// Whether the loop's body needs nothing but integers and bools, such as a counter, to decide
// `count`. Random ops draw floats, so counting then gives the same number every time, and costs
// little.
bool FollowsFromIntegers(Value count) {
  const Dependencies needed({count}, {});
  return std::ranges::all_of(needed.nodes(), [&](const Node* node) {
    const auto is_inside = [&](const Region* region) { return IsWithin(node->region, region); };
    const auto is_exact = [](const TensorType& type) {
      return IsInteger(type.dtype) || type.dtype == kBool;
    };
    return std::ranges::none_of(count.node()->regions, is_inside) ||
           std::ranges::all_of(node->types, is_exact);
  });
}

// The state of a loop is its iteration, its condition, and the values that it carries.
class LoopRecorder {
 public:
  explicit LoopRecorder(const Recording& op)
      : op_(op), graph_(op.graph), most_(op.HasInput(0) ? Scalar(op.inputs[0], kI64) : Value()) {
    start_ =
        Joined({graph_.Constant(int64_t{0}, kNowhere),
                op.HasInput(1) ? Scalar(op.inputs[1], kBool) : graph_.Constant(true, kNowhere)},
               Shapeless(Part(op.inputs, std::min<size_t>(op.inputs.size(), 2))));
  }

  List Record() {
    List rows;
    const List last = While(
        start_, [&](const List& state) { return GoesOn(state); },
        [&](const List& state) {
          const List results = Step(state);
          rows = Part(results, start_.size(), std::max(start_.size(), op_.node.outputs.size() + 2));
          return Part(results, 0, start_.size());
        },
        kNowhere);
    if (rows.empty()) return Part(last, 2);
    // A run needs no more of that loop than its count, and that only on the first of these ways.
    return FollowsFromIntegers(last[0]) ? StackCounted(last[0]) : StackInChunks(rows);
  }

 private:
  // The standard ignores the body's condition if the first is left out. Runtimes do not, and
  // exporters count on them.
  Value GoesOn(const List& state) const {
    return op_.HasInput(0) ? And(Less(state[0], most_, kNowhere), state[1], kNowhere) : state[1];
  }

  // The next state, and then the rows.
  List Step(const List& state) const {
    List results = Shapeless(op_.add_graph("body", state));
    results[0] = Scalar(results[0], kBool);
    return Joined({Add(state[0], 1, kNowhere)}, results);
  }

  List StackCounted(Value count) const {
    const Scanned scanned = Scan(
        Part<Operand>(start_, 1), List{Apply(kIterations, {count})},
        [&](const List& carried, const List& iteration) {
          const List results = Step(Joined(iteration, carried));
          return ScanStep{Part<Operand>(results, 1, start_.size()),
                          Part<Operand>(results, start_.size())};
        },
        {}, kNowhere);
    return Joined(Part(scanned.state, 1), scanned.outputs);
  }

  // The body runs once for each iteration, in an inner loop that fills a chunk of each output. The
  // outer loop carries the state, the rows so far, and whether another chunk follows. Its shapes
  // change, so each run unrolls it. It runs at least once, which gives the rows their shape.
  List StackInChunks(const List& sample_rows) {
    List initial = start_;
    for (const Value row : sample_rows) {
      // A row without a type is in error, which a run that needs it reports.
      const DType dtype = row.dtype() == DType::kUnknown ? kF32 : row.dtype();
      initial.push_back(graph_.Constant(Tensor::Zeros(dtype, {0}), kNowhere));
    }
    const size_t end = initial.size();
    const List last = While(
        Joined(Shapeless(initial), {graph_.Constant(true, kNowhere)}),
        [](const List& now) { return now.back(); },
        [&](const List& now) {
          List next = AddChunks(Part(now, 0, start_.size()), Part(now, start_.size(), end));
          next.push_back(GoesOn(next));
          return next;
        },
        kNowhere);
    return Part(last, 2, end);
  }

  // The state after a chunk's iterations, and then the rows with those added.
  List AddChunks(const List& state, const List& rows) const {
    const size_t first_chunk = state.size();
    const Value first = state[0];
    const Value capacity = Maximum(Mul(first, kChunkGrowth, kNowhere), kFirstChunk, kNowhere);
    const auto position = [&](const List& now) { return Sub(now[0], first, kNowhere); };
    List initial = state;
    for (const Value each : rows) initial.push_back(EmptyChunk(each.dtype(), capacity));
    List last = While(
        initial,
        [&](const List& now) {
          return And(GoesOn(now), Less(position(now), capacity, kNowhere), kNowhere);
        },
        [&](const List& now) {
          List next = Part(Step(Part(now, 0, first_chunk)), 0, now.size());
          for (size_t i = first_chunk; i < now.size(); ++i)
            next[i] = WithRow(now[i], position(now), next[i]);
          return next;
        },
        kNowhere);
    for (size_t i = first_chunk; i < last.size(); ++i)
      last[i] = WithChunk(rows[i - first_chunk], last[i], position(last));
    return last;
  }

  // A later chunk has room for so many times the rows before it.
  static constexpr int kFirstChunk = 16;
  static constexpr int kChunkGrowth = 3;

  const Recording& op_;
  Graph graph_;
  Value most_;
  List start_;
};

List RecordLoop(const Recording& op) { return LoopRecorder(op).Record(); }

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
  const int64_t operands = std::ssize(op.inputs) - (IsBatched(op) ? 1 : 0);
  const int64_t sequences = op.node.attributes.Get<int64_t>("num_scan_inputs");
  op.Require(sequences >= 1 && sequences <= operands, "as many inputs as `num_scan_inputs` says");
  op.RequireInputsFrom(IsBatched(op) ? 1 : 0);
  op.RequireGraph("body", operands, std::max(StateCount(op), op.node.outputs.size()));
  for (const auto& [name, value] : op.node.attributes.entries()) {
    if (name != "num_scan_inputs") op.node.attributes.Get<Dims>(name);
  }
}

// A sequence in the order of a scan's steps, if only its first `op[1]` elements count. The steps
// beyond those get the last one again, so that the body never meets the padding.
Value ExpandStepOrder(const Expansion& op) {
  RequireMinimumRank(op[0].type(), 1, "a sequence");
  const Value last = OfRank(op[1], 0, "a sequence's length") - 1;
  primitive::AssertInRange(op[1], SizeAt(op[0], 0) + 1);
  const Value steps = Minimum(Positions(op[0], 0), last);
  return Gather(op[0], Maximum(op.Get<bool>("reverse") ? last - steps : steps, 0));
}

const OpDef& kStepOrder = RegisterComposite(
    "onnx.control.StepOrder", {}, [](const Inference& op) { return TensorType{op[0].dtype}; },
    ExpandStepOrder);

// Beyond `length`, if there is one, the state stays as it is and the outputs are zeros.
List ScanOnce(const Recording& op, const List& operands, std::optional<Value> length) {
  const size_t states = StateCount(op);
  List sequences = Part(operands, states);
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = MoveAxis(sequences[i], Setting(op, "scan_input_axes", i), /*to_front=*/true);
    const bool reverse =
        Setting(op, IsBatched(op) ? "directions" : "scan_input_directions", i) != 0;
    if (length) {
      sequences[i] = Apply(kStepOrder, {sequences[i], *length}, {{"reverse", reverse}});
    } else if (reverse) {
      sequences[i] = Reverse(sequences[i], 0, kNowhere);
    }
  }
  const size_t given = sequences.size();
  if (length) sequences.push_back(Less(Positions(sequences[0], 0, kNowhere), *length, kNowhere));
  Scanned scanned = Scan(
      Part<Operand>(Shapeless(Part(operands, 0, states)), 0), sequences,
      [&](const List& state, const List& elements) {
        List results = op.add_graph("body", Joined(state, Part(elements, 0, given)));
        for (size_t i = 0; length && i < results.size(); ++i) {
          const Value idle = i < states ? state[i] : ZerosLike(results[i], kNowhere);
          results[i] = Where(elements.back(), results[i], idle, kNowhere);
        }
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
  if (!IsBatched(op)) return ScanOnce(op, op.inputs, std::nullopt);
  const auto each_sample = [&](const List&, const List& own) {
    const List results =
        op.HasInput(0) ? ScanOnce(op, Part(own, 1), own[0]) : ScanOnce(op, own, std::nullopt);
    return ScanStep{.outputs = Part<Operand>(results, 0)};
  };
  const List batches = Part(op.inputs, op.HasInput(0) ? 0 : 1);
  return Scan(std::vector<Operand>(), batches, each_sample, {}, kNowhere).outputs;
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
