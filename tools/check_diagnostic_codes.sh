#!/usr/bin/env bash
# Fails if one of the given sources raises a diagnostic whose code docs/diagnostics.md lacks.
set -euo pipefail

status=0
while read -r code; do
  if ! grep -qF "| \`$code\` |" docs/diagnostics.md; then
    echo "docs/diagnostics.md does not list the code $code" >&2
    status=1
  fi
done < <(grep -ohP '(Fail\(|\.code = )"\K[a-z-]+(?=")' "$@" | sort -u)
exit "$status"
