#!/usr/bin/env bash
# golden.sh check GOLDEN PROGRAM...   holds each program's diagnostic against a golden file
# golden.sh update PROGRAM            writes a golden file for each mistake that it can make
set -euo pipefail

# Compilers disagree on columns, so those and the carets under them are left out.
diagnose() {
  "$1" "$2" | sed -E -e 's/^( +--> .*:[0-9]+):[0-9]+$/\1/' -e '/^ +\| +\^$/d' -e 's/^( +\|) +\^/\1 ^/'
}

if [[ $1 == update ]]; then
  for mistake in $("$2"); do
    diagnose "$2" "$mistake" >"$BUILD_WORKSPACE_DIRECTORY/tests/diagnostics/golden/$mistake.txt"
  done
  exit
fi

golden=$2
for program in "${@:3}"; do
  if ! diagnose "$program" "$(basename "$golden" .txt)" | diff -u "$golden" -; then
    echo "$program differs; if it is right, use: bazel run //tests/diagnostics:update"
    exit 1
  fi
done
