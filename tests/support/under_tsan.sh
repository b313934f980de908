#!/usr/bin/env bash
# under_tsan.sh TEST...   runs a test with ThreadSanitizer's settings
set -euo pipefail

# MLIR and LLVM are not instrumented, so what their atomics put in order looks like a race.
suppressions=$TEST_TMPDIR/tsan_suppressions
printf 'race:%s\n' libMLIR.so llvm::vfs::getRealFileSystem >"$suppressions"

# The search for deadlocks follows 128 locks at most, and a run holds one for each variable.
export TSAN_OPTIONS="halt_on_error=1 allocator_may_return_null=1 detect_deadlocks=0"
# A forked child starts threads of its own.
TSAN_OPTIONS+=" die_after_fork=0 suppressions='$suppressions'"
exec "$@"
