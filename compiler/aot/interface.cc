#include "compiler/aot/interface.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/aot/description_format.h"
#include "compiler/aot/rebuild.h"
#include "compiler/check/feed_check.h"
#include "core/diagnostics/portable_site.h"
#include "frontend/basic_ops.h"
#include "ops/primitives/all_reduce.h"
#include "ops/primitives/custom_call.h"

namespace sluice::aot {
namespace {

bool IsUnknown(const Dim& dim) { return !dim.is_known(); }

Diagnostic BadShape(Value input, const std::string& message, const std::string& help) {
  return {.code = "feed-shape",
          .message = message,
          .subjects = {SubjectOf(*input.node(), ToString(input.type()))},
          .help = help};
}

// What is wrong with a shape that the user gave, if anything is.
std::optional<Diagnostic> CheckGiven(Value input, const Shape& given) {
  const std::string has = "`" + input.name() + "` was given the shape " + ToString(given);
  if (!given.has_rank()) return BadShape(input, has + ", but its rank cannot be left open", "");
  for (int axis = 0; axis < given.rank(); ++axis) {
    if (const Dim declared = input.shape()[axis]; !given[axis].is_known() && declared.is_known()) {
      return BadShape(
          input, absl::StrFormat("%s, but axis %d must have size %d", has, axis, declared.size()),
          "");
    }
  }
  return std::nullopt;
}

// A named size is what it is in the shapes that were given, if it is known there.
std::optional<Shape> FromDeclared(const Shape& declared, const std::map<std::string, Dim>& named) {
  if (!declared.has_rank()) return std::nullopt;
  std::vector<Dim> dims = declared.dims();
  for (Dim& dim : dims) {
    if (const auto given = named.find(dim.name()); given != named.end() && given->second.is_known())
      dim = given->second;
  }
  return dims;
}

Diagnostic ShapeIsOpen(Value input, const std::string& name, const char* rule) {
  std::vector<std::string> sizes;
  for (const Dim& dim : input.shape().dims()) {
    const char* open = sizes.empty() ? "?" : "N";
    sizes.push_back(dim.is_known() ? std::to_string(dim.size()) : open);
  }
  return BadShape(input, "the shape of the feed `" + name + "` is not known",
                  absl::StrFormat("%s, as in `--shape '%s=%s'`, or in `LibraryOptions::shapes`",
                                  rule, name, sizes.empty() ? "?,N" : absl::StrJoin(sizes, ",")));
}

// The sizes that were left open are the batch, as long as each input has at most one, and the model
// does not say that they are anything else.
bool HasOnlyBatch(const Shape& shape, const Shape& declared, bool is_given,
                  const std::set<std::string>& batch_names) {
  const auto open = std::ranges::find_if(shape.dims(), IsUnknown);
  return std::ranges::count_if(shape.dims(), IsUnknown) <= 1 &&
         (is_given || open == shape.dims().end() || open == shape.dims().begin() ||
          batch_names.contains(declared[static_cast<int>(open - shape.dims().begin())].name()));
}

}  // namespace

Interface::Interface(const FunctionRequest& function) : function_(function) {
  FindInputs();
  SettleShapes();
  Check();
  Describe();
}

void Interface::FindInputs() {
  Request request = RequestFor(1);
  for (const auto& [value, tensor] : function_.bindings)
    request.feeds.push_back({value, {tensor.dtype(), tensor.dims()}, &tensor});
  const auto is_bound = [&](Value value) {
    return std::ranges::any_of(
        function_.bindings, [&](const auto& bound) { return KeyOf(bound.first) == KeyOf(value); });
  };
  // Plain placeholders are left out, so that the walk finds the way to each.
  for (const auto& [value, shape] : function_.inputs) {
    if (value.node()->op != &PlaceholderOp() && !is_bound(value)) request.feeds.push_back({value});
  }
  const KnownConditions conditions(request);
  std::set<ValueKey> reached;
  const Dependencies needed(
      request.fetches, request.targets,
      {.is_given =
           [&](Value value) {
             if (conditions.IsFed(value)) reached.insert(KeyOf(value));
             return conditions.IsFed(value);
           },
       .chosen_branch = [&](const Node& branch) { return conditions.ChosenBranch(branch); }});

  for (const auto& binding : function_.bindings) {
    if (reached.contains(KeyOf(binding.first))) bindings_.push_back(binding);
  }
  std::set<ValueKey> added;
  const auto add = [&](Value value) {
    if (is_bound(value) || !added.insert(KeyOf(value)).second) return;
    inputs_.push_back({value, Shape::UnknownRank(), SubjectOf(*value.node(), "")});
  };
  for (const auto& [value, shape] : function_.inputs) {
    if (reached.contains(KeyOf(value)) || needed.Contains(value)) add(value);
  }
  for (const Node* node : needed.nodes()) {
    if (node->op == &PlaceholderOp()) add({node, 0});
  }
  // The order of the C arguments: the signature's, and then that of definition.
  std::ranges::sort(inputs_, {}, [&](const Input& input) {
    const auto key = std::ranges::find(function_.keys, KeyOf(input.value),
                                       [](const auto& port) { return KeyOf(port.value); });
    return std::tuple(key - function_.keys.begin(), input.value.node()->id, input.value.index());
  });

  for (const Diagnostic& problem : CheckRequest(request, NeededNodes(request))) {
    for (const Subject& subject : problem.subjects) {
      const auto input = std::ranges::find(inputs_, subject.node,
                                           [](const Input& each) { return each.value.name(); });
      if (problem.code == "missing-feed" && input != inputs_.end()) input->definition = subject;
    }
  }
}

void Interface::SettleShapes() {
  std::vector<Diagnostic> errors;
  std::map<ValueKey, Shape> given;
  std::map<std::string, Dim> named;
  const auto learn = [&](Value value, const Shape& shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (const Dim dim = value.shape()[axis]; !dim.name().empty())
        named.emplace(dim.name(), shape[axis]);
    }
  };
  for (const auto& [value, tensor] : bindings_) learn(value, tensor.dims());
  for (const auto& [value, shape] : function_.inputs) {
    if (!shape) continue;
    if (std::optional<Diagnostic> problem = CheckGiven(value, *shape)) errors.push_back(*problem);
    given[KeyOf(value)] = *shape;
    learn(value, *shape);
  }
  std::set<std::string> batch_names;
  for (const auto& [name, dim] : named) {
    if (!dim.is_known()) batch_names.insert(name);
  }
  for (Input& input : inputs_) {
    const auto found = given.find(KeyOf(input.value));
    const std::optional<Shape> shape =
        found != given.end() ? found->second : FromDeclared(input.value.shape(), named);
    const Node& node = *input.value.node();
    if (input.value.dtype() == DType::kUnknown) {
      errors.push_back(Blame(
          node, node.defect
                    ? *node.defect
                    : Diagnostic{.code = "feed-type", .message = "a feed has no element type"}));
    } else if (!shape) {
      errors.push_back(ShapeIsOpen(input.value, NameOf(input.value), "give its sizes"));
    } else {
      input.shape = *shape;
      input.has_only_batch =
          HasOnlyBatch(*shape, input.value.shape(), found != given.end(), batch_names);
    }
  }
  FailIfAny(errors);
}

