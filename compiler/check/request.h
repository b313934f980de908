#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "executor/program.h"
#include "frontend/node.h"

namespace sluice {

// What a run is given and what it is asked for.
struct Request {
  struct Feed {
    Value value;
    BufferType type;
    const Tensor* tensor = nullptr;  // Null when only the type is known, as in `Prepare`.
    // Whether an earlier segment of the run computed it. See specialize/cuts.h.
    bool is_passed = false;
    // In a segment, a number for each axis: zero if its size does not vary, and otherwise the same
    // for all that are known to be equal.
    std::vector<int> symbols;

    bool IsOpen(int axis) const {
      return symbols.empty() ? !value.shape()[axis].is_known() : symbols[axis] != 0;
    }
    bool IsOpen() const {
      return symbols.empty() ? !value.shape().is_static() : std::ranges::max(symbols) != 0;
    }
  };
  std::vector<Feed> feeds;
  std::vector<Value> fetches;
  std::vector<const Node*> targets;
  std::vector<Value> kept_on_device;  // Of the fetches. A plan does not depend on them.
  std::vector<std::pair<Value, Tensor*>> destinations;  // Likewise, for those that have one.
  bool assumes_feeds = true;  // Whether a plan may be made for the value of a small feed.
  // Whether the program may have `Extension`s, and guess at the data in order to.
  bool grows_in_place = false;
  // For a run in stages, how many are behind it, and what those have handed on. Its last feeds are
  // then their counts. See specialize/stages.h.
  std::optional<int> stage;
  std::vector<Tensor> carried;
  // If there is one, it is called once the variables are locked, and may throw.
  std::function<void()> on_locked;
  // How often the user's request has been cut to make this one. See specialize/cuts.h.
  int cuts = 0;
  const Region* region = nullptr;  // For one iteration of a loop: where the fetches are.

  // Null if it is not fed.
  const Feed* FeedOf(Value value) const {
    const auto feed =
        std::ranges::find(feeds, KeyOf(value), [](const Feed& each) { return KeyOf(each.value); });
    return feed != feeds.end() ? &*feed : nullptr;
  }
  bool KeepsOnDevice(size_t fetch) const {
    return std::ranges::any_of(kept_on_device,
                               [&](Value kept) { return KeyOf(kept) == KeyOf(fetches[fetch]); });
  }
};

}  // namespace sluice
