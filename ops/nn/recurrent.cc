#include "ops/nn/recurrent.h"

#include <algorithm>
#include <array>

#include "frontend/control_flow.h"
#include "frontend/effects.h"
#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/autodiff/gradients.h"
#include "ops/matmul.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/recurrent_cells.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kUnitsAttr("units");

using nn::LayerBuilder;

// The names of the variables of a stateful layer, which is how `ResetStates` finds them.
constexpr std::array<std::string_view, 2> kStateNames = {"recurrent_output", "recurrent_cell"};

TensorType StateType(const TensorType& x, int64_t units) { return {x.dtype, {x.shape[0], units}}; }

// Zeros for the input's batch, or the given state once it is known to fit that batch.
const OpDef& kInitialState = RegisterComposite(
    "InitialState", {kUnitsAttr},
    [](const Inference& op) {
      const TensorType wanted = StateType(op[0], op.Get(kUnitsAttr));
      RequireSameDType(op.inputs);
      if (op.inputs.size() > 1)
        nn::RequireSameShape(op[1], "the initial state", wanted, "the layer's");
      return wanted;
    },
    [](const Expansion& op) {
      const TensorType type = StateType(op[0].type(), op.Get(kUnitsAttr));
      return op.inputs.size() > 1 ? op[1]
                                  : primitive::Filled(op[0], 0, type.shape.symbolic_sizes());
    });

// [time, batch, 1], from a mask that must fit the input without broadcasting.
const OpDef& kStepMask = RegisterComposite(
    "StepMask", {},
    [](const Inference& op) {
      const Shape& x = op[0].shape;
      RequireDType(op[1], Accepts::kOnlyBool, "the mask");
      nn::RequireSameShape(op[1], "the mask", {kBool, {x[0], x[1]}}, "the input's steps");
      return TensorType{kBool, {x[1], x[0], 1}};
    },
    [](const Expansion& op) { return ExpandDims(SwapAxes(op[1]), -1); });

// What one step works with. Its first state is its output.
struct Step {
  Value from_input;  // The input's share of each gate, side by side.
  Value from_state;  // The same for the last output.
  const std::vector<Value>& state;
  const Activation& activation;
  Location at;
};

std::vector<Value> LstmStep(const Step& step) {
  const Location at = step.at;
  const std::vector<Value> gates = Split(Add(step.from_input, step.from_state, at), -1, 4, at);
  const LstmCell cell = {.activation = step.activation, .squash = step.activation};
  const LstmCell::Step next = cell({gates[0], gates[1], gates[2], gates[3]}, step.state[1], at);
  return {next.output, next.cell};
}

std::vector<Value> GruStep(const Step& step) {
  const Location at = step.at;
  const std::vector<Value> input = Split(step.from_input, -1, 3, at);
  const std::vector<Value> state = Split(step.from_state, -1, 3, at);
  const auto candidate = [&](Value reset) { return Add(input[2], Mul(reset, state[2], at), at); };
  const Value update = Add(input[0], state[0], at);
  const GruCell cell = {.activation = step.activation};
  return {cell(update, Add(input[1], state[1], at), candidate, step.state[0], at).output};
}

struct Biases {
  Value input;
  std::optional<Value> state;
};

// An open forget gate lets gradients through from the start.
Operand OpenForgetGate(Graph&, DType dtype, const Dims& dims) {
  Tensor bias = Tensor::Zeros(kF32, dims);
  std::ranges::fill(bias.mutable_data<float>().subspan(dims[0] / 4, dims[0] / 4), 1);
  return bias.Cast(dtype);
}

Biases LstmBiases(LayerBuilder& layer, DType dtype, int64_t width, const InitialWeights& initial,
                  Location) {
  return {layer.Weight("bias", dtype, {width}, initial.Or(OpenForgetGate))};
}

