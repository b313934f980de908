#!/usr/bin/env bash
# extract.sh PAGE.md... TEST.cc...: prints the pages' blocks of C++, each behind a macro. The second
# block of fine-tuning.md is FINE_TUNING_2. It fails if no test defines some block's macro.
set -euo pipefail
awk '
  FILENAME ~ /\.cc$/ { if ($1 == "#define") used[$2] = 1; next }
  FNR == 1 {
    page = toupper(FILENAME)
    gsub(/.*\/|\.MD$/, "", page)
    gsub(/-/, "_", page)
    count = 0
  }
  /^```cpp$/ {
    macro = page "_" ++count
    place[macro] = FILENAME ":" FNR
    printf "#ifdef %s\n#undef %s\n#line %d \"%s\"\n", macro, macro, FNR + 1, FILENAME
    inside = 1
    next
  }
  inside && /^```/ { print "#endif"; inside = 0 }
  inside
  END {
    for (macro in place) {
      if (macro in used) continue
      print place[macro] ": no test in tests/manual defines " macro > "/dev/stderr"
      status = 1
    }
    exit status
  }
' "$@"
