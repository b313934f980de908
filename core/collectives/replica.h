#pragma once

namespace sluice {

// One of the processes that `mpirun` started. A process that was started otherwise is the only one.
struct Replica {
  int rank = 0;
  int count = 1;

  // The one that writes checkpoints, summaries and progress.
  bool is_chief() const { return rank == 0; }
};

// It is read from the environment, and does not load MPI.
Replica ThisReplica();

}  // namespace sluice
