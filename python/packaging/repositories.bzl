"""What the extension module is built with. Bazel sets these up only for a target that needs them."""

_DESCRIBE = """
import sys, sysconfig
print(sysconfig.get_path("include"), sys.executable, sys.implementation.name, sys.version_info.minor,
      bool(sysconfig.get_config_var("Py_GIL_DISABLED")), sep="\\n")
"""

def _python_impl(ctx):
    interpreter = ctx.os.environ.get("SLUICE_PYTHON") or "/usr/bin/python3"
    result = ctx.execute([interpreter, "-I", "-c", _DESCRIBE])
    if result.return_code:
        fail("%s cannot be run: %s" % (interpreter, result.stderr))
    include, executable, kind, minor, is_free_threaded = result.stdout.splitlines()
    if kind != "cpython" or int(minor) < 11 or is_free_threaded == "True":
        fail("the package needs CPython 3.11 or later, with the GIL, which %s is not" % interpreter)
    if not ctx.path(include + "/Python.h").exists:
        fail("%s has no Python.h in %s" % (interpreter, include))
    ctx.symlink(include, "include")
    ctx.file("interpreter.bzl", "PYTHON = %r\n" % executable)
    ctx.file("BUILD.bazel", """
cc_library(
    name = "headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)""")

_python = repository_rule(_python_impl, configure = True, environ = ["SLUICE_PYTHON"], local = True)

_NANOBIND = """
package(default_visibility = ["//visibility:public"])

exports_files(["LICENSE", "nanobind/stubgen.py"])

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"] + glob(["nanobind/src/*.h"]),
    hdrs = glob(["nanobind/include/**", "nanobind/ext/robin_map/include/**"]),
    copts = ["-fno-strict-aliasing", "-w"],
    includes = ["nanobind/include", "nanobind/ext/robin_map/include"],
    linkstatic = True,
    textual_hdrs = glob(["nanobind/src/*.cpp"]),
    deps = ["@python//:headers"],
)"""

def _nanobind_impl(ctx):
    pip = ["/usr/bin/python3", "-I", "-m", "pip", "install", "--no-deps", "--no-compile", "--no-user"]
    result = ctx.execute(pip + ["--target=.", "--require-hashes", "-r", ctx.path(ctx.attr.pin)])
    if result.return_code:
        fail("pip could not fetch nanobind: " + result.stderr)
    folder = [path for path in ctx.path(".").readdir() if path.basename.endswith(".dist-info")][0]
    ctx.symlink("%s/licenses/LICENSE" % folder, "LICENSE")
    ctx.file("BUILD.bazel", _NANOBIND)

_nanobind = repository_rule(_nanobind_impl, attrs = {"pin": attr.label()})

def python_repositories():
    """Declares @python, which is Debian's unless SLUICE_PYTHON names another, and @nanobind."""
    _python(name = "python")
    _nanobind(name = "nanobind", pin = "//python:requirements.txt")
