// The short names of size.h, for Sluice's own code. No public header includes this, as users'
// programs have types called `Size` too.

#pragma once

#include "core/sizes/size.h"

namespace sluice {

using symbolic::AlwaysLess;
using symbolic::AreConstant;
using symbolic::CeilDiv;
using symbolic::CommonFactor;
using symbolic::Estimate;
using symbolic::ExactQuotient;
using symbolic::ExamplesOf;
using symbolic::Larger;
using symbolic::Same;
using symbolic::Settle;
using symbolic::Size;
using symbolic::Sizes;
using symbolic::Smaller;

}  // namespace sluice
