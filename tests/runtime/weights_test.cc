// A constant that has been packed is not kept in its first form too.

#include "tests/support/engine_test.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

// Its memory is gone once `watch` has expired.
Tensor Watched(const Tensor& tensor, std::weak_ptr<void>& watch) {
  const auto owner = std::make_shared<Tensor>(tensor);
  watch = owner;
  return Tensor::Over({owner, owner->mutable_bytes().data()}, tensor.dtype(), tensor.dims());
}

TEST(Weights, OnlyThePackedFormStaysAndTheConstantCanStillBeReadAndSaved) {
  // Whole panels and padded ones, in f32 and in each narrower type that loses nothing.
  for (const auto& [columns, exact_in] :
       {std::pair{128, kF32}, {131, kF32}, {131, kBF16}, {128, kI8}}) {
    Tensor elements = Counting({columns, 200});
    for (float& x : elements.mutable_data<float>()) x = 100 * std::sin(x);
    elements = elements.Cast(exact_in).Cast(kF32);
    std::weak_ptr<void> original;
    Graph graph;
    const Value x = graph.Placeholder("x", kF32, {"rows", 200});
    const Value weights = graph.Constant(Watched(elements, original)).Named("weights");
    const Value product = MatMul(x, SwapAxes(weights));
    const Tensor first = Unwrap(Session(graph).Run({{x, Counting({3, 200})}}, {product}))[0];
    EXPECT_TRUE(original.expired());

    EXPECT_TRUE(
        Unwrap(Session(graph).Run({{x, Counting({3, 200})}}, {product}))[0].IdenticalTo(first));
    EXPECT_TRUE(Unwrap(Session(graph).Run({}, {-(-weights)}))[0].IdenticalTo(elements));
    const ScratchFolder folder;
    ASSERT_TRUE(Save(graph, folder / "model.sluice").ok());
    EXPECT_TRUE(
        Unwrap(Session(Unwrap(Load(folder / "model.sluice"))).Run({}, {"weights"}))[0].IdenticalTo(
            elements));
  }
}

TEST(Weights, OneThatIsAlsoReadAsItIsStays) {
  std::weak_ptr<void> original;
  Graph graph;
  const Value table = graph.Constant(Watched(Counting({256, 128}), original));
  const Value ids = graph.Placeholder("ids", kI64, {2});
  Unwrap(Session(graph).Run({{ids, Longs({1, 2})}}, {MatMul(Gather(table, ids), SwapAxes(table))}));
  EXPECT_FALSE(original.expired());
}

}  // namespace
}  // namespace sluice
