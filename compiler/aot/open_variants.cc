#include "compiler/aot/open_variants.h"

#include "compiler/aot/size_examples.h"
#include "compiler/specialize/stages.h"
#include "core/sizes/size_program_builder.h"
#include "llvm/ADT/STLExtras.h"

namespace sluice::aot {
namespace {

// These bound the time that compiling takes.
constexpr size_t kMaxVariants = 64;
constexpr size_t kMaxRefusals = 256;
// The usual one first.
constexpr auto kCounts = std::to_array<int64_t>({37, 1, 0, 2, 11, 4099, 131101});

// Goes through the examples, and has `add` make the variants that they need.
class Explorer {
 public:
  // It gives the variant's guards, or nothing to leave those sizes without code.
  using Add = std::function<std::optional<symbolic::SizeProgram>(const Specialization&, int stage)>;

  Explorer(const Interface& interface, Add add) : interface_(interface), add_(std::move(add)) {}

  // Returns whether it has tried them all. With `stops_at_first`, one whole run is enough.
  bool Explore(bool stops_at_first) {
    const Request start = interface_.OpenRequest();
    int sizes = 0;
    for (const Request::Feed& feed : start.feeds) {
      for (const int symbol : feed.symbols) sizes = std::max(sizes, symbol);
    }
    stops_at_first_ = stops_at_first;
    for (const Dims& example : SizeExamples(sizes)) {
      if (is_done()) break;
      Request request = start;
      for (Request::Feed& feed : request.feeds) {
        for (size_t axis = 0; axis < feed.symbols.size(); ++axis) {
          if (feed.symbols[axis] != 0) feed.type.dims[axis] = example[feed.symbols[axis] - 1];
        }
      }
      Visit(request);
    }
    if (!has_whole_run_) throw Error(first_failure_.value());
    return !is_done() && !has_pinned_;
  }

 private:
  struct Region {
    int stage;
    symbolic::SizeProgram guards;
    bool goes_on;  // To another stage.
  };

  bool is_done() const {
    return (stops_at_first_ && has_whole_run_) || variants_ >= kMaxVariants ||
           regions_.size() - variants_ >= kMaxRefusals;
  }

  void Visit(const Request& request) {
    Dims sizes;
    for (const Request::Feed& feed : request.feeds)
      sizes.insert(sizes.end(), feed.type.dims.begin(), feed.type.dims.end());
    const auto known = std::ranges::find_if(regions_, [&](const Region& region) {
      Dims table = sizes;
      return region.stage == request.stage && region.guards.Run(table);
    });
    if (!(known != regions_.end() ? *known : regions_.emplace_back(Try(request))).goes_on) return;
    for (const int64_t count : kCounts) {
      if (is_done()) return;
      Request next = request;
      AdvanceStage(next, count);
      Visit(next);
    }
  }

  Region Try(const Request& request) {
    const int stage = request.stage.value();
    const auto space = std::make_shared<symbolic::SizeSpace>();
    try {
      const Specialization graph = interface_.Specialize(request, space);
      RequireNoPin(*space);
      if (std::optional<symbolic::SizeProgram> guards = add_(graph, stage)) {
        ++variants_;
        has_whole_run_ |= !graph.stage_end;
        return {stage, *std::move(guards), graph.stage_end.has_value()};
      }
    } catch (const Error& error) {
      const std::string& code = error.diagnostics().front().code;
      if (code == "internal" || code == "needs-session" || (NeedsData(error) && !has_whole_run_))
        throw;
      has_pinned_ |= NeedsData(error);
      if (!first_failure_) first_failure_ = error;
    }
    // To word an error pins the sizes that it shows.
    space->ForgetSinceFirstPin();
    return {stage, symbolic::SizeProgramBuilder(*space).Finish(), /*goes_on=*/false};
  }

  static void RequireNoPin(const symbolic::SizeSpace& space) {
    const auto* reader = static_cast<const Node*>(space.first_to_pin());
    if (reader == nullptr) return;
    throw Error(Blame(
        *reader,
        {.code = "unsupported-dynamic-shape",
         .message = "this cannot be compiled ahead of time: the op needs the value of an open size",
         .help = "give that size with `--shape`, or run the model in a session"}));
  }

  const Interface& interface_;
  Add add_;
  bool stops_at_first_ = false;
  std::vector<Region> regions_;  // Where a stage has a variant, or does not suit the sizes.
  size_t variants_ = 0;
  bool has_whole_run_ = false;
  bool has_pinned_ = false;
  std::optional<Error> first_failure_;
};

// An output's size is fixed if it is the same constant in all variants. False if the ranks differ,
// as they do where an op drops the axes of size one.
bool MergeOutputs(const Specialization& graph, std::vector<LibraryDescription::Port>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].sizes.empty() &&
        outputs[i].sizes[0].size() != PortSizesOf(graph.fetches[i]).size())
      return false;
  }
  const Program signature = SignatureOf(graph);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [dtype, dims] = signature.fetches[i];
    outputs[i].dtype = dtype;
    if (outputs[i].sizes.empty()) outputs[i].sizes = {dims};
    for (size_t axis = 0; const Size size : PortSizesOf(graph.fetches[i])) {
      int64_t& described = outputs[i].sizes[0][axis++];
      if (!Same(size, described)) described = -1;
    }
  }
  return true;
}

}  // namespace

std::vector<Specialization> UsualStages(const Interface& interface) {
  std::vector<Specialization> graphs;
  Explorer(interface, [&](const Specialization& graph, int /*stage*/) {
    return symbolic::SizeProgramBuilder(*graphs.emplace_back(graph).sizes).Finish();
  }).Explore(/*stops_at_first=*/true);
  return graphs;
}

CompiledFunction CompileOpenFunction(const Interface& interface,
                                     const std::function<Variant(const Specialization&)>& compile,
                                     LibraryDescription::Function& description) {
  CompiledFunction function;
  const auto add = [&](const Specialization& graph,
                       int stage) -> std::optional<symbolic::SizeProgram> {
    if (!graph.stage_end && !MergeOutputs(graph, description.outputs)) {
      description.is_partial = true;
      return std::nullopt;
    }
    Variant& variant = function.variants.emplace_back(compile(graph));
    variant.stage = stage;
    return variant.open.value().program;
  };
  if (!Explorer(interface, add).Explore(/*stops_at_first=*/false)) description.is_partial = true;

  description.has_open_sizes = true;
  description.batch_sizes = {1};
  const Request request = interface.OpenRequest();
  for (size_t i = 0; const Request::Feed& feed : request.feeds) {
    Dims sizes = feed.type.dims;
    if (i == description.inputs.size()) {
      llvm::append_range(function.bound_sizes, sizes);
      continue;
    }
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (feed.symbols[axis] != 0) sizes[axis] = -1;
    }
    description.inputs[i].sizes = {sizes};
    description.inputs[i++].batch_axis = -1;
  }
  return function;
}

}  // namespace sluice::aot
