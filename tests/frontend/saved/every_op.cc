#include "tests/frontend/saved/every_op.h"

#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

constexpr Location kHere = Location::current();

void AddMaths(Value x, Value ids) {
  for (const auto function :
       {Neg,      Abs,       Sign,     Square,  Floor,   Ceil,        Round,    Reciprocal,
        Sqrt,     Rsqrt,     Exp,      Expm1,   Log,     Log1p,       Sin,      Cos,
        Tan,      Asin,      Acos,     Atan,    Sinh,    Cosh,        Tanh,     Asinh,
        Acosh,    Atanh,     Sigmoid,  Erf,     Erfc,    IsNan,       IsInf,    IsFinite,
        Relu,     Relu6,     Elu,      Selu,    Gelu,    Silu,        Softplus, Softsign,
        Identity, ZerosLike, OnesLike, ShapeOf, Flatten, StopGradient})
    function(x, kHere);
  for (const auto function :
       {Add, Sub, Mul, Pow, Atan2, Maximum, Minimum, Div, Rem, FloorDiv, FloorMod, Equal, NotEqual,
        Less, LessEqual, Greater, GreaterEqual, MatMul})
    function(x, x, kHere);
  for (const auto function : {And, Or, Xor, Div, Rem, FloorDiv, FloorMod})
    function(Not(ids), ids, kHere);
  for (const auto reduce : {Sum, Prod, Max, Min, Mean, Variance, LogSumExp})
    reduce(x, 0, kKeepDims, kHere);
  for (const auto reduce : {All, Any}) reduce(x > 0, 0, kKeepDims, kHere);
  for (const auto along : {ArgMax, ArgMin, Softmax, LogSoftmax, ExpandDims, Reverse, Positions})
    along(x, 0, kHere);
  for (const auto running : {CumSum, CumProd}) running(x, 0, {}, kHere);
  for (const auto draw : {RandomUniform, RandomNormal, TruncatedNormal}) draw(x, 0, 1, {}, kHere);
  Where(x > 0, Clip(x, 0, 1), LeakyRelu(Cast(ids, kF32)));
  Bitcast(x, kI32);
  Einsum("ab->ba", {x});
  TopK(Sort(x).values, 1);
}

void AddArrays(Value x, Value ids) {
  Squeeze(Reshape(EnsureShape(x, {4, 4}), {1, 16}), {0});
  Tile(BroadcastTo(SwapAxes(Transpose(x, {1, 0})), {4, 4}), {1, 2});
  Concat({Slice(x, 0, {1, 3}), Split(x, 0, 2)[0]}, 0);
  Stack({Pad(x, {1, 1}, {1, 1}), MirrorPad(x, {1, 1}, {1, 1}, Mirror::kReflect)});
  Scatter(OneHot(ids, 4), ids, Gather(x, ids));
}

const CustomOp kCopy("test.Copy",
                     {.type_rule = [](absl::Span<const TensorType> inputs) { return inputs[0]; },
                      .kernel =
                          [](absl::Span<const Tensor> inputs, Tensor& result) {
                            std::ranges::copy(inputs[0].data<float>(),
                                              result.mutable_data<float>().begin());
                            return absl::OkStatus();
                          }});

void AddRunTimeShapes(Value x, Value ids) {
  const Value size = SizeAlong(x, 0);
  BroadcastTo(Reshape(Range(size), {size, 1}), {size, 2});
  Split(x, 0, {1, -1});
  DynamicUpdateSlice(x, 0, 1, DynamicSlice(x, 0, Min(ids), 2));
  Scatter(x, ids, x, {.axis = 1});
  ScatterAlong(x, Cast(x, kI32), GatherAlong(x, Cast(x, kI32), 1), {.axis = 1});
  NonZero(BooleanMask(x, x > 0));
  Unique(ids);
  NonMaxSuppression(x, Sum(x, 0));
}

void AddMatrices(Value x) {
  Cholesky(LowerTriangle(UpperTriangle(x)));
  TriangularSolve(Solve(x, x), Inverse(x));
  Determinant(x) + LogDeterminant(x).log;
  ComplexAbs(InverseFft(Fft(MakeComplex(x, x))));
  RealPart(Fft(x)) + ImaginaryPart(Fft(x)) + InverseRealFft(RealFft(x), 4);
}

