// Ops that combine the elements along axes. An axis may be negative, counting from the end.
//
//   Value loss = Mean(errors);
//   Value centred = x - Mean(x, -1, kKeepDims);

#pragma once

#include <initializer_list>
#include <optional>

#include "frontend/value.h"

namespace sluice {

// One axis, a list of them, or by default all. An empty `Dims` is none.
class Axes {
 public:
  Axes() = default;
  Axes(int64_t axis) : list_(Dims{axis}) {}
  Axes(std::initializer_list<int64_t> axes) : list_(axes) {}
  Axes(Dims axes) : list_(std::move(axes)) {}

  const std::optional<Dims>& list() const { return list_; }

 private:
  std::optional<Dims> list_;
};

// Whether the reduced axes stay, with size 1.
enum KeepDims : bool { kDropDims, kKeepDims };

// Of no elements, each gives its identity: 0, 1, the lowest or highest value, NaN for the mean of
// floats. The mean of integers truncates.
Value Sum(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
          Location location = Location::current());
Value Prod(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
           Location location = Location::current());
Value Max(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
          Location location = Location::current());
Value Min(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
          Location location = Location::current());
Value Mean(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
           Location location = Location::current());
Value Variance(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
               Location location = Location::current());
Value LogSumExp(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
                Location location = Location::current());
Value All(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
          Location location = Location::current());
Value Any(Value x, const Axes& axes = {}, KeepDims keep = kDropDims,
          Location location = Location::current());

// The i64 position of the first largest or smallest element, or of the first NaN.
Value ArgMax(Value x, int64_t axis = -1, Location location = Location::current());
Value ArgMin(Value x, int64_t axis = -1, Location location = Location::current());

struct CumulativeOptions {
  bool exclusive = false;  // Leaves each element out of its own total.
  bool reverse = false;
};

Value CumSum(Value x, int64_t axis, CumulativeOptions options = {},
             Location location = Location::current());
Value CumProd(Value x, int64_t axis, CumulativeOptions options = {},
              Location location = Location::current());

}  // namespace sluice
