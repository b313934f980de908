#!/usr/bin/env bash
# The bundle's script and the benchmark, on the CPU. Scripts stand in for the test programs, the
# conformance suite, compute-sanitizer and the peers.
set -euo pipefail

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# expect STATUS ARGUMENT... -- PART... runs the script, and looks for each part in what it prints.
expect() {
  local wanted=$1 arguments=() output part status=0
  shift
  while [[ $1 != -- ]]; do
    arguments+=("$1")
    shift
  done
  output=$(/usr/bin/python3 -B run "${arguments[@]}" 2>&1) || status=$?
  [[ $status == "$wanted" ]] || fail "status $status from ${arguments[*]}: $output"
  for part in "${@:2}"; do [[ $output == *"$part"* ]] || fail "expected \`$part\` in: $output"; done
}

script() {
  { echo '#!/bin/bash' && cat; } >"$1"
  chmod +x "$1"
}

bundle=$TEST_TMPDIR/bundle
mkdir -p "$bundle"/{benchmarks,conformance,data,sluice/bin,tests,toolkit/bin}
cp tools/gpu_bundle/*.py "$bundle"
cp tools/benchmarks/*.py "$bundle/benchmarks"
ln -s "$PWD/tools/benchmarks/write_model" "$bundle/benchmarks"
ln -s "$PWD/tools/sluice" "$bundle/sluice/bin"
cd "$bundle"
mv run.py run

# Every seed is tried once, and a failure leaves the later parts their turn.
echo '{"tests/seeded": {"WORD": "kept"}}' >tests.json
script tests/seeded <<'END'
seq "$FIRST_SEED" $((FIRST_SEED + GRAPHS - 1)) >>seeds
[[ $DEVICE == cpu ]] || exit 2
if ((FIRST_SEED == 13)); then
  printf 'a.cc:1: Failure\n%s\n[  FAILED  ] A.B (1 ms)\n' "$WORD"
  exit 1
fi
echo '[       OK ] A.B (1 ms)'
END
script conformance/run <<'END'
echo "${@:2}"
END
expect 1 --device cpu --jobs 3 --first-seed 10 --graphs 7 tests conformance --group ops -- \
  'tests: failed' '2 passed, 1 failed' 'seeded FIRST_SEED=13 GRAPHS=3: exit status 1' 'kept' \
  '(--jobs 3 --group ops -- --device cpu)'
[[ $(sort -n data/seeds) == "$(seq 10 16)" ]] || fail "the seeds were $(cat data/seeds)"
grep -q 'a.cc:1' logs/tests.log || fail "the log lacks the failure"
grep -q '2 passed, 1 failed' logs/summary.txt || fail "the summary lacks the tests"

expect 0 --device cpu smoke -- 'smoke: passed' 'host: '

script conformance/run <<<'sleep 1000'
# A part that hangs leaves the next its share of the time.
expect 1 --device cpu --limit 4 --graphs 1 conformance tests -- 'ran out of time' 'tests: passed'

script toolkit/bin/compute-sanitizer <<'END'
echo '========= COMPUTE-SANITIZER'
[[ $2 == racecheck && $* == *train_encoder* ]] || exit 0
echo '========= Error: Race reported'
exit 99
END
PATH=$PWD/toolkit/bin:$PATH expect 1 sanitizer memcheck racecheck -- '7 of 8 runs were clean' \
  'racecheck of train_encoder: exit status 99' 'Race reported'

expect 0 --device cpu profile --small train_resnet18 -- 'train_resnet18: passed' 'train_resnet18: '

# As PyTorch it repeats Sluice, and as JAX it leaves out the updates.
script peer <<'END'
[[ $1 != -c ]] || exit 0
steps=3
[[ $2 != *jax.py ]] || steps=1
"$(dirname "$0")/sluice/bin/sluice" run "$3/model.sluice" --feeds "$3/feeds.npz" --steps $steps \
  --out "$9" >&2
echo ready Stand-in
while read -r _; do echo 1234; done
END
bench=(--device cpu bench --small --rounds 1 --peers 'torch,jax')
expect 1 "${bench[@]}" --only train_encoder --python "$PWD/peer" -- \
  ' 1234 (' 'train_encoder: jax differs from sluice'
grep -q '"ms": 1234.0' logs/bench-*.json || fail "the JSON lacks the peer's time"
expect 0 "${bench[@]}" --only bilstm --python /bin/false -- 'torch is left out' 'bilstm '
expect 1 "${bench[@]}" --only lstm -- 'but not'
