// The user's own header, by the name of one of Sluice's.

#pragma once

inline constexpr int kRows = 4;
