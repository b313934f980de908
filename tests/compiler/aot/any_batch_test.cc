// A wrong "no" here costs the user a flag; a wrong "yes" gives wrong answers in silence.

#include "compiler/aot/any_batch.h"

#include <gmock/gmock.h>

#include <random>

#include "sluice/sluice.h"
#include "tests/support/checks.h"

namespace sluice::aot {
namespace {

using Model = std::function<Value(Value)>;

constexpr int64_t kWidth = 6;
constexpr int64_t kRows = 5;

Tensor Numbers(const Dims& dims) {
  Tensor tensor = Tensor::Uninitialized(kF32, dims);
  std::minstd_rand random(tensor.size());
  for (float& x : tensor.mutable_data<float>()) x = static_cast<float>(random() % 17) - 8;
  return tensor;
}

Value BatchOf(Value x) { return Reshape(Slice(ShapeOf(x), 0, {.stop = 1}), {}); }

// An op whose expansion looks at a number, as those of loaded models do.
Value DoubledIf(Value condition, Value x) {
  static const OpDef& op = RegisterOp({
      .name = "test.DoubledIf",
      .infer = [](const Inference& op) { return op[1]; },
      .expand =
          [](const Expansion& op) { return op.Known(op[0]).item<bool>() ? op[1] * 2 : op[1]; },
  });
  return Apply(op, {condition, x});
}

class Candidate {
 public:
  explicit Candidate(const Model& model)
      : x_(graph_.Placeholder("x", kF32, {"batch", kWidth})), y_(model(x_)) {}

  bool is_sound() const { return graph_.status().ok(); }

  absl::StatusOr<AnyBatch> Show() const {
    const Request request = {
        .feeds = {{.value = x_, .type = {kF32, {1, kWidth}}, .symbols = {1, 0}}}, .fetches = {y_}};
    return CatchErrors([&] {
      return AnyBatch(request, [](const Request& each, auto space) {
        return SpecializeIn(std::move(space), each, NeededNodes(each));
      });
    });
  }

  // Each row alone must give its part of what the whole batch gives.
  testing::AssertionResult KeepsRowsApart(const AnyBatch& shown) const {
    const Tensor rows = Numbers({kRows, kWidth});
    const Tensor whole = Evaluate(At(kRows), {&rows, 1}, nullptr)[0].Cast(kF32);
    if (auto same = Matches(Evaluate(shown.For(kRows), {&rows, 1}, nullptr)[0].Cast(kF32), whole);
        !same)
      return same;
    const auto [axis, groups, length] = shown.layouts().back();
    Tensor joined = Tensor::Zeros(kF32, whole.dims());
    for (int64_t i = 0; i < kRows; ++i) {
      const std::span elements = rows.data<float>().subspan(i * kWidth, kWidth);
      const Tensor row = Floats({1, kWidth}, {elements.begin(), elements.end()});
      const Tensor part = Evaluate(shown.For(1), {&row, 1}, nullptr)[0].Cast(kF32);
      if (length == 0) joined = part;
      for (int64_t group = 0; group < groups && length > 0; ++group) {
        std::ranges::copy(part.data<float>().subspan(group * length, length),
                          &joined.mutable_data<float>()[((group * kRows) + i) * length]);
      }
    }
    return Matches(joined, whole);
  }

 private:
  Specialization At(int64_t batch) const {
    const Request request = {.feeds = {{x_, {kF32, {batch, kWidth}}}}, .fetches = {y_}};
    return Specialize(request, NeededNodes(request));
  }

