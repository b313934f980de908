"""C++ code for a protobuf schema, from the system's protoc."""

def cc_schema_library(name, src):
    """A library whose header is `src` with `.pb.h` for `.proto`. `src` may not import others."""
    stem = src[:-len(".proto")]
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        cmd = "$(location @system//:protoc) --cpp_out=$(GENDIR) $<",
        tools = ["@system//:protoc"],
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        copts = ["-w"],
        deps = ["@system//:protobuf"],
    )
