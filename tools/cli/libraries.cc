#include "tools/cli/libraries.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"
#include "tools/cli/outputs.h"

namespace sluice::cli {
namespace {

using Function = LibraryDescription::Function;
using Port = LibraryDescription::Port;

void RefuseGraphFlags(const Options& options) {
  const auto flags = std::to_array<std::pair<const char*, bool>>({
      {"--checkpoint", options.load.checkpoint.has_value()},
      {"--save-checkpoint", options.save_checkpoint.has_value()},
      {"--tags", !options.load.tags.empty()},
      {"--data", !options.load.data.empty()},
      {"--init", !options.inits.empty()},
      {"--seed", options.seed.has_value()},
      {"--cpu", !options.session.cpu.empty()},
      {"--engine", options.session.engine != Engine::kCompiled},
      {"--check-numerics", options.session.check_numerics},
      {"--trace", options.trace.has_value()},
      {"--profile", options.profile},
      {"--html", options.html.has_value()},
      {"--dot", options.dot},
  });
  for (const auto& [flag, is_given] : flags) {
    if (!is_given) continue;
    throw Error(
        Diagnostic{.code = "invalid-argument",
                   .message = absl::StrFormat("`%s` needs a graph, but `%s` is compiled already",
                                              flag, options.model),
                   .help = "use it on the model that the library was compiled from"});
  }
}

// Each array gives its sizes. A first size that the model leaves open stays so, if they agree on
// it.
std::vector<InputShape> ShapesOf(const Options& options, const Graph& graph,
                                 const std::vector<Feed>& feeds) {
  const auto has_batch = [&](const Feed& feed) {
    const Shape declared = graph.Find(feed.endpoint.name().value_or("")).value_or(Value()).shape();
    return feed.tensor.rank() > 0 && declared.has_rank() && !declared[0].is_known();
  };
  std::set<int64_t> batches;
  for (const Feed& feed : feeds) {
    if (has_batch(feed)) batches.insert(feed.tensor.dims()[0]);
  }
  std::vector<InputShape> shapes;
  for (const Feed& feed : feeds) {
    const auto overrides = [&](const auto& option) {
      return SameTensor(graph, feed.endpoint, option.name);
    };
    if (std::ranges::any_of(options.shapes, overrides)) continue;
    std::vector<Dim> dims = Shape(feed.tensor.dims()).dims();
    if (batches.size() == 1 && has_batch(feed)) dims[0] = Dim();
    shapes.push_back({feed.endpoint, dims});
  }
  for (const auto& [name, shape] : options.shapes) shapes.push_back({name, shape});
  return shapes;
}

std::string BatchText(const Function& function) {
  const std::string sizes = absl::StrJoin(function.batch_sizes, ", ");
  return function.largest_batch > 0
             ? absl::StrCat("any up to ", function.largest_batch, ", in chunks of ", sizes)
             : sizes;
}

std::string AsText(const LibraryDescription& library) {
  std::string text;
  const auto line = [&](const auto&... parts) { text += Printable(absl::StrCat(parts...)) + "\n"; };
  line("library ", library.name, ", for ", library.architecture, " (", library.cpu, "), with ",
       library.weight_bytes, " bytes of weights");
  if (library.device != Device::kCpu || library.allow_bf16)
    line("device: ", ToString(library.device), library.allow_tf32 ? ", with TF32" : "",
         library.allow_bf16 ? ", with bf16" : "");
  if (!library.features.empty()) line("needs: ", absl::StrJoin(library.features, " "));
  for (const Function& function : library.functions) {
    line("signature ", function.name, ":");
    const auto port = [&](const char* role, const Port& each) {
      line(role, each.name, ": ", ToString(function.TypeOf(each)),
           each.name == each.tensor ? "" : ", which is " + each.tensor);
    };
    for (const Port& input : function.inputs) port("  input   ", input);
    for (const Port& output : function.outputs) port("  output  ", output);
    for (const std::string& target : function.targets) line("  target  ", target);
    for (const auto& bound : function.bindings)
      line("  bound   ", bound.name, ": ", bound.value.empty() ? "its default" : bound.value);
    if (function.has_batch()) line("  batch   ", BatchText(function));
    if (function.has_open_sizes)
      line("  sizes   ", function.is_partial ? "open, but some unusual ones have no code" : "open");
  }
  if (!library.variables.empty()) line("variables:");
  for (const auto& [name, type] : library.variables) line("  ", name, ": ", ToString(type));
  return text;
}

Json FunctionAsJson(const Function& function) {
  const auto port = [&](const Port& each) {
    return DescribeTensor(each.name, each.tensor, function.TypeOf(each));
  };
  return {{"name", function.name},
          {"inputs", ListOf(function.inputs, port)},
          {"outputs", ListOf(function.outputs, port)},
          {"targets", function.targets},
          {"bound", ListOf(function.bindings, &LibraryDescription::Binding::name)},
          {"batch_sizes", function.has_batch() ? function.batch_sizes : Dims()},
          {"largest_batch", function.largest_batch},
          {"has_open_sizes", function.has_open_sizes}};
}

Json AsJson(const LibraryDescription& library) {
  const auto variable = [](const auto& each) {
    return DescribeTensor(each.name, each.name, each.type);
  };
  return {{"name", library.name},
          {"architecture", library.architecture},
          {"cpu", library.cpu},
          {"features", library.features},
          {"device", ToString(library.device)},
          {"tf32", library.allow_tf32},
          {"bf16", library.allow_bf16},
          {"weight_bytes", library.weight_bytes},
          {"functions", ListOf(library.functions, FunctionAsJson)},
          {"variables", ListOf(library.variables, variable)}};
}

}  // namespace

CompiledModel OpenLibrary(const Options& options) {
  RefuseGraphFlags(options);
  std::vector<std::string> fetches;
  for (const std::string& fetch : options.fetches) {
    if (std::ranges::count(fetches, fetch) == 0) fetches.push_back(fetch);
  }
  return Require(CompiledModel::Open(
      options.model,
      {options.load.signature, fetches, options.targets, options.session.threads, options.device,
       RoundingFor(options.session.allow_tf32, options.session.allow_bf16)}));
}

void CompileToLibrary(const Options& options, const Console& console) {
  const std::string& path = options.out.value();
  CheckKeepsModel(options, path);
  const Graph graph = LoadSeeded(options);
  // The initialisers run here, whatever the library is for.
  const Session session(graph,
                        {.threads = options.session.threads, .warnings = options.session.warnings});
  GivenFeeds given = ReadFeeds(options, graph);
  const GivenFeeds bound = ReadFeeds({.feeds = options.bindings, .cast = options.cast}, graph);
  given.problems.insert(given.problems.end(), bound.problems.begin(), bound.problems.end());
  std::erase_if(given.feeds, [&](const Feed& feed) {
    return std::ranges::any_of(options.bindings, [&](const Assignment& binding) {
      return SameTensor(graph, feed.endpoint, binding.name);
    });
  });
  std::ranges::move(Diagnostics(session.Check(given.feeds, {})),
                    std::back_inserter(given.problems));
  FailIfAny(given.problems);

  LibraryOptions library = options.library;
  library.fetches = {options.fetches.begin(), options.fetches.end()};
  library.targets = {options.targets.begin(), options.targets.end()};
  if (options.load.signature && library.fetches.empty() && library.targets.empty())
    library.signatures = {*options.load.signature};
  library.shapes = ShapesOf(options, graph, given.feeds);
  library.bindings = bound.feeds;
  library.cpu = options.session.cpu;
  library.device = options.session.device;
  library.allow_tf32 = options.session.allow_tf32;
  library.allow_bf16 = options.session.allow_bf16;
  library.threads = options.session.threads;

  given.feeds.insert(given.feeds.end(), bound.feeds.begin(), bound.feeds.end());
  for (const std::string& init : options.inits) Require(session.Run(given.feeds, {}, {init}));
  Require(CompileLibrary(session, path, library));
  console.Wrote(path);
}

void InspectLibrary(const Options& options, const Console& console) {
  RefuseGraphFlags(options);
  const LibraryDescription library = Require(DescribeLibrary(options.model));
  console.Print(AsText(library), AsJson(library));
}

}  // namespace sluice::cli
