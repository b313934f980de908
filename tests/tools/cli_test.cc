// Runs the real program in a scratch folder, as a user would from a shell.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr int kDiagnosed = 1;
constexpr int kBadUsage = 2;

const std::string kModel = NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<-1,2>") +
                           NodeText("k", "Placeholder", {}, "dtype=DT_FLOAT shape=<>") +
                           NodeText("scaled", "Mul", {"x", "k"}) +
                           NodeText("result", "Relu", {"scaled"}) + "versions { producer: 27 }";
const std::string kFed = " model --feed 'x=[[1, -2]]' --feed k=3";

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

class CliTest : public testing::Test {
 public:
  CliTest() { folder.Write("model", kModel); }

  Outcome Sluice(const std::string& arguments, const std::string& setup = "true") const {
    const ScratchFolder streams;
    const std::string command = "cd '" + folder.path().string() + "' && " + setup + " && '" +
                                std::filesystem::absolute("tools/sluice").string() + "' " +
                                arguments + " >'" + (streams / "out").string() + "' 2>'" +
                                (streams / "err").string() + "'";
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, streams.Read("out"), streams.Read("err")};
  }

  std::string Output(const std::string& arguments) const {
    const Outcome outcome = Sluice(arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << "\n" << outcome.err;
    return outcome.out;
  }

  testing::AssertionResult Refuses(const std::string& arguments, int status,
                                   const std::string& text) const {
    const Outcome outcome = Sluice(arguments);
    if (outcome.status == status && outcome.out.empty() && outcome.err.starts_with("error[") &&
        outcome.err.find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << outcome.status << "\n" << outcome.out << outcome.err;
  }

  ScratchFolder folder;
};

TEST_F(CliTest, RandomOpsAreFreshUnlessASeedIsGiven) {
  folder.Write("noise",
               ConstText("size", "dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 4") +
                   NodeText("y", "RandomUniform", {"size"}, "dtype=DT_FLOAT"));
  EXPECT_NE(Output("run noise"), Output("run noise"));
  const std::string seeded = Output("run noise --seed 3");
  EXPECT_NE(Output("run noise --seed 4"), seeded);
  Output("convert noise --seed 3 -o fixed.sluice");
  EXPECT_EQ(Output("run fixed.sluice"), seeded);
  EXPECT_TRUE(Refuses("run noise --seed=-1", kBadUsage, "--seed"));
}

TEST_F(CliTest, StringsAreLiteralsOrFiles) {
  folder.Write("echo", NodeText("text", "Placeholder", {}, "dtype=DT_STRING") +
                           NodeText("upper", "StringUpper", {"text"}));
  folder.Write("bytes.bin", std::string("a\xff\0", 3));
  EXPECT_EQ(Output(R"(run echo --feed 'text=["a\n", "é"]')"),
            "upper: string[2] [\"A\\n\", \"é\"]\n");
  const auto data = [&](const std::string& feed) {
    return json::parse(Output("run echo --format json --feed " + feed))["fetches"][0]["data"];
  };
  EXPECT_EQ(data(R"('text="nan"')"), json::parse(R"(["NAN"])"));
  EXPECT_EQ(data("text=bytes.bin"), json::parse(R"([{"b64": "Qf8A"}])"));
  EXPECT_TRUE(
      Refuses("compile echo --shape text=2 -o echo.so", kDiagnosed, "`text` holds strings"));
  EXPECT_TRUE(Refuses("run echo --feed text=cat", kDiagnosed, "strings need quotes"));
  EXPECT_TRUE(Refuses("run echo --feed text=bytes.bin -o out.npy", kDiagnosed, "zero byte"));
}

TEST_F(CliTest, RunGoesOnFromTheCheckpointThatItSaved) {
  Graph graph;
  const Value number = Iterator(Dataset::Range(graph, int64_t{9})).Next()[0];
  graph.set_outputs({AssignAdd(graph.Variable("total", Tensor(int64_t{0})), number).Named("sum")});
  ASSERT_TRUE(Save(graph, folder / "adder").ok());
  EXPECT_EQ(Output("run adder --steps 3 --save-checkpoint three"), "sum: i64[] 3\n");
  EXPECT_EQ(Output("run adder --steps 2 --checkpoint three"), "sum: i64[] 10\n");
  EXPECT_TRUE(Refuses("run adder --checkpoint model", kDiagnosed, "not a safetensors file"));
}

TEST_F(CliTest, RunPrintsTheModelsOutputsOrTheFetches) {
  EXPECT_EQ(Output("run" + kFed), "result: f32[1, 2] [[3, 0]]\n");
  EXPECT_EQ(Output("run" + kFed + " --engine reference"), "result: f32[1, 2] [[3, 0]]\n");
  EXPECT_EQ(Output("run" + kFed + " --fetch scaled:0 --fetch k --steps 3 --threads 2"),
            "scaled:0: f32[1, 2] [[3, -6]]\nk: f32[] 3\n");
  EXPECT_EQ(Output("run" + kFed + " --init scaled --target result"), "");
}

TEST_F(CliTest, ATraceHasEachStepOfARunOrOneWarmStepOfABench) {
  const auto events = [&] {
    std::string names;
    const json trace = json::parse(folder.Read("trace"));
    for (const json& event : trace["traceEvents"]) {
      if (event["ph"] == "X") names += event["name"].get<std::string>() + "; ";
    }
    return names;
  };
  EXPECT_EQ(Output("run" + kFed + " --steps 2 --trace trace"), "result: f32[1, 2] [[3, 0]]\n");
  EXPECT_EQ(events(), "run; compile; plan; scaled +1; run; scaled +1; ");
  Output("bench" + kFed + " --trace trace");
  EXPECT_EQ(events(), "run; scaled +1; ");
  EXPECT_TRUE(Refuses("run" + kFed + " --trace trace --engine reference", kBadUsage, "--trace"));
  EXPECT_TRUE(Refuses("run" + kFed + " --target result --trace no/trace", kDiagnosed, "no/trace"));
}

TEST_F(CliTest, InspectDrawsTheGraphWithARunMarked) {
  EXPECT_EQ(Output("inspect model --html page --fetch result --feed x"), "");
  EXPECT_THAT(folder.Read("page"), HasSubstr(R"("paths":[[)"));
  Output("inspect model --html page --feed x --feed k=3");
  EXPECT_THAT(folder.Read("page"), HasSubstr(R"("paths":[])"));
  const std::string dot = Output("inspect model --dot --feed k");
  EXPECT_THAT(dot, HasSubstr(R"(x\lPlaceholder: f32[?, 2]\lnot fed)"));
  EXPECT_EQ(json::parse(Output("inspect model --dot --feed k --format json"))["dot"], dot);
  EXPECT_TRUE(Refuses("inspect model --dot --fetch resul", kDiagnosed, "`result`"));
  EXPECT_TRUE(Refuses("inspect model --fetch result", kBadUsage, "--html"));
  EXPECT_TRUE(Refuses("inspect model --html nowhere/page", kDiagnosed, "nowhere/page"));
}

TEST_F(CliTest, InspectGivesACommandThatRuns) {
  folder.Write("it's state", kModel + NodeText("w", "VariableV2", {}, "dtype=DT_FLOAT shape=<>") +
                                 NodeText("w/Assign", "Assign", {"w", "k"}) +
                                 NodeText("y", "Add", {"result", "w"}) +
                                 NodeText("log", "ScalarSummary", {"y"}));
  EXPECT_THAT(Output("inspect \"it's state\""), HasSubstr("w: f32[], trainable, no value yet"));
  const json summary = json::parse(Output("inspect \"it's state\" --format json"));
  EXPECT_EQ(summary["inputs"][0]["shape"], json::parse("[null, 2]"));
  EXPECT_EQ(summary["unsupported_ops"], json::parse(R"({"ScalarSummary": 1})"));
  ASSERT_TRUE(WriteNpy(folder / "x.npy", Counting({1, 2})).ok());
  const std::string command = summary["command"];
  EXPECT_EQ(Output(command.substr(command.find(' '))), "y: f32[1, 2] [[1, 2]]\n");
}

TEST_F(CliTest, InspectGivesNoCommandThatCannotRun) {
  const auto inspect = [&](const std::string& nodes) {
    folder.Write("other", kModel + nodes);
    return json::parse(Output("inspect other --format json"));
  };
  const json partly = inspect(NodeText("y", "Mystery", {"scaled"}));
  EXPECT_THAT(partly["command"].get<std::string>(), testing::EndsWith("k=1 --fetch result"));
  EXPECT_THAT(partly["obstacles"][0].get<std::string>(), HasSubstr("`Mystery`"));
  EXPECT_TRUE(inspect(NodeText("w", "VariableV2", {}, "dtype=DT_FLOAT shape=<>") +
                      NodeText("y", "Add", {"result", "w"}))["command"]
                  .is_null());
  const json queued =
      inspect(NodeText("q", "FIFOQueueV2", {}, "component_types=[DT_FLOAT]") +
              NodeText("put", "QueueEnqueueV2", {"q", "result"}) +
              NodeText("take", "QueueDequeueV2", {"q"}) + NodeText("y", "Neg", {"take"}));
  EXPECT_TRUE(queued["command"].is_null());
  EXPECT_EQ(queued["inputs"][0]["needed"], true);
}

TEST_F(CliTest, InspectFeedsWhatAnInitializerNeeds) {
  folder.Write("state", NodeText("first", "Placeholder", {}, "dtype=DT_FLOAT shape=<>") +
                            NodeText("text", "Placeholder", {}, "dtype=DT_STRING shape=<>") +
                            NodeText("w", "VariableV2", {}, "dtype=DT_FLOAT shape=<>") +
                            NodeText("w/Assign", "Assign", {"w", "first"}) +
                            NodeText("y", "StringJoin", {"text", "digits"}, "N=2") +
                            NodeText("digits", "AsString", {"w"}, "precision=0") +
                            "versions { producer: 27 }");
  const std::string command = json::parse(Output("inspect state --format json"))["command"];
  EXPECT_EQ(Output(command.substr(command.find(' '))), "y: string[] \"text1\"\n");
}

TEST_F(CliTest, OpsBehindAnUnsupportedOneAreListedWithIt) {
  const std::string types = "output_types=[DT_FLOAT]";
  folder.Write(
      "pipeline",
      NodeText("lines", "TextLineDataset") +
          "node { name: 'map' op: 'MapDataset' input: 'lines' attr { key: 'f' value { func { name: "
          "'f' } } } }" +
          NodeText("it", "IteratorV2", {}, types) +
          NodeText("start", "MakeIterator", {"map", "it"}) +
          NodeText("y", "IteratorGetNext", {"it"}, types) +
          "library { function { signature { name: 'f' } node_def { name: 'm' op: 'Mystery' } } }");
  const json summary = json::parse(Output("inspect pipeline --format json"));
  EXPECT_EQ(summary["unsupported_ops"], json::parse(R"({"Mystery": 1, "TextLineDataset": 1})"));
  for (const char* op : {"`Mystery`", "`TextLineDataset`"})
    EXPECT_TRUE(Refuses("run pipeline --init start --fetch y", kDiagnosed, op));
}

TEST_F(CliTest, LoadOptionsReachTheModel) {
  EXPECT_TRUE(Refuses("run" + kFed + " --checkpoint lost", kDiagnosed, "lost.index"));
  EXPECT_TRUE(Refuses("inspect model --signature serve", kDiagnosed, "no signature `serve`"));
  EXPECT_TRUE(Refuses("inspect model --tags serve,gpu", kDiagnosed, "not a SavedModel"));
}

TEST_F(CliTest, ConvertWritesAModelThatRunsTheSame) {
  EXPECT_EQ(Output("convert model -o saved"), "");
  EXPECT_EQ(Output("run saved --feed 'x=[[1, -2]]' --feed k=3"), Output("run" + kFed));
  EXPECT_TRUE(Refuses("run saved", kDiagnosed, "--> model"));
  EXPECT_TRUE(Refuses("convert model", kBadUsage, "--out"));
}

TEST_F(CliTest, CheckNeedsOnlyNamesOrShapes) {
  EXPECT_EQ(Output("check model --feed x --feed k=2"), "no errors\n");
  EXPECT_EQ(Output("check model --shape x=?,2 --feed k --format json"),
            "{\"errors\":0,\"warnings\":0}\n");
  EXPECT_TRUE(Refuses("check model --feed x", kDiagnosed, "needs 1 placeholder"));
  EXPECT_TRUE(Refuses("check model --shape x=?,3 --feed k", kDiagnosed, "axis 1 must have size 2"));
  EXPECT_TRUE(Refuses("check model --feed y", kDiagnosed, "cannot feed `y`"));
}

TEST_F(CliTest, CheckAndRunLookAtTheInitializersToo) {
  folder.Write("state", NodeText("v", "VariableV2", {}, "dtype=DT_FLOAT shape=<2>") +
                            NodeText("first", "Placeholder", {}, "dtype=DT_FLOAT shape=<2>") +
                            NodeText("init", "Assign", {"v", "first"}) + kModel +
                            NodeText("sum", "Add", {"v", "k"}));
  EXPECT_EQ(Output("check state --init init --fetch sum --feed first --feed k"), "no errors\n");
  EXPECT_TRUE(Refuses("check state --fetch sum --feed k", kDiagnosed,
                      "`first`: f32[2], which initialising"));
  for (const char* needed : {"running `init` needs 1", "fetching `sum` needs 1"})
    EXPECT_TRUE(Refuses("run state --init init --fetch sum", kDiagnosed, needed));
}

TEST_F(CliTest, WarningsCanBeAllowedOrDenied) {
  folder.Write("tall", kModel + ConstText("axis", "dtype: DT_INT32 int_val: 0") +
                           NodeText("thrice", "ConcatV2", {"x", "x", "x", "axis"}, "N=3") +
                           NodeText("product", "MatMul", {"x", "thrice"}));
  const std::string command = "check tall --fetch product --feed x --format json";
  const Outcome warned = Sluice(command);
  EXPECT_EQ(warned.status, 0);
  EXPECT_EQ(json::parse(warned.err)["diagnostics"][0]["severity"], "warning");
  EXPECT_EQ(Sluice(command + " --allow warnings").err, "");
  EXPECT_EQ(Sluice(command + " --deny likely-shape-mismatch").status, kDiagnosed);
  EXPECT_TRUE(Refuses("run" + kFed + " --deny likely", kBadUsage, "likely-shape-mismatch"));
}

TEST_F(CliTest, RunChecksNumericsOnRequest) {
  const std::string command = "run model --feed 'x=[[1, 3e38]]' --feed k=3";
  EXPECT_THAT(Output(command), HasSubstr("inf"));
  EXPECT_TRUE(Refuses(command + " --check-numerics", kDiagnosed,
                      "an infinity from `scaled` reaches `result`"));
}

TEST_F(CliTest, RunPrintsJson) {
  EXPECT_EQ(json::parse(Output("run model --feed 'x=[[1.5, inf]]' --feed k=1 --format json")),
            json::parse(R"({"fetches": [
                {"name": "result", "dtype": "f32", "shape": [1, 2], "data": [1.5, "inf"]}]})"));
}

