#!/usr/bin/env bash
set -euo pipefail

SLUICE_BIN=. examples/aot/run.sh "$TEST_TMPDIR/aot" | diff - <(
  cat <<'END'
(0.1, -0.2) is inside
(1.5, 1) is outside
(-0.5, 0.5) is inside
END
)
