#pragma once

#include <initializer_list>
#include <random>

#include "tests/compiler/random/random_graph.h"

namespace sluice::testing {

// The state from which the steps of steps.cc draw.
//
// Each step bounds its result's rounding error from the actual size of its operands. Ops that would
// blow a rounding error up, such as comparisons, take only operands that have none.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  // In [low, high].
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool OneIn(int count) { return Between(1, count) == 1; }
  template <typename T>
  T AnyOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  DType AnyDType();
  // Often next to a multiple of a vector's width.
  int64_t AnySize();
  Dims AnyDims(int rank);

  // A new feed, constant or variable. Only with `wild` may it hold NaN, infinities or huge
  // integers.
  Sample Leaf(DType dtype, const Dims& dims, bool wild = false);
  Sample Leaf(const Tensor& tensor);
  // Mostly the latest value.
  Sample Recent();
  // A value of the type of `x` that broadcasts with it.
  Sample Partner(const Sample& x);

  // Evaluates a value, without offering it to later steps. Throws `Rejected` if it is in error, too
  // large, or has slack that cannot be judged.
  Sample Measure(Value value, double slack);
  void Keep(const char* step, const Sample& sample);
  struct Rejected {};

  size_t kept() const { return pool_.size(); }
  RandomGraph Finish() &&;

 private:
  std::mt19937_64 random_;
  RandomGraph result_;
  Session reference_{result_.graph, {.threads = 1, .engine = Engine::kReference}};
  std::vector<Sample> pool_;
};

// The largest absolute value; NaN counts as infinite.
double Magnitude(const Tensor& tensor);
// The relative spacing of a float type; zero for the others.
double Epsilon(DType dtype);

void TakeRandomStep(Generator& generator);

}  // namespace sluice::testing
