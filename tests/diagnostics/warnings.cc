// What is allowed, but seldom meant.

#include "tests/diagnostics/mistakes.h"

namespace {

absl::Status EffectOutsideBranch() {
  Graph graph;
  const Value error = graph.Placeholder("error", kF32, {});
  const Variable failures = graph.Variable("failures", 0);
  const Value counted = AssignAdd(failures, 1);
  const Value count = Cond(error > 1, [&] { return counted; }, [] { return 0; });
  return Run(graph, {{error, 0.0F}}, {count});
}

absl::Status MissingUpdate() {
  const Session session(Open("batch_norm.pbtxt"));
  session.Run({}, {}, {"init"}).IgnoreError();
  return session.Run({{"x", Tensor::Zeros(kF32, {2, 1, 1, 1})}}, {}, {"train"}).status();
}

absl::Status GrowingGraph() {
  Graph graph;
  const Variable rate = graph.Variable("rate", 1.0F);
  const Session session(graph);
  for (int epoch = 1; epoch <= 20; ++epoch) {
    const Effect decay = Assign(rate, 1.0 / epoch);
    session.Run({}, {}, {decay}).IgnoreError();
  }
  return absl::OkStatus();
}

absl::Status Recompiling() {
  Graph graph;
  const Value sound = graph.Placeholder("sound", kF32, {1, "time", 1});
  const Value stretched = Resize(sound, {100}, {Interpolation::kNearest});
  const Session session(graph);
  for (int length = 1; length <= 20; ++length)
    session.Run({{sound, Tensor::Zeros(kF32, {1, length, 1})}}, {stretched}).IgnoreError();
  return absl::OkStatus();
}

absl::Status LikelyShapeMismatch() {
  Graph graph;
  const Value frames = graph.Placeholder("frames", kF32, {"time"});
  const Value twice = Concat({frames, frames}, 0);
  const Value steps = Concat({twice, frames}, 0) - twice;
  return ToStatus(Diagnose(graph, {{.assumed = {{frames}}, .fetches = {steps}}}));
}

const bool kRegistered = Register({
    {"effect_outside_branch", EffectOutsideBranch},
    {"missing_update", MissingUpdate},
    {"growing_graph", GrowingGraph},
    {"recompiling", Recompiling},
    {"likely_shape_mismatch", LikelyShapeMismatch},
});

}  // namespace
