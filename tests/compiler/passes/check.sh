#!/usr/bin/env bash
# check.sh RUN_STAGES FILECHECK FILE. The file's "// RUN:" line names a processor and the stages.
set -euo pipefail
read -ra arguments < <(sed -n 's|^// RUN: ||p' "$3")
"$1" "$3" "${arguments[@]}" | "$2" "$3"
