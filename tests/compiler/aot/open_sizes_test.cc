// Libraries whose sizes are open, or depend on data.

#include "api/compiled_model.h"
#include "tests/compiler/aot/c_program_test.h"

namespace sluice {
namespace {

class OpenLibraryTest : public CProgramTest {
 protected:
  LibraryDescription::Function Compile(const LibraryOptions& options = {}) {
    LibraryDescription library = Unwrap(CompileLibrary(graph, folder / "libmodel.so", options));
    model_.emplace(Unwrap(CompiledModel::Open(folder / "libmodel.so", {})));
    return library.functions[0];
  }
  absl::StatusOr<Fetched> Call(const std::vector<Feed>& feeds) {
    const absl::Status status = model_.value().Prepare(feeds);
    return status.ok() ? model_.value().Run() : status;
  }
  void ExpectAsInSession(const std::vector<Feed>& feeds,
                         const std::vector<Endpoint>& targets = {}) {
    const std::vector<Value> outputs = graph.outputs();
    const Fetched expected =
        Unwrap(session.Run(feeds, std::vector<Endpoint>(outputs.begin(), outputs.end()), targets));
    const Fetched found = Unwrap(Call(feeds));
    for (size_t i = 0; i < found.size(); ++i) {
      ASSERT_EQ(found[i].type(), expected[i].type());
      const Tensor a = found[i].Cast(kF32);
      const Tensor b = expected[i].Cast(kF32);
      EXPECT_THAT(a.data<float>(),
                  testing::Pointwise(testing::NanSensitiveFloatNear(1e-4), b.data<float>()));
    }
  }

  Graph graph;
  Session session{graph, {.engine = Engine::kReference}};

 private:
  std::optional<CompiledModel> model_;
};

TEST_F(OpenLibraryTest, ServesAnyBatchAndLength) {
  const Value x = graph.Placeholder("x", kF32, {"batch", "time", 16});
  const Value mask = graph.Placeholder("mask", kF32, {Dim(), Dim()});
  const Value keys = MatMul(x, graph.Variable("w", Weights({16, 16}, 0.3)));
  const Value mixed = MatMul(Softmax(MatMul(x, SwapAxes(keys)) + ExpandDims(mask, 1)), x);
  graph.set_outputs({mixed, Sum(mixed, {0, 1})});
  const LibraryDescription::Function run = Compile();
  EXPECT_EQ(ToString(run.TypeOf(run.outputs[0])), "f32[?, ?, 16]");
  EXPECT_EQ(ToString(run.TypeOf(run.outputs[1])), "f32[16]");
  for (const int64_t batch : {3, 1, 0, 2}) {
    for (const int64_t time : {17, 1, 2, 0, 131})
      ExpectAsInSession(
          {{"x", Weights({batch, time, 16}, 1)}, {"mask", Weights({batch, time}, 1)}});
  }
  EXPECT_TRUE(FailsWith(Call({{"x", Weights({2, 5, 16}, 1)}, {"mask", Weights({2, 4}, 1)}}),
                        "unsupported-sizes", "was given [2, 4]"));
}

TEST_F(OpenLibraryTest, GivesAsManyBoxesAsTheDataHasAndChecksIndices) {
  const Value boxes = graph.Placeholder("boxes", kF32, {"n", 4});
  const Value scores = Tanh(graph.Placeholder("scores", kF32, {"n"}));
  const Value kept = NonMaxSuppression(boxes, scores, {.min_score = 0.5});
  const Value labels = Gather(graph.Constant(Counting({40})), kept);
  graph.set_outputs({Gather(boxes * 2, kept), Unique(Floor(labels / 7)).values});
  Compile();
  const Tensor corners = Weights({40, 4}, 10);
  for (const float scale : {3.0F, 0.0F, 0.551F, 1.0F})
    ExpectAsInSession({{"boxes", corners}, {"scores", Weights({40}, scale)}});
  ExpectAsInSession({{"boxes", Weights({1, 4}, 1)}, {"scores", Floats({1})}});
  EXPECT_TRUE(FailsWith(Call({{"boxes", Weights({90, 4}, 10)}, {"scores", Weights({90}, 1)}}),
                        "index-out-of-range", "is not in [0, 40)"));
}

TEST_F(OpenLibraryTest, AnOpThatNeedsTheValueOfASizeIsNamed) {
  const Value x = graph.Placeholder("x", kF32, {1, "height", "width", 3});
  graph.set_outputs({ComplexAbs(RealFft(x, 1))});
  EXPECT_TRUE(FailsWith(CompileLibrary(graph, folder / "libmodel.so"), "unsupported-dynamic-shape",
                        "`real_fft_1`"));
  EXPECT_TRUE(FailsWith(CompileLibrary(graph, folder / "libmodel.so", {.device = Device::kCuda}),
                        "feed-shape", "on a GPU"));
}

TEST_F(OpenLibraryTest, ACProgramIsToldWhatToAllocateAndAFailedCallChangesNothing) {
  const Value x = graph.Placeholder("x", kF32, {"rows", "columns"});
  const Variable calls = graph.Variable("calls", 0);
  graph.set_outputs({BooleanMask(x, x > 2).Named("large"), AssignAdd(calls, 1).Named("count")});
  std::filesystem::remove(folder / "caller.c");
  folder.Write("caller.c", R"(#include <stdio.h>
#include "model.h"
int main(void) {
  const float x[] = {1, 5, 2, 7, 0, 9};
  size_t shape[] = {2, 3}, length = 0;
  float large[3];
  int32_t count = 0;
  model_instance* model;
  if (model_create(&model, 2) != MODEL_OK) return 1;
  printf("%d ", model_run(model, x, shape, NULL, 0, &length, &count, 1, NULL) == MODEL_SMALL_BUFFER);
  printf("%d ", model_run(model, x, shape, large, length, NULL, &count, 1, NULL));
  printf("%zu: %g %g %g, %d\n", length, large[0], large[1], large[2], count);
  model_run(model, x, NULL, large, 3, NULL, &count, 1, NULL);
  fputs(model_last_error(), stdout);
  shape[0] = (size_t)-1;
  model_run(model, x, shape, large, 3, NULL, &count, 1, NULL);
  fputs(model_last_error(), stdout);
  model_destroy(model);
  return 0;
}
)");
  for (const std::string cpu : {"x86_64", "aarch64"}) {
    Unwrap(CompileLibrary(graph, folder / "libmodel.so", {.cpu = cpu}));
    Shell("clang-22 -fuse-ld=lld --target=" + cpu + "-linux-gnu" + kStrictC +
          "-L. -lmodel -Wl,-rpath,.");
    EXPECT_EQ(Shell("qemu-" + cpu + (cpu == kBaselineCpu ? "" : " -L /usr/" + cpu + "-linux-gnu") +
                    " ./caller"),
              "1 0 3: 5 7 9, 1\nerror[bad-buffer]: the shape of `x` is null\n"
              "error[bad-buffer]: the shape of `x` is too large\n");
  }
}

}  // namespace
}  // namespace sluice
