#include "api/c/models.h"

#include "absl/strings/numbers.h"
#include "api/c/errors.h"
#include "api/c/options.h"
#include "api/c/tensors.h"
#include "api/load.h"
#include "api/summary.h"

namespace sluice::c {
namespace {

using Ports = sluice_model::Ports;

sluice_model* NewModel(const char* const* options,
                       absl::FunctionRef<absl::StatusOr<Graph>(const LoadOptions&)> load) {
  LoadOptions chosen;
  std::optional<uint64_t> seed;
  const auto set = [](auto& field) {
    return [&](const std::string& value) { return (field = value).has_value(); };
  };
  const auto add = [](auto& list) {
    return [&](const std::string& value) { return !list.emplace_back(value).empty(); };
  };
  ApplyOptions(
      options,
      {{"checkpoint", set(chosen.checkpoint)},
       {"signature", set(chosen.signature)},
       {"tag", add(chosen.tags)},
       {"data", add(chosen.data)},
       {"seed", [&](const auto& value) { return absl::SimpleAtoi(value, &seed.emplace()); }}});
  Graph graph = Require(load(chosen));
  if (seed) graph.set_seed(*seed);
  return new sluice_model{graph};
}

std::unique_ptr<Ports> PortsOf(const Graph& graph) {
  auto ports = std::make_unique<Ports>();
  const auto port = [&](const std::string& name, const TensorType& type, bool is_needed) {
    auto& [own_name, shape, dims, dim_names] = ports->descriptions.emplace_back();
    own_name = name;
    shape = type.shape;
    for (const Dim& dim : shape.dims()) {
      dims.push_back(dim.size());
      dim_names.push_back(dim.name().c_str());
    }
    return sluice_port{own_name.c_str(), CodeOf(type.dtype), shape.rank(),
                       dims.data(),      dim_names.data(),   is_needed ? 1 : 0};
  };
  const GraphSummary summary = Summarize(graph);
  for (const GraphSummary::Port& input : summary.inputs)
    ports->inputs.push_back(port(input.name, input.type, input.is_needed));
  for (const GraphSummary::Port& output : summary.outputs)
    ports->outputs.push_back(port(output.name, output.type, false));
  for (const GraphSummary::State& state : summary.variables)
    ports->variables.push_back(port(state.variable.name(), state.variable.type(), false));
  return ports;
}

sluice_error* List(const sluice_model* model, std::vector<sluice_port> Ports::* kind,
                   const sluice_port** ports, size_t* count) {
  return Guarded([&] {
    *NotNull(count, "count") = 0;
    const sluice_port*& result = Cleared(ports, "ports");
    const std::scoped_lock lock(NotNull(model, "model")->listing);
    if (!model->ports) model->ports = PortsOf(model->graph);
    result = (*model->ports.*kind).data();
    *count = (*model->ports.*kind).size();
  });
}

}  // namespace
}  // namespace sluice::c

namespace c = sluice::c;

sluice_error* sluice_model_load(const char* path, const char* const* options,
                                sluice_model** model) {
  return c::Guarded([&] {
    sluice_model*& result = c::Cleared(model, "model");
    result = c::NewModel(options, std::bind_front(sluice::Load, c::NotNull(path, "path")));
  });
}

sluice_error* sluice_model_load_bytes(const void* bytes, size_t size, const char* const* options,
                                      sluice_model** model) {
  return c::Guarded([&] {
    sluice_model*& result = c::Cleared(model, "model");
    const std::string_view contents(static_cast<const char*>(c::NotNull(bytes, "bytes")), size);
    result = c::NewModel(options, std::bind_front(sluice::LoadFromMemory, contents));
  });
}

sluice_error* sluice_model_inputs(const sluice_model* model, const sluice_port** ports,
                                  size_t* count) {
  return c::List(model, &c::Ports::inputs, ports, count);
}

sluice_error* sluice_model_outputs(const sluice_model* model, const sluice_port** ports,
                                   size_t* count) {
  return c::List(model, &c::Ports::outputs, ports, count);
}

sluice_error* sluice_model_variables(const sluice_model* model, const sluice_port** ports,
                                     size_t* count) {
  return c::List(model, &c::Ports::variables, ports, count);
}

void sluice_model_free(sluice_model* model) { delete model; }
