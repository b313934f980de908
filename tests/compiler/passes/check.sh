#!/usr/bin/env bash
# check.sh SLUICE_OPT FILECHECK FILE. The file's "// RUN:" line has the arguments.
set -euo pipefail
read -ra arguments < <(sed -n 's|^// RUN: ||p' "$3")
"$1" "$3" "${arguments[@]}" | "$2" "$3"
