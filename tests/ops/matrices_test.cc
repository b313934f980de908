// matrices.h and fourier.h.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using MatricesTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(MatricesTest);

TEST_P(MatricesTest, Triangles) {
  const Value x = In(Floats({2, 3}, {1, 2, 3, 4, 5, kNan}));
  EXPECT_TRUE(Gives(LowerTriangle(x), Floats({2, 3}, {1, 0, 0, 4, 5, 0})));
  EXPECT_TRUE(Gives(UpperTriangle(x, In(Tensor(2))), Floats({2, 3}, {0, 0, 3, 0, 0, 0})));
}

TEST_P(MatricesTest, FactorsAndSolves) {
  const Value a = In(Floats({2, 2}, {4, 2, 2, 10}));
  const Value b = In(Floats({2, 1}, {8, 22}));
  EXPECT_TRUE(Gives(Cholesky(a), Floats({2, 2}, {2, 0, 1, 3})));
  EXPECT_TRUE(Gives(IsNan(Sum(Cholesky(-a))), true));
  EXPECT_TRUE(Gives(Solve(a, b), Floats({2, 1}, {1, 2})));
  EXPECT_TRUE(Gives(TriangularSolve(a, b), Floats({2, 1}, {2, 1.8})));
  EXPECT_TRUE(Gives(TriangularSolve(a, b, Triangle::kUpper), Floats({2, 1}, {0.9, 2.2})));
  EXPECT_TRUE(Gives(Inverse(In(Floats({2, 2}, {0, 2, 4, 0}))), Floats({2, 2}, {0, 0.25, 0.5, 0})));
  EXPECT_FALSE(Fetch(Solve(In(Floats({2, 2}, {1, 2, 2, 4})), b)).ok());
  EXPECT_TRUE(FailsWith(Fetch(Inverse(In(Counting({2, 3})))), "shape-mismatch"));
}

TEST_P(MatricesTest, DeterminantsFollowThePivots) {
  const Value x = In(Floats({3, 2, 2}, {0, 2, 3, 0, 1, 2, 2, 4, 2, 0, 0, 2}));
  EXPECT_TRUE(Gives(Determinant(x), Floats({-6, 0, 4})));
  const auto [sign, log] = LogDeterminant(x);
  EXPECT_TRUE(Gives(sign, Floats({-1, 0, 1})));
  EXPECT_TRUE(Gives(log, Floats({std::log(6.0F), -kInf, std::log(4.0F)})));
}

TEST_P(MatricesTest, FourierTransformsOfAnyLengthComeBack) {
  const Value bins = RealFft(In(Floats({1, 2, 3, 4})));
  EXPECT_TRUE(Gives(RealPart(bins), Floats({10, -2, -2})));
  EXPECT_TRUE(Gives(Round(ImaginaryPart(bins)), Floats({0, 2, 0})));
  for (const int64_t length : {1, 7, 12}) {
    const Value x = In(Counting({length, 2})) + 1;
    const Value back =
        RealPart(InverseFft(Fft(x, 0), 0)) + InverseRealFft(RealFft(x, 0), length, 0);
    EXPECT_TRUE(Gives(Max(Abs(back - (2 * x))) < 1e-4, true)) << length;
  }
}

TEST_P(MatricesTest, SpectraCanBeMultipliedAndMoved) {
  const Value signal = RealFft(In(Floats({1, 2, 3, 4})));
  const Value delay = RealFft(In(Floats({0, 1, 0, 0})));
  const Value both = Stack({signal * delay, (signal / delay) - (2 * signal)});
  EXPECT_TRUE(Gives(Round(InverseRealFft(both, 4)), Floats({2, 4}, {4, 1, 2, 3, 0, -1, -2, -7})));
  EXPECT_TRUE(Gives(Round(RealPart(Sum(Slice(signal, 0, {1, 3})))), -4.0F));
  for (const Value unordered :
       {Max(signal), Abs(signal), ArgMax(signal), signal < delay, Maximum(signal, delay),
        Sort(signal).values, Relu(signal), Tanh(signal), FloorDiv(signal, delay),
        RandomUniform(signal), Prod(signal)}) {
    const std::string code = CodesOf(Fetch(unordered).status());
    EXPECT_TRUE(code == "unsupported-dtype" || code == "type-mismatch") << unordered << code;
  }
}

// By Parseval's theorem, each of these sums is a multiple of that of the squares of `x`.
TEST_P(MatricesTest, GradientsPassThroughFourierTransforms) {
  const Value x = In(Floats({1, -2, 3, 5, 0.5, 4}));
  const auto is_multiple = [&](Value sum, double factor) {
    return Gives(Max(Abs(Gradient(sum, x) - (2 * factor * x))) < 1e-3, true);
  };
  EXPECT_TRUE(is_multiple(Sum(Square(ComplexAbs(Fft(x)))), 6));
  const Value back = InverseFft(MakeComplex(x, 2 * x));
  EXPECT_TRUE(is_multiple(Sum(Square(RealPart(back)) + Square(ImaginaryPart(back))), 5.0 / 6));
  EXPECT_TRUE(is_multiple(Sum(Square(InverseRealFft(RealFft(x), 6))), 1));
}

}  // namespace
}  // namespace sluice
