// The part of the body builder that turns a TensorFlow 1 frame into a loop. Each carried value is
//
//   Enter -> Merge -> Switch -> Exit
//              ^        `-> ... -> NextIteration, and back

#include <algorithm>

#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/regions.h"

namespace sluice::tensorflow {

Emitted BodyBuilder::EmitExit(int node, const Guard& context, Task& task) {
  if (task.record.defect) throw Error(*task.record.defect);
  const int loop = flow_.places[node].loop;
  const Frame& frame = flow_.frames[loop];
  const Link last = links(node).inputs.size() == 1 ? flow_.SourceOf(links(node).inputs[0]) : Link();
  auto merge = frame.merges.end();
  if (loop != 0 && last.node != Link::kBroken && last.output == 0 && flow_.IsLoopSwitch(last.node))
    merge = std::ranges::find(frame.merges, flow_.SourceOf(links(last.node).inputs[0]).node);
  if (merge == frame.merges.end())
    Fail("unsupported-control-flow", "an `Exit` does not give a value that its loop carries");

  if (!loops_.contains(loop)) {
    loops_[loop] = EmitFrame(frame, context, task);
    // The others are made now too, so that a branch around the loop can export them.
    for (const int exit : frame.exits) {
      if (exit != node && !made_[exit]) Make(exit, context);
    }
  }
  const Wire result = loops_.at(loop).outputs[merge - frame.merges.begin()];
  task.inputs = {result};
  return Forward(emitter_, task, 1);
}

Emitted BodyBuilder::EmitFrame(const Frame& frame, const Guard& context, const Task& task) {
  if (frame.conditions.size() != 1)
    Fail("unsupported-control-flow", "a loop has %d `LoopCond` nodes", frame.conditions.size());
  Loop loop = {.is_unchanged = std::vector<bool>(frame.merges.size())};
  for (const int enter : frame.enters) loop.captured.push_back(WireOf({enter}, context));
  std::vector<Link> successors;
  for (const int merge : frame.merges) {
    if (const std::optional<Diagnostic>& defect = record(merge).defect) throw Error(*defect);
    std::vector<Link> inputs = links(merge).inputs;
    std::erase_if(inputs, [](const Link& link) { return link.node == Link::kBroken; });
    if (inputs.size() != 1 || KindOf(record(inputs[0].node)) != "Enter" ||
        !links(merge).controls.empty()) {
      Fail("unsupported-control-flow", "`%s` does not just join an `Enter` and a `NextIteration`",
           record(merge).name);
    }
    loop.initial.push_back(WireOf(inputs[0], context));
    successors.push_back(links(merge).back_edge);
  }

  // The body may use nodes of the condition, which are then made again.
  const auto compute = [&](const std::vector<Wire>& carried, const std::vector<Link>& results) {
    workshop_.RequireRoom(1);
    const size_t earlier = history_.size();
    const std::map<int, Emitted> outer_loops = loops_;
    for (size_t i = 0; i < carried.size(); ++i)
      Remember(frame.merges[i], {carried[i].value.node(), {carried[i]}}, {});
    Ensure(results, {});
    std::vector<Wire> wires;
    for (const Link& result : results) wires.push_back(WireOf(result, {}));
    workshop_.inlined_nodes += history_.size() - earlier;
    for (; history_.size() > earlier; history_.pop_back()) made_[history_.back()].reset();
    loops_ = outer_loops;
    return wires;
  };
  loop.condition = [&](const std::vector<Wire>& carried) {
    return compute(carried, {{frame.conditions[0]}})[0].value;
  };
  loop.body = [&](const std::vector<Wire>& carried) { return compute(carried, successors); };
  return EmitLoop(emitter_, task, loop, workshop_.ops.arrays_per_handle(), /*is_own=*/false);
}

}  // namespace sluice::tensorflow
