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
  const Value spectrum = ComplexAbs(RealFft(sound, 1));
  const Session session(graph);
  for (int length = 1; length <= 20; ++length)
    session.Run({{sound, Tensor::Zeros(kF32, {1, length, 1})}}, {spectrum}).IgnoreError();
  return absl::OkStatus();
}

absl::Status LikelyShapeMismatch() {
  Graph graph;
  const Value frames = graph.Placeholder("frames", kF32, {"time"});
  const Value twice = Concat({frames, frames}, 0);
  const Value steps = Concat({twice, frames}, 0) - twice;
  return ToStatus(Diagnose(graph, {{.assumed = {{frames}}, .fetches = {steps}}}));
}

absl::Status OuterBroadcast() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 3});
  const Value prices = graph.Placeholder("prices", kF32, {"batch"});
  const Value errors = Dense(x, 1) - prices;
  const Effect train = SGD(0.1).Minimize(Mean(Square(errors)));
  const Tensor zeros = Tensor::Zeros(kF32, {8});
  return Run(graph, {{x, Tensor::Zeros(kF32, {8, 3})}, {prices, zeros}}, {}, {train});
}

absl::Status UntrainedVariable() {
  Graph graph;
  const Variable gain = graph.Variable("gain", 1.0F);
  const Variable bias = graph.Variable("bias", 0.0F);
  const Value level = Round(gain * 3);
  const Effect train = SGD(0.1).Minimize(Square(level + bias), {gain, bias});
  return Run(graph, {}, {}, {train});
}

absl::Status NeverEnqueued() {
  Graph graph;
  const Queue queue = Queue::Fifo(graph, 8, {{"x", kF32, {}}});
  queue.Enqueue({1.0F});
  const Value x = queue.Dequeue()[0];
  const Session session(graph, {.warnings = {.others = WarningLevel::kDeny}});
  return session.Run({}, {x}).status();
}

absl::Status UnusedEffect() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {});
  Assert(x > 0, "x must be positive");
  return Run(graph, {{x, -1.0F}}, {Sqrt(x)});
}

absl::Status UnsavedTraining() {
  Graph graph;
  const Variable weight = graph.Variable("weight", 1.0F);
  const Session session(graph);
  session.Run({}, {}, {SGD(0.1).Minimize(Square(weight))}).IgnoreError();
  return Save(graph, "model.sluice", {.warnings = {.others = WarningLevel::kDeny}});
}

const bool kRegistered = Register({
    {"outer_broadcast", OuterBroadcast},
    {"untrained_variable", UntrainedVariable},
    {"never_enqueued", NeverEnqueued},
    {"unused_effect", UnusedEffect},
    {"unsaved_training", UnsavedTraining},
    {"effect_outside_branch", EffectOutsideBranch},
    {"missing_update", MissingUpdate},
    {"growing_graph", GrowingGraph},
    {"recompiling", Recompiling},
    {"likely_shape_mismatch", LikelyShapeMismatch},
});

}  // namespace
