// Loading, saving and compiling models, and checkpoints.

#include "api/interop/onnx_metadata.h"
#include "python/native/define.h"
#include "python/native/gil.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

using Path = std::filesystem::path;
using Names = std::vector<std::string>;
using PathOrBytes = Unconverted<"sluice.typing.Path | bytes">;
using GraphOrSession = Unconverted<"Graph | Session">;

// Calls one of the two without the GIL, on the model's path or its bytes, and then the options.
template <typename FromPath, typename FromBytes, typename... Options>
auto Reading(const PathOrBytes& model, FromPath from_path, FromBytes from_bytes,
             const Options&... options) {
  if (nb::isinstance<nb::bytes>(model.object)) {
    const auto bytes = nb::borrow<nb::bytes>(model.object);
    const std::string_view contents(bytes.c_str(), bytes.size());
    return WithoutGil([&] { return from_bytes(contents, options...); });
  }
  const Path path = Convert<Path>(model.object, model.origin);
  return WithoutGil([&] { return from_path(path, options...); });
}

// Calls `write` without the GIL, on a graph or on a session.
template <typename Write>
void Writing(const GraphOrSession& source, const Write& write) {
  const Graph* graph = InstanceOf<Graph>(source.object);
  const Session* session = InstanceOf<Session>(source.object);
  if (graph == nullptr && session == nullptr)
    source.origin.Mismatch("a Graph or a Session", source.object);
  Require(WithoutGil([&] { return graph != nullptr ? write(*graph) : write(*session); }));
}

Graph LoadModel(const PathOrBytes& model, const std::optional<Path>& checkpoint,
                const std::optional<std::string>& signature, const Names& tags,
                const std::vector<Path>& data) {
  const LoadOptions options = {checkpoint, signature, tags, data, DeferredWarnings()};
  return Require(Reading(model, Load, LoadFromMemory, options));
}

// In the order of the fields of `ModelMetadata`.
nb::object ReadMetadata(const PathOrBytes& model) {
  const interop::OnnxMetadata found =
      Reading(model, interop::ReadOnnxMetadata, interop::ParseOnnxMetadata);
  nb::dict properties;
  for (const auto& [key, value] : found.properties) properties[ToStr(key)] = ToStr(value);
  return nb::make_tuple(ToStr(found.producer_name), ToStr(found.domain), found.version,
                        ToStr(found.description), ToStr(found.graph_name),
                        ToStr(found.graph_description), properties);
}

void Compile(const GraphOrSession& source, const Path& path, const Names& signatures,
             const std::vector<Endpoint>& fetches, const std::vector<Endpoint>& targets,
             const Entries<Endpoint, Shape>& shapes,
             const Unconverted<"sluice.typing.Feeds | None">& bindings, const Dims& batch_sizes,
             const Names& settable, const std::string& cpu, int threads, Device device,
             bool allow_tf32, bool allow_bf16, const std::string& name,
             const std::optional<Path>& header) {
  LibraryOptions options = {.signatures = signatures,
                            .fetches = fetches,
                            .targets = targets,
                            .batch_sizes = batch_sizes,
                            .settable = settable,
                            .cpu = cpu,
                            .threads = threads,
                            .device = device,
                            .allow_tf32 = allow_tf32,
                            .allow_bf16 = allow_bf16,
                            .name = name,
                            .header = header};
  for (const auto& [endpoint, shape] : shapes) options.shapes.push_back({endpoint, shape});
  const Session* session = InstanceOf<Session>(source.object);
  const Graph* graph = session != nullptr ? &session->graph() : InstanceOf<Graph>(source.object);
  if (graph != nullptr)
    options.bindings = LendFeeds(bindings.object, *graph, nullptr, bindings.origin);
  Writing(source, [&](const auto& from) { return CompileLibrary(from, path, options).status(); });
}

