#include "api/compiled_model.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/loaded_library.h"
#include "compiler/aot/c_names.h"
#include "compiler/aot/description_format.h"
#include "compiler/aot/library.h"
#include "core/io/file_names.h"
#include "core/io/input_file.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

using Function = LibraryDescription::Function;
using Port = LibraryDescription::Port;

std::string Listed(const std::vector<std::string>& names) {
  return "`" + absl::StrJoin(names, "`, `") + "`";
}

std::vector<std::string> NamesOf(const auto& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

bool Spells(const std::string& name, const std::string& tensor) {
  return name == tensor || name == tensor + ":0";
}

// A key comes before a tensor's name.
std::optional<size_t> FindOutput(const Function& function, const std::string& name) {
  auto found = std::ranges::find(function.outputs, name, &Port::name);
  if (found == function.outputs.end()) {
    found = std::ranges::find_if(function.outputs,
                                 [&](const Port& port) { return Spells(name, port.tensor); });
  }
  if (found == function.outputs.end()) return std::nullopt;
  return found - function.outputs.begin();
}

// A function always runs all its targets, so they must all have been asked for.
std::optional<Diagnostic> Mismatch(const Function& function, const CompiledModel::Choice& choice) {
  for (const std::string& fetch : choice.fetches) {
    if (FindOutput(function, fetch)) continue;
    return Diagnostic{.code = "unknown-name",
                      .message = "cannot fetch `" + fetch + "`: it was not compiled as an output",
                      .help = function.outputs.empty()
                                  ? ""
                                  : "the outputs are " + Listed(NamesOf(function.outputs))};
  }
  const bool takes_all = choice.targets.empty() && (choice.fetches.empty() || choice.signature);
  if (takes_all || std::ranges::is_permutation(choice.targets, function.targets,
                                               [](const std::string& a, const std::string& b) {
                                                 return Spells(a, b) || Spells(b, a);
                                               })) {
    return std::nullopt;
  }
  return Diagnostic{
      .code = "invalid-argument",
      .message = "`" + function.name + "` was compiled to run " +
                 (function.targets.empty() ? "no target" : Listed(function.targets) + " each time"),
      .help = "give the same `--target` flags as it was compiled with"};
}

size_t Choose(const LibraryDescription& library, const CompiledModel::Choice& choice) {
  const std::vector<std::string> names = NamesOf(library.functions);
  const auto position = [&](const std::string& name) -> size_t {
    return std::ranges::find(names, name) - names.begin();
  };
  std::vector<size_t> candidates(names.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  const std::string wanted = choice.signature.value_or("serving_default");
  if (position(wanted) < names.size()) {
    candidates.insert(candidates.begin(), position(wanted));
    if (choice.signature) candidates.resize(1);
  } else if (choice.signature ||
             (names.size() > 1 && choice.fetches.empty() && choice.targets.empty())) {
    throw Error(Diagnostic{.code = choice.signature ? "unknown-name" : "nothing-to-run",
                           .message = choice.signature
                                          ? "the library has no signature `" + wanted + "`"
                                          : "the library has several signatures",
                           .help = "choose among " + Listed(names) + " with `--signature`"});
  }
  for (const size_t i : candidates) {
    if (!Mismatch(library.functions[i], choice)) return i;
  }
  throw Error(Mismatch(library.functions[candidates[0]], choice).value());
}

void RequireDevice(const LibraryDescription& library, const CompiledModel::Choice& choice) {
  const Device wanted = choice.device.value_or(library.device);
  if (wanted != library.device) {
    throw Error(Diagnostic{
        .code = "invalid-argument",
        .message = absl::StrFormat("the library was compiled for `%s`, and cannot run on `%s`",
                                   ToString(library.device), ToString(wanted)),
        .help = absl::StrFormat("leave out `--device`, or compile it with `--device %s`",
                                ToString(wanted))});
  }
  if (choice.rounding != Rounding::kNone &&
      choice.rounding != RoundingFor(library.allow_tf32, library.allow_bf16)) {
    const bool is_tf32 = choice.rounding == Rounding::kTf32;
    throw Error(Diagnostic{
        .code = "invalid-argument",
        .message = absl::StrCat("the library was compiled without ", is_tf32 ? "TF32" : "bf16"),
        .help = absl::StrFormat("leave out `%s`, or compile it with `%s`",
                                is_tf32 ? "--tf32" : "--bf16",
                                is_tf32 ? "--device cuda --tf32" : "--bf16")});
  }
}

// Whoever runs `model.onnx` expects data, and has not chosen to trust the file with their machine.
void RequireNamedAsLibrary(const std::filesystem::path& path) {
  if (IsNamedAsLibrary(path)) return;
  throw Error(Diagnostic{
      .code = "invalid-file",
      .message = "`" + path.string() + "` is native code, but is not named as a library",
      .help = "running it would execute that code; if you trust the file, give it a name that "
              "ends in `.so`, `.a` or `.o`"});
}

// Their addresses, and their counts as the C interface has them.
std::pair<std::vector<void*>, std::vector<size_t>> BuffersOf(const std::vector<Tensor>& tensors) {
  std::vector<void*> buffers;
  std::vector<size_t> counts;
  for (const Tensor& tensor : tensors) {
    buffers.push_back(const_cast<std::byte*>(tensor.bytes().data()));
    counts.push_back(tensor.bytes().size() / SizeOf(aot::CountedType(tensor.dtype())));
  }
  return {buffers, counts};
}

// Every output and target needs every input.
Graph StandIn(const Function& function) {
  Graph graph;
  const auto add = [&](const OpDef& op, const std::string& name, const TensorType& type,
                       const std::vector<Value>& inputs = {}) {
    const Node* node = NodeStore::Of(graph).Find(name);
    if (node == nullptr)
      node = &NodeStore::Of(graph).Insert(
          {.op = &op, .name = name, .inputs = inputs, .types = {type}});
    return Value(node, 0);
  };
  Signature signature = {.name = function.name};
  std::vector<Value> inputs;
  for (const Port& port : function.inputs) {
    inputs.push_back(add(PlaceholderOp(), port.tensor, function.TypeOf(port)));
    signature.inputs.push_back({port.name, inputs.back()});
  }
  for (const LibraryDescription::Binding& bound : function.bindings)
    signature.inputs.push_back({bound.name, add(PlaceholderOp(), bound.tensor, {bound.dtype})});
  for (const std::string& name : function.unused_inputs) add(PlaceholderOp(), name, {});
  for (const Port& port : function.outputs)
    add(IdentityOp(), port.tensor, function.TypeOf(port), inputs);
  for (const std::string& target : function.targets) add(IdentityOp(), target, {}, inputs);
  NodeStore::Of(graph).AddSignature(signature);
  NodeStore::Of(graph).UseSignature(signature.name);
  return graph;
}

}  // namespace

bool IsLibrary(const std::filesystem::path& path) {
  try {
    return aot::LooksNative(InputFile(path).Start(aot::kMagicBytes));
  } catch (const Error&) {
    return false;  // `Load` says what is wrong with it.
  }
}

CompiledModel::CompiledModel(std::shared_ptr<const LibraryCopy> file, Choice choice)
    : file_(std::move(file)),
      choice_(std::move(choice)),
      number_(Choose(file_->description(), choice_)),
      function_(file_->description().functions[number_]),
      graph_(StandIn(function_)) {
  if (choice_.fetches.empty() && choice_.targets.empty())
    choice_.fetches = NamesOf(function_.outputs);
  for (const std::string& fetch : choice_.fetches)
    fetched_.push_back(FindOutput(function_, fetch).value());
}

absl::StatusOr<CompiledModel> CompiledModel::Open(const std::filesystem::path& path,
                                                  Choice choice) {
  return CatchErrors([&] {
    RequireNamedAsLibrary(path);
    auto file = std::make_shared<const LibraryCopy>(path);
    RequireDevice(file->description(), choice);
    return CompiledModel(std::move(file), std::move(choice));
  });
}

std::string CompiledModel::TensorOf(const Endpoint& feed) const {
  return graph_.Find(feed.name().value_or("")).value_or(Value()).name();
}

const Port* CompiledModel::InputOf(const Endpoint& feed) const {
  const auto port = std::ranges::find(function_.inputs, TensorOf(feed), &Port::tensor);
  return port != function_.inputs.end() ? &*port : nullptr;
}

int64_t CompiledModel::BatchOf(const std::vector<Feed>& feeds,
                               const std::vector<FeedShape>& assumed) const {
  std::vector<FeedShape> shapes = assumed;
  for (const Feed& feed : feeds) shapes.push_back({feed.endpoint, feed.tensor.dims()});
  for (const auto& [endpoint, dims] : shapes) {
    const Port* port = InputOf(endpoint);
    if (port == nullptr || port->batch_axis < 0 || !dims || dims->size() != port->sizes[0].size())
      continue;
    if ((*dims)[port->batch_axis] >= 0) return (*dims)[port->batch_axis];
  }
  return function_.batch_sizes[0];
}

// Its elements are never touched.
Feed CompiledModel::StandInFor(const FeedShape& assumed, int64_t batch) const {
  const Port* port = InputOf(assumed.endpoint);
  if (port == nullptr) return {assumed.endpoint, Tensor()};
  Dims fitting = function_.SizesOf(*port, batch);
  std::ranges::replace(fitting, -1, 1);
  Dims sizes = assumed.dims.value_or(fitting);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] < 0) sizes[axis] = axis < fitting.size() ? fitting[axis] : 1;
  }
  return {assumed.endpoint, Tensor::Over(nullptr, port->dtype, sizes)};
}

