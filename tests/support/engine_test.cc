#include "tests/support/engine_test.h"

namespace sluice {

Value EngineTest::In(const Tensor& tensor) {
  const Value placeholder = graph.Placeholder("in", tensor.dtype(), tensor.dims());
  feeds_.push_back({placeholder, tensor});
  return placeholder;
}

absl::StatusOr<Fetched> EngineTest::Fetch(Value value) const {
  return NewSession().Run(feeds_, {value});
}

testing::AssertionResult EngineTest::Gives(Value value, const Tensor& expected,
                                           Sizing sizes) const {
  const absl::StatusOr<Fetched> results = Fetch(value);
  if (!results.ok()) return testing::AssertionFailure() << results.status().message();
  const bool depends_on_data = !value.shape().is_static() && value.dtype() == expected.dtype() &&
                               value.shape().Admits(results->front().dims());
  if (value.type() != results->front().type() && (!depends_on_data || sizes != kFromData)) {
    return testing::AssertionFailure() << value << " gave " << results->front();
  }
  return Matches(results->front(), expected);
}

std::string EngineName(const testing::TestParamInfo<Engine>& info) {
  return info.param == Engine::kCompiled ? "compiled" : "reference";
}

}  // namespace sluice
