"""Tests that run on the simulated CUDA device. Without the CUDA toolkit they are not defined."""

load("@cuda//:toolkit.bzl", "HAS_CUDA")
load("//tests/support:sluice_test.bzl", "sluice_test")

_ON_SIMULATOR = {"LD_LIBRARY_PATH": "tests/cuda_sim/lib"}

def cuda_sim_test(name, deps, srcs = None, data = [], env = {}, **kwargs):
    """A GoogleTest target, for NAME.cc unless `srcs` are given.

    Only its environment selects the simulator, so the program uses a real GPU when run by itself.
    """
    if HAS_CUDA:
        sluice_test(
            name = name,
            srcs = srcs,
            deps = deps + ["//tests/cuda_sim:counters"],
            data = data + ["//tests/cuda_sim"],
            env = dict(env, **_ON_SIMULATOR),
            **kwargs
        )

def cuda_sim_script(name, data, **kwargs):
    """The test NAME.sh."""
    if HAS_CUDA:
        native.sh_test(
            name = name,
            srcs = [name + ".sh"],
            data = data + ["//tests/cuda_sim"],
            env = _ON_SIMULATOR,
            **kwargs
        )