std::vector<Diagnostic> CompiledModel::CheckAsGraph(const std::vector<Feed>& feeds) const {
  std::vector<Endpoint> outputs;
  for (const Port& port : function_.outputs)
    outputs.emplace_back(Value(NodeStore::Of(graph_).Find(port.tensor), 0));
  std::vector<Endpoint> targets;
  for (const std::string& name : function_.targets)
    targets.emplace_back(Value(NodeStore::Of(graph_).Find(name), 0));
  std::vector<Diagnostic> problems =
      Diagnostics(Session(graph_, {.threads = 1}).Check(feeds, outputs, targets));
  for (Diagnostic& problem : problems) {
    for (Subject& subject : problem.subjects) {
      const auto port = std::ranges::find(function_.inputs, subject.node, &Port::tensor);
      if (port == function_.inputs.end()) continue;
      Subject recorded = port->definition;
      recorded.node = subject.node;
      recorded.summary = subject.summary;
      if (problem.code != "missing-feed") recorded.needed_by.clear();
      subject = recorded;
    }
  }
  return problems;
}

// What a graph would accept, but this function cannot.
std::optional<Diagnostic> CompiledModel::CheckFeed(const Feed& feed) const {
  const std::string tensor = TensorOf(feed.endpoint);
  const auto refuse = [&](const std::string& reason, const std::string& help) {
    return Diagnostic{
        .code = "invalid-argument",
        .message = "cannot feed `" + feed.endpoint.name().value_or("") + "`: " + reason,
        .help = help};
  };
  const auto bound =
      std::ranges::find(function_.bindings, tensor, &LibraryDescription::Binding::tensor);
  if (bound != function_.bindings.end() && bound->digest != aot::DigestOf(feed.tensor)) {
    return refuse("it was compiled in as " + (bound->value.empty() ? "its default" : bound->value),
                  "to make it an input, compile with `--shape` for it, and without `--bind`");
  }
  const Node* node = NodeStore::Of(graph_).Find(tensor);
  if (node == nullptr || node->op == &PlaceholderOp()) return std::nullopt;
  return refuse("it is not an input of the compiled function", "");
}

