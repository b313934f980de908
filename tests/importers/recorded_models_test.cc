// Holds the models that record_models.py saved against TensorFlow's answers for them.

#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class RecordedModelTest : public EngineTest {
 protected:
  void Check(const std::string& name) {
    graph = Unwrap(Load(kRecordedModels / (name + ".pb")));
    const std::vector<NamedTensor> expected = Unwrap(ReadNpz(kRecordedModels / (name + ".npz")));
    ASSERT_FALSE(expected.empty());
    std::vector<Endpoint> fetches;
    for (const auto& [fetch, answer] : expected) fetches.emplace_back(fetch);
    const Tensor x = Floats({4, 3}, {0.5, -1, 2, 1.5, 0.25, -0.75, -2, 1, 0.5, 1, 1.25, -0.5});
    const Session session = NewSession();
    Unwrap(session.Run({}, {}, {"init"}));
    Unwrap(session.Run({{"x", x}}, fetches));
    const Fetched results = Unwrap(session.Run({{"x", x}}, fetches));
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [fetch, answer] = expected[i];
      EXPECT_TRUE(Matches(results[i], answer)) << fetch;
    }
  }
};
SLUICE_TEST_ON_BOTH_ENGINES(RecordedModelTest);

TEST_P(RecordedModelTest, Assignments) { Check("assignments"); }
TEST_P(RecordedModelTest, PartialAssignments) { Check("partial_assignments"); }
TEST_P(RecordedModelTest, Optimizers) { Check("optimizers"); }
TEST_P(RecordedModelTest, SwitchAndMerge) { Check("conditionals_v1"); }
TEST_P(RecordedModelTest, IfAndCase) { Check("conditionals_v2"); }
TEST_P(RecordedModelTest, Frames) { Check("loops_v1"); }
TEST_P(RecordedModelTest, While) { Check("loops_v2"); }
TEST_P(RecordedModelTest, TensorArrays) { Check("arrays_v1"); }
TEST_P(RecordedModelTest, ArraysAsLists) { Check("arrays_v2"); }
TEST_P(RecordedModelTest, GradientsOfNestedFrames) { Check("nested_gradients_v1"); }
TEST_P(RecordedModelTest, GradientsOfNestedWhiles) { Check("nested_gradients_v2"); }
TEST_P(RecordedModelTest, ArraysOfManyShapes) { Check("ragged_v1"); }
TEST_P(RecordedModelTest, ListsOfManyShapes) { Check("ragged_v2"); }
TEST_P(RecordedModelTest, ShrunkGraphsWithFrames) { Check("shrunk_v1"); }
TEST_P(RecordedModelTest, ShrunkGraphsWithFunctions) { Check("shrunk_v2"); }
TEST_P(RecordedModelTest, Signals) { Check("signals_v2"); }
TEST_P(RecordedModelTest, Lists) { Check("lists_v2"); }
TEST_P(RecordedModelTest, Datasets) { Check("datasets"); }
TEST_P(RecordedModelTest, Queues) { Check("queues"); }
TEST_P(RecordedModelTest, Functions) { Check("functions_v2"); }
TEST_P(RecordedModelTest, Strings) { Check("strings"); }
TEST_P(RecordedModelTest, Tokens) { Check("tokens"); }
TEST_P(RecordedModelTest, Examples) { Check("examples"); }
TEST_P(RecordedModelTest, Tables) { Check("tables"); }
TEST_P(RecordedModelTest, Images) { Check("images"); }

}  // namespace
}  // namespace sluice
