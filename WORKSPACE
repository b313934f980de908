workspace(name = "sluice")

load("//python:packaging/repositories.bzl", "python_repositories")
load("//tools/bazel:repositories.bzl", "sluice_repositories")

sluice_repositories()

python_repositories()
