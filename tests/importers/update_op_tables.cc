// Rewrites the manual's tables of supported ops from the importers' registries:
//
//   bazel run //tests/importers:update_op_tables
//
// With `--check` it changes nothing, and fails if a table is out of date.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/recorded/recorded_ops.h"
#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/input_ops.h"
#include "importers/tensorflow/ops/registry.h"

namespace sluice {
namespace {

using Families = std::map<std::string, std::set<std::string>>;

// "ops/tensor_arrays.cc" gives "Tensor arrays".
std::string FamilyIn(const std::filesystem::path& file) {
  std::string family = absl::StrReplaceAll(file.stem().string(), {{"_", " "}});
  family[0] = absl::ascii_toupper(family[0]);
  return family;
}

Families TensorFlowFamilies() {
  const std::vector<std::string> flow = tensorflow::FlowOpNames();
  Families families;
  for (const std::string& name : tensorflow::SupportedOpNames()) {
    if (const tensorflow::TensorFlowOp* op = tensorflow::FindTensorFlowOp(name)) {
      families[FamilyIn(op->file)].insert(name);
    } else if (tensorflow::IsInputOp(name)) {
      families["Input ops"].insert(name);
    } else if (std::ranges::count(tensorflow::TableOpNames(), name) > 0) {
      families["Lookup tables"].insert(name);
    } else {
      families[std::ranges::count(flow, name) > 0 ? "Control flow" : "State"].insert(name);
    }
  }
  return families;
}

Families OnnxFamilies() {
  Families families;
  for (const auto& [name, op] : onnx::OnnxOps()) families[FamilyIn(op.file)].insert(name);
  for (const auto& [family, ops] : onnx::RecordedFamilies()) {
    for (const auto& [name, op] : *ops) {
      if (onnx::FindOnnxOp(name) == nullptr) families[family].insert(name);
    }
  }
  return families;
}

std::string Table(const Families& families) {
  std::string table = "| Family | Ops |\n|---|---|\n";
  for (const auto& [family, names] : families)
    absl::StrAppend(&table, "| ", family, " | `", absl::StrJoin(names, "`, `"), "` |\n");
  return table;
}

// False if the page is not current afterwards.
bool Update(const std::filesystem::path& path, const std::string& heading, const Families& families,
            bool only_check) {
  std::stringstream contents;
  contents << std::ifstream(path).rdbuf();
  std::string page = contents.str();
  const size_t start = page.find("\n| ", page.find("\n## " + heading + "\n"));
  if (start == std::string::npos) {
    std::cerr << path.string() << " has no table under " << heading << "\n";
    return false;
  }
  const size_t end = std::min(page.find("\n\n", start), page.size() - 1);
  page.replace(start + 1, end - start, Table(families));
  if (page == contents.str()) return true;
  if (only_check) {
    std::cerr << path.string()
              << " is out of date: `bazel run //tests/importers:update_op_tables`\n";
    return false;
  }
  return static_cast<bool>(std::ofstream(path) << page << std::flush);
}

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) {
  const bool only_check = argc > 1 && std::string_view(argv[1]) == "--check";
  const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  const std::filesystem::path page =
      std::filesystem::path(workspace != nullptr ? workspace : ".") / "docs/ops.md";
  const bool first = sluice::Update(page, "TensorFlow", sluice::TensorFlowFamilies(), only_check);
  const bool second = sluice::Update(page, "ONNX", sluice::OnnxFamilies(), only_check);
  return first && second ? EXIT_SUCCESS : EXIT_FAILURE;
}