void Interface::Check() const {
  const Request request = RequestFor(1);
  const NeededNodes needed(request);
  std::vector<Diagnostic> errors = CheckRequest(request, needed);
  for (const Node* node : needed.nodes()) {
    // What lies behind one, such as its dataset, goes without saying.
    const Node* user = needed.UserOf(*node);
    if (node->op->role != Role::kHost || (user != nullptr && user->op->role == Role::kHost))
      continue;
    Subject subject = SubjectOf(*node, "is run by a session, and not by compiled code");
    subject.needed_by = needed.ChainTo(*node);
    errors.push_back({.code = "needs-session",
                      .message = "`" + node->name + "` cannot be compiled ahead of time",
                      .subjects = {subject},
                      .help = "make what it gives an input of the library, by naming that tensor "
                              "in `--shape`"});
  }
  FailIfAny(errors);
}

void Interface::Describe() {
  description_.name = function_.name;
  for (const auto& [value, shape, definition, has_only_batch] : inputs_) {
    const auto open = std::ranges::find_if(shape.dims(), IsUnknown);
    description_.inputs.push_back({.name = NameOf(value),
                                   .tensor = value.name(),
                                   .dtype = value.dtype(),
                                   .batch_axis = open != shape.dims().end()
                                                     ? static_cast<int>(open - shape.dims().begin())
                                                     : -1,
                                   .definition = Portable(definition)});
  }
  for (const auto& [key, value] : function_.outputs)
    description_.outputs.push_back({.name = key, .tensor = value.name()});
  for (const Node* target : function_.targets) description_.targets.push_back(target->name);
  for (const auto& [value, tensor] : bindings_) {
    description_.bindings.push_back(
        {NameOf(value), value.name(), tensor.dtype(), ToString(tensor), DigestOf(tensor)});
  }

  const Request request = RequestFor(1);
  const NeededNodes needed(request);
  const Node& any = *(request.fetches.empty() ? request.targets[0] : request.fetches[0].node());
  for (const Node* node : any.store->nodes()) {
    const Value value(node, 0);
    const bool is_placeholder =
        node->op == &PlaceholderOp() || node->op == &PlaceholderWithDefaultOp();
    if (!is_placeholder || needed.IsFed(value)) continue;
    if (needed.Contains(*node)) {
      description_.bindings.push_back({NameOf(value), value.name(), value.dtype()});
    } else {
      description_.unused_inputs.push_back(value.name());
      if (NameOf(value) != value.name()) description_.unused_inputs.push_back(NameOf(value));
    }
  }
}

