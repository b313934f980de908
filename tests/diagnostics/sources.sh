#!/usr/bin/env bash
# sources.sh PROGRAM...   what a diagnostic shows when the sources or the line tables are not as
#                         they were built
set -euo pipefail

folder=$(mktemp -d /tmp/sluice-sources.XXXXXX)
trap 'rm -r "$folder"' EXIT
readonly SOURCE=tests/diagnostics/feeds.cc
readonly TEXT='graph.Placeholder("keep"'
line=$(grep -nF "$TEXT" "$SOURCE" | cut -d: -f1)

# expect CASE EXCERPTS CALLERS: each is how many times that is shown for the placeholder `keep`.
expect() {
  local output
  output=$(cd "$folder" && ./program missing_feeds 2>&1)
  if ! grep -qF -- "--> $SOURCE:$line" <<<"$output" ||
    [[ $(grep -cF "$TEXT" <<<"$output") != "$2" ]] ||
    [[ $(grep -c 'called from InlinedBlock' <<<"$output") != "$3" ]]; then
    printf '%s, %s:\n%s\n' "$program" "$1" "$output"
    exit 1
  fi
}

for program in "$@"; do
  rm -rf "${folder:?}"/*
  cp "$program" "$folder/program"
  expect "the source is gone" 0 1

  mkdir -p "$folder/$(dirname "$SOURCE")"
  cp "$SOURCE" "$folder/$SOURCE"
  chmod u+w "$folder/program" "$folder/$SOURCE"
  touch -d '1 hour ago' "$folder/$SOURCE"
  expect "the source is as it was" 1 1

  cp "$folder/program" "$folder/whole"
  strip "$folder/program"
  expect "the program is stripped" 1 0

  mv "$folder/whole" "$folder/program"
  touch -d '1 minute ago' "$folder/program"
  echo "// An edit." >>"$folder/$SOURCE"
  expect "the source has changed" 0 1
done
