// Where the seed of an imported random op, shuffle or queue comes from, and what keeps it.

#include "api/compiled_model.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

std::string Long(const std::string& name, int value) {
  return ConstText(name, "dtype: DT_INT64 int64_val: " + std::to_string(value));
}

// `name` takes a batch from a dataset, once `name/start` has run.
std::string BatchesOf(const std::string& dataset, const std::string& name,
                      const std::string& type) {
  const std::string types = "output_types=[" + type + "]";
  return NodeText(name + "/batches", "BatchDataset", {dataset, "twenty"}, types) +
         NodeText(name + "/iterator", "IteratorV2", {}, types) +
         NodeText(name + "/start", "MakeIterator", {name + "/batches", name + "/iterator"}) +
         NodeText(name, "IteratorGetNext", {name + "/iterator"}, types);
}

std::string Shuffle(const std::string& name, const std::string& seed) {
  return NodeText(name + "/shuffle", "ShuffleDataset", {"range", "hundred", seed, "zero"},
                  "output_types=[DT_INT64]") +
         BatchesOf(name + "/shuffle", name, "DT_INT64");
}

constexpr const char* kNoiseFunction = R"(library { function {
    signature { name: "noise" input_arg { name: "a" type: DT_INT64 }
                output_arg { name: "r" type: DT_FLOAT } }
    node_def { name: "size" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
               attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 0 } } } } } }
    node_def { name: "u" op: "RandomUniform" input: "size:output:0"
               attr { key: "dtype" value { type: DT_FLOAT } } }
    ret { key: "r" value: "u:output:0" } } }
  node { name: "noisy" op: "MapDataset" input: "range"
         attr { key: "f" value { func { name: "noise" } } }
         attr { key: "output_types" value { list { type: DT_FLOAT } } } })";

const std::string kModel =
    Long("zero", 0) + Long("one", 1) + Long("twenty", 20) + Long("hundred", 100) +
    ConstText("size", "dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 20") +
    ConstText("count", "dtype: DT_INT32 int_val: 20") +
    NodeText("numbers", "Range", {"zero", "hundred", "one"}) +
    NodeText("uniform", "RandomUniform", {"size"}, "dtype=DT_FLOAT") +
    NodeText("seeded", "RandomUniform", {"size"}, "dtype=DT_FLOAT seed2=7") +
    NodeText("permuted", "RandomShuffle", {"numbers"}) +
    NodeText("range", "RangeDataset", {"zero", "hundred", "one"}, "output_types=[DT_INT64]") +
    Shuffle("shuffled", "zero") + Shuffle("twin", "zero") + Shuffle("ordered", "one") +
    kNoiseFunction + BatchesOf("noisy", "mapped", "DT_FLOAT") +
    NodeText("queue", "RandomShuffleQueueV2", {}, "component_types=[DT_INT64]") +
    NodeText("fill", "QueueEnqueueManyV2", {"queue", "numbers"}) +
    NodeText("dequeued", "QueueDequeueManyV2", {"queue", "count"}, "component_types=[DT_INT64]") +
    NodeText("start", "NoOp",
             {"^shuffled/start", "^twin/start", "^ordered/start", "^mapped/start", "^fill"});

const std::vector<std::string> kUnseeded = {"uniform", "permuted", "shuffled", "mapped",
                                            "dequeued"};

Session Started(const Graph& graph) {
  Session session(graph, {.engine = Engine::kReference});
  Unwrap(session.Run({}, {}, {"start"}));
  return session;
}

bool Agree(const Session& a, const Session& b, const std::string& name) {
  return Unwrap(a.Run({}, {name}))[0].IdenticalTo(Unwrap(b.Run({}, {name}))[0]);
}

class SeedsTest : public testing::Test {
 public:
  ScratchFolder folder;
  std::filesystem::path model = folder.Write("model", kModel);
  Graph graph = Unwrap(Load(model));
};

