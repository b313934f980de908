#include "core/io/model_folder.h"

#include <algorithm>

#include "core/diagnostics/error.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

// Without links, dots or a last slash. Empty if that cannot be found out.
fs::path Resolved(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) return {};
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  // Dropping `absent/..` may have laid another link bare.
  if (!error) resolved = fs::weakly_canonical(resolved, error);
  if (error) return {};
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

}  // namespace

ModelFolder::ModelFolder(const fs::path& model, const std::vector<fs::path>& also) {
  if (model != kInMemory) {
    roots_ = {Resolved(model.has_parent_path() ? model.parent_path() : "."),
              Resolved(model).parent_path()};
  }
  std::ranges::transform(also, std::back_inserter(roots_), Resolved);
  std::erase(roots_, fs::path());
}

bool ModelFolder::Holds(const fs::path& path) const {
  const fs::path target = Resolved(path);
  return std::ranges::any_of(roots_, [&](const fs::path& root) {
    return std::ranges::mismatch(root, target).in1 == root.end();
  });
}

void ModelFolder::Require(const fs::path& path) const {
  if (Holds(path)) return;
  throw Error(Diagnostic{.code = kOutsideFolder,
                         .message = "`" + path.string() + "` leads outside the model's folder",
                         .help = "if you trust the link, put a copy of its target in its place"});
}

}  // namespace sluice
