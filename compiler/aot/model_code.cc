#include "compiler/aot/model_code.h"

#include "absl/strings/str_cat.h"
#include "compiler/aot/any_batch.h"
#include "compiler/aot/c_names.h"
#include "compiler/aot/interface.h"
#include "compiler/aot/open_variants.h"
#include "compiler/aot/rebuild.h"
#include "compiler/aot/variant_compiler.h"
#include "executor/library/processor.h"
#include "frontend/hidden_variables.h"

namespace sluice::aot {
namespace {

// Chunks have 1, 4, 16... rows. More rows spread the cost of reading the weights and of calling
// kernels, which stops mattering once a chunk has this many, or needs this much memory.
constexpr int64_t kChunkGrowth = 4;
struct ChunkLimit {
  int64_t rows;
  int64_t bytes;
};
constexpr auto kCpuChunkLimits = std::to_array<ChunkLimit>({{64, 64 << 20}, {4096, 4 << 20}});
// A GPU takes far more work to fill, and the host waits for each chunk.
constexpr auto kGpuChunkLimits = std::to_array<ChunkLimit>({{1024, 1 << 30}, {65536, 256 << 20}});

bool DeservesLargerChunk(const Variant& variant, Device device) {
  int64_t bytes = variant.run.arena_bytes;
  for (const BufferType& port : variant.ports) bytes += port.bytes();
  return std::ranges::any_of(
      device == Device::kCpu ? kCpuChunkLimits : kGpuChunkLimits, [&](const ChunkLimit& limit) {
        return variant.batch * kChunkGrowth <= limit.rows && bytes * kChunkGrowth <= limit.bytes;
      });
}

// The processor's schedules, but only those of its instructions that the support code can check.
void SetTarget(const std::string& name, Rounding rounding, ModelCode& model) {
  const cpu::Target named = cpu::Target::Named(name);
  LibraryDescription& description = model.description;
  description.architecture = named.is_x86() ? "x86-64" : "aarch64";
  description.cpu = named.cpu;
  model.target = named;
  model.target.cpu = named.is_x86() ? "x86-64" : "generic";
  model.target.tuned_for = named.cpu;
  model.target.features = "";
  const bool uses_bf16 = named.multiplies_bf16 && rounding == Rounding::kBf16;
  for (const support::Feature& feature : support::kFeatures) {
    if (feature.name == std::string_view("avx512bf16") && !uses_bf16) continue;
    if ((feature.word == support::Word::kHwcap) == named.is_x86() ||
        !named.HasFeature(feature.name))
      continue;
    absl::StrAppend(&model.target.features, description.features.empty() ? "+" : ",+",
                    feature.name);
    description.features.emplace_back(feature.name);
  }
}

// Beside a GPU, the processor runs only the support code, which is built for its baseline.
std::string HostOfGpu(const std::string& cpu) {
  const bool is_x86 = cpu::Target::Named("").is_x86();
  const char* const architecture = is_x86 ? "x86-64" : "aarch64";
  if (cpu::Target::Named(cpu).is_x86() == is_x86) return architecture;
  throw Error(Diagnostic{
      .code = "unsupported-cpu",
      .message =
          absl::StrCat("a library for `cuda` can only be made for this machine's architecture, ",
                       architecture, ", and not for `", cpu, "`"),
      .help = "compile it on a machine of the architecture that will run it"});
}

// A function's graphs, before anything is compiled.
struct Outline {
  LibraryDescription::Function description;
  std::optional<AnyBatch> any_batch;
  std::vector<std::pair<int64_t, Specialization>> graphs;  // By batch, ascending.
  std::optional<Interface> open;  // If its sizes are open. The graphs are then only examples.
};

Outline OutlineByBatch(const Interface& interface, const std::vector<int64_t>& listed) {
  Outline outline = {interface.description()};
  const bool has_batch = outline.description.has_batch();
  if (has_batch && (listed.empty() || listed[0] == 1)) {
    try {
      outline.any_batch.emplace(interface.OpenRequest(), [&](Request request, auto space) {
        request.stage.reset();
        return interface.Specialize(request, std::move(space));
      });
    } catch (const Error&) {
      if (listed.empty()) throw;
    }
  }
  if (outline.any_batch && !listed.empty() && listed.back() > outline.any_batch->largest_batch())
    outline.any_batch.reset();
  for (const int64_t batch : has_batch && !listed.empty() ? listed : std::vector<int64_t>{1}) {
    outline.graphs.emplace_back(
        batch, outline.any_batch ? outline.any_batch->For(batch) : interface.Specialize(batch));
  }
  return outline;
}

// A function whose only open size is a batch is served in chunks, or at the listed sizes.
Outline MakeOutline(const FunctionRequest& function, const LibraryRequest& request) {
  const Interface interface(function);
  if (request.device != Device::kCpu || !request.batch_sizes.empty()) {
    interface.RequireOnlyBatch(request.device != Device::kCpu ? "on a GPU"
                                                              : "with `--batch-sizes`");
    return OutlineByBatch(interface, request.batch_sizes);
  }
  try {
    if (interface.has_only_batch()) return OutlineByBatch(interface, {});
  } catch (const Error& error) {
    if (!NeedsData(error)) throw;
  }
  Outline outline = {.description = interface.description(), .open = interface};
  for (Specialization& graph : UsualStages(interface))
    outline.graphs.emplace_back(1, std::move(graph));
  return outline;
}

// The axis that is a multiple of the batch, while the others stay, in all of several variants.
int ApparentBatchAxis(const LibraryDescription::Port& port, const std::vector<int64_t>& batches) {
  for (size_t axis = 0; axis < port.sizes[0].size() && batches.size() > 1; ++axis) {
    Dims sizes = port.sizes[0];
    const int64_t per_row = sizes[axis] / batches[0];
    bool fits = per_row > 0;
    for (size_t i = 0; i < batches.size(); ++i) {
      sizes[axis] = per_row * batches[i];
      fits = fits && sizes == port.sizes[i];
    }
    if (fits) return static_cast<int>(axis);
  }
  return -1;
}

void DescribeSizes(const CompiledFunction& code, LibraryDescription::Function& function) {
  for (const Variant& variant : code.variants) function.batch_sizes.push_back(variant.batch);
  size_t index = 0;
  for (auto* ports : {&function.inputs, &function.outputs}) {
    for (LibraryDescription::Port& port : *ports) {
      port.dtype = code.variants[0].ports[index].dtype;
      for (const Variant& variant : code.variants) port.sizes.push_back(variant.ports[index].dims);
      if (ports == &function.outputs) {
        port.batch_axis = code.layouts.empty() ? ApparentBatchAxis(port, function.batch_sizes)
                                               : code.layouts[index].axis;
      }
      ++index;
    }
  }
}

class ModelCompiler {
 public:
  explicit ModelCompiler(const LibraryRequest& request) : request_(request) {}

