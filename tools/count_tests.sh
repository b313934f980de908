#!/usr/bin/env bash
# Prints the numbers of passed and of failed tests, given the --build_event_json_file of one
# `bazel test`. Only reports that those events name are read, so an earlier run's never count.
#
# Each GoogleTest case is a test, and so is any other test target. A target that did not pass is
# at least one failure, whether it crashed, timed out or was never built.
set -euo pipefail
events=$1

# Prints the passed and the failed cases of a JUnit report. Skipped cases are neither.
count_cases() {
  awk '
    /<system-out>/ { exit }
    /<testcase / { outcome[++cases] = /result="(skipped|suppressed)"/ ? "skipped" : "passed" }
    /<(failure|error)[ >]/ && cases { outcome[cases] = "failed" }
    END {
      for (i = 1; i <= cases; i++) total[outcome[i]]++
      print total["passed"] + 0, total["failed"] + 0
    }' "$1"
}

events_of() {
  grep -F "{\"id\":{\"$1\":{\"label\":\"$2\"" "$events" || true
}

test_targets() {
  sed -n 's/^{"id":{"targetConfigured":{"label":"\([^"]*\)".*"testSize".*/\1/p' "$events" | sort -u
}

passed=0
failed=0
while read -r target; do
  failed_before=$failed
  while read -r uri; do
    printf -v report '%b' "${uri//%/\\x}"
    [[ -f $report ]] || continue
    read -r good bad < <(count_cases "$report")
    ((passed += good, failed += bad, 1))
  done < <(events_of testResult "$target" | sed -n 's|.*"file://\([^"]*/test\.xml\)".*|\1|p')
  if [[ $(events_of testSummary "$target") != *'"overallStatus":"PASSED"'* ]]; then
    ((failed > failed_before || ++failed))
  fi
done < <(test_targets)
echo "$passed $failed"
