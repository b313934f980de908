#include <algorithm>

#include "absl/strings/str_format.h"
#include "tools/cli/commands.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"
#include "tools/cli/libraries.h"
#include "tools/cli/outputs.h"

namespace sluice::cli {
namespace {

// Emitted code is for fixed sizes, so what is left open becomes 1.
FeedShape Fix(const std::string& name, const Shape& shape, const Console& console) {
  const Dims dims = shape.SizesOr(1);
  if (!shape.is_static()) {
    console.Note(absl::StrFormat("`%s` has the shape %s, and is emitted for %s", name,
                                 ToString(shape), ToString(dims)));
  }
  return {name, dims};
}

std::vector<FeedShape> GivenShapes(const Options& options, const Job& job, const Console& console) {
  std::vector<FeedShape> shapes;
  for (const Feed& feed : job.feeds) {
    const bool overridden = std::ranges::any_of(options.shapes, [&](const ShapeOption& option) {
      return SameTensor(job.graph, feed.endpoint, option.name);
    });
    if (!overridden) shapes.push_back({feed.endpoint, feed.tensor.dims()});
  }
  for (const auto& [name, shape] : options.shapes) shapes.push_back(Fix(name, shape, console));
  return shapes;
}

// Of the placeholders that `failure` calls missing.
std::vector<FeedShape> DeclaredShapes(const absl::Status& failure, const Graph& graph,
                                      const Console& console) {
  std::vector<FeedShape> shapes;
  for (const Diagnostic& problem : Diagnostics(failure)) {
    if (problem.code != "missing-feed") continue;
    for (const Subject& placeholder : problem.subjects) {
      const Shape shape = graph.Find(placeholder.node).value_or(Value()).shape();
      bool usable = shape.has_rank();
      for (int axis = 1; axis < shape.rank(); ++axis) usable = usable && shape[axis].is_known();
      // Given no sizes, the session says which feeds need them.
      shapes.push_back(usable ? Fix(placeholder.node, shape, console)
                              : FeedShape{placeholder.node});
    }
  }
  return shapes;
}

FileFormat FormatOf(const std::string& stage) {
  if (stage == "asm") return FileFormat::kAssembly;
  return stage == "llvm" ? FileFormat::kLlvmIr : FileFormat::kMlir;
}

}  // namespace

void Compile(const Options& options, const Console& console) {
  if (IsLibrary(options.model)) Fail("invalid-file", "`%s` is compiled already", options.model);
  if (options.stage.empty()) return CompileToLibrary(options, console);
  CheckOutput(options, options.out, FormatOf(options.stage));
  const Job job = Job::Open(options);
  std::vector<FeedShape> shapes = GivenShapes(options, job, console);
  const auto emit = [&] {
    return job.session.Emit(options.stage, shapes, job.fetches, job.targets);
  };
  // Only the session knows which placeholders the fetches need, and a first attempt names them.
  const absl::StatusOr<std::string> first = emit();
  const std::vector<FeedShape> declared = DeclaredShapes(first.status(), job.graph, console);
  shapes.insert(shapes.end(), declared.begin(), declared.end());
  const std::string text = Require(declared.empty() ? first : emit());

  if (!options.out) return console.Print(text, {{"stage", options.stage}, {"text", text}});
  Require(WriteFile(*options.out, text));
  console.Wrote(*options.out);
}

}  // namespace sluice::cli