void AddDecoders(Graph graph, Value x, Value ids) {
  const Value steps = ExpandDims(GroupNorm(RmsNorm(TanhGelu(kCopy({x}))), 2), 0);
  KeyValueCache cache(graph, 1, 64);
  cache.Advance(steps);
  MultiHeadAttention(
      steps, steps, 4, 2,
      {.causal = true, .key_value_heads = 2, .rotary = RotaryOptions(), .cache = &cache});
  cache.Reset();
  SampleCategorical(x, {.top_k = 2, .top_p = 0.5});
  const Variable w = graph.Variable("accumulated", 1.0F);
  const Value loss = MeanSoftmaxCrossEntropy(x * w, ids, {.ignored_label = -1}) +
                     Sum(SoftmaxCrossEntropy(x, ids, {.ignored_label = -1}));
  SGD(1).Minimize(loss, {.accumulate = 2, .groups = {{{w}, 0.5, 0.5}}});
  const auto negate = [](Value h) { return -h; };
  Jvp(Vmap(Recompute(x, negate), negate), {x}, {x});
}

void AddImages(Value images) {
  const Tensor filter = Counting({1, 1, 4, 4});
  Convolution(images, filter);
  DepthwiseConvolution(images, filter);
  TransposedConvolution(images, filter, {}, {4, 4});
  AveragePool(MaxPool(images, {2, 2}), {2, 2});
  SpaceToDepth(DepthToSpace(LocalResponseNormalization(Resize(images, {2, 2})), 2), 2);
  GridSample(images, Slice(images, 3, {0, 2}));
  ImageSummary("images", Slice(images, 3, {0, 1}));
}

void AddStateAndFlow(Graph graph, Value x, Value ids) {
  const Variable v = graph.Variable("v", Counting({4, 4}));
  const Value sum = After({Group({Assign(v, x), AssignAdd(v, x), AssignSub(v, x)})}, Sum(x));
  AssignRows(v, ids, x);
  Assert(sum > 0, "message", {Print(x, "message")});
  Cond(sum > 0, [&] { return v + 1; }, [&] { return x; });
  Switch(Sum(ids), {[&] { return x; }, [&] { return -x; }});
  While({sum}, [](Value y) { return y > 1; }, [](Value y) { return y / 2; });
  Map(x, [](Value row) { return -row; });
  InTrainPhase(x, graph.Placeholder("optional", kF32, {}, 1.5) * x);
  Gradient(Sum(CustomGradient(x, {x}, [](Value g) { return std::vector{g}; })), x);
}

void AddTraining(const Graph& graph, Value x, Value ids) {
  const Value sequence = Embedding(Stack({ids, ids}), 9, 4);
  const Value mask = Stack({ids, ids}) > 0;
  LSTM(sequence, 2, {.mask = mask, .reverse = true});
  Bidirectional(GRU, sequence, 2);
  GRU(sequence, 2, {.stateful = true});
  ResetStates(graph);
  MultiHeadAttention(sequence, sequence, 2, 2, {.causal = true, .scale = 0.5, .dropout = 0.1});
  Attention(Slice(sequence, 1, {0, 1}), sequence, sequence, {.mask = mask, .name = "named"});
  TimeDistributed(sequence, [](Value step) { return Dense(step, 2); });
  GlobalMaxPool(sequence) + GlobalAveragePool(sequence);
  const Value y = Dropout(LayerNorm(BatchNorm(Dense(x, 4))), 0.5);
  for (const auto loss : {SquaredError, AbsoluteError, SigmoidCrossEntropy, Hinge, KlDivergence})
    loss(y, x, kHere);
  const Value loss = Mean(Huber(y, x)) + Mean(SoftmaxCrossEntropy(y, ids)) + Mean(sequence) +
                     L1Penalty(graph.TrainableVariables(), 1);
  StreamingMean(x, x);
  StreamingAccuracy(x, ids);
  StreamingPrecision(x > 0, y > 0);
  StreamingRecall(x > 0, y > 0);
  StreamingAuc(x, y > 0);
  GradientNormSummaries(SGD(ExponentialDecay(1, 10, 0.5)).Minimize(loss, {.clip_norm = 1}));
  Momentum(CosineDecay(1, 10)).Minimize(loss);
  Adagrad(PolynomialDecay(1, 10)).Minimize(loss);
  RMSProp(PiecewiseConstant({5}, {1, 2})).Minimize(loss);
  Adam(1).Minimize(loss);
  AdamW(1).Minimize(loss);
}

