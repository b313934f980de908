// Strings in tensors, NumPy's files and literals.

#include "core/io/files.h"
#include "tests/support/checks.h"
#include "tests/support/literals.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using namespace std::string_literals;

const Tensor kWords = Tensor::Strings({2, 2}, {"a", "", "b\0c"s, "é\xff"});

absl::StatusOr<Tensor> ReadArray(const std::string& fields, const std::string& bytes) {
  const std::string header = "{" + fields + "}\n";
  const ScratchFolder folder;
  return ReadNpy(folder.Write(
      "a.npy", "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + bytes));
}

TEST(StringTensorTest, HasStringsAndNoBytes) {
  EXPECT_EQ(kWords.Reshaped({4}).strings()[2], "b\0c"s);
  EXPECT_TRUE(Tensor::Zeros(kString, {2}).IdenticalTo(Tensor::Strings({2}, {"", ""})));
  EXPECT_FALSE(Tensor::String("a").IdenticalTo(Tensor::String("b")));
  EXPECT_ANY_THROW(kWords.bytes());
  EXPECT_ANY_THROW(kWords.Cast(kF32));
  EXPECT_ANY_THROW(Tensor(1).Cast(kString));
  EXPECT_ANY_THROW(Tensor::Strings({3}, {"a"}));
}

TEST(StringTensorTest, IsShownWithEscapes) {
  EXPECT_EQ(ToString(kWords), R"(string[2, 2] [["a", ""], ["b\x00c", "é\xff"]])");
  EXPECT_EQ(ElementToString(Tensor::String("\"\\\n\x1b[2J"), 0), R"("\"\\\n\x1b[2J")");
  EXPECT_TRUE(
      ElementToString(Tensor::String(std::string(5000, 'x')), 0).ends_with("x\"... (5000 bytes)"));
}

TEST(LentTensorTest, ACopyDoesNotSeeTheOwnersWrites) {
  alignas(64) std::array<float, 2> owned = {1, 2};
  const std::shared_ptr<std::byte> memory(reinterpret_cast<std::byte*>(owned.data()), [](auto*) {});
  Tensor lent = Tensor::Lent(Tensor::Over(memory, kF32, {2}));
  const Tensor moved = std::move(lent);
  const Tensor copy = moved.Reshaped({2});
  owned[0] = 7;
  EXPECT_TRUE(Matches(moved, Floats({7, 2})));
  EXPECT_TRUE(Matches(copy, Floats({1, 2})));
}

TEST(StringFileTest, ComesBackAsItWasWritten) {
  const ScratchFolder folder;
  for (const Tensor& strings : {kWords, Tensor::String(""), Tensor::Zeros(kString, {0, 3})}) {
    ASSERT_TRUE(WriteNpy(folder / "a.npy", strings).ok());
    EXPECT_TRUE(Matches(Unwrap(ReadNpy(folder / "a.npy")), strings));
    ASSERT_TRUE(WriteNpz(folder / "a.npz", {{"s", strings}}).ok());
    EXPECT_TRUE(Matches(Unwrap(ReadNpz(folder / "a.npz"))[0].tensor, strings));
  }
}

TEST(StringFileTest, AStringThatNumpyWouldShortenIsNotWritten) {
  const ScratchFolder folder;
  EXPECT_TRUE(FailsWith(WriteNpz(folder / "a.npz", {{"s", Tensor::Strings({2}, {"a", "b\0"s})}}),
                        "unsupported-dtype", "`s`: string 1 ends in a zero byte"));
  EXPECT_EQ(folder.List(), "");
}

TEST(StringFileTest, ReadsEachOfNumpysForms) {
  EXPECT_TRUE(Matches(Unwrap(ReadArray("'descr': '|S2', 'fortran_order': True, 'shape': (2, 3)",
                                       "a\0d\0bbe\0c\0\0\0"s)),
                      Tensor::Strings({2, 3}, {"a", "bb", "c", "d", "e", ""})));
  EXPECT_TRUE(Matches(Unwrap(ReadArray("'descr': '<U2', 'fortran_order': False, 'shape': ()",
                                       "\xe9\0\0\0\0\0\0\0"s)),
                      Tensor::String("é")));
  EXPECT_TRUE(Matches(
      Unwrap(ReadArray("'descr': '>U1', 'fortran_order': False, 'shape': ()", "\0\1\xd1\x1e"s)),
      Tensor::String("𝄞")));
}

TEST(StringFileTest, RefusesWhatIsNotSound) {
  const auto read = [](const std::string& type, const std::string& shape,
                       const std::string& bytes) {
    return ReadArray("'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape, bytes);
  };
  EXPECT_TRUE(FailsWith(read("|S3", "(2,)", "abcde"), "invalid-file", "cut short"));
  EXPECT_TRUE(FailsWith(read("<U1", "(1,)", "\0\xd8\0\0"s), "invalid-file", "string 0 has U+D800"));
  EXPECT_TRUE(FailsWith(read("|S0", "(100000000000,)", ""), "limit-exceeded", "4 GiB"));
  EXPECT_TRUE(FailsWith(read("|O", "(1,)", ""), "unsupported-dtype", "astype(str)"));
}

TEST(StringLiteralTest, IsInEitherKindOfQuotes) {
  EXPECT_TRUE(LooksLikeLiteral("\"photo.npy\""));
  EXPECT_TRUE(
      Matches(Unwrap(ReadLiteral(R"([["a, ]", 'b\n'], ["\"\u00e9\n", ""]])", DType::kUnknown)),
              Tensor::Strings({2, 2}, {"a, ]", "b\\n", "\"é\n", ""})));
  EXPECT_TRUE(Matches(Unwrap(ReadLiteral("[]", kString)), Tensor::Zeros(kString, {0})));
  EXPECT_EQ(ReadLiteral("3", kString).status().message(), "as a string, 3 needs quotes");
  EXPECT_EQ(ReadLiteral("\"3\"", kF32).status().message(), "f32 cannot hold \"3\"");
  EXPECT_FALSE(ReadLiteral("[\"a]", kString).ok());
  EXPECT_FALSE(ReadLiteral(R"("\q")", kString).ok());
}

}  // namespace
}  // namespace sluice
