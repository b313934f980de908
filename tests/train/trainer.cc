// A process to kill: `trainer FOLDER STEPS [EVENT STEP]`. The chief prints each step. At STEP, the
// last rank does EVENT: `pause` for good, `wait` for a signal, `die`, or `exit` with status 0.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include "runtime/train/signal_watch.h"
#include "tests/train/small_model.h"

int main(int argc, char** argv) {
  if (argc != 3 && argc != 5) return 2;
  const std::string event = argc == 5 ? argv[3] : "";
  const sluice::Replica replica = sluice::ThisReplica();
  const auto hook = sluice::AfterEachRun([&](const sluice::TrainingRun& run) {
    if (replica.is_chief()) std::cout << "at " << run.step() << "\n" << std::flush;
    if (event.empty() || run.step() < std::stoll(argv[4]) || replica.rank != replica.count - 1)
      return absl::OkStatus();
    if (event == "die") raise(SIGKILL);
    if (event == "exit") std::exit(0);
    while (event == "pause" || !sluice::train::SignalWatch::HasFired()) usleep(1000);
    return absl::OkStatus();
  });
  const sluice::Estimator estimator(
      sluice::SmallModel(0.25), argv[1],
      {.checkpoint_every = 2, .keep_checkpoints = 2, .summary_every = 5});
  const absl::StatusOr<sluice::Scores> scores = estimator.TrainAndEvaluate(
      sluice::ShuffledBatches(8), sluice::OnePass(25),
      {.until_step = std::stoll(argv[2]), .evaluate_every = 10, .hooks = {hook}});
  std::cerr << scores.status().message();
  if (absl::IsCancelled(scores.status())) return 130;
  return scores.ok() ? 0 : 1;
}
