// Strings, and the images that are decoded from bytes.

#include "tests/importers/onnx/model_fixture.h"

namespace sluice {
namespace {

using OnnxStringsTest = OnnxModelFixture;
SLUICE_TEST_ON_BOTH_ENGINES(OnnxStringsTest);

using Texts = std::vector<std::string>;

Tensor Words(const Texts& words) { return Tensor::Strings({std::ssize(words)}, words); }
Texts TextsIn(const Tensor& tensor) { return {tensor.strings().begin(), tensor.strings().end()}; }

TEST_P(OnnxStringsTest, AreJoinedSplitAndMatched) {
  Open(R"(g (string[n] x) => (string[] parts, int64[] counts, bool[] matches, string[] words) {
      tail = Constant <value_string = ",z"> ()
      joined = StringConcat (x, tail)
      parts, counts = StringSplit <delimiter = ",", maxsplit = 2> (joined)
      matches = RegexFullMatch <pattern = "a.*"> (x)
      words, lengths = StringSplit (x)
    })",
       20);
  const Fetched y = Outputs({{"x", Words({"a,,b", " b  a "})}});
  EXPECT_EQ(y[0].dims(), (Dims{2, 3}));
  EXPECT_EQ(TextsIn(y[0]), (Texts{"a", "", "b,z", " b  a ", "z", ""}));
  EXPECT_TRUE(Matches(y[1], Longs({3, 2})));
  EXPECT_TRUE(Matches(y[2], Bools({1, 0})));
  EXPECT_EQ(TextsIn(y[3]), (Texts{"a,,b", "", "b", "a"}));
}

TEST_P(OnnxStringsTest, StopWordsAreDroppedAndCaseIsChanged) {
  Open(R"(g (string[n] x) => (string[] y) {
      y = StringNormalizer <stopwords = ["The"], case_change_action = "UPPER"> (x)
    })");
  EXPECT_EQ(TextsIn(Outputs({{"x", Words({"the", "café", "THE"})}})[0]), Texts{"CAFÉ"});
  EXPECT_EQ(TextsIn(Outputs({{"x", Words({"the"})}})[0]), Texts{""});
}

TEST_P(OnnxStringsTest, AreCastToNumbersAndBack) {
  Open(R"(g (string[n] x) => (float[] numbers, string[] back) {
      numbers = Cast <to = 1> (x)
      back = CastLike (numbers, x)
    })");
  const Fetched y = Outputs({{"x", Words({"1e2", "-0.25", "-INF", "NaN"})}});
  EXPECT_TRUE(Matches(y[0], Floats({100, -0.25, -kInf, kNan})));
  EXPECT_EQ(TextsIn(y[1]), (Texts{"100", "-0.25", "-INF", "NaN"}));
  EXPECT_TRUE(FailsWith(Try({{"x", Words({"1", "one"})}}), "invalid-data", "\"one\""));
}

TEST_P(OnnxStringsTest, AreCategories) {
  Open(
      R"(g (string[n] x) => (int64[] ids, string[] names, float[] hot, float[] grams, string[] set) {
      ids = ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b", "a"], values_int64s = [1, 2, 3]> (x)
      names = ai.onnx.ml.CategoryMapper <cats_int64s = [2, 3], cats_strings = ["two", "three"]> (ids)
      hot = ai.onnx.ml.OneHotEncoder <cats_strings = ["b", "c"]> (x)
      grams = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2,
          max_skip_count = 0, ngram_counts = [0, 2], ngram_indexes = [0, 1, 2],
          pool_strings = ["a", "b", "b", "a"]> (x)
      set = Unique (x)
    })");
  const Fetched y = Outputs({{"x", Words({"c", "b", "a", "b"})}});
  EXPECT_TRUE(Matches(y[0], Longs({-1, 2, 3, 2})));
  EXPECT_EQ(TextsIn(y[1]), (Texts{"_Unused", "two", "three", "two"}));
  EXPECT_TRUE(Matches(y[2], Floats({4, 2}, {0, 1, 1, 0, 0, 0, 1, 0})));
  EXPECT_TRUE(Matches(y[3], Floats({1, 2, 1})));
  EXPECT_EQ(TextsIn(y[4]), (Texts{"a", "b", "c"}));
}

TEST_P(OnnxStringsTest, AClassifierWithSuchLabelsIsStillCompiled) {
  Open(R"(g (float[n, 2] x) => (string[n] label, float[n, 2] by_label) {
      label, scores = ai.onnx.ml.LinearClassifier <classlabels_strings = ["cat", "dog"],
                                                   coefficients = [1.0, 0.0, 0.0, 1.0]> (x)
      by_label = ai.onnx.ml.ZipMap <classlabels_strings = ["cat", "dog"]> (scores)
    })");
  const Tensor x = Floats({2, 2}, {1, 2, 4, 3});
  const Fetched y = Outputs({{"x", x}});
  EXPECT_EQ(TextsIn(y[0]), (Texts{"dog", "cat"}));
  EXPECT_TRUE(Matches(y[1], x));
  EXPECT_TRUE(NewSession().Prepare({{"x", Dims{2, 2}}}, {"by_label"}).ok());
}

TEST_P(OnnxStringsTest, AnImageIsDecodedInEitherOrderOfColours) {
  Open(R"(g (uint8[n] file) => (uint8[] rgb, uint8[] bgr) {
      rgb = ImageDecoder (file)
      bgr = ImageDecoder <pixel_format = "BGR"> (file)
    })",
       20);
  const auto decoded = [&](std::string_view file) {
    return Try({{"file", Tensor::Vector(std::vector<uint8_t>(file.begin(), file.end()))}});
  };
  const Fetched y = Unwrap(decoded("P6 2 1 255\n\1\2\3\4\5\6"));
  EXPECT_TRUE(Matches(y[0], Ints({1, 2, 3}, {1, 2, 3, 4, 5, 6}).Cast(kU8)));
  EXPECT_TRUE(Matches(y[1], Ints({1, 2, 3}, {3, 2, 1, 6, 5, 4}).Cast(kU8)));
  EXPECT_TRUE(CodesOf(decoded("P6 2 1 255\n\1\2").status()).starts_with("invalid-data"));
}

}  // namespace
}  // namespace sluice
