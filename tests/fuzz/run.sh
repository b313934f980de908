#!/usr/bin/env bash
# run.sh FUZZER [TARGET] [--seconds N], from the repository's root. `./dev fuzz` calls it.
set -euo pipefail

fuzzer=$1
shift
seconds=60
targets=()
while (($# > 0)); do
  case $1 in
    --seconds) seconds=${2-} && shift $(($# > 1 ? 1 : 0)) ;;
    --seconds=*) seconds=${1#*=} ;;
    *) targets+=("$1") ;;
  esac
  shift
done
mapfile -t known < <("$fuzzer" --list)
((${#targets[@]} > 0)) || targets=("${known[@]}")
for target in "${targets[@]}"; do
  [[ $seconds =~ ^[1-9][0-9]*$ && " ${known[*]} " == *" $target "* ]] && continue
  printf 'usage: ./dev fuzz [TARGET] [--seconds N]\ntargets: %s\n' "${known[*]}" >&2
  exit 2
done

# Every input is written to a file, so that is best kept in memory.
[[ ! -w /dev/shm ]] || export TMPDIR=/dev/shm
TEST_TMPDIR=$(mktemp -d)/
export TEST_TMPDIR
trap 'rm -rf "$TEST_TMPDIR"' EXIT
ASAN_SYMBOLIZER_PATH=$(llvm-config-22 --bindir)/llvm-symbolizer
export ASAN_SYMBOLIZER_PATH

status=0
for target in "${targets[@]}"; do
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/sluice-fuzz/$target
  mkdir -p "$folder/corpus"
  if "$fuzzer" "--target=$target" "--seeds=$folder/seeds" "-max_total_time=$seconds" -timeout=30 \
    -max_len=65536 -len_control=50 -entropic_scale_per_exec_time=1 -print_funcs=0 \
    "-artifact_prefix=$folder/" "$folder/corpus" "$folder/seeds" >"$folder/log" 2>&1; then
    echo "$target: no finding; $(sed -n 's/^Done //p' "$folder/log")"
  else
    status=1
    grep -v '^#[0-9]*\s' "$folder/log" | tail -n 60 >&2
    echo "$target: a finding, in $folder/log; to run it again: $fuzzer --target=$target FILE"
  fi
done
exit "$status"
