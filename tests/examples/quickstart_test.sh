#!/usr/bin/env bash
# The quickstart must run its network, and then name both feeds that it leaves out.
set -euo pipefail

output=$(examples/quickstart)
echo "$output"

expect() {
  grep -qF -- "$1" <<<"$output" || {
    echo "missing from the output: $1"
    exit 1
  }
}

expect 'probabilities: f32[2, 3]'
expect 'needs 2 placeholders that were not fed'
expect 'graph.Placeholder("labels"'
expect 'graph.Placeholder("temperature"'
expect 'called from Classifier (quickstart.cc:'

# Each row of a softmax sums to 1.
head -n 1 <<<"$output" | sed 's/.*\[\[//' | tr -d '[],' | awk '
  function is_one(sum) { return sum > 0.99999 && sum < 1.00001 }
  { exit !(NF == 6 && is_one($1 + $2 + $3) && is_one($4 + $5 + $6)) }'
