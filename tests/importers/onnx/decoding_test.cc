// The two ways in which exporters write a step of decoding, fed back token by token.

#include <cmath>

#include "executor/growing_tensor.h"
#include "tests/importers/onnx/model_fixture.h"

namespace sluice {
namespace {

Tensor Waves(const Dims& dims, int seed) {
  Tensor tensor = Counting(dims);
  for (float& x : tensor.mutable_data<float>()) x = std::sin((x * x) + static_cast<float>(seed));
  return tensor;
}

// `more` gives the other feeds of a step. Returns whether the caches have grown in place.
bool DecodeAsTheReferenceDoes(const std::string& text,
                              const std::function<std::vector<Feed>(int total)>& more) {
  const Graph graph = Unwrap(LoadContents(OnnxFromSyntax(text)));
  const Session session(graph);
  const Session reference(graph, {.engine = Engine::kReference});
  Fetched found = {{}, Waves({2, 2, 30, 16}, 0), Waves({2, 2, 30, 16}, 1)};
  for (int total = 31; total < 70; ++total) {
    std::vector<Feed> feeds = more(total);
    feeds.insert(feeds.end(), {{"pk", found[1]}, {"pv", found[2]}});
    found = Unwrap(session.Run(feeds, {"y", "keys", "values"}));
    const Fetched expected = Unwrap(reference.Run(feeds, {"y", "keys", "values"}));
    for (int64_t i = 0; i < found[0].size(); ++i)
      EXPECT_NEAR(found[0].data<float>()[i], expected[0].data<float>()[i], 1e-5);
    EXPECT_TRUE(found[1].IdenticalTo(expected[1]) && found[2].IdenticalTo(expected[2])) << total;
  }
  return GrowingTensor::Of(found[1]) != nullptr && GrowingTensor::Of(found[2]) != nullptr;
}

TEST(Decoding, GroupQueryAttentionGrowsInPlaceUnlessASampleIsPadded) {
  const std::string text = R"(
      step (float[2, 1, 96] q, float[2, 1, 32] k, float[2, 2, past, 16] pk, float[2, 2, past, 16] pv,
            int32[2] last, int32[all] mask) => (float[2, 1, 96] y) {
        length = Size (mask)
        total = Cast <to = 6> (length)
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 6, kv_num_heads = 2> (q, k, k, pk, pv, last, total)
      })";
  for (const int padding : {0, 5}) {
    const auto more = [&](int total) {
      return std::vector<Feed>{{"q", Waves({2, 1, 96}, total)},
                               {"k", Waves({2, 1, 32}, -total)},
                               {"last", Ints({total - 1, total - 1 - padding})},
                               {"mask", Tensor::Zeros(kI32, {total})}};
    };
    EXPECT_EQ(DecodeAsTheReferenceDoes(text, more), padding == 0);
  }
}

TEST(Decoding, RepeatedAndScaledKeysAreReadWhereTheyLie) {
  const std::string text = R"(
      step (float[2, 6, 1, 16] q, float[2, 2, 1, 16] k, float[2, 2, past, 16] pk, float[2, 2, past, 16] pv)
          => (float[2, 6, 1, 16] y)
      <int64[1] two = {2}, int64[5] group = {1, 1, 3, 1, 1}, int64[4] heads = {2, 6, -1, 16}, float scale = {0.5}> {
        keys = Concat <axis = 2> (pk, k)
        values = Concat <axis = 2> (pv, k)
        k1 = Unsqueeze (keys, two)
        k2 = Expand (k1, group)
        k3 = Reshape (k2, heads)
        k4 = Transpose <perm = [0, 1, 3, 2]> (k3)
        k5 = Mul (k4, scale)
        v1 = Unsqueeze (values, two)
        v2 = Expand (v1, group)
        v3 = Reshape (v2, heads)
        scores = MatMul (q, k5)
        weights = Softmax (scores)
        y = MatMul (weights, v3)
      })";
  EXPECT_TRUE(DecodeAsTheReferenceDoes(text, [](int total) {
    return std::vector<Feed>{{"q", Waves({2, 6, 1, 16}, total)},
                             {"k", Waves({2, 2, 1, 16}, -total)}};
  }));
}

}  // namespace
}  // namespace sluice
