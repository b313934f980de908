"""The wheel: the installed tree's library and command line, and the extension module beside them."""

load("@python//:interpreter.bzl", "PYTHON")

def _linker_inputs(target):
    return target[CcInfo].linking_context.linker_inputs.to_list()

def _sluice_wheel_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    in_library = _linker_inputs(ctx.attr.library)
    own = [each for each in _linker_inputs(ctx.attr.extension) if each not in in_library]
    objects = [file for each in own for library in each.libraries for file in library.pic_objects or []]
    files = {
        "license": ctx.file._license,
        "nanobind_license": ctx.file._nanobind_license,
        "project": ctx.file._project,
        "stubgen": ctx.file._stubgen,
        "tree": ctx.file.tree,
    }
    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode(dict(
        {name: file.path for name, file in files.items()},
        python = PYTHON,
        version = ctx.attr.version,
        linker = [toolchain.compiler_executable] + ctx.fragments.cpp.linkopts,
        objects = [file.path for file in objects],
        sources = [file.path for file in ctx.files.srcs],
    )))

    # The file's name depends on the interpreter, so the output is its folder.
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run(
        executable = "/usr/bin/python3",
        arguments = ["-B", ctx.file._assemble.path, manifest.path, folder.path],
        inputs = [manifest, ctx.file._assemble] + files.values() + objects + ctx.files.srcs,
        outputs = [folder],
        use_default_shell_env = True,
        mnemonic = "AssembleWheel",
    )
    return [DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))]

def _file(default):
    return attr.label(default = default, allow_single_file = True)

sluice_wheel = rule(
    _sluice_wheel_impl,
    attrs = {
        "extension": attr.label(providers = [CcInfo]),
        "library": attr.label(providers = [CcInfo], doc = "What the tree has linked already."),
        "srcs": attr.label_list(allow_files = True, doc = "The package's own files."),
        "tree": attr.label(allow_single_file = True),
        "version": attr.string(),
        "_assemble": _file("//python:packaging/assemble_wheel.py"),
        "_license": _file("//:LICENSE"),
        "_nanobind_license": _file("@nanobind//:LICENSE"),
        "_project": _file("//:pyproject.toml"),
        "_stubgen": _file("@nanobind//:nanobind/stubgen.py"),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
