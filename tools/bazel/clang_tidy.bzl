"""clang-tidy as an aspect: one cached action for each file, with the flags that compile it."""

_COMPILE = "c++-compile"

def _files(rule, attribute):
    return getattr(rule.files, attribute, [])

def _own_copts(ctx):
    rule = ctx.rule.attr
    targets = depset(rule.deps + rule.srcs + rule.data).to_list()
    copts = []
    for copt in rule.copts:
        copts += ctx.tokenize(ctx.expand_make_variables("copts", ctx.expand_location(copt, targets), {}))
    return copts

def _compile_flags(ctx, context):
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + _own_copts(ctx),
        include_directories = context.includes,
        quote_include_directories = context.quote_includes,
        system_include_directories = context.system_includes,
        preprocessor_defines = depset(ctx.rule.attr.local_defines, transitive = [context.defines]),
        use_pic = True,
    )
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = _COMPILE,
        variables = variables,
    )

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"] or target.label.workspace_name:
        return []
    own = _files(ctx.rule, "srcs") + _files(ctx.rule, "hdrs")
    written = [file for file in own if file.is_source]

    # A header is checked with each source that includes it, so alone only where there is none.
    checked = [file for file in written if file.extension == "cc"]
    checked = checked or [file for file in written if file.extension == "h"]

    context = target[CcInfo].compilation_context
    flags = _compile_flags(ctx, context)
    inputs = own + [ctx.file._config, ctx.file._clang_tidy, ctx.file._scope]

    # A precompiled header must match the flags, and a target with flags of its own may bring one.
    if not ctx.rule.attr.copts:
        flags = flags + ["-include-pch", ctx.file._headers.path]
        inputs.append(ctx.file._headers)
    stamps = []
    for file in checked:
        stamp = ctx.actions.declare_file("_tidy/%s/%s.ok" % (target.label.name, file.path))
        ctx.actions.run_shell(
            # It counts the warnings that it hid even when quiet, so only a failure may speak.
            command = 'stamp=$1; shift; "$@" >"$stamp" 2>&1 || { cat "$stamp" >&2; exit 1; }',
            arguments = [
                stamp.path,
                ctx.file._clang_tidy.path,
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                "--load=" + ctx.file._scope.path,
                file.path,
                "--",
                "-xc++-header" if file.extension == "h" else "-xc++",
            ] + flags,
            inputs = depset(inputs, transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + file.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    _clang_tidy_impl,
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_clang_tidy": attr.label(default = "@llvm//:clang-tidy", allow_single_file = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_headers": attr.label(default = "//tools/bazel:common_headers", allow_single_file = True),
        "_scope": attr.label(default = "//tools/bazel:lint_scope.so", allow_single_file = True),
    },
    fragments = ["cpp"],
)
