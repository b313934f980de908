// Mistakes in what a run is given.

#include "tests/diagnostics/mistakes.h"

namespace {

[[gnu::always_inline]] inline Value Thin(Graph& graph, Value x) {
  const Value keep = graph.Placeholder("keep", kF32, {});
  return x * keep;
}

[[gnu::always_inline]] inline Value InlinedBlock(Graph& graph, Value x) {
  const Scope scope(graph, "block");
  return Relu(Thin(graph, x));
}

[[gnu::noinline]] Value Network(Graph& graph, Value x) {
  x = InlinedBlock(graph, x);
  for (int layer = 0; layer < 5; ++layer) x = Tanh(x);
  return x + 1;
}

absl::Status MissingFeeds() {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {"batch", 4});
  const Value labels = graph.Placeholder("labels", kI32, {"batch"});
  const Value spare = graph.Placeholder("spare", kI32, {"batch"});
  graph.Placeholder("never_needed", kF32, {});
  const Value logits = Network(graph, images);
  const Value loss = Mean(SoftmaxCrossEntropy(logits, labels)).Named("loss");
  return Run(graph, {{images, Tensor::Zeros(kF32, {2, 4})}, {spare, Tensor::Zeros(kI32, {2})}},
             {loss});
}

absl::Status WrongShapeAndType() {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {"batch", 784});
  const Value mask = graph.Placeholder("mask", kF32, {"batch", 1});
  const Value gain = graph.Placeholder("gain", kF32, {});
  return Run(graph,
             {{images, Tensor::Zeros(kF32, {2, 613})}, {mask, Tensor::Zeros(kF32, {2})}, {gain, 2}},
             {images * mask * gain});
}

absl::Status NamedDimensions() {
  Graph graph;
  const Value logits = graph.Placeholder("logits", kF32, {"batch", 10});
  const Value labels = graph.Placeholder("labels", kI32, {"batch"});
  return Run(graph, {{logits, Tensor::Zeros(kF32, {32, 10})}, {labels, Tensor::Zeros(kI32, {31})}},
             {SoftmaxCrossEntropy(logits, labels)});
}

absl::Status MisspeltNames() {
  Graph graph;
  const Value features = graph.Placeholder("features", kF32, {3});
  const Scope scope(graph, "head");
  Softmax(features).Named("probabilities");
  return Run(graph, {{"faetures", Tensor::Zeros(kF32, {3})}, {"rate", 1.0F}},
             {"head/probabilites", "probabilities", "head/probabilities:1"});
}

absl::Status PlaceholderMadeTwice() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 3});
  const Value rate = graph.Placeholder("rate", kF64, {});
  const Value y = Sum(graph.Placeholder("x", kF32, {"batch", 3})).Named("y");
  return Run(graph, {{x, Tensor::Zeros(kF32, {2, 3})}, {rate, 0.5}}, {y});
}

absl::Status PlaceholderOfALayer() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 3});
  const Value y = Relu(BatchNorm(x)).Named("y");
  return Run(graph, {{x, Tensor::Zeros(kF32, {2, 3})}}, {y});
}

absl::Status InitializerNeedsAFeed() {
  Graph graph;
  const Value pretrained = graph.Placeholder("pretrained", kF32, {5, 2});
  const Variable table = graph.Variable("table", pretrained);
  const Value ids = graph.Placeholder("ids", kI32, {"batch"});
  return Run(graph, {}, {Gather(table, ids).Named("vectors")});
}

absl::Status InitializerFailedEarlier() {
  const Session session(Open("fed_initializer.pbtxt"));
  session.Run({}, {}, {"init"}).IgnoreError();
  return session.Run({}, {"sum"}).status();
}

absl::Status SavedGraphLacksAFeed() {
  Graph graph;
  Softmax(Dense(graph.Placeholder("pixels", kF32, {"batch", 4}), 2)).Named("scores");
  const std::filesystem::path path = std::filesystem::temp_directory_path() / "saved.sluice";
  Save(graph, path).IgnoreError();
  return Run(Load(path).value_or(Graph()), {}, {"scores"});
}

Value Model(Graph& graph) { return graph.Placeholder("x", kF32, {}); }

absl::Status FeedOfAnotherGraph() {
  Graph earlier;
  const Value stale = Model(earlier);
  Graph graph;
  const Value y = Exp(Model(graph));
  return Run(graph, {{stale, 1.0F}}, {y});
}

absl::Status IteratorIsNotInitialized() {
  Graph graph;
  const Value rows = graph.Placeholder("rows", kF32, {"count", 2});
  const Iterator iterator(Dataset::FromSlices(graph, {rows}));
  const Value total = Sum(iterator.Next()[0]);
  return Run(graph, {}, {total});
}

const bool kRegistered = Register({
    {"missing_feeds", MissingFeeds},
    {"wrong_shape_and_type", WrongShapeAndType},
    {"named_dimensions", NamedDimensions},
    {"misspelt_names", MisspeltNames},
    {"placeholder_made_twice", PlaceholderMadeTwice},
    {"placeholder_of_a_layer", PlaceholderOfALayer},
    {"initializer_needs_a_feed", InitializerNeedsAFeed},
    {"initializer_failed_earlier", InitializerFailedEarlier},
    {"saved_graph_lacks_a_feed", SavedGraphLacksAFeed},
    {"feed_of_another_graph", FeedOfAnotherGraph},
    {"iterator_is_not_initialized", IteratorIsNotInitialized},
});

}  // namespace
