# local_repository(name = "sluice", path = "PREFIX/share/sluice/bazel")

cc_library(
    name = "sluice",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/**"]),
    includes = [
        "include",
        "include/sluice/abseil",
    ],
    visibility = ["//visibility:public"],
)
