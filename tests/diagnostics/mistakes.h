// Mistakes as a user would make them. They are built optimised, by clang and by g++, so that the
// callers shown are what a user gets. The golden files hold their line numbers: add to the end of a
// file, and keep each node on one line.

#pragma once

#include <map>
#include <string>

#include "sluice/sluice.h"

using namespace sluice;  // NOLINT(google-build-using-namespace,google-global-names-in-headers)

// Each gives the status of its failure.
bool Register(const std::map<std::string, absl::Status (*)()>& mistakes);

// In a new session, which prints its warnings before the error.
absl::Status Run(const Graph& graph, absl::Span<const Feed> feeds,
                 absl::Span<const Endpoint> fetches, absl::Span<const Endpoint> targets = {});
absl::Status RunCheckingNumerics(const Graph& graph, absl::Span<const Feed> feeds,
                                 absl::Span<const Endpoint> fetches,
                                 absl::Span<const Endpoint> targets = {});

// A model in `models`.
Graph Open(const std::string& name);
