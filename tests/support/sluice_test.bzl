"""A GoogleTest target, for NAME.cc unless `srcs` are given."""

# Optimising assertions takes far longer than running them.
UNOPTIMIZED = ["-O0", "-U_FORTIFY_SOURCE"]

def sluice_test(name, deps, srcs = None, size = "medium", **kwargs):
    native.cc_test(
        name = name,
        size = size,
        srcs = srcs or [name + ".cc"],
        copts = UNOPTIMIZED + ["-include-pch", "$(GENDIR)/tests/support/test_headers.pch"],
        deps = deps + ["//tests/support:test_headers", "@system//:gtest_main"],
        **kwargs
    )
