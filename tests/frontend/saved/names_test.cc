// names.txt has the names that a `.sluice` file can hold. A line is never changed or removed, as
// files that people have saved depend on it. For a new op or attribute, add the line that the test
// asks for.
//
//   Gather               an op
//   Gather axis:int      an attribute of it, and its kind
//   tf.* chained:bool    one that an importer gives to any of its ops

#include <array>
#include <fstream>
#include <set>

#include "absl/strings/str_cat.h"
#include "frontend/node_store.h"
#include "tests/frontend/saved/every_op.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

using Lines = std::set<std::string>;

constexpr std::array kKinds = {"bool",   "int",     "float", "string", "dtype", "ints",
                               "floats", "strings", "shape", "tensor", "sizes"};
static_assert(kKinds.size() == std::variant_size_v<Attribute>);

Lines Pinned() {
  std::ifstream file("tests/frontend/saved/names.txt");
  Lines lines;
  for (std::string line; std::getline(file, line);) lines.insert(line);
  return lines;
}

bool IsForeign(const std::string& op) { return op.starts_with("tf.") || op.starts_with("onnx."); }

Lines NamesIn(const std::vector<Graph>& graphs) {
  Lines lines;
  for (const Graph& graph : graphs) {
    for (const Node* node : NodeStore::Of(graph).nodes()) {
      const std::string& op = node->op->name;
      lines.insert(op);
      const std::string owner = IsForeign(op) ? op.substr(0, op.find('.')) + ".*" : op;
      for (const auto& [name, value] : node->attributes.entries())
        lines.insert(absl::StrCat(owner, " ", name, ":", kKinds[value.index()]));
    }
  }
  return lines;
}

// A primitive is part of the format only if the API records it.
Lines Composites() {
  Lines lines;
  for (const OpDef* op : RegisteredOps()) {
    if (op->expand) lines.insert(op->name);
  }
  return lines;
}

std::string Missing(const Lines& lines, const Lines& among) {
  std::string missing;
  for (const std::string& line : lines) {
    if (!among.contains(line)) absl::StrAppend(&missing, "\n", line);
  }
  return missing;
}

TEST(SavedNamesTest, NoneIsRenamedOrRemoved) {
  Lines present = Composites();
  present.merge(NamesIn(GraphsOfEveryOp()));
  present.merge(NamesIn(ImportedGraphs()));
  const std::string gone = Missing(Pinned(), present);
  EXPECT_TRUE(gone.empty()) << "saved files may hold these:" << gone;
}

// An imported node also has its file's own attributes. Their names are not Sluice's to change, and
// the importers' op cases hold them.
TEST(SavedNamesTest, EachIsPinned) {
  Lines present = Composites();
  present.merge(NamesIn(GraphsOfEveryOp()));
  for (const std::string& line : NamesIn(ImportedGraphs())) {
    if (line.find(' ') == std::string::npos) present.insert(line);
  }
  const std::string added = Missing(present, Pinned());
  EXPECT_TRUE(added.empty()) << "names.txt lacks these:" << added;
}

TEST(SavedNamesTest, TheSampleHasEachOpOfTheApi) {
  const std::vector<Graph> graphs = GraphsOfEveryOp();
  for (const Graph& graph : graphs) EXPECT_TRUE(graph.status().ok()) << graph.status().message();
  Lines own = Composites();
  std::erase_if(own, IsForeign);
  const std::string absent = Missing(own, NamesIn(graphs));
  EXPECT_TRUE(absent.empty()) << "every_op.cc lacks these:" << absent;
}

}  // namespace
}  // namespace sluice
