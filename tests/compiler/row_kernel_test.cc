// Kernels that make several passes over each row, with rows longer than the random graphs have.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class RowKernel : public testing::Test {
 protected:
  Value Waves(const Dims& dims) {
    Tensor tensor = Tensor::Zeros(kF32, dims);
    for (float& element : tensor.mutable_data<float>()) element = 2 * std::sin(phase_ += 1.7F);
    const Value input = graph_.Placeholder("x", kF32, dims);
    feeds_.push_back({input, tensor});
    return input;
  }

  void ExpectNearTheReference(Value value) {
    const Tensor expected =
        Unwrap(Session(graph_, {.engine = Engine::kReference}).Run(feeds_, {value}))[0];
    const Tensor found = Unwrap(Session(graph_, {.threads = 2}).Run(feeds_, {value}))[0];
    for (int64_t i = 0; i < found.size(); ++i) {
      const float wanted = expected.data<float>()[i];
      ASSERT_NEAR(found.data<float>()[i], wanted, 1e-4 * std::abs(wanted)) << value << " at " << i;
    }
  }

  std::vector<KernelProfile> Profile(Value value) {
    return Unwrap(Session(graph_).Profile(2, feeds_, {value}));
  }

 private:
  Graph graph_;
  std::vector<Feed> feeds_;
  float phase_ = 0;
};

TEST_F(RowKernel, SoftmaxOfRowsOfAnyLength) {
  for (const Dims& dims : std::vector<Dims>{{1, 16}, {3, 7, 197}, {40, 128}, {17, 40'000}})
    ExpectNearTheReference(Softmax(Waves(dims)));
}

TEST_F(RowKernel, ReductionsThatShareCostlyTerms) {
  for (const Dims& dims : std::vector<Dims>{{1, 75}, {33, 300}}) {
    const Value terms = Tanh(Waves(dims)) + Sigmoid(Waves({dims[1]})) + 2;
    const Value largest = Max(terms, {1}, kKeepDims);
    ExpectNearTheReference(Sum(Exp(terms - largest), {1}, kKeepDims) * largest);
  }
}

TEST_F(RowKernel, ARowOfSeveralAxes) {
  const Value terms = Exp(Waves({20, 5, 21}) + Waves({21}));
  ExpectNearTheReference(terms / Sum(terms, {1, 2}, kKeepDims));
}

TEST_F(RowKernel, TermsThatAreAlsoReadFromAnotherRow) {
  const Value terms = Exp(Waves({24, 24}));
  ExpectNearTheReference((terms / Sum(terms, {1}, kKeepDims)) + SwapAxes(terms));
}

TEST_F(RowKernel, SumsOfColumnsThatFillNoVector) {
  for (const int64_t columns : {3, 10, 20, 45})
    ExpectNearTheReference(Sum(Abs(Waves({300, columns})), {0}));
}

// Equal terms all round the same way, so one running total would be out by 9e-6 of itself.
TEST_F(RowKernel, ASumOverSeveralLoopsOfEqualTermsStaysAccurate) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {2, 8, 15, 95});
  const Value indices = graph.Placeholder("indices", kI32, {19, 19});
  const Value sum = Sum(Gather(x, indices, {.axis = 3}), {2, 3, 4});
  Tensor terms = Tensor::Zeros(kF32, {2, 8, 15, 95});
  std::ranges::fill(terms.mutable_data<float>(), 1.5707964F);
  const Tensor found =
      Unwrap(Session(graph).Run({{x, terms}, {indices, Tensor::Zeros(kI32, {19, 19})}}, {sum}))[0];
  const double wanted = 15 * 19 * 19 * double{1.5707964F};
  for (const float total : found.data<float>()) EXPECT_NEAR(total, wanted, 5e-6 * wanted);
}

TEST_F(RowKernel, AProfileCountsEachLaunchInALoop) {
  const Value weights = Waves({32, 32});
  const Value start = Waves({4, 32});
  const Value last = While(
      {Graph::Of(start).Constant(0), start}, [](Value i, Value) { return i < 50; },
      [&](Value i, Value state) { return std::array{i + 1, Tanh(MatMul(state, weights))}; })[1];
  const KernelProfile product = std::ranges::max(Profile(last), {}, &KernelProfile::flops);
  EXPECT_EQ(product.launches, 50);
  EXPECT_EQ(product.flops, 50 * 2 * 4 * 32 * 32);
}

}  // namespace
}  // namespace sluice