TEST_F(SeedsTest, EachSessionDrawsItsOwn) {
  const Session a = Started(graph);
  const Session b = Started(graph);
  for (const std::string& name : kUnseeded) EXPECT_FALSE(Agree(a, b, name)) << name;
  for (const char* name : {"seeded", "ordered"}) EXPECT_TRUE(Agree(a, b, name)) << name;
  const Fetched twins = Unwrap(Started(graph).Run({}, {"shuffled", "twin"}));
  EXPECT_FALSE(twins[0].IdenticalTo(twins[1]));
}

TEST_F(SeedsTest, TheUsersLatestSeedFixesThem) {
  Graph other = Unwrap(Load(model));
  graph.set_seed(0);
  other.set_seed(1);
  for (const std::string& name : kUnseeded)
    EXPECT_FALSE(Agree(Started(graph), Started(other), name)) << name;
  EXPECT_TRUE(Agree(Started(graph), Started(other), "seeded"));
  other.set_seed(0);
  for (const std::string& name : kUnseeded)
    EXPECT_TRUE(Agree(Started(graph), Started(other), name)) << name;
}

TEST_F(SeedsTest, AnOpThatTheApiAddsStaysDeterministic) {
  RandomUniform({graph, kF32, {20}}).Named("added");
  EXPECT_TRUE(Agree(Started(graph), Started(graph), "added"));
}

TEST_F(SeedsTest, ASavedGraphKeepsOnlyASeedThatTheUserSet) {
  const Session session = Started(graph);
  Unwrap(session.Run({}, {"uniform"}));
  ASSERT_TRUE(Save(session, folder / "fresh.sluice").ok());
  const Graph fresh = Unwrap(Load(folder / "fresh.sluice"));
  for (const std::string& name : kUnseeded)
    EXPECT_FALSE(Agree(Started(fresh), Started(fresh), name)) << name;

  graph.set_seed(5);
  ASSERT_TRUE(Save(graph, folder / "fixed.sluice").ok());
  const Graph fixed = Unwrap(Load(folder / "fixed.sluice"));
  for (const std::string& name : kUnseeded)
    EXPECT_TRUE(Agree(Started(graph), Started(fixed), name)) << name;
}

TEST_F(SeedsTest, ARestoredSessionGoesOnButALoadedGraphDrawsAfresh) {
  const Session session = Started(graph);
  Unwrap(session.Run({}, {"uniform", "shuffled", "mapped"}));
  ASSERT_TRUE(SaveCheckpoint(session, folder / "state").ok());
  const Session resumed = Started(graph);
  Unwrap(RestoreCheckpoint(resumed, folder / "state"));
  for (const char* name : {"uniform", "shuffled", "mapped"})
    EXPECT_TRUE(Agree(session, resumed, name)) << name;

  const Graph loaded = Unwrap(Load(model, {.checkpoint = folder / "state"}));
  EXPECT_FALSE(Agree(Started(loaded), Started(loaded), "uniform"));
}

TEST_F(SeedsTest, EachInstanceOfALibraryDrawsItsOwn) {
  const auto first_draw = [&](const char* library) {
    CompiledModel instance = Unwrap(CompiledModel::Open(folder / library, {}));
    EXPECT_EQ(instance.Prepare({}), absl::OkStatus());
    return Unwrap(instance.Run())[0];
  };
  Unwrap(CompileLibrary(graph, folder / "libfresh.so", {.fetches = {"uniform"}}));
  EXPECT_FALSE(first_draw("libfresh.so").IdenticalTo(first_draw("libfresh.so")));

  graph.set_seed(5);
  Unwrap(CompileLibrary(graph, folder / "libfixed.so", {.fetches = {"uniform"}}));
  EXPECT_TRUE(Matches(first_draw("libfixed.so"), Unwrap(Fetch(graph, "uniform"))[0]));
}

}  // namespace
}  // namespace sluice
