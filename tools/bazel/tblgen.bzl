"""C++ from MLIR's operation definitions."""

load("@llvm//:paths.bzl", "LLVM_INCLUDE_DIR")

def mlir_tblgen(name, src, outs):
    """Runs mlir-tblgen on `src` once for each entry of `outs`, a file name and its generator flag."""
    native.genrule(
        name = name,
        srcs = [src],
        outs = outs.keys(),
        tools = ["@llvm//:mlir-tblgen"],
        cmd = "\n".join([
            "$(location @llvm//:mlir-tblgen) %s -I %s $< -o $(location %s)" % (flag, LLVM_INCLUDE_DIR, out)
            for out, flag in outs.items()
        ]),
    )
