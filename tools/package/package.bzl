"""The installed tree, as a tar file, linked from the objects of the ordinary build."""

def _linker_inputs(target):
    return target[CcInfo].linking_context.linker_inputs.to_list()

def _objects(linker_inputs):
    return [file for each in linker_inputs for library in each.libraries for file in library.pic_objects or []]

def _sluice_package_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    library = _linker_inputs(ctx.attr.library)
    everything = _linker_inputs(ctx.attr.cli)
    library_objects = _objects(library)
    cli_objects = _objects([each for each in everything if each not in library])
    headers = ctx.attr.library[CcInfo].compilation_context.headers.to_list()
    headers = [header for header in headers if header.is_source]

    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode({
        "version": ctx.attr.version,
        "linker": [toolchain.compiler_executable] + ctx.fragments.cpp.linkopts,
        "link_flags": [flag for each in everything for flag in each.user_link_flags],
        "library_objects": [file.path for file in library_objects],
        "cli_objects": [file.path for file in cli_objects],
        "public_header": ctx.file.public_header.path,
        "files": {path: target.files.to_list()[0].path for target, path in ctx.attr.files.items()},
        "docs": [file.path for file in ctx.files.docs],
        "compiled_in": ctx.attr.compiled_in,
    }))
    tar = ctx.actions.declare_file(ctx.label.name + ".tar")
    ctx.actions.run(
        executable = "/usr/bin/python3",
        arguments = ["-B", ctx.file._assemble.path, manifest.path, tar.path],
        inputs = [manifest, ctx.file.public_header] + library_objects + cli_objects + headers +
                 ctx.files.files + ctx.files.docs + ctx.files._scripts,
        outputs = [tar],
        use_default_shell_env = True,
        mnemonic = "AssemblePackage",
    )
    return [
        DefaultInfo(files = depset([tar]), runfiles = ctx.runfiles([tar])),
        OutputGroupInfo(unlinked = [tar]),
    ]

sluice_package = rule(
    _sluice_package_impl,
    attrs = {
        "cli": attr.label(providers = [CcInfo], doc = "The library that has `main`."),
        "compiled_in": attr.string_list(doc = "Debian packages whose code comes with no library."),
        "docs": attr.label_list(allow_files = True),
        "files": attr.label_keyed_string_dict(allow_files = True, doc = "Templates, and where they go."),
        "library": attr.label(providers = [CcInfo]),
        "public_header": attr.label(allow_single_file = True),
        "version": attr.string(),
        "_assemble": attr.label(default = "//tools/package:assemble.py", allow_single_file = True),
        "_scripts": attr.label(default = "//tools/package:scripts"),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)

def _unlinked_impl(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_test"):
        return []
    rule = ctx.rule.attr
    library = _linker_inputs(ctx.attr._library)
    merged = depset(transitive = [dep[CcInfo].linking_context.linker_inputs for dep in rule.deps])
    others = [each for each in merged.to_list() if each not in library]
    objects = target[OutputGroupInfo].compilation_outputs.to_list() + _objects(others)
    data = [file for each in rule.data for file in each.files.to_list() if file.is_source]
    manifest = ctx.actions.declare_file(target.label.name + ".unlinked.json")
    ctx.actions.write(manifest, json.encode({
        "linker": [ctx.attr._toolchain[cc_common.CcToolchainInfo].compiler_executable] +
                  ctx.fragments.cpp.linkopts,
        "link_flags": rule.linkopts + [flag for each in others for flag in each.user_link_flags],
        "objects": [file.path for file in objects],
        "data": [file.path for file in data],
        "env": getattr(rule, "env", {}),
    }))
    return [OutputGroupInfo(unlinked = objects + [manifest])]

# Gives what it takes to link a program against the installed library. With the package, that is
# the output group `unlinked`.
unlinked = aspect(
    _unlinked_impl,
    attrs = {
        "_library": attr.label(default = "//api:sluice"),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
