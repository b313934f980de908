#!/usr/bin/env bash
# Runs the case of a training example that $1 names. An example fails unless its own checks hold.
set -euo pipefail

run() {
  local status=0
  output=$("examples/$1" "${@:2}" 2>&1) || status=$?
  echo "$output"
  return "$status"
}

expect() {
  grep -aqE -- "$1" <<<"$output" || {
    echo "missing from the output: $1"
    exit 1
  }
}

run_quick() {
  run "$@" --quick
  expect 'synthetic'
  expect '^ok: the loss fell'
}

case $1 in
  train_phase_activation)
    run_quick train_phase_activation
    expect 'no value until a run'
    expect '^training:.*true'
    expect '^training:.*false'
    expect '^ok: the phases differ by 1000'
    ;;
  time_distributed_resnet)
    run_quick time_distributed_resnet
    ;;
  forget_training)
    run time_distributed_resnet --forget-training
    expect 'needs 1 placeholder that was not fed'
    [[ $(grep -c 'training.: bool, scalar' <<<"$output") == 1 ]]
    expect '\| +return BatchNorm\('
    expect 'added by BatchNorm'
    expect 'called from Stem .*ResNet18 .*DirectionLogits .*main '
    ;;
  bilstm_attention)
    run_quick bilstm_attention
    expect 'bidirectional lstm'
    expect '^ok: after a reset'
    ;;
  bigru_attention)
    run_quick bilstm_attention --cell gru
    expect 'bidirectional gru'
    expect '^ok: after a reset'
    run bilstm_attention --cell rnn && exit 1
    expect 'lstm or gru'
    ;;
  fine_tune)
    run_quick fine_tune
    expect '^6 weights can be trained. The features are f32\[\?, 16\]'
    run fine_tune --features poled && exit 1
    expect 'pooled'
    ;;
  domain_adaptation_gan)
    run_quick domain_adaptation_gan --samples "$TEST_TMPDIR/samples.png"
    [[ $(head -c 4 "$TEST_TMPDIR/samples.png" | tail -c 3) == PNG ]]
    run domain_adaptation_gan --data "$TEST_TMPDIR" && exit 1
    expect 'install .*dataset-fashion-mnist'
    ;;
  gpt)
    train() { run gpt --quick --text examples/gpt.cc --model-dir "$TEST_TMPDIR/gpt" "$@"; }
    train --steps 200
    expect 'from step 0$'
    train --prompt 'const Value'
    expect 'from step 200$'
    # Guessing among the 256 bytes would give 5.5.
    expect '^step 400: loss [12]\.'
    expect '^const Value.'
    run gpt --weights "$TEST_TMPDIR/gpt" && exit 1
    expect 'transformer.wte.weight'
    ;;
  mnist_estimator)
    run mnist_estimator --quick --model-dir "$TEST_TMPDIR/model"
    expect '^test accuracy: 0\.[5-9][0-9]{3}$'
    [[ -s $TEST_TMPDIR/model/checkpoint-00000030.safetensors ]]
    run mnist_estimator --data "$TEST_TMPDIR" && exit 1
    expect 'install .*dataset-fashion-mnist'
    ;;
  *)
    exit 2
    ;;
esac
