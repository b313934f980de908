// A user's helpers, in a file that shares its name with one of Sluice's own.

#pragma once

#include "sluice/sluice.h"

[[gnu::noinline]] inline sluice::Value Halve(sluice::Value x) { return x * 0.5; }

[[gnu::noinline]] inline sluice::Value Squash(sluice::Value x) { return Tanh(x); }