  Graph graph_;
  Value x_;
  Value y_;
};

TEST(AnyBatchTest, FollowsRowsWhereverTheyGo) {
  const std::map<std::string, Model> models = {
      {"dense", [](Value x) { return Softmax(MatMul(x, Numbers({kWidth, 3}))); }},
      {"rows as columns", [](Value x) { return MatMul(Numbers({2, kWidth}), SwapAxes(x)); }},
      {"folded into the batch", [](Value x) { return Sum(Reshape(x, {-1, 2}), {1}); }},
      {"outside the batch", [](Value x) { return Reshape(SwapAxes(x), {-1}); }},
      {"attention", [](Value x) { return MatMul(Reshape(x, {-1, 2, 3}), Reshape(x, {-1, 3, 2})); }},
      {"pooling", [](Value x) { return MaxPool(Reshape(x, {-1, 2, 3, 1}), {2, 2}); }},
      {"look-up", [](Value x) { return Gather(Numbers({9, 2}), Cast(Abs(x), kI32)); }},
      {"sorted", [](Value x) { return TopK(x, 2).indices; }},
      {"gradient",
       [](Value x) { return Gradients(Tanh(MatMul(x, Numbers({kWidth, 2}))), {x})[0]; }},
      {"loop",
       [](Value x) {
         return While(
             {0, ZerosLike(x)}, [](Value i, Value) { return i < 3; },
             [&](Value i, Value sum) { return std::tuple{i + 1, sum + x}; })[1];
       }},
      {"a test that no batch passes", [](Value x) { return DoubledIf(Equal(BatchOf(x), -1), x); }},
      {"a shape by way of floats",
       [](Value x) {
         const Value shape = Floor(Cast(ShapeOf(x), kF32) * Floats({1, 0.3}));
         return x * Cast(Slice(Cast(shape, kI64), 0, {.start = 1}), kF32);
       }},
      {"spectra", [](Value x) { return ComplexAbs(RealFft(x)); }},
      {"no rows", [](Value x) { return Sum(Slice(ShapeOf(x), 0, {.start = 1})); }},
  };
  for (const auto& [name, model] : models) {
    const Candidate candidate(model);
    const absl::StatusOr<AnyBatch> shown = candidate.Show();
    ASSERT_TRUE(shown.ok()) << name << "\n" << shown.status().message();
    EXPECT_TRUE(candidate.KeepsRowsApart(*shown)) << name;
  }
}

TEST(AnyBatchTest, RefusesWhatMixesRowsOrLooksAtTheirNumber) {
  const std::map<std::string, Model> models = {
      {"statistics", [](Value x) { return x - Mean(x, {0}); }},
      {"a loss", [](Value x) { return Sum(x); }},
      {"a Gram matrix", [](Value x) { return MatMul(SwapAxes(x), x); }},
      {"all pairs", [](Value x) { return Sum(MatMul(x, SwapAxes(x)), {1}); }},
      {"reversed", [](Value x) { return Reverse(x, 0); }},
      {"shifted", [](Value x) { return Slice(Pad(x, {1, 0}, {0, 0}), 0, {.stop = -1}); }},
      {"the first rows", [](Value x) { return Slice(x, 0, {.stop = 2000}); }},
      {"twice over", [](Value x) { return Concat({x, x}, 0); }},
      {"running totals", [](Value x) { return CumSum(x, 0); }},
      {"sorted by row", [](Value x) { return SwapAxes(Sort(SwapAxes(x)).values); }},
      {"a reshape for a transpose", [](Value x) { return SwapAxes(Reshape(x, {kWidth, -1})); }},
      {"two orders", [](Value x) { return Reshape(x, {-1}) + Reshape(SwapAxes(x), {-1}); }},
      {"rows by index", [](Value x) { return Gather(x, ArgMax(x, 1)); }},
      {"positions", [](Value x) { return Cast(Positions(x, 0), kF32); }},
      {"noise", [](Value x) { return x + RandomNormal(x); }},
      {"the size as data", [](Value x) { return x / Cast(BatchOf(x), kF32); }},
      {"the size as a result", [](Value x) { return ShapeOf(x); }},
      {"one size in particular", [](Value x) { return DoubledIf(Equal(BatchOf(x), 77), x); }},
      {"one row", [](Value x) { return DoubledIf(Equal(BatchOf(x), 1), x); }},
      {"one row as data", [](Value x) { return x * Minimum(Cast(BatchOf(x), kF32), 2); }},
      {"one size as data", [](Value x) { return Where(Equal(BatchOf(x), 77), x, -x); }},
      {"small sizes", [](Value x) { return DoubledIf(BatchOf(x) < 3, x); }},
      {"some multiples", [](Value x) { return DoubledIf(Equal(BatchOf(x) % 7, 0), x); }},
      {"a branch on all rows",
       [](Value x) { return Cond(All(x > 0), [&] { return x; }, [&] { return -x; }); }},
      {"a loop until all are done",
       [](Value x) {
         return While({x}, [](Value y) { return !All(y < 1); }, [](Value y) { return y / 2; })[0];
       }},
      {"a test of all rows as data", [](Value x) { return Where(All(x > 0), x, 0); }},
      {"state", [](Value x) { return x + AssignAdd(Graph::Of(x).Variable("calls", 0.0F), 1); }},
  };
  for (const auto& [name, model] : models)
    EXPECT_TRUE(FailsWith(Candidate(model).Show(), "rows-mix", "any_batch_test.cc:")) << name;
}

TEST(AnyBatchTest, ClaimsNoMoreRowsThanItHasShown) {
  const Candidate clipped([](Value x) { return Slice(x, 0, {.stop = 100'000}); });
  EXPECT_THAT(Unwrap(clipped.Show()).largest_batch(), testing::AnyOf(99'999, 100'000));
}

// Chains of ops that each take any axis, whether or not it is the batch.
TEST(AnyBatchTest, WhatItAcceptsAtRandomKeepsRowsApart) {
  int accepted = 0;
  int refused = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    const auto step = [&](Value y, Value earlier) -> Value {
      const int64_t axis = random() % std::max(y.rank(), 1);
      const int64_t size = 1 + (random() % 3);
      switch (random() % 13) {
        case 0:
          return Reshape(y, {-1, size});
        case 1:
          return Reshape(y, {size, -1});
        case 2:
          return Reshape(y, {size, -1, 2});
        case 3:
          return SwapAxes(y, axis, -1);
        case 4:
          return Sum(y, {axis}, kKeepDims);
        case 5:
          return Reverse(y, axis);
        case 6:
          return Concat({y, y * 2}, axis);
        case 7:
          return CumSum(y, axis);
        case 8:
          return Sort(y).values;
        case 9:
          return Gather(y, Ints({0, 0}), {.axis = axis});
        case 10:
          return MatMul(y, SwapAxes(earlier));
        case 11:
          return ExpandDims(y, axis) * Floats({1, 2});
        default:
          return y + earlier;
      }
    };
    const Candidate candidate([&](Value x) {
      std::vector<Value> values = {x};
      for (int i = 0; i < 4; ++i)
        values.push_back(step(values.back(), values[random() % values.size()]));
      return values.back();
    });
    if (!candidate.is_sound()) continue;
    const absl::StatusOr<AnyBatch> shown = candidate.Show();
    ++(shown.ok() ? accepted : refused);
    if (shown.ok()) ASSERT_TRUE(candidate.KeepsRowsApart(*shown)) << "seed " << seed;
  }
  EXPECT_GT(accepted, 100);
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace sluice::aot
