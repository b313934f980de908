#pragma once

#include <string_view>

namespace sluice::tensorflow {

// Throws unless the op's expansion is right for complex numbers. One that is right for reals may
// lack a conjugate.
void RequireComplexSupport(std::string_view op);

}  // namespace sluice::tensorflow
