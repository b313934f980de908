"""A GoogleTest target, for NAME.cc unless `srcs` are given."""

def sluice_test(name, deps, srcs = None, size = "medium", **kwargs):
    native.cc_test(
        name = name,
        size = size,
        srcs = srcs or [name + ".cc"],
        # Optimising assertions takes far longer than running them.
        copts = ["-O0", "-U_FORTIFY_SOURCE"],
        deps = deps + ["@system//:gtest_main"],
        **kwargs
    )