absl::Status CompiledModel::Check(const std::vector<Feed>& feeds,
                                  const std::vector<FeedShape>& assumed) const {
  return CatchErrors([&] {
    const int64_t batch = BatchOf(feeds, assumed);
    std::vector<Feed> all = feeds;
    for (const FeedShape& shape : assumed) {
      if (InputOf(shape.endpoint) != nullptr || TensorOf(shape.endpoint).empty())
        all.push_back(StandInFor(shape, batch));
    }
    std::vector<Diagnostic> problems = CheckAsGraph(all);
    for (const Feed& feed : feeds) {
      if (std::optional<Diagnostic> problem = CheckFeed(feed)) problems.push_back(*problem);
    }
    if (!function_.Takes(batch)) {
      const std::string sizes = function_.largest_batch > 0
                                    ? absl::StrCat("up to ", function_.largest_batch)
                                    : absl::StrJoin(function_.batch_sizes, " or ");
      problems.push_back({.code = "unsupported-batch-size",
                          .message = absl::StrFormat("`%s` was given a batch of %d, but takes %s",
                                                     function_.name, batch, sizes),
                          .help = "compile it with `--batch-sizes` listing this size"});
    }
    return ToStatus(problems);
  });
}

absl::Status CompiledModel::Prepare(const std::vector<Feed>& feeds) {
  if (absl::Status status = Check(feeds); !status.ok()) return status;
  return CatchErrors([&] {
    batch_ = BatchOf(feeds);
    inputs_.clear();
    for (const Port& port : function_.inputs) {
      const auto feed = std::ranges::find(
          feeds, port.tensor, [&](const Feed& each) { return TensorOf(each.endpoint); });
      if (feed == feeds.end()) Fail("missing-feed", "`%s` was not fed", port.name);
      inputs_.push_back(feed->tensor);
    }
    shapes_.clear();
    for (const Tensor& input : inputs_)
      shapes_.emplace_back(input.dims().begin(), input.dims().end());
    for (const Port& port : function_.outputs) shapes_.emplace_back(port.sizes[0].size());
    if (!library_) library_ = std::make_shared<LoadedLibrary>(*file_, choice_.threads);
  });
}

