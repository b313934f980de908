#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "sluice/sluice.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

using nlohmann::json;

// The events that have `part` in their names, or a node of that name, in order.
std::vector<json> EventsOf(const Trace& trace, std::string_view part) {
  std::vector<json> events;
  const json whole = json::parse(trace.ToJson());
  for (const json& event : whole["traceEvents"]) {
    const auto nodes = event.value("/args/nodes"_json_pointer, std::set<std::string>());
    const bool is_named = event["name"].get<std::string>().find(part) != std::string::npos;
    if (event["ph"] == "X" && (is_named || nodes.contains(std::string(part))))
      events.push_back(event);
  }
  return events;
}

int64_t Nanoseconds(const json& microseconds) {
  return std::llround(microseconds.get<double>() * 1e3);
}

struct Loop {
  Loop() {
    turns = graph.Placeholder("turns", kI32, {});
    const Value weights = graph.Constant(Counting({32, 32}));
    result = While(
        {0, weights}, [&](Value turn, Value) { return turn < turns; },
        [&](Value turn, Value x) {
          const Scope scope(graph, "a \"<b>\"\x1b\xff");
          line = __LINE__ + 1;
          const Value product = MatMul(x, weights);
          return std::tuple{turn + 1, product / 1e4};
        })[1];
  }

  Graph graph;
  Value turns;
  Value result;
  int line = 0;
};

TEST(TraceTest, HasEveryLaunchInALoopAndChangesNothing) {
  Loop loop;
  const Variable runs = loop.graph.Variable("runs", 0);
  const Effect count = AssignAdd(runs, 1);
  const Session session(loop.graph);
  const auto run = [&](int turns, Trace* trace) {
    return Unwrap(session.Run({{loop.turns, turns}}, {loop.result}, {count}, {.trace = trace}))[0];
  };
  const Tensor plain = run(5, nullptr);
  Trace trace;
  EXPECT_TRUE(run(5, &trace).IdenticalTo(plain));
  run(3, nullptr);
  run(2, &trace);
  EXPECT_TRUE(Matches(Unwrap(session.Get(runs)), 4));
  EXPECT_EQ(EventsOf(trace, "compile").size(), 1);

  const std::vector<json> products = EventsOf(trace, "mat_mul_1");
  ASSERT_EQ(products.size(), 7);
  EXPECT_EQ(products[0]["name"],
            "a \"<b>\"\x1b\ufffd/mat_mul_1 +1 (trace_test.cc:" + std::to_string(loop.line) + ")");
  EXPECT_EQ(products[0]["args"]["flops"], 2 * 32 * 32 * 32);
  const json first_run = EventsOf(trace, "run")[0];
  int64_t time = Nanoseconds(first_run["ts"]);
  for (const json& product : std::span(products).first(5)) {
    EXPECT_GE(Nanoseconds(product["ts"]), time);
    time = Nanoseconds(product["ts"]) + Nanoseconds(product["dur"]);
  }
  EXPECT_LE(time, Nanoseconds(first_run["ts"]) + Nanoseconds(first_run["dur"]));
}

TEST(TraceTest, IsBoundedAndSharedByThreadsAndOutlivesTheGraph) {
  Trace whole;
  Trace bounded(10);
  {
    const Loop loop;
    const Session session(loop.graph);
    const auto run = [&](Trace* trace) {
      Unwrap(session.Run({{loop.turns, 20}}, {loop.result}, {}, {.trace = trace}));
    };
    const std::array threads = {std::jthread(run, &whole), std::jthread(run, &whole),
                                std::jthread(run, &bounded), std::jthread(run, &bounded)};
  }
  const std::vector<json> products = EventsOf(whole, "mat_mul_1");
  ASSERT_EQ(products.size(), 40);
  EXPECT_NE(products.front()["tid"], products.back()["tid"]);
  const auto kernels = [](const Trace& trace) {
    return std::ranges::count_if(EventsOf(trace, ""),
                                 [](const json& event) { return event["cat"] == "kernel"; });
  };
  EXPECT_EQ(kernels(bounded), 10);
  EXPECT_EQ(bounded.launches_left_out(), kernels(whole) - 10);
}

TEST(TraceTest, HasIteratorsPiecesOfEagerRunsAndRunsThatFail) {
  Graph graph;
  const Value element = Iterator(Dataset::Range(graph, 2)).Next()[0];
  const Value grown = While(
      {Cast(element, kF32) + Floats({1})}, [](Value x) { return Sum(x) < 3; },
      [](Value x) { return Tile(x, {2}); })[0];
  const auto [turns, total] = While(
      {0, Sum(grown)}, [](Value turn, Value) { return turn < 3; },
      [](Value turn, Value x) { return std::tuple{turn + 1, Tanh(x)}; });
  const Session session(graph);
  Trace trace;
  Unwrap(session.Run({}, {element * 2}, {}, {.trace = &trace}));
  EXPECT_EQ(EventsOf(trace, "mul_1").size(), 1);
  Unwrap(session.Run({}, {total}, {}, {.trace = &trace}));
  EXPECT_EQ(EventsOf(trace, "tanh_1").size(), 3);
  EXPECT_TRUE(IsEndOfData(session.Run({}, {element}, {}, {.trace = &trace}).status()));
  EXPECT_EQ(EventsOf(trace, element.name()).size(), 3);
}

}  // namespace
}  // namespace sluice
