#!/usr/bin/env bash
# `--device cuda` from a shell, for a model and for its library, on machines that lack something.
set -euo pipefail

readonly SLUICE=$PWD/tools/sluice
export LD_LIBRARY_PATH=$PWD/$LD_LIBRARY_PATH
cd "$TEST_TMPDIR"

# node NAME OP FIELDS
node() {
  echo "node { name: '$1' op: '$2' $3 }"
}

# spread NAME SIZE...: the feed, in every element.
spread() {
  local sizes
  sizes=$(printf 'dim { size: %s } ' "${@:2}")
  node "$1_ones" Const "attr { key: 'value' value { tensor {
    dtype: DT_FLOAT tensor_shape { $sizes } float_val: 1 } } }"
  node "$1" Mul "input: ['$1_ones', 'k']"
}

{
  node k Placeholder "attr { key: 'dtype' value { type: DT_FLOAT } }
    attr { key: 'shape' value { shape {} } }"
  spread pair 2
  node square Mul "input: ['k', 'k']"
  node size Const "attr { key: 'value' value { tensor {
    dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 9 } } }"
  node noise RandomUniform "input: 'size' attr { key: 'dtype' value { type: DT_FLOAT } }"
  node distinct Unique "input: 'noise'"
  spread matrix 1024 1024
  node product MatMul "input: ['matrix', 'matrix']"
  spread images 4 32 32 32
  spread filter 5 5 32 32
  node convolution Conv2D "input: ['images', 'filter'] attr { key: 'padding' value { s: 'VALID' } }
    attr { key: 'strides' value { list { i: [1, 2, 2, 1] } } }"
  echo "versions { producer: 27 }"
} >model

# says STATUS TEXT COMMAND...
says() {
  local status=0
  "${@:3}" >output 2>&1 || status=$?
  [[ $status == "$1" && $(<output) =~ $2 ]] && return
  echo "expected the status $1 and /$2/ from: ${*:3}"
  cat output
  exit 1
}

# refuses FETCH TEXT SETTING...
refuses() {
  says 1 "^error\[$2.*help: " env "${@:3}" "$SLUICE" run model --fetch "$1" --feed k=3 --device cuda \
    --tf32
  says 1 "^error\[$2.*help: " env "${@:3}" "$SLUICE" run "$1.so" --feed k=3
}

# Gives a folder that hides these libraries from the loader.
hiding() {
  local folder name
  folder=$(mktemp -d -p "$PWD")
  for name in "$@"; do echo "not a library" >"$folder/$name"; done
  echo "LD_LIBRARY_PATH=$folder:$LD_LIBRARY_PATH"
}

export CUDA_HOME=$PWD
unset PYTHONPATH VIRTUAL_ENV
for fetch in pair product convolution; do
  env "$(hiding libcuda.so.1)" "$SLUICE" compile model --fetch $fetch --device cuda --tf32 -o $fetch.so
done
says 0 'f32\[2\] \[3, 3\]' "$SLUICE" run model --fetch pair --feed k=3 --device cuda
says 0 'f32\[2\] \[3, 3\]' "$SLUICE" run pair.so --feed k=3
says 0 'device: cuda' "$SLUICE" inspect pair.so
says 1 'compiled for .cuda.' "$SLUICE" run pair.so --feed k=3 --device cpu
says 0 ' host +distinct' "$SLUICE" bench model --fetch distinct --device cuda --profile
says 0 'f32\[\] 81' "$SLUICE" run model --fetch square --feed k=3 --carry square=k --steps 2 \
  --device cuda --no-cuda-graphs
says 1 '.j. is not fed' "$SLUICE" run model --fetch square --feed k=3 --carry square=j

# pip's packages are found in the environment of the Python on the path.
packages=$PWD/environment/lib/python3.12/site-packages/nvidia
mkdir -p environment/bin "$packages"/{cu13,cudnn}/lib
ln -s /bin/true environment/bin/python3
ln -s "$LD_LIBRARY_PATH/libcublasLt.so.13" "$packages/cu13/lib"
ln -s "$LD_LIBRARY_PATH/libcudnn.so.9" "$packages/cudnn/lib"
for fetch in product convolution; do
  says 0 "^$fetch: f32" env "$(hiding libcublasLt.so.1{2,3} libcudnn.so.9)" \
    PATH="$PWD/environment/bin:$PATH" "$SLUICE" run $fetch.so --feed k=3
done

refuses product "missing-library].*cuBLAS 12" "$(hiding libcublasLt.so.12)" \
  CUDA_SIM_DRIVER_VERSION=12080
refuses pair "no-driver].*cannot be loaded" "$(hiding libcuda.so.1)"
refuses pair "old-driver].*12\.4.*12\.8" CUDA_SIM_DRIVER_VERSION=12040
refuses pair "no-device].*shows none" CUDA_SIM_DEVICE_COUNT=0
refuses pair "no-device].*capability 7\.5" CUDA_SIM_COMPUTE_CAPABILITY=75
refuses product "missing-library].*cuBLAS" "$(hiding libcublasLt.so.13 libcublasLt.so.12)"
refuses convolution "missing-library].*cuDNN" "$(hiding libcudnn.so.9)"
refuses product "out-of-memory].*of 2 MiB are free" CUDA_SIM_MEMORY_BYTES=$((2 << 20))
