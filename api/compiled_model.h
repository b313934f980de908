// How the command line checks and runs a compiled library, with a session's names and diagnostics.
// Programs use the library's own C header instead.

#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/aot/description.h"
#include "runtime/session/session.h"

namespace sluice {

class LibraryCopy;
class LoadedLibrary;

// Whether the file is native code, and so no graph.
bool IsLibrary(const std::filesystem::path& path);

// One function of a library. Only `Run` executes any of it.
class CompiledModel {
 public:
  struct Choice {
    // Without one, the first function that has these fetches and targets.
    std::optional<std::string> signature;
    // With neither, those of the function.
    std::vector<std::string> fetches;
    std::vector<std::string> targets;
    int threads = 0;
    // A library cannot be moved, so these only refuse one that was compiled otherwise.
    std::optional<Device> device;
    Rounding rounding = Rounding::kNone;  // Any will do for none.
  };
  // The file must be named as a library.
  static absl::StatusOr<CompiledModel> Open(const std::filesystem::path& path, Choice choice);

  // It has the names and types of the function's tensors, but computes nothing.
  const Graph& graph() const { return graph_; }
  const std::vector<std::string>& fetches() const { return choice_.fetches; }

  // Feeds are by name. Those in `assumed` count as fed, and a size of -1 there as one that fits.
  absl::Status Check(const std::vector<Feed>& feeds,
                     const std::vector<FeedShape>& assumed = {}) const;

  // Checks the feeds and loads the library, for any number of runs on one instance.
  absl::Status Prepare(const std::vector<Feed>& feeds);
  absl::StatusOr<Fetched> Run() const;

 private:
  CompiledModel(std::shared_ptr<const LibraryCopy> file, Choice choice);

  std::vector<Diagnostic> CheckAsGraph(const std::vector<Feed>& feeds) const;
  std::optional<Diagnostic> CheckFeed(const Feed& feed) const;
  std::string TensorOf(const Endpoint& feed) const;
  const LibraryDescription::Port* InputOf(const Endpoint& feed) const;
  int64_t BatchOf(const std::vector<Feed>& feeds, const std::vector<FeedShape>& assumed = {}) const;
  Feed StandInFor(const FeedShape& assumed, int64_t batch) const;
  Fetched RunWithOpenSizes() const;

  std::shared_ptr<const LibraryCopy> file_;
  Choice choice_;
  size_t number_;
  LibraryDescription::Function function_;
  Graph graph_;

  std::shared_ptr<const LoadedLibrary> library_;
  int64_t batch_ = 1;
  std::vector<Tensor> inputs_;
  // Of each port in the last run, if sizes are open.
  mutable std::vector<std::vector<size_t>> shapes_;
  std::vector<size_t> fetched_;  // Positions among the outputs.
};

}  // namespace sluice