Biases GruBiases(LayerBuilder& layer, DType dtype, int64_t width, const InitialWeights& initial,
                 Location location) {
  const std::vector<Value> rows =
      Split(layer.Weight("bias", dtype, {2, width}, initial.Or(0)), 0, 2, location);
  return {rows[0], rows[1]};
}

struct Cell {
  std::string_view stem;
  int64_t gates;
  size_t states;
  decltype(LstmBiases)* biases;
  decltype(LstmStep)* step;
};

constexpr Cell kLstm = {"lstm", 4, 2, LstmBiases, LstmStep};
constexpr Cell kGru = {"gru", 3, 1, GruBiases, GruStep};

void CheckState(const Cell& cell, Value x, const RecurrentOptions& options) {
  const size_t given = options.initial_state.size();
  if (given != 0 && options.stateful)
    Fail("invalid-argument", "a stateful layer cannot also be given an initial state");
  if (given != 0 && given != cell.states) {
    Fail("invalid-argument", "the initial state must be %s, not %d", CountOf(cell.states, "value"),
         given);
  }
  if (options.stateful && !x.shape()[0].is_known()) {
    throw Error(
        Diagnostic{.code = "shape-mismatch",
                   .message = "a stateful layer keeps a row for each sequence, but the input " +
                              ToString(x.type()) + " does not say how many there are",
                   .help = "give the batch a number in the placeholder"});
  }
}

// The sequence of outputs, [batch, time, units], and then the last state.
std::vector<Value> Unroll(LayerBuilder& layer, const Cell& cell, Value x, int64_t units,
                          const std::vector<Operand>& initial, const RecurrentOptions& options,
                          Location at) {
  const int64_t width = ElementCount(Dims{cell.gates, units});
  const Value kernel = layer.Weight("kernel", x.dtype(), {nn::FeatureCount(x), width},
                                    options.kernel.Or(GlorotUniform(at)));
  const Value recurrent_kernel = layer.Weight("recurrent_kernel", x.dtype(), {units, width},
                                              options.recurrent_kernel.Or(Orthogonal(1, at)));
  const Biases biases = cell.biases(layer, x.dtype(), width, options.bias, at);

  std::vector<Value> sequences = {SwapAxes(x, 0, 1, at)};
  if (options.mask) {
    sequences.push_back(Apply(kStepMask, {x, *options.mask}, {}, at));
    // Padding may hold anything, and a NaN there would reach the gradients.
    sequences[0] = Where(sequences[1], sequences[0], 0, at);
  }
  // One large product for all steps is far quicker than a small one in each.
  sequences[0] = Add(MatMul(sequences[0], kernel, at), biases.input, at);

  const auto step = [&](const std::vector<Value>& state, const std::vector<Value>& elements) {
    Value from_state = MatMul(state[0], recurrent_kernel, at);
    if (biases.state) from_state = Add(from_state, *biases.state, at);
    std::vector<Value> next = cell.step({elements[0], from_state, state, options.activation, at});
    Value output = next[0];
    if (options.mask) {
      output = Where(elements[1], output, 0, at);
      for (size_t i = 0; i < next.size(); ++i) next[i] = Where(elements[1], next[i], state[i], at);
    }
    return ScanStep{{next.begin(), next.end()}, {output}};
  };
  Scanned scanned = Scan(initial, sequences, step, {.reverse = options.reverse}, at);
  scanned.state.insert(scanned.state.begin(), SwapAxes(scanned.outputs[0], 0, 1, at));
  return scanned.state;
}

