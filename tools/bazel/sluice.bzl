"""Libraries and programs that are compiled with the common headers, which saves a third."""

def _with_common_headers(rule, deps, **kwargs):
    rule(
        copts = ["-include-pch", "$(GENDIR)/tools/bazel/common_headers.pch"],
        deps = deps + ["//tools/bazel:common_headers"],
        **kwargs
    )

def sluice_library(name, deps = [], **kwargs):
    _with_common_headers(native.cc_library, name = name, deps = deps, linkstatic = True, **kwargs)

def sluice_binary(name, deps = [], **kwargs):
    _with_common_headers(native.cc_binary, name = name, deps = deps, **kwargs)