TEST_F(CliTest, RunReadsAndWritesArrays) {
  ASSERT_TRUE(WriteNpz(folder / "in.npz", {{"x:0", Counting({2, 2})}, {"k", 9.0F}}).ok());
  ASSERT_TRUE(WriteNpy(folder / "k.npy", 2.0F).ok());
  EXPECT_EQ(Output("run model --feeds in.npz --feed k=k.npy --fetch result:0 --out out.npz"), "");
  const std::vector<NamedTensor> arrays = Unwrap(ReadNpz(folder / "out.npz"));
  ASSERT_EQ(arrays.size(), 1);
  EXPECT_EQ(arrays[0].name, "result:0");
  EXPECT_TRUE(Matches(arrays[0].tensor, Floats({2, 2}, {0, 2, 4, 6})));
  Output("run model --feeds in.npz -o out.npy");
  EXPECT_TRUE(Matches(Unwrap(ReadNpy(folder / "out.npy")), Floats({2, 2}, {0, 9, 18, 27})));
}

TEST_F(CliTest, AnArrayIsConvertedOnlyWhenAsked) {
  ASSERT_TRUE(WriteNpy(folder / "k.npy", 2.0).ok());
  const std::string run = "run model --feed k=k.npy --fetch k";
  EXPECT_TRUE(Refuses(run, kDiagnosed, "was fed f64[], but its elements are f32"));
  EXPECT_EQ(Output(run + " --cast"), "k: f32[] 2\n");
}

