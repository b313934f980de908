#pragma once

#include <vector>

#include "sluice/sluice.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// What `--feeds` and `--feed` give. Names are not checked: the session reports unknown ones along
// with everything else that is wrong.
struct GivenFeeds {
  // One that could not be read has a stand-in here, so that it is not called missing as well.
  std::vector<Feed> feeds;
  std::vector<Diagnostic> problems;
  bool names_are_complete = true;  // False if an unread feed has no stand-in.
};

GivenFeeds ReadFeeds(const Options& options, const Graph& graph);
// The same, but it throws the problems.
std::vector<Feed> RequireFeeds(const Options& options, const Graph& graph);

// Whether the endpoint, which is a name, and `name` are spellings of one tensor, as are "x:0" and
// "x".
bool SameTensor(const Graph& graph, const Endpoint& endpoint, const std::string& name);

}  // namespace sluice::cli
