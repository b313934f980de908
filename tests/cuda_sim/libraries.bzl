"""The stand-in libraries: one shared object under four names, so that they share one device."""

load("@cuda//:toolkit.bzl", "HAS_CUDA")

_NAMES = ["libcuda.so.1", "libcublasLt.so.13", "libcudnn.so.9", "libnccl.so.2"]

def _links_impl(ctx):
    links = [ctx.actions.declare_file("lib/" + name) for name in _NAMES]
    for link in links:
        ctx.actions.symlink(output = link, target_file = ctx.file.library)
    return [DefaultInfo(files = depset(links), runfiles = ctx.runfiles(links))]

_links = rule(_links_impl, attrs = {"library": attr.label(allow_single_file = True)})

def stand_in_libraries(name, srcs, **kwargs):
    """Builds them in the folder `lib`, if there is a toolkit whose headers they can implement."""
    if not HAS_CUDA:
        return
    native.config_setting(name = "x86_64", values = {"cpu": "k8"})
    native.cc_binary(
        name = "lib%s.so" % name,
        srcs = srcs,
        copts = [
            "-ffp-contract=off",
            "-fno-math-errno",
            "-fno-strict-aliasing",
            "-Wno-deprecated-declarations",
            "-Wno-missing-designated-field-initializers",
        ] + select({
            ":x86_64": ["-march=x86-64-v3"],
            "//conditions:default": [],
        }),
        linkopts = ["-Wl,-z,nodelete,-z,defs,--version-script=$(location exports.lds)"],
        linkshared = True,
        deps = ["exports.lds", ":counters", "@cuda//:headers"],
    )
    _links(name = name, library = "lib%s.so" % name, **kwargs)
