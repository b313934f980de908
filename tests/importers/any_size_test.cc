// Ops that models apply to images and sound of any size. One program must serve all of those.

#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

Tensor Ramp(const Dims& dims) {
  Tensor tensor = Tensor::Uninitialized(kF32, dims);
  for (int64_t i = 0; float& x : tensor.mutable_data<float>())
    x = (static_cast<float>((i++ * 7) % 23) / 16) - 0.5F;
  return tensor;
}

// From `x` to `y`. The reference engine expands the ops for each size anew.
void ExpectOneProgram(const Graph& graph, const std::vector<Dims>& shapes) {
  const Session session(graph);
  const Session reference(graph, {.engine = Engine::kReference});
  SessionState& state = SessionState::Of(session);
  std::shared_ptr<const Plan> first;
  for (const Dims& dims : shapes) {
    SCOPED_TRACE(ToString(dims));
    const std::vector<Feed> feeds = {{"x", Ramp(dims)}};
    EXPECT_TRUE(
        Matches(Unwrap(session.Run(feeds, {"y"}))[0], Unwrap(reference.Run(feeds, {"y"}))[0]));
    const std::shared_ptr<const Plan> plan =
        state.PlanFor(Resolve(state.graph(), {feeds, {}, {"y"}, {}}));
    if (!first) first = plan;
    EXPECT_EQ(&plan->compiled(), &first->compiled());
  }
}

void ExpectOneOnnxProgram(const std::string& constants, const std::string& nodes,
                          const std::vector<Dims>& shapes = {
                              {2, 2, 9, 12}, {3, 2, 16, 11}, {5, 2, 13, 21}}) {
  SCOPED_TRACE(nodes);
  const std::string text =
      "g (float[n, 2, h, w] x) => (float[] y) <" + constants + "> {" + nodes + "}";
  ExpectOneProgram(Unwrap(LoadContents(OnnxFromSyntax(text, 19))), shapes);
}

TEST(AnySize, ResizingByAFactor) {
  for (const std::string mode : {"nearest", "linear", "cubic"}) {
    for (const std::string grid : {"half_pixel", "align_corners", "half_pixel_symmetric"}) {
      ExpectOneOnnxProgram(
          "float[4] scales = {1, 1, 1.5, 0.5}",
          absl::StrFormat(
              R"(y = Resize <mode = "%s", coordinate_transformation_mode = "%s"> (x, , scales))",
              mode, grid));
    }
  }
}

TEST(AnySize, ResizingBackToTheInput) {
  ExpectOneOnnxProgram("int64 unused = {0}", R"(
      small = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
      sizes = Shape (x)
      y = Resize <mode = "linear"> (small, , , sizes))");
}

TEST(AnySize, SkipConnections) {
  const Graph graph = Unwrap(LoadContents(OnnxFromSyntax(R"(
      g (float[1, 2, h, w] x) => (float[] y) <float[4] twice = {1, 1, 2, 2}> {
        half = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        quarter = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (half)
        up = Resize <mode = "linear"> (quarter, , twice)
        joined = Concat <axis = 1> (up, half)
        whole = Resize (joined, , twice)
        y = Concat <axis = 1> (whole, x)
      })",
                                                         19)));
  ExpectOneProgram(graph, {{1, 2, 16, 12}, {1, 2, 20, 32}, {1, 2, 8, 44}});
  const Session session(graph);
  Unwrap(session.Run({{"x", Ramp({1, 2, 16, 12})}}, {"y"}));
  for (const int64_t height : {17, 18, 19})
    EXPECT_TRUE(FailsWith(session.Run({{"x", Ramp({1, 2, height, 12})}}, {"y"}), "shape-mismatch"));
}

TEST(AnySize, SizesThatPassThroughFloats) {
  ExpectOneOnnxProgram("float[4] factors = {1, 1, 2.25, 2}, float[4] divisors = {1, 1, 1, 3}", R"(
      shape = Shape (x)
      floats = Cast <to = 1> (shape)
      scaled = Mul (floats, factors)
      divided = Div (scaled, divisors)
      rounded = Ceil (divided)
      sizes = Cast <to = 7> (rounded)
      y = Resize (x, , , sizes))");
}

TEST(AnySize, FramesThatAreCountedInFloats) {
  ExpectOneOnnxProgram("float[4] strides = {1, 1, 5, 3}, float[4] more = {0, 0, 7, 9}", R"(
      shape = Shape (x)
      floats = Cast <to = 1> (shape)
      divided = Div (floats, strides)
      added = Add (divided, more)
      rounded = Ceil (added)
      sizes = Cast <to = 7> (rounded)
      y = ConstantOfShape (sizes))");
}