TEST_F(CliTest, MistakesInFeedsAndNamesAreDiagnosed) {
  EXPECT_TRUE(Refuses("run model", kDiagnosed, "needs 2 placeholders"));
  EXPECT_TRUE(Refuses("run" + kFed + " --fetch reslut", kDiagnosed, "did you mean `result`?"));
  EXPECT_TRUE(Refuses("run model --feed x=1 --feed k=1", kDiagnosed, "[feed-shape]"));
  EXPECT_TRUE(Refuses("run model --feed k=0,5", kDiagnosed, "neither a literal nor a file"));
  EXPECT_TRUE(Refuses("run model --feed k=absent.npy", kDiagnosed, "[unreadable-file]"));
}

TEST_F(CliTest, DiagnosticsComeAsJsonToo) {
  const Outcome outcome = Sluice("run model --feed 'k=[' --format json");
  EXPECT_EQ(outcome.status, kDiagnosed);
  const json diagnostics = json::parse(outcome.err).at("diagnostics");
  ASSERT_EQ(diagnostics.size(), 2);
  EXPECT_EQ(diagnostics[0].at("code"), "invalid-literal");
  EXPECT_EQ(diagnostics[1].at("subjects").at(0).at("needed_by"), json({"result", "scaled", "x"}));
  EXPECT_EQ(json::parse(Sluice("run --format json").err).at("diagnostics").at(0).at("code"),
            "usage");
}