std::string Interface::NameOf(Value input) const {
  for (const auto& [key, value] : function_.keys) {
    if (KeyOf(value) == KeyOf(input)) return key;
  }
  return input.name();
}

Request Interface::RequestFor(int64_t batch) const {
  Request request = {.targets = function_.targets};
  for (const Input& input : inputs_) {
    if (input.value.dtype() == kString) {
      throw Error(Blame(
          *input.value.node(),
          {.code = "unsupported-dtype",
           .message = "`" + input.value.name() + "` holds strings, which no compiled library takes",
           .help =
               "run the model in a session, or start the library at a later tensor of numbers"}));
    }
    const Dims sizes = input.shape.SizesOr(batch);
    ElementCount(sizes);
    request.feeds.push_back({input.value, {input.value.dtype(), sizes}});
  }
  for (const auto& [value, tensor] : bindings_)
    request.feeds.push_back({value, {tensor.dtype(), tensor.dims()}, &tensor});
  for (const Signature::Port& output : function_.outputs) request.fetches.push_back(output.value);
  return request;
}

bool Interface::has_only_batch() const {
  return std::ranges::all_of(inputs_, &Input::has_only_batch);
}

void Interface::RequireOnlyBatch(const char* where) const {
  std::vector<Diagnostic> errors;
  const std::string rule =
      absl::StrCat(where, ", only the batch can be left open: give the other sizes");
  for (const Input& input : inputs_) {
    if (!input.has_only_batch)
      errors.push_back(ShapeIsOpen(input.value, NameOf(input.value), rule.c_str()));
  }
  FailIfAny(errors);
}

Request Interface::OpenRequest() const {
  Request request = RequestFor(1);
  request.stage = 0;
  std::map<std::string, int> named;
  int last = 0;
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    Request::Feed& feed = request.feeds[i];
    feed.symbols.resize(feed.type.dims.size());
    for (int axis = 0; i < inputs_.size() && axis < std::ssize(feed.symbols); ++axis) {
      const Dim given = inputs_[i].shape[axis];
      if (given.is_known()) continue;
      const std::string name =
          given.name().empty() ? feed.value.shape()[axis].name() : given.name();
      if (!name.empty() && !named.contains(name)) named[name] = ++last;
      feed.symbols[axis] = name.empty() ? ++last : named[name];
    }
  }
  return request;
}

Specialization Interface::Specialize(int64_t batch) const {
  return Specialize(RequestFor(batch), nullptr);
}

Specialization Interface::Specialize(const Request& request,
                                     std::shared_ptr<symbolic::SizeSpace> space) const {
  Specialization graph;
  try {
    graph = SpecializeIn(std::move(space), request, NeededNodes(request));
  } catch (const Error& error) {
    if (!NeedsData(error)) throw;
    std::vector<Diagnostic> reasons = error.diagnostics();
    for (Diagnostic& reason : reasons) {
      if (!NeedsData(Error(reason))) continue;
      reason.message = "this cannot be compiled ahead of time: " + reason.message;
      reason.help =
          "fix the input that decides this shape with `--bind`, or run the model in a session";
    }
    throw Error(reasons);
  }
  const Dependencies live(graph.Results(), graph.effects);
  for (const Node* node : live.nodes()) {
    const bool is_custom = node->op == &primitive::CustomCallOp();
    if (!is_custom && node->op != &primitive::AllReduceOp()) continue;
    throw Error(
        Blame(*node->origin,
              {.code = "needs-session",
               .message = std::string(is_custom ? "a custom op" : "an exchange between replicas") +
                          " cannot be compiled ahead of time"}));
  }
  std::map<const Node*, Tensor> bound;
  for (size_t i = inputs_.size(); i < request.feeds.size(); ++i)
    bound[graph.feeds[i].node()] = *request.feeds[i].tensor;
  return WithConstants(graph, bound);
}

}  // namespace sluice::aot