// The outputs start with the shapes that they last had, and a call that needs more room is made
// again.
Fetched CompiledModel::RunWithOpenSizes() const {
  for (;;) {
    std::vector<Tensor> tensors = inputs_;
    for (const Port& port : function_.outputs) {
      const std::vector<size_t>& shape = shapes_[tensors.size()];
      tensors.push_back(Tensor::Uninitialized(port.dtype, {shape.begin(), shape.end()}));
    }
    const auto [buffers, counts] = BuffersOf(tensors);
    std::vector<size_t*> shapes;
    for (std::vector<size_t>& shape : shapes_) shapes.push_back(shape.data());
    if (!library_->CallOpen(number_, buffers, shapes, counts)) continue;
    Fetched results;
    for (const size_t output : fetched_) {
      const Tensor& room = tensors[inputs_.size() + output];
      const std::vector<size_t>& shape = shapes_[inputs_.size() + output];
      results.push_back(Tensor::Over(
          {std::make_shared<Tensor>(room), const_cast<std::byte*>(room.bytes().data())},
          room.dtype(), {shape.begin(), shape.end()}));
    }
    return results;
  }
}

absl::StatusOr<Fetched> CompiledModel::Run() const {
  return CatchErrors([&] {
    if (function_.has_open_sizes) return RunWithOpenSizes();
    std::vector<Tensor> tensors = inputs_;
    for (const Port& port : function_.outputs)
      tensors.push_back(Tensor::Uninitialized(port.dtype, function_.SizesOf(port, batch_)));
    const auto [buffers, counts] = BuffersOf(tensors);
    library_->Call(number_, batch_, buffers, counts);
    Fetched results;
    for (const size_t output : fetched_) results.push_back(tensors[inputs_.size() + output]);
    return results;
  });
}

}  // namespace sluice
