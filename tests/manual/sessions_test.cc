// The blocks that name `sluice::` themselves, and so are tested outside that namespace.

#include <array>
#include <iostream>

#include "tests/importers/node_text.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/manual/manual.h"

namespace {

using sluice::Counting;
using sluice::Floats;
using sluice::Unwrap;

TEST_BLOCKS(ReadmeAndViewing) {
  const sluice::Tensor x = sluice::Tensor::Zeros(sluice::kF32, {2, 784});
  const sluice::Tensor y = sluice::Ints({3, 7});
#define README_1
#include "tests/manual/blocks.inc"
  EXPECT_NEAR(Unwrap(out)[0].item<float>(), std::log(10), 1e-6);
  {
#define VIEWING_1
#include "tests/manual/blocks.inc"
    EXPECT_TRUE(written.ok());
    EXPECT_NE(folder.Read("graph.html").find("labels"), std::string::npos);
  }
  {
    const std::vector<sluice::Feed> feeds = {{images, x}, {labels, y}};
#define VIEWING_2
#include "tests/manual/blocks.inc"
    EXPECT_TRUE(out.ok() && written.ok());
    EXPECT_NE(folder.Read("step.json").find("dense_1"), std::string::npos);
  }
  const absl::StatusOr<sluice::Fetched> result = session.Run({}, {loss});
  testing::internal::CaptureStderr();
#define DIAGNOSTICS_2
#include "tests/manual/blocks.inc"
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "images\nlabels\n");
  return absl::OkStatus();
}

TEST_BLOCKS(LanguageModels) {
  sluice::Graph graph;
  const sluice::Session session(graph);
#define LANGUAGE_MODELS_1
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(cache.IdenticalTo(sluice::Tensor::Zeros(sluice::kF32, {4, 100, 64})));
  return absl::OkStatus();
}

TEST_BLOCKS(ApiAndFormats) {
  const sluice::Tensor weights = Counting({3, 10});
  const sluice::Tensor rows = Floats({1, 3}, {1, 2, 3});
#define API_1
#include "tests/manual/blocks.inc"
  const sluice::Tensor expected = Unwrap(out)[0];
  EXPECT_NEAR(expected.data<float>()[9], 1 - std::exp(-6), 1e-5);
  {
#define API_2
#include "tests/manual/blocks.inc"
    EXPECT_TRUE(added.ok() && saved.ok());
    EXPECT_TRUE(Matches(Unwrap(out)[0], expected));
  }
  {
#define FORMATS_1
#include "tests/manual/blocks.inc"
    EXPECT_TRUE(saved.ok());
    EXPECT_TRUE(Unwrap(graph).Find("y").ok());
  }
#define API_3
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Floats({1, 10}, {scores.begin(), scores.end()}), expected));
  return status;
}

TEST_BLOCKS(Variables) {
  sluice::Graph graph;
  const sluice::Value x = graph.Placeholder("x", sluice::kF32, {3});
  const sluice::Tensor rows = Counting({3});
  const sluice::Session session(graph);
#define STATE_AND_CONTROL_FLOW_1
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(now), 3.0F));
  return status;
}

// Most machines that run this have no GPU.
TEST_BLOCKS(Cuda) {
  sluice::Graph graph;
  const sluice::Value two = graph.Constant(1) + 1;
#define CUDA_1
#include "tests/manual/blocks.inc"
  const absl::StatusOr<sluice::Fetched> out = session.Run({}, {two});
  const std::string code = sluice::CodesOf(out.status());
  if (code == "no-driver" || code == "old-driver" || code == "no-device") return absl::OkStatus();
  EXPECT_TRUE(Matches(Unwrap(out)[0], 2));
  return absl::OkStatus();
}

TEST_BLOCKS(TensorsOnTheDevice) {
  sluice::Graph graph;
  const sluice::Value token = graph.Placeholder("token", sluice::kF32, {1});
  const sluice::Value past = graph.Placeholder("past", sluice::kF32, {"length"});
  const sluice::Value present = sluice::Concat({past, token}, 0);
  const sluice::Value logits = Sum(present);
  const sluice::Session session(graph);
  const sluice::Tensor next = Floats({3});
  sluice::Tensor cache = Floats({1, 2});
  absl::StatusOr<sluice::Fetched> out;
#define CUDA_2
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(cache, Floats({1, 2, 3})));
  return absl::OkStatus();
}

TEST_BLOCKS(Importing) {
  using sluice::NodeText;
  folder.Write("model.meta", "graph_def {" +
                                 NodeText("images", "Placeholder", {}, "dtype=DT_FLOAT") +
                                 NodeText("scale", "VariableV2", {}, "dtype=DT_FLOAT shape=<2>") +
                                 NodeText("logits", "Mul", {"images", "scale"}) + "}");
  EXPECT_TRUE(sluice::WriteSafetensors("model.ckpt", {{{"scale", Floats({3, 4})}}}).ok());
  const sluice::Tensor x = Floats({1, 2});
#define IMPORTING_1
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(out)[0], Floats({3, 8})));
  return absl::OkStatus();
}

TEST_BLOCKS(Onnx) {
  folder.Write("classifier.onnx", sluice::OnnxFromSyntax(R"(
      classifier (float[2] images) => (float[2] logits) { logits = Neg(images) })"));
  const sluice::Tensor x = Floats({1, 2});
#define ONNX_1
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(out)[0], Floats({-1, -2})));
  return absl::OkStatus();
}

TEST_BLOCKS(FineTuning) {
  folder.Write("backbone.onnx", sluice::OnnxFromSyntax(R"(
      backbone (float[N, 2] x) => (float[N, 2] pooled) {
        kernel = Constant <value = float[2, 2] {1, 2, 3, 4}> ()
        pooled = MatMul(x, kernel)
      })"));
#define FINE_TUNING_1
#include "tests/manual/blocks.inc"
  const sluice::Session session(*graph);
  const absl::Status status =
      session.Run({{"x", Counting({1, 2})}, {labels, sluice::Ints({2})}}, {}, {train}).status();
  EXPECT_FALSE(Unwrap(session.Get("kernel")).IdenticalTo(Floats({2, 2}, {1, 2, 3, 4})));
#define FINE_TUNING_2
#include "tests/manual/blocks.inc"
  EXPECT_FALSE(graph.ok()) << "this backbone has no such layer";
  return status;
}

}  // namespace