TEST_F(CliTest, BadUsageHasAStatusOfItsOwn) {
  for (const char* arguments :
       {"", "walk model", "run", "run model --fast", "run model --feed x", "run model --threads 0",
        "run model --engine other", "compile model --emit other",
        "compile model --emit asm --shape x=1,two", "bench model --profile --engine reference"}) {
    EXPECT_TRUE(Refuses(arguments, kBadUsage, "--help")) << arguments;
  }
  EXPECT_THAT(Output("run --help"), HasSubstr("--fetch"));
}

TEST_F(CliTest, ATruncatedOrForeignFileIsDiagnosed) {
  folder.Write("cut.pbtxt", kModel.substr(0, 100));
  folder.Write("cut.pb", "\x0a\x21\x0a\x01p\x12\x0bPlace");
  folder.Write("picture", "\x89PNG\r\n\x1a\n");
  folder.Write("cut.npz", "PK\x03\x04");
  for (const std::string name : {"cut.pbtxt", "cut.pb", "picture", "cut.npz", "absent"}) {
    EXPECT_TRUE(Refuses("run " + name, kDiagnosed, "`" + name + "`"));
    EXPECT_TRUE(Refuses("run model --feeds " + name, kDiagnosed, "`" + name + "`"));
  }
}

TEST_F(CliTest, AFailureLeavesNoHalfWrittenOutput) {
  ASSERT_TRUE(WriteNpy(folder / "x.npy", Counting({100'000, 2})).ok());
  folder.Write("out.npz", "old");
  EXPECT_TRUE(Refuses("run model --out new.npz", kDiagnosed, "[missing-feed]"));
  const Outcome full = Sluice("run model --feed x=x.npy --feed k=1 --out out.npz", "ulimit -f 200");
  EXPECT_EQ(full.status, kDiagnosed);
  EXPECT_THAT(full.err, HasSubstr("cannot write `out.npz`"));
  EXPECT_EQ(folder.Read("out.npz"), "old");
  EXPECT_EQ(folder.List(), "model out.npz x.npy");
}

TEST_F(CliTest, BenchReportsTimesAndKernels) {
  const json report = json::parse(Output("bench" + kFed + " --profile --format json -o out.npy"));
  EXPECT_GT(report.at("first_run_ms"), 0);
  EXPECT_LE(report.at("min_ms"), report.at("median_ms"));
  EXPECT_GE(report.at("runs"), 3);
  EXPECT_THAT(report.at("kernels").dump(), HasSubstr("result"));
  EXPECT_THAT(report.at("kernels").at(0).at("limit"), testing::AnyOf("fma", "memory"));
  EXPECT_GT(report.at("kernels").at(0).at("of_limit"), 0);
  EXPECT_TRUE(Matches(Unwrap(ReadNpy(folder / "out.npy")), Floats({1, 2}, {3, 0})));
}

TEST_F(CliTest, CompileEmitsEachStage) {
  for (const std::string& stage : Session::Stages()) {
    EXPECT_THAT(Output("compile model --shape x=37,2 --emit " + stage),
                testing::Not(testing::IsEmpty()))
        << stage;
  }
  EXPECT_THAT(Output("compile model --shape x=37,2 --emit primitives"), HasSubstr("37x2xf32"));
  Output("compile model --emit llvm -o model.ll");
  EXPECT_THAT(folder.Read("model.ll"), HasSubstr("fmul"));
  EXPECT_THAT(Sluice("compile model --emit fused").err, HasSubstr("is emitted for [1, 2]"));
}

TEST_F(CliTest, ACompiledLibraryTakesThePlaceOfItsModel) {
  const std::string rows = " --feed 'x=[[1, -2], [3, 4], [5, 6]]'";
  Output("compile model --bind k=3 --batch-sizes 1,2 --emit object -o made.o --name Scale");
  EXPECT_THAT(folder.Read("Scale.h"), HasSubstr("Scale_status Scale_run("));
  EXPECT_EQ(Output("run made.o --fetch result:0" + rows),
            Output("run model --fetch result:0 --feed k=3" + rows));
  EXPECT_GT(json::parse(Output("bench made.o --format json" + rows))["median_ms"], 0);
  EXPECT_THAT(Output("inspect made.o"), HasSubstr("x: f32[batch, 2]"));
  EXPECT_EQ(json::parse(Output("inspect made.o --format json"))["functions"][0]["bound"][0], "k");
  EXPECT_EQ(Output("check made.o --feed x"), "no errors\n");
  EXPECT_TRUE(Refuses("check made.o --shape 'x=?,3'", kDiagnosed, "axis 1 must have size 2"));
  EXPECT_TRUE(Refuses("check made.o", kDiagnosed, "[missing-feed]"));
  EXPECT_TRUE(Refuses("run made.o", kDiagnosed, "needed by: result <- scaled <- x"));
  EXPECT_TRUE(Refuses("run made.o --fetch scaled" + rows, kDiagnosed, "the outputs are `result`"));
  EXPECT_TRUE(Refuses("bench made.o --profile" + rows, kDiagnosed, "`--profile` needs a graph"));
  EXPECT_TRUE(Refuses("compile made.o -o again.so", kDiagnosed, "compiled already"));
  EXPECT_TRUE(Refuses("compile model -o ./model", kDiagnosed, "its own model"));
  EXPECT_TRUE(Refuses("compile model -o new.so --feed 'x=[1]'", kDiagnosed, "[feed-shape]"));
  EXPECT_TRUE(Refuses("compile model", kBadUsage, "-o"));
  EXPECT_EQ(folder.List(), "Scale.h made.o model");
}

TEST_F(CliTest, NativeCodeRunsOnlyUnderTheNameOfALibrary) {
  const std::string feeds = " --feed 'x=[[1, -2]]' --feed k=3";
  Output("compile model --shape x=1,2 -o libm.so.1");
  EXPECT_EQ(Output("run libm.so.1" + feeds), Output("run model" + feeds));
  std::filesystem::create_symlink("libm.so.1", folder / "link.pb");
  for (const char* name : {"m.onnx", "m.sluice", "m", "m.so.onnx"})
    std::filesystem::copy_file(folder / "libm.so.1", folder / name);
  for (const char* name : {"m.onnx", "m.sluice", "m", "m.so.onnx", "link.pb"}) {
    for (const char* command : {"run ", "bench ", "check "})
      EXPECT_TRUE(Refuses(command + (name + feeds), kDiagnosed, "not named as a library")) << name;
  }
}

TEST_F(CliTest, AnOutputsNameIsCheckedBeforeAnyWork) {
  // The runs lack their feeds, which is not what is reported.
  for (const char* command :
       {"convert model -o m.onnx", "convert absent -o m.pb", "compile model -o m.sluice",
        "compile model --emit object -o m.so", "compile model --emit asm -o m.o",
        "compile model --emit fused -o m.ll", "run model -o m.csv", "bench model -o m.json",
        "run model --trace m.html", "run model --save-checkpoint m.sluice",
        "inspect model --html m.svg"})
    EXPECT_TRUE(Refuses(command, kDiagnosed, "names another format")) << command;
  for (const char* command :
       {"run model -o model", "inspect model --html model", "compile model --emit asm -o model"})
    EXPECT_TRUE(Refuses(command, kDiagnosed, "its own model")) << command;
  EXPECT_EQ(folder.List(), "model");
}

TEST_F(CliTest, OutputsDoNotSayWhereTheModelWas) {
  const std::string model = " '" + (folder / "model").string() + "'";
  Output("convert" + model + " -o m.sluice");
  Output("compile" + model + " -o m.so");
  Output("compile" + model + " --emit llvm -o m.ll");
  Output("inspect" + model + " --html m.html");
  Output("run" + model + " --feed 'x=[[1, 2]]' --feed k=1 --trace m.json");
  for (const char* name : {"m.sluice", "m.so", "m.h", "m.ll", "m.html", "m.json"})
    EXPECT_EQ(folder.Read(name).find(folder.path()), std::string::npos) << name;
}

TEST_F(CliTest, ConvertQuantisesWeightsAndSaysWhatThatCosts) {
  folder.Write("dense",
               NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<-1,64>") +
                   R"(node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
                      attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: [1, -0.3, 0.7]
                        tensor_shape { dim { size: 64 } dim { size: 64 } } } } } })" +
                   NodeText("y", "MatMul", {"x", "w"}) + "versions { producer: 27 }");
  const std::string feed = " --feed 'x=" + json({std::vector(64, 1.0)}).dump() + "'";
  const Outcome outcome = Sluice("convert dense --quantize int8 -o small.sluice" + feed);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("quantised weights: 1"));
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("y: off by"));
  EXPECT_THAT(Output("run small.sluice" + feed), HasSubstr("f32[1, 64]"));
  EXPECT_TRUE(Refuses("convert model --quantize int8 -o none.sluice", kDiagnosed, "no matmul"));
  EXPECT_TRUE(Refuses("convert dense --quantize int3 -o none.sluice", kBadUsage, "int4"));
}

TEST_F(CliTest, CompileEmitsForOtherProcessors) {
  const std::string emit = "compile model --shape x=512,2 --emit asm --cpu ";
  EXPECT_THAT(Output(emit + "x86-64-v3"), HasSubstr("ymm"));
  EXPECT_THAT(Output(emit + "x86-64-v4"), HasSubstr("zmm"));
  EXPECT_THAT(Output(emit + "neoverse-n1"), HasSubstr(".4s"));
  EXPECT_TRUE(Refuses(emit + "abacus", kDiagnosed, "[unsupported-cpu]"));
}

}  // namespace
}  // namespace sluice
