#!/usr/bin/env bash
# golden.sh PROGRAM...         holds each program's diagnostics against the golden files, and the
#                              manual's examples against those
# golden.sh --update PROGRAM   writes both again
set -euo pipefail

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -r "$TMPDIR"' EXIT

# Compilers disagree on columns.
without_columns() {
  sed -E -e 's/^( +--> .*:[0-9]+):[0-9]+$/\1/' -e 's/^( +\|) +\^/\1 ^/'
}

# diagnose PROGRAM FOLDER writes a file for each mistake. It runs a copy, as g++'s programs show no
# lines from sources that are newer than they are.
diagnose() {
  local mistake
  cp --force "$1" "$TMPDIR/program"
  rm -rf "$2"
  mkdir "$2"
  for mistake in $("$TMPDIR/program"); do "$TMPDIR/program" "$mistake" 2>"$2/$mistake.txt"; done
}

# The manual, with each block that is headed `<!-- example: NAME -->` taken from the golden files.
manual() {
  awk -v folder="$1/tests/diagnostics/golden" '
    /^<!-- example: / { file = folder "/" $3 ".txt" }
    /^```/ && inside { inside = 0; file = "" }
    !inside { print }
    /^```/ && file != "" { inside = 1; while ((getline line < file) > 0) print line; close(file) }
  ' "$1/docs/diagnostics.md"
}

if [[ $1 == --update ]]; then
  diagnose "$2" "$BUILD_WORKSPACE_DIRECTORY/tests/diagnostics/golden"
  manual "$BUILD_WORKSPACE_DIRECTORY" >"$TMPDIR/manual"
  cp "$TMPDIR/manual" "$BUILD_WORKSPACE_DIRECTORY/docs/diagnostics.md"
  exit
fi

whole() {
  (cd "$1" && tail -n +1 -- *.txt) | without_columns
}

status=0
for program in "$@"; do
  diagnose "$program" "$TMPDIR/actual"
  diff -u <(whole tests/diagnostics/golden) --label "$program" <(whole "$TMPDIR/actual") || status=1
done
diff -u docs/diagnostics.md <(manual .) || status=1
((status == 0)) || echo "if the new output is right, use: bazel run //tests/diagnostics:update"
exit "$status"
