// A Dense layer whose activation depends on whether the network is training. The data is synthetic.

#include <cmath>
#include <iostream>
#include <random>
#include <sstream>

#include "examples/support.h"
#include "sluice/sluice.h"

namespace {

using example::Must;
using sluice::Tensor;
using sluice::Value;

constexpr int64_t kRows = 32;

// This runs once, while the graph is recorded. The choice is a node, and is made in each run.
Value ShiftedOutsideTraining(Value x) { return x + sluice::InTrainPhase(0.0, 1000.0); }

}  // namespace

int main(int argc, char** argv) {
  const example::Flags flags(argc, argv);
  example::Checks checks;

  sluice::Graph graph;
  graph.set_seed(flags.seed());
  const Value x = graph.Placeholder("x", sluice::kF32, {"batch", 1});
  const Value y = Dense(x, 1, {.activation = ShiftedOutsideTraining});
  const Value loss = MeanSquaredError(y, (3 * x) - 1);
  const sluice::Effect train = sluice::SGD(0.1).Minimize(loss);
  const Value training = graph.TrainingPhase();
  const sluice::Effect show_phase = sluice::Print("training:", {training});

  std::ostringstream streamed;
  streamed << training;
  std::cout << "Streaming the phase while building: " << streamed.str() << "\n";
  checks.Expect(streamed.str().find("no value until a run") != std::string::npos,
                "a symbolic value says that it has no value yet");

  std::vector<std::string> printed;
  const sluice::Session session(graph, {.print = [&](std::string_view line) {
                                  std::cout << printed.emplace_back(line) << "\n";
                                }});

  std::cout << "Fitting y = 3x - 1 to synthetic points.\n";
  const int steps = flags.quick() ? 20 : 200;
  example::Progress progress("loss", steps);
  std::mt19937 random(flags.seed());
  std::uniform_real_distribution<float> anywhere(-1, 1);
  for (int step = 0; step < steps; ++step) {
    Tensor rows = Tensor::Uninitialized(sluice::kF32, {kRows, 1});
    for (float& element : rows.mutable_data<float>()) element = anywhere(random);
    progress.Add(Must(session.Run({{x, rows}, {training, true}}, {loss}, {train}))[0]);
  }
  checks.Expect(progress.LossFell(), "the loss fell");

  const auto at_one = [&](bool phase) {
    const Tensor one = Tensor::Of<float>({1, 1}, {1});
    const auto result =
        Must(session.Run({{x, one}, {training, phase}}, {y}, {show_phase}))[0].item<float>();
    std::cout << "y(1) = " << result << "\n";
    return result;
  };
  const float in_training = at_one(true);
  const float in_inference = at_one(false);
  checks.Expect(std::abs(in_inference - in_training - 1000) < 1e-3, "the phases differ by 1000");
  checks.Expect(
      printed.size() == 2 && printed[0].ends_with("true") && printed[1].ends_with("false"),
      "`Print` showed the phase of each run");
  return checks.exit_status();
}
