// Training a model that someone else saved.
//
//   absl::StatusOr<Graph> frozen = Load("backbone.onnx");
//   absl::StatusOr<Graph> graph = Unfreeze(*frozen);
//   Value features = WithInferredShape(*graph->Find("pooled"));
//   Value loss = Mean(SoftmaxCrossEntropy(Dense(features, 3), labels));
//   Effect train = Adam(1e-4).Minimize(loss);

#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "frontend/graph.h"

namespace sluice {

// A copy of `graph` in which the constants that are weights are trainable variables. They start
// with the same values, and every node keeps its name.
//
// A weight is a bias, or any other constant of several finite floats that is not a statistic of
// batch normalisation or a setting such as a resize's scales. `choose` picks among them by name.
// It fails if that leaves none.
absl::StatusOr<Graph> Unfreeze(const Graph& graph,
                               const std::function<bool(const std::string&)>& choose = nullptr);

// `value`, with its shape worked out, as a layer needs to size its weights. A loaded model records
// few shapes. This tries sample sizes for the inputs, and runs nothing; a dimension that changes
// with them stays unknown. Each run checks the result.
//
// `inputs` gives shapes, by name, in place of those that the model's inputs declare.
Value WithInferredShape(Value value, const std::map<std::string, Shape>& inputs = {},
                        Location location = Location::current());

}  // namespace sluice
