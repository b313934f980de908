"""The external repositories. All are views of what is installed, so the C++ build needs no network."""

# Target in @system -> pkg-config modules. Their headers are on the compiler's own search path.
_PKG_CONFIG_MODULES = {
    "absl": ["absl_statusor", "absl_flat_hash_map", "absl_flat_hash_set", "absl_str_format", "absl_cord"],
    "benchmark": ["benchmark"],
    "gtest_main": ["gmock_main"],
    "protobuf": ["protobuf"],
    "zip": ["libzip"],
    "zlib": ["zlib"],
}

_LLVM_TOOLS = ["FileCheck", "clang-tidy", "mlir-tblgen"]

_PUBLIC = 'package(default_visibility = ["//visibility:public"])'

def _output(ctx, program, *arguments):
    path = ctx.which(program)
    if not path:
        fail("%s is not installed; `./dev build` installs what the build needs" % program)
    result = ctx.execute([path] + list(arguments))
    if result.return_code:
        fail("%s failed: %s" % (program, result.stderr))
    return result.stdout.strip()

def _system_impl(ctx):
    lines = [_PUBLIC, 'exports_files(["protoc"])']
    for name, modules in _PKG_CONFIG_MODULES.items():
        flags = [flag for flag in _output(ctx, "pkg-config", "--libs", *modules).split(" ") if flag]
        lines.append("cc_library(name = %r, linkopts = %r)" % (name, flags))
    ctx.symlink(ctx.which("protoc"), "protoc")
    ctx.file("BUILD.bazel", "\n".join(lines))

_system = repository_rule(_system_impl, configure = True, local = True)

def _llvm_impl(ctx):
    prefix = _output(ctx, "llvm-config-22", "--prefix")
    for tool in _LLVM_TOOLS:
        ctx.symlink("%s/bin/%s" % (prefix, tool), tool)
    link = ["-L%s/lib" % prefix, "-Wl,-rpath,%s/lib" % prefix, "-lLLVM"]

    # The headers are not declared inputs, so this define is what rebuilds after an upgrade.
    version = "SLUICE_LLVM_VERSION=" + _output(ctx, "llvm-config-22", "--version")
    ctx.file("paths.bzl", "LLVM_INCLUDE_DIR = %r" % (prefix + "/include"))
    ctx.file("BUILD.bazel", "\n".join([
        _PUBLIC,
        "exports_files(%r)" % _LLVM_TOOLS,
        'cc_library(name = "llvm", defines = [%r], linkopts = %r)' % (version, link),
        'cc_library(name = "mlir", linkopts = ["-lMLIR"], deps = [":llvm"])',
    ]))

_llvm = repository_rule(_llvm_impl, configure = True, local = True)

def _dagre_impl(ctx):
    files = ["dagre.js", "dagre.min.js"]
    for name in files:
        path = ctx.path("/usr/lib/python3/dist-packages/xstatic/pkg/dagre/data/" + name)
        if not path.exists:
            fail("python3-xstatic-dagre is not installed; `./dev build` installs what the build needs")
        ctx.symlink(path, name)
    ctx.file("BUILD.bazel", "exports_files(%r)" % files)

# The library that lays out a graph's web page.
_dagre = repository_rule(_dagre_impl, configure = True, local = True)

def _cuda_impl(ctx):
    home = ctx.os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    needed = ["bin/ptxas"] + ["include/%s.h" % name for name in ["cuda", "cublasLt", "cudnn", "nccl"]]
    found = all([ctx.path(home + "/" + path).exists for path in needed])
    ctx.file("toolkit.bzl", "HAS_CUDA = %r\nCUDA_HOME = %r\n" % (found, home))
    lines = [_PUBLIC]
    if found:
        ctx.symlink(home + "/include", "include")
        ctx.symlink(home + "/bin/ptxas", "ptxas")
        headers = ["include/*.h", "include/*.hpp", "include/crt/*", "include/nv/**"]
        lines.append('exports_files(["ptxas"])')
        lines.append('cc_library(name = "headers", hdrs = glob(%r), includes = ["include"])' % headers)
    ctx.file("BUILD.bazel", "\n".join(lines))

# The CUDA toolkit with cuDNN's and NCCL's headers, which only tests use, and only if it is there.
_cuda = repository_rule(_cuda_impl, configure = True, environ = ["CUDA_HOME"], local = True)

def _inline_impl(ctx):
    for path, content in ctx.attr.files.items():
        ctx.file(path, content)

_inline = repository_rule(_inline_impl, attrs = {"files": attr.string_dict()})

def _native_rules(language, rules):
    macros = ["def {0}_{1}(**kwargs):\n    native.{0}_{1}(**kwargs)\n".format(language, rule) for rule in rules]
    _inline(
        name = "rules_" + language,
        files = {language + "/BUILD": "", language + "/defs.bzl": "\n".join(macros)},
    )

def sluice_repositories():
    """Declares @system, @llvm, @dagre and @cuda, and local versions of what Bazel itself would download."""
    _system(name = "system")
    _llvm(name = "llvm")
    _dagre(name = "dagre")
    _cuda(name = "cuda")
    _native_rules("cc", ["binary", "library", "test", "toolchain", "toolchain_suite"])
    _native_rules("java", ["binary", "import", "library", "runtime", "toolchain"])
    _inline(name = "remote_coverage_tools", files = {
        "BUILD": "\n".join([_PUBLIC] + [
            'filegroup(name = %r, srcs = ["unused.sh"])' % tool
            for tool in ["coverage_report_generator", "lcov_merger"]
        ]),
        "unused.sh": "#!/bin/sh\n",
    })
