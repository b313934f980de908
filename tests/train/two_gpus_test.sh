#!/usr/bin/env bash
# The tests of two ranks, with a simulated GPU for each and NCCL between them.
set -euo pipefail

export DEVICE=cuda CUDA_SIM_DEVICE_COUNT=2
export LSAN_OPTIONS=detect_leaks=0  # Open MPI leaks from its plug-ins.
# The ranks would share these files, and the run that is meant to fail would report for this test.
unset XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE

# Everything stays on this machine, in shared memory.
two_ranks() {
  mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none --mca plm isolated \
    --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none \
    --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 tests/train/two_ranks_test "$@"
}

two_ranks

# A rank that dies in an all-reduce leaves the other an error, and no hang.
CUDA_SIM_LOSE_RANK=1 two_ranks '--gtest_filter=*AllReduceSums*' >"$TEST_TMPDIR/log" 2>&1 && exit 1
cat "$TEST_TMPDIR/log"
grep -E 'error\[device-failure\]: .*remote process exited.*for a sum of f(32|64)\[' "$TEST_TMPDIR/log"
grep -q 'two_ranks_test.cc:[0-9]*:[0-9]' "$TEST_TMPDIR/log"

echo "not a library" >"$TEST_TMPDIR/libnccl.so.2"
export LD_LIBRARY_PATH=$TEST_TMPDIR:$LD_LIBRARY_PATH CUDA_HOME=$TEST_TMPDIR
two_ranks '--gtest_filter=*AllReduceSums*' >"$TEST_TMPDIR/log" 2>&1 && exit 1
cat "$TEST_TMPDIR/log"
grep -qF 'error[missing-library]: an all-reduce between GPUs needs NCCL' "$TEST_TMPDIR/log"
grep -qF 'help: install it' "$TEST_TMPDIR/log"