  ModelCode Run() && {
    SetTarget(request_.device == Device::kCpu ? request_.cpu : HostOfGpu(request_.cpu),
              request_.rounding, model_);
    model_.description.device = request_.device;
    model_.description.allow_tf32 =
        request_.device == Device::kCuda && request_.rounding == Rounding::kTf32;
    model_.description.allow_bf16 = request_.rounding == Rounding::kBf16;
    model_.is_threaded = request_.threads > 1;
    model_.description.name = ModelIdentifier(request_.name);
    std::vector<Outline> outlines;
    for (const FunctionRequest& function : request_.functions) {
      try {
        outlines.push_back(MakeOutline(function, request_));
      } catch (const Error& error) {
        if (request_.functions.size() == 1) throw;
        std::vector<Diagnostic> problems = error.diagnostics();
        for (Diagnostic& problem : problems) {
          problem.notes.push_back("this is in the signature `" + function.name +
                                  "`; `--signature` compiles just one");
        }
        throw Error(problems);
      }
    }
    const auto has_batch = [](const Outline& outline) { return outline.description.has_batch(); };
    if (!request_.batch_sizes.empty() && std::ranges::none_of(outlines, has_batch))
      Fail("invalid-argument", "batch sizes were listed, but no input has a `?` in its shape");
    SortVariables(outlines);
    for (const Outline& outline : outlines) AddFunction(outline);
    return std::move(model_);
  }

 private:
  // Into state, and weights: those that nothing can change.
  void SortVariables(const std::vector<Outline>& outlines) {
    std::set<const Node*> state = request_.settable;
    std::map<int64_t, const Node*> by_id;
    for (const Outline& outline : outlines) {
      for (const auto& [batch, graph] : outline.graphs) {
        for (const auto& [placeholder, written] : graph.variables) {
          by_id[placeholder->origin->id] = placeholder->origin;
          if (written.node() != nullptr || IsFreshSeed(*placeholder->origin))
            state.insert(placeholder->origin);
        }
      }
    }
    std::vector<const Node*> variables;
    for (const auto& [id, variable] : by_id) variables.push_back(variable);
    const std::vector<Tensor> values = request_.first_values(variables);
    for (size_t i = 0; i < variables.size(); ++i) {
      if (state.contains(variables[i])) {
        model_.variables.emplace_back(variables[i], values[i]);
        model_.description.variables.push_back({variables[i]->name, values[i].type()});
      } else {
        weights_[variables[i]] = values[i];
      }
    }
  }

  void AddFunction(const Outline& outline) {
    CompiledFunction function;
    LibraryDescription::Function description = outline.description;
    if (outline.open) {
      const auto compile = [&](const Specialization& graph) { return Compile(graph, 1); };
      model_.functions.push_back(CompileOpenFunction(*outline.open, compile, description));
      model_.description.functions.push_back(std::move(description));
      return;
    }
    for (const auto& [batch, graph] : outline.graphs)
      function.variants.push_back(Compile(graph, batch));
    if (outline.any_batch) {
      function.layouts = outline.any_batch->layouts();
      description.largest_batch = outline.any_batch->largest_batch();
      while (request_.batch_sizes.empty() &&
             DeservesLargerChunk(function.variants.back(), request_.device)) {
        const int64_t batch = function.variants.back().batch * kChunkGrowth;
        function.variants.push_back(Compile(outline.any_batch->For(batch), batch));
      }
    }
    DescribeSizes(function, description);
    model_.functions.push_back(std::move(function));
    model_.description.functions.push_back(std::move(description));
  }

  Variant Compile(const Specialization& graph, int64_t batch) {
    std::map<const Node*, Tensor> constants;
    for (const auto& [placeholder, written] : graph.variables) {
      if (const auto weight = weights_.find(placeholder->origin); weight != weights_.end())
        constants[placeholder] = weight->second;
    }
    // A size that was asked for gets the forms of weights that suit it, at the cost of storing
    // them.
    const VariantOptions options = {request_.threads, batch,
                                    request_.batch_sizes.empty() && !graph.sizes};
    return CompileVariant(WithConstants(graph, constants), options, packed_, model_);
  }

  const LibraryRequest& request_;
  ModelCode model_;
  std::map<const Node*, Tensor> weights_;  // By variable.
  WeightCache packed_;
};

}  // namespace

ModelCode CompileModel(const LibraryRequest& request) { return ModelCompiler(request).Run(); }

}  // namespace sluice::aot
