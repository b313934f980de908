// What the layers, the metrics and the optimisers have in common inside.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/graph.h"
#include "ops/nn/layer_names.h"

namespace sluice::nn {

// A poisoned value that reports `error` on the user's line.
Value Refusal(const Graph& graph, std::string name, const Error& error, Location location);

// One application of a layer, while its nodes are added.
class LayerBuilder {
 public:
  LayerBuilder(Graph graph, Location location) : graph_(std::move(graph)), location_(location) {}

  Graph& graph() { return graph_; }

  // A trainable variable, read here.
  Value Weight(std::string_view name, DType dtype, const Dims& dims,
               const Initializer& initializer);
  // A variable that no optimiser changes, filled with `number` at first.
  Variable State(std::string_view name, DType dtype, const Dims& dims, double number = 0);

 private:
  Graph graph_;
  Location location_;
};

// Runs `body` in the layer's scope, such as "dense_1", and gives its `count` results, the first
// under that name. If an input is poisoned, or `body` fails, they all are poisoned.
std::vector<Value> BuildLayer(const LayerName& name, const std::vector<Value>& inputs, size_t count,
                              Location location,
                              const std::function<std::vector<Value>(LayerBuilder&)>& body);
Value BuildLayer(const LayerName& name, const std::vector<Value>& inputs, Location location,
                 const std::function<Value(LayerBuilder&)>& body);

// These call `Fail`. `what` and `role` name the thing in the message.
void RequirePositive(int64_t count, std::string_view what);
void RequirePositiveNumber(double number, std::string_view what);
void RequireNotNegative(double number, std::string_view what);
// In [0, 1).
void RequireFraction(double number, std::string_view what);
// `axes` names them, as in "[batch, time, features]".
void RequireRank(const TensorType& type, int rank, std::string_view axes,
                 std::string_view role = "the input");
// The size of the last axis of floats, which decides the sizes of weights.
int64_t FeatureCount(Value x, std::string_view role = "the input");
// Unlike broadcasting, this does not take [N, 1] for [N].
void RequireSameShape(const TensorType& a, std::string_view role_of_a, const TensorType& b,
                      std::string_view role_of_b);

}  // namespace sluice::nn