Recurrence Recur(const Cell& cell, Value x, int64_t units, const RecurrentOptions& options,
                 Location at) {
  const auto body = [&](LayerBuilder& layer) {
    nn::RequireRank(x.type(), 3, "[batch, time, features]");
    nn::FeatureCount(x);
    nn::RequirePositive(units, "the number of units");
    CheckState(cell, x, options);
    std::vector<Variable> kept;
    std::vector<Operand> initial;
    for (size_t i = 0; i < cell.states; ++i) {
      if (options.stateful) {
        kept.push_back(layer.State(kStateNames.at(i), x.dtype(), {x.shape()[0].size(), units}));
        initial.emplace_back(internal::ReadInOrder(kept[i], at));
        continue;
      }
      std::vector<Operand> operands = {StopGradient(x, at)};
      if (!options.initial_state.empty()) operands.emplace_back(options.initial_state[i]);
      initial.emplace_back(Apply(kInitialState, operands, {{kUnitsAttr, units}}, at));
    }
    std::vector<Value> results = Unroll(layer, cell, x, units, initial, options, at);
    if (!options.stateful) return results;
    std::vector<Effect> writes;
    for (size_t i = 0; i < kept.size(); ++i)
      writes.emplace_back(internal::AssignInOrder(kept[i], results[i + 1], at));
    for (Value& result : results) result = After(writes, result, at);
    return results;
  };
  const std::vector<Value> results =
      nn::BuildLayer({cell.stem, options.name, nn::kWithWeights}, {x}, 1 + cell.states, at, body);
  return {results[0], results[1], {results.begin() + 1, results.end()}};
}

bool IsRecurrentState(const Variable& variable) {
  const std::string name = variable.name();
  return !variable.trainable() &&
         std::ranges::count(kStateNames, name.substr(name.rfind('/') + 1)) > 0;
}

}  // namespace

Recurrence LSTM(Value x, int64_t units, const RecurrentOptions& options, Location location) {
  return Recur(kLstm, x, units, options, location);
}

Recurrence GRU(Value x, int64_t units, const RecurrentOptions& options, Location location) {
  return Recur(kGru, x, units, options, location);
}

Recurrence Bidirectional(const RecurrentLayer& layer, Value x, int64_t units,
                         const RecurrentOptions& options, Location location) {
  return Bidirectional(layer, x, units, options, options, location);
}

Recurrence Bidirectional(const RecurrentLayer& layer, Value x, int64_t units,
                         const RecurrentOptions& forward, const RecurrentOptions& backward,
                         Location location) {
  const Graph graph = Graph::Of(x);
  NodeStore& store = NodeStore::Of(graph);
  const bool names_pair = forward.name == backward.name && !forward.name.empty();
  const nn::LayerName name = {"bidirectional", names_pair ? std::string_view(forward.name) : "",
                              nn::kWithWeights};
  Call output = nn::OutputOfLayer(store, name, location);
  try {
    nn::CheckLayerName(store, name, output);
  } catch (const Error& error) {
    x = nn::Refusal(graph, output.name, error, location);
  }
  const auto one_way = [&](std::string_view way, RecurrentOptions options, bool turned) {
    const Scope pair(graph, output.name);
    const Scope direction(graph, way);
    if (names_pair) options.name.clear();
    options.reverse = options.reverse != turned;
    return layer(x, units, options, location);
  };
  Recurrence both = one_way("forward", forward, false);
  const Recurrence other = one_way("backward", backward, true);
  both.state.insert(both.state.end(), other.state.begin(), other.state.end());
  {
    const Scope pair(graph, output.name);
    output.inputs = {Concat({both.sequence, other.sequence}, -1, location)};
    both.last = Concat({both.last, other.last}, -1, location);
  }
  both.sequence = store.Apply(output).front();
  return both;
}

Effect ResetStates(const Graph& graph, std::string_view scope, Location location) {
  std::vector<Effect> writes;
  for (const Variable& variable : graph.Variables(scope)) {
    if (IsRecurrentState(variable))
      writes.emplace_back(internal::AssignInOrder(variable, 0, location));
  }
  if (!writes.empty()) return Group(writes, location);
  const std::string where = scope.empty() ? "in the graph" : absl::StrFormat("under `%s`", scope);
  const Error error(Diagnostic{.code = "invalid-argument",
                               .message = "there is no stateful layer " + where + " to reset",
                               .help = "build one with `.stateful = true` first"});
  return nn::Refusal(graph, "reset_states", error, location);
}

}  // namespace sluice
