"""Holds `sluice run` against TensorFlow on random graphs. docs/testing.md describes it."""