void BindModels(nb::module_& module) {
  Define(module, "load", LoadModel, "model"_a, nb::kw_only(), "checkpoint"_a = nb::none(),
         "signature"_a = nb::none(), "tags"_a = nb::tuple(), "data"_a = nb::tuple(),
         "Opens a model of Sluice, ONNX or TensorFlow, from its path or its bytes.");
  Define(module, "_read_onnx_metadata", ReadMetadata, "model"_a);
  Define(
      module, "save",
      [](const GraphOrSession& source, const Path& path, bool definition_sites, bool source_lines) {
        Writing(source, [&](const auto& from) {
          return Save(from, path, {definition_sites, source_lines});
        });
      },
      "source"_a, "path"_a, nb::kw_only(), "definition_sites"_a = true, "source_lines"_a = false,
      "Writes a `.sluice` file. From a session, its variables start with their present values.");
  Define(module, "compile", Compile, "source"_a, "path"_a, nb::kw_only(),
         "signatures"_a = nb::tuple(), "fetches"_a = nb::tuple(), "targets"_a = nb::tuple(),
         "shapes"_a = nb::none(), "bindings"_a = nb::none(), "batch_sizes"_a = nb::tuple(),
         "settable"_a = nb::tuple(), "cpu"_a = "", "threads"_a = 0, "device"_a = "cpu",
         "allow_tf32"_a = false, "allow_bf16"_a = false, "name"_a = "", "header"_a = nb::none(),
         "Writes a library and its C header, which need no Sluice to run.");
  Define(
      module, "unfreeze",
      [](const Graph& graph, const std::optional<std::function<bool(const std::string&)>>& choose) {
        return Require(Unfreeze(graph, choose.value_or(nullptr)));
      },
      "graph"_a, "choose"_a = nb::none(),
      "A copy whose weights are trainable variables. `choose` picks among them by name.");
  DefineOp(
      module, "with_inferred_shape",
      [](Value value, const Entries<std::string, Shape>& inputs) {
        return WithInferredShape(value, {inputs.begin(), inputs.end()});
      },
      "value"_a, "inputs"_a = nb::none(), "A loaded model's value, with its shape worked out.");
}

void BindCheckpoints(nb::module_& module) {
  Define(
      module, "save_checkpoint",
      [](const Session& session, const Path& file) {
        Require(WithoutGil([&] { return SaveCheckpoint(session, file); }));
      },
      "session"_a, "file"_a, "Writes the session's state to a safetensors file.");
  nb::class_<Restored>(module, "Restored")
      .def_ro("file", &Restored::file)
      .def_ro("untouched", &Restored::untouched, "The variables that were skipped or lacking.");
  Define(
      module, "restore_checkpoint",
      [](const Session& session, const Path& path, bool partial, const Names& skip,
         const Entries<std::string, std::string>& renames) {
        const RestoreOptions options = {partial, skip, {renames.begin(), renames.end()}};
        return Require(WithoutGil([&] { return RestoreCheckpoint(session, path, options); }));
      },
      "session"_a, "path"_a, nb::kw_only(), "partial"_a = false, "skip"_a = nb::tuple(),
      "renames"_a = nb::none(), "From a file, or from the newest whole checkpoint of a folder.");

  nb::class_<CheckpointFolder> folder = DefineClass(
      module, "CheckpointFolder", "Checkpoints numbered by step, of which the last few are kept.",
      [](const Path& path, int64_t keep) { return CheckpointFolder(path, keep); }, "path"_a,
      "keep"_a = 5);
  folder.def_prop_ro("path", &CheckpointFolder::path)
      .def(
          "checkpoints", [](const CheckpointFolder& self) { return Require(self.List()); },
          "Their files, by step.");
  Define(
      folder, "save",
      [](const CheckpointFolder& self, const Session& session, std::optional<int64_t> step) {
        return Require(WithoutGil([&] { return self.Save(session, step); }));
      },
      "session"_a, "step"_a = nb::none(), "The step is by default the value of `global_step`.");
}

}  // namespace

void BindFiles(nb::module_& module) {
  BindModels(module);
  BindCheckpoints(module);
}

}  // namespace sluice::python
