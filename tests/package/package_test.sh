#!/usr/bin/env bash
# Unpacks the package somewhere new, and uses it as someone without the sources would.
set -euo pipefail

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# expect TEXT PART...
expect() {
  local part
  for part in "${@:2}"; do [[ $1 == *"$part"* ]] || fail "expected \`$part\` in: $1"; done
}

tar --extract --file tools/package/package.tar --directory "$TEST_TMPDIR"
cp --recursive --dereference tests/package/consumer examples/c/embed.c examples/custom_op \
  "$TEST_TMPDIR"
cd "$TEST_TMPDIR"
name=$(echo sluice-*)
prefix=$PWD/moved
mv "$name" "$prefix"
sluice=$prefix/bin/sluice

version=$("$sluice" --version)
[[ $name == "${version/ /-}-$(uname -m)" ]] || fail "$name holds $version"

# The command line takes nothing from the system but the C and C++ libraries.
outside=$(ldd "$sluice" | grep -F '=>' | grep -vF "$prefix" |
  grep -vE 'ld-linux|lib(c|m|gcc_s|stdc\+\+)\.so' || true)
[[ -z $outside ]] || fail "the command line needs $outside"
cat >model.pbtxt <<'END'
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_DOUBLE } } }
node { name: "y" op: "Exp" input: "x" }
END
expect "$("$sluice" run model.pbtxt --feed 'x=[0, 1]')" '[1, 2.71828'
for cpu in x86-64-v3 neoverse-n1 native; do
  "$sluice" compile model.pbtxt --shape x=2 --cpu "$cpu" -o libmodel.so
done
expect "$("$sluice" run libmodel.so --feed 'x=[0, 1]')" '[1, 2.71828'

# Nothing can clash with a program's own LLVM or protobuf.
symbols=$(find "$prefix/lib" -type f -name '*.so*' -exec nm --dynamic --defined-only {} +)
expect "$symbols" _ZN6sluice5Graph
clashes=$(grep -E ' (_Z[A-Z]*(4llvm|4mlir|3lld|6google8protobuf)|LLVM)' <<<"$symbols" || true)
[[ -z $clashes ]] || fail "these symbols are visible: $(head <<<"$clashes")"
expect "$(ls "$prefix/share/doc/sluice/third-party")" llvm libprotobuf libabsl dagre

cmake -S consumer -B build -DCMAKE_CXX_COMPILER=g++ -DCMAKE_PREFIX_PATH="$prefix"
cmake --build build
# shellcheck disable=SC2016  # The backticks are the diagnostic's.
expect "$(build/fit)" 'at 10: 21' 'error[missing-feed]' '`truth`: f32[4, 1]' 'consumer/fit.cc:13:' \
  '13 |   const sluice::Value truth = graph.Placeholder(' 'called from main (fit.cc:23)'

cmake -S custom_op -B custom_op/build -DCMAKE_CXX_COMPILER=g++ -DCMAKE_PREFIX_PATH="$prefix"
cmake --build custom_op/build
expect "$(custom_op/build/moving_average)" 'taps: 2 -1' 'error[custom-op-failed]' \
  'the decay must be in [0, 1)' 'const Value loss = Mean(Square(kMovingAverage('

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
read -ra flags < <(pkg-config --cflags --libs sluice)
expect "$(g++ -std=c++20 -M consumer/fit.cc "${flags[@]}")" sluice/abseil/absl/status/status.h
g++ build/CMakeFiles/fit.dir/fit.cc.o "${flags[@]}" -o fit
expect "$(./fit)" 'at 10: 21'

cat >encoder.pbtxt <<'END'
node { name: "ids" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
node { name: "table" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: [1, 2, 5, 10]
    tensor_shape { dim { size: 2 } dim { size: 2 } } } } } }
node { name: "vectors" op: "Gather" input: ["table", "ids"] }
END
cc -std=c99 -pedantic -Wall -Wextra -Werror -fsanitize=address embed.c "${flags[@]}" -o embed
expect "$(printf '0 1\n1 1 1\n' | ./embed encoder.pbtxt threads=2)" $'3 6\n5 10'
expect "$(./embed encoder.pbtxt <<<2 2>&1 || true)" 'error[index-out-of-range]'

# shellcheck source=tools/package/files/completion.sh
source "$prefix/share/bash-completion/completions/sluice"
completions() {
  COMP_WORDS=("$sluice" "$@")
  COMP_CWORD=$#
  _sluice "$sluice" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "<${COMPREPLY[*]}>"
}
expect "$(completions ins)" '<inspect>'
expect "$(completions run model --ou)" '<--out>'
expect "$(completions run --engine '')" '<compiled reference>'
expect "$(completions run --feeds '')" '<>'
