// Complex tensors in a specialised graph. A c64 value there only bundles its real and imaginary
// parts. Whatever uses it takes it apart again, so no back end ever meets one, and gradients pass
// through it from real values to real values.

#pragma once

#include <optional>

#include "frontend/node_store.h"

namespace sluice {

struct Complex {
  Value real;  // Both are f32, and they broadcast.
  Value imaginary;

  static Complex From(Value value);  // Throws unless it is c64.
  Value AsValue() const;
};

// These leave a real value as it is, or give its absolute value.
Value Conjugate(Value x);
Value Magnitude(Value x);

// Where a plain tensor is needed, c64[...] goes as f32[..., 2], which has the same bytes.
Value Interleaved(Value x);
Value Deinterleaved(Value pairs);
inline Value WithoutComplex(Value x) { return x.dtype() == kC64 ? Interleaved(x) : x; }

// Whether `Interleaved` gave it, or it is a placeholder that is marked so.
inline constexpr Attr<bool> kInterleavedAttr("interleaved", false);
inline bool IsInterleaved(Value x) { return x.node()->attributes.Has(kInterleavedAttr); }

// Between the two forms of a host tensor. `AsPairs` leaves a real one as it is, and `AsComplex` a
// complex one.
Tensor AsPairs(const Tensor& tensor);
Tensor AsComplex(const Tensor& pairs);

// Applies an op part by part, if complex numbers go in or come out. Gives nothing for any other
// call, and for a composite that can expand as usual. Throws for a primitive that has no rule.
std::optional<std::vector<Value>> ApplyToComplex(NodeStore& store, const Call& call);

}  // namespace sluice
