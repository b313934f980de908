"""A precompiled header. Without one, each file that includes MLIR takes ten seconds to parse."""

def _precompiled_header_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts
    flags += ["-xc++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]

    # Only system files may go in: the header records absolute paths, and a sandbox's do not last.
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        source_file = "/usr/include/stdc-predef.h",
        output_file = output.path,
        user_compile_flags = flags + ["-include" + header for header in ctx.attr.headers],
        preprocessor_defines = ctx.attr.library[CcInfo].compilation_context.defines,
        use_pic = True,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = toolchain.all_files,
        outputs = [output],
        mnemonic = "PrecompileHeader",
    )
    files = depset([output])
    return [
        DefaultInfo(files = files),
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = files)),
    ]

precompiled_header = rule(
    _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "headers": attr.string_list(doc = "As they would be written in an #include."),
        "library": attr.label(providers = [CcInfo], doc = "What the headers belong to."),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)

# The time that these files take to run is spent inside LLVM, so -O1 costs nothing and builds faster.
MLIR_OPTIMIZATION = ["-O1"]

MLIR_COPTS = MLIR_OPTIMIZATION + ["-include-pch", "$(GENDIR)/compiler/mlir_headers.pch"]

def mlir_library(name, deps = [], **kwargs):
    """A cc_library whose sources include MLIR."""
    native.cc_library(
        name = name,
        copts = MLIR_COPTS,
        linkstatic = True,
        deps = deps + ["//compiler:mlir_headers", "@llvm//:mlir"],
        **kwargs
    )
