workspace(name = "sluice")

load("//tools/bazel:repositories.bzl", "sluice_repositories")

sluice_repositories()
