// Random nests of branches, loops, writes and gradients, compiled against the reference evaluator.
// They are after faults of order and aliasing, so values have one shape and often feed one another.

#include <gtest/gtest.h>

#include <random>

#include "sluice/sluice.h"
#include "tests/compiler/random/seeds.h"
#include "tests/support/device.h"

namespace sluice::testing {
namespace {

class ProgramGenerator {
 public:
  explicit ProgramGenerator(uint64_t seed) : random_(seed) {
    for (int i = 0; i < 2; ++i) {
      pool_.push_back(graph.Placeholder("x", kF64, Dims{size_, size_}));
      feeds.push_back({pool_.back(), AnyMatrix()});
    }
    for (int i = 0; i < 3; ++i) variables.push_back(graph.Variable("v", AnyMatrix()));
    AddSteps(3 + Below(8), /*depth=*/0);
    fetches = {pool_.back(), Any(), Any()};
    if (Below(2) == 0) {
      const Value loss = Sum(pool_.back() * Any() * (pool_[0] + variables[0]));
      for (const Value gradient : Gradients(loss, {pool_[0], variables[0]}))
        fetches.emplace_back(gradient);
    }
    for (const Effect& write : writes_) targets.emplace_back(write);
  }

  Graph graph;
  std::vector<Feed> feeds;
  std::vector<Endpoint> fetches;
  std::vector<Endpoint> targets;
  std::vector<Variable> variables;

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  Tensor AnyMatrix() {
    Tensor tensor = Tensor::Zeros(kF64, {size_, size_});
    for (double& element : tensor.mutable_data<double>()) element = (Below(20011) / 10005.0) - 1;
    return tensor;
  }

  Value Any() {
    if (Below(5) == 0) return variables[Below(3)];
    return pool_[pool_.size() - 1 -
                 Below(std::min(static_cast<int>(pool_.size()), Below(2) == 0 ? 3 : 99))];
  }

  // Operands are drawn first, as the order of evaluation within an expression is open.
  Value Compute() {
    const Value a = Any();
    const Value b = Any();
    const Value c = Any();
    const Tensor rows = Tensor::Vector<int>({Below(static_cast<int>(size_)), 0});
    switch (Below(9)) {
      case 0:
        return (a + b) * 0.5;
      case 1:
        return Tanh((a * b) + c);
      case 2:
        return SwapAxes(a);
      case 3:
        return (c * 0.5) + (MatMul(a, b) * (0.5 / static_cast<double>(size_)));
      case 4:
        return Scatter(a, rows, Gather(b, rows) * 0.1, Combine::kAdd);
      case 5:
        return (a - Mean(b, Below(2), kKeepDims)) * 0.5;
      case 6:
        return Reverse(a, Below(2)) * b;
      case 7:
        return a * RandomUniform(a);
      default:
        return After({Assert(IsFinite(b), "not finite")}, a);
    }
  }

  // Values made in a region are forgotten when it ends, and so are its writes.
  std::vector<Value> Region(const std::vector<Value>& arguments, int results, int depth) {
    const std::vector<Value> outer_pool = pool_;
    const std::vector<Effect> outer_writes = std::exchange(writes_, {});
    pool_.insert(pool_.end(), arguments.begin(), arguments.end());
    AddSteps(Below(4), depth + 1);
    std::vector<Value> values(results);
    for (Value& value : values) value = Any();
    pool_ = outer_pool;
    writes_ = outer_writes;
    return values;
  }

  std::vector<Value> Nest(int depth) {
    const Value a = Any();
    const Value b = Any();
    if (Below(3) == 0) {
      const auto branch = [&] { return Region({}, 2, depth); };
      return Cond(Sum(a) > 0.0123, branch, branch);
    }
    if (Below(3) == 0) {
      const Scanned scanned =
          Scan({a}, {b}, [&](const std::vector<Value>& state, const std::vector<Value>& rows) {
            const std::vector<Value> next = Region({state[0], state[0] * rows[0]}, 2, depth);
            return ScanStep{{next[0]}, {Mean(next[1], 0)}};
          });
      return {scanned.state[0], scanned.outputs[0]};
    }
    const int trips = Below(4);
    const auto [count, x, y] = While(
        {0, a, b}, [&](Value i, Value, Value) { return i < trips; },
        [&](Value i, Value p, Value q) {
          const std::vector<Value> next = Region({p, q}, 2, depth);
          return std::tuple{i + 1, next[0], next[1]};
        });
    return {x, y};
  }

  void AddSteps(int count, int depth) {
    for (int step = 0; step < count; ++step) {
      const int kind = Below(8);
      if (kind > 2) {
        pool_.push_back(Compute());
        continue;
      }
      const ControlDependencies after(writes_);
      std::vector<Value> results;
      if (kind > 0 && depth < 2) {
        results = Nest(depth);
      } else {
        const Variable& variable = variables[Below(3)];
        const Value value = Compute();
        results = {Below(2) == 0 ? Assign(variable, value) : AssignSub(variable, value * 0.125)};
      }
      pool_.insert(pool_.end(), results.begin(), results.end());
      writes_ = {results[0]};
    }
  }

  std::mt19937_64 random_;
  int64_t size_ = std::array{1, 2, 3, 7, 13}[Below(5)];
  std::vector<Value> pool_;
  std::vector<Effect> writes_;  // What the next write has to come after.
};

// The fetches of two runs, and then the variables.
std::vector<Tensor> Outcome(const ProgramGenerator& program, Engine engine) {
  const Session session(program.graph,
                        {.threads = 2, .engine = engine, .device = DeviceUnderTest(engine)});
  std::vector<Tensor> tensors;
  for (int run = 0; run < 2; ++run) {
    const absl::StatusOr<Fetched> fetched =
        session.Run(program.feeds, program.fetches, program.targets);
    EXPECT_TRUE(fetched.ok()) << fetched.status().message();
    if (fetched.ok()) tensors.insert(tensors.end(), fetched->begin(), fetched->end());
  }
  for (const Variable& variable : program.variables)
    tensors.push_back(session.Get(variable).value());
  return tensors;
}

TEST(RandomPrograms, MatchTheReference) {
  for (const uint64_t seed : Seeds(0, 120)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const ProgramGenerator program(seed);
    const std::vector<Tensor> expected = Outcome(program, Engine::kReference);
    const std::vector<Tensor> actual = Outcome(program, Engine::kCompiled);
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      const auto is_near = [](double a, double b) {
        return std::abs(a - b) <= 1e-9 * (1 + std::abs(b));
      };
      EXPECT_TRUE(std::ranges::equal(actual[i].data<double>(), expected[i].data<double>(), is_near))
          << "tensor " << i << ": " << actual[i] << " against " << expected[i];
    }
  }
}

}  // namespace
}  // namespace sluice::testing
