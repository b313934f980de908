"""Holds `sluice run` against two peers on random ONNX graphs. docs/testing.md describes it."""
