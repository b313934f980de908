"""Compiles one file with g++, as a user of the library might, for a cc_binary to link."""

def _gcc_object_impl(ctx):
    context = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    out = ctx.actions.declare_file(ctx.label.name + ".o")
    arguments = ctx.actions.args()
    arguments.add_all(["-std=c++20", "-O2", "-g1", "-fPIC", "-Wall", "-Werror"])
    arguments.add_all(context.includes, format_each = "-I%s")
    arguments.add_all(context.quote_includes, format_each = "-iquote%s")
    arguments.add_all(["-c", ctx.file.src, "-o", out])
    ctx.actions.run(
        executable = "g++",
        arguments = [arguments],
        inputs = depset([ctx.file.src], transitive = [context.headers]),
        outputs = [out],
        use_default_shell_env = True,
        mnemonic = "GccCompile",
    )
    return [DefaultInfo(files = depset([out]))]

gcc_object = rule(
    _gcc_object_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cc"]),
    },
)