void AddPipelines(const Graph& graph, Value x) {
  const ScratchFolder folder;
  const std::filesystem::path csv = folder.Write("rows.csv", "a,b\n1,yes\n");
  const std::filesystem::path idx = folder.Write("rows.idx", std::string("\0\0\10\1\0\0\0\1\7", 9));
  EXPECT_TRUE(WriteNpy(folder / "rows.npy", Counting({2})).ok());
  EXPECT_TRUE(WriteNpz(folder / "rows.npz", {{"a", Counting({2})}}).ok());
  Dataset::FromIdx(graph, {idx});
  Dataset::FromNpy(graph, {folder / "rows.npy"});
  Dataset::FromNpz(graph, folder / "rows.npz");
  Dataset::FromCsv(graph, {csv},
                   {{{"a", kF32, 0}, {"b", kI32, {}, {"no", "yes"}}}, ',', true, '.', true});
  Dataset::FromTfRecords(graph, {folder.Write("records", "")}, {{"a", kF32, {}, Tensor(0.0F)}},
                         {.gzipped = true});
  const auto generate = [](int64_t) { return std::vector{Tensor(0.0F)}; };
  Dataset::FromGenerator(graph, {{"a", kF32, {}}}, generate);
  Dataset::Zip({Dataset::FromElement(graph, {x}), Dataset::Range(graph, 3)});
  const Dataset rows = Dataset::FromSlices(graph, {{"row", x}}).WithFeeds({{x, Counting({4, 4})}});
  const Iterator iterator(rows.Map([](Value row) { return -row; })
                              .Filter([](Value row) { return Sum(row) > 0; })
                              .Shuffle(2)
                              .Repeat(2)
                              .Take(9)
                              .Skip(1)
                              .Shard(2, 0)
                              .Batch(2, {.drop_remainder = true})
                              .Prefetch());
  iterator.Next();
  rows.PaddedBatch(2);
  rows.BucketByLength({2}, 2);
  std::filesystem::create_directories(folder / "images/cats");
  folder.Write("images/cats/cat.png", "");
  Dataset::FromImageFolder(graph, folder / "images", {.size = {2, 2}});
  iterator.InitializerFor(rows.Batch(2, {.drop_remainder = true}));
  for (const Queue& queue : {Queue::Fifo(graph, 2, {{"a", kF32, {4}}}),
                             Queue::Shuffling(graph, 2, {{"a", kF32, {4}}})}) {
    queue.Enqueue(queue.Dequeue());
    queue.EnqueueMany(queue.DequeueMany(queue.Size()));
    queue.DequeueUpTo(2);
    After({queue.Close()}, queue.IsClosed());
  }
}

Graph Mirrored() {
  Graph graph;
  MirrorAcrossReplicas(graph);
  const Value x = graph.Placeholder("x", kF32, {4, 4});
  SGD(1).Minimize(Mean(BatchNorm(Dropout(AllReduceSum(x) + AllReduceMean(x), 0.5))));
  return graph;
}

Graph Quantized() {
  Graph graph;
  graph.set_outputs({MatMul(graph.Placeholder("x", kF32, {1, 64}), Counting({64, 64}))});
  return Unwrap(Quantize(Session(graph), WeightType::kInt4)).graph;
}

constexpr const char* kOnnxFlow =
    R"(g (bool c, int64 n, float[2] x, float[3,2] rows) => (y) <float[2] w = {1, 2}> {
  y = If (c) <then_branch = a () => (r) { r = Mul (x, w) },
              else_branch = b () => (r) { r = Clip (x, , x) }>
  last, all = Loop (n, c, x) <body = l (i, go, s) => (again, t, u) {
    again = Identity (go)
    t = Neg (s)
    u = Abs (s)
  }>
  state, each = Scan (x, rows) <num_scan_inputs = 1, scan_output_axes = [1],
      body = s (p, q) => (t, u) {
    t = Add (p, q)
    u = Abs (p)
  }>
  unknown = NoSuchOp (x)
})";

}  // namespace

std::vector<Graph> GraphsOfEveryOp() {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {4, 4});
  const Value ids = graph.Placeholder("ids", kI32, {4});
  AddMaths(x, ids);
  AddArrays(x, ids);
  AddRunTimeShapes(x, ids);
  AddMatrices(x);
  AddDecoders(graph, x, ids);
  AddImages(graph.Placeholder("images", kF32, {1, 4, 4, 4}));
  AddTraining(graph, x, ids);
  AddStateAndFlow(graph, x, ids);
  AddPipelines(graph, x);
  return {graph, Mirrored(), Quantized()};
}

std::vector<Graph> ImportedGraphs() {
  const Graph onnx = Unwrap(LoadContents(OnnxFromSyntax(kOnnxFlow)));
  std::vector<Graph> graphs = {onnx, Unwrap(Load(kRecordedModels / "saved_model"))};
  for (const auto& file : std::filesystem::directory_iterator(kRecordedModels)) {
    if (file.path().extension() == ".pb") graphs.push_back(Unwrap(Load(file.path())));
  }
  return graphs;
}

}  // namespace sluice