// 0.7 is a little less in f32, but 10 and 20 times it round to whole numbers.
TEST(AnySize, AFactorThatRoundsIsWorkedOutForEachSize) {
  const Session session(Unwrap(LoadContents(OnnxFromSyntax(
      "g (float[n] x) => (float[] y) <float[1] scales = {0.7}> { y = Resize (x, , scales) }",
      19))));
  for (const auto& [from, to] : {std::pair(9, 6), {10, 7}, {11, 7}, {20, 14}})
    EXPECT_EQ(Unwrap(session.Run({{"x", Ramp({from})}}, {"y"}))[0].size(), to);
}

TEST(AnySize, WarpingAndUnpooling) {
  ExpectOneOnnxProgram("int64 unused = {0}", R"(
      grid = Transpose <perm = [0, 2, 3, 1]> (x)
      y = GridSample <padding_mode = "reflection"> (x, grid))");
  ExpectOneOnnxProgram("int64 unused = {0}", R"(
      largest, places = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
      y = Cast <to = 1> (places))");
}

TEST(AnySize, PaddingThatFollowsFromTheSize) {
  for (const std::string mode : {"constant", "reflect", "edge", "wrap"}) {
    ExpectOneOnnxProgram("int64[4] moduli = {1, 1, 4, 3}, int64[4] two = {2, 2, 2, 2}",
                         absl::StrFormat(R"(
        shape = Shape (x)
        high = Mod (shape, moduli)
        low = Div (high, two)
        pads = Concat <axis = 0> (low, high)
        y = Pad <mode = "%s"> (x, pads))",
                                         mode),
                         {{2, 2, 19, 22}, {3, 2, 20, 21}, {5, 2, 33, 23}, {4, 2, 22, 24}});
  }
}

TEST(AnySize, PoolingThatRoundsUp) {
  for (const std::string op : {"MaxPool <", "AveragePool <count_include_pad = 1, "})
    ExpectOneOnnxProgram(
        "int64 unused = {0}",
        "y = " + op + "kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1> (x)");
}

TEST(AnySize, ReshapingIntoBlocks) {
  ExpectOneOnnxProgram("int64[6] shape = {0, 2, -1, 2, 0, 1}, int64[1] axes = {3}", R"(
      spaced = Unsqueeze (x, axes)
      y = Reshape (spaced, shape))",
                       {{2, 2, 8, 5}, {3, 2, 14, 9}});
}

TEST(AnySize, WidelyDilatedFilters) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {1, "h", "w", 128});
  Convolution(x, Ramp({3, 3, 128, 4}), {.dilations = {6, 8}, .padding = Padding::kSame}).Named("y");
  ExpectOneProgram(graph, {{1, 9, 12, 128}, {1, 5, 8, 128}, {1, 7, 20, 128}});
}

TEST(AnySize, Spectrograms) {
  ExpectOneProgram(Unwrap(LoadContents(OnnxFromSyntax(R"(
      g (float[n, t, 1] x) => (float[] y) <int64 step = {4}, int64 length = {16}> {
        y = STFT (x, step, , length)
      })",
                                                      19))),
                   {{2, 40, 1}, {3, 57, 1}, {5, 131, 1}});
}

// What TensorFlow makes of a dilated convolution, and of a decoder that returns to its input's
// size.
TEST(AnySize, TensorFlowsBlocksAndResizing) {
  const auto integers = [](const char* name, const std::string& shape, const Dims& elements) {
    return ConstText(name, absl::StrFormat("dtype: DT_INT32 tensor_shape { %s } int_val: %s", shape,
                                           ToString(elements)));
  };
  const std::string pair = "dim { size: 2 }";
  const std::string text =
      NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<-1,-1,-1,2>") +
      integers("blocks", pair, {2, 2}) + integers("margins", pair + pair, {1, 1, 1, 1}) +
      integers("crops", pair + pair, {2, 2, 0, 4}) + integers("axes", pair, {1, 2}) +
      NodeText("split", "SpaceToBatchND", {"x", "blocks", "margins"}) +
      NodeText("joined", "BatchToSpaceND", {"split", "blocks", "crops"}) +
      NodeText("shape", "Shape", {"x"}) + NodeText("size", "Gather", {"shape", "axes"}) +
      NodeText("smooth", "ResizeBilinear", {"joined", "size"}, "half_pixel_centers=true") +
      NodeText("sharp", "ResizeNearestNeighbor", {"joined", "size"}, "align_corners=true") +
      NodeText("y", "Add", {"smooth", "sharp"});
  ExpectOneProgram(Unwrap(LoadContents(text)), {{2, 8, 12, 2}, {3, 16, 10, 2}, {5, 14, 22, 2}});
}

}  // namespace
}  // namespace sluice
