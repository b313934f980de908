// executor/cuda declares what it uses of NVIDIA's libraries, so that it builds without the toolkit.
// These tests hold those declarations against the toolkit's headers.

#pragma once

#include <gtest/gtest.h>

#include <type_traits>

#include "executor/cuda/library.h"

namespace sluice::cuda {

// How an argument is passed: its size, and whether it is a float.
template <typename T>
constexpr int kPassing = std::is_floating_point_v<T> ? -int{sizeof(T)} : int{sizeof(T)};

// The size of what the library reads or writes through it. Zero if that is not known.
template <typename T>
constexpr size_t PointeeBytes() {
  if constexpr (std::is_pointer_v<T> && requires { sizeof(std::remove_pointer_t<T>); })
    return sizeof(std::remove_pointer_t<T>);
  return 0;
}

template <typename Own, typename Theirs>
constexpr bool kAgree = kPassing<Own> == kPassing<Theirs> &&
                        (PointeeBytes<Own>() == 0 || PointeeBytes<Own>() == PointeeBytes<Theirs>());

template <typename Api, typename... Own, typename Status, typename... Theirs>
void ExpectDeclaredAs(const Function<Api, Own...>& own, Status (*)(Theirs...), const char* name) {
  static_assert(sizeof(Status) == sizeof(int) && (kAgree<Own, Theirs> && ...));
  EXPECT_STREQ(own.name(), name);
}

}  // namespace sluice::cuda

// The headers rename some functions, by macros, to their latest versions.
#define EXPECT_DECLARED_AS(own, theirs) EXPECT_DECLARED_AS_SYMBOL(own, theirs)
#define EXPECT_DECLARED_AS_SYMBOL(own, symbol) \
  ExpectDeclaredAs(own, decltype (&(symbol))(), #symbol)

#define ASSERT_SAME_FIELD(Own, own, Theirs, theirs)               \
  static_assert(offsetof(Own, own) == offsetof(Theirs, theirs) && \
                sizeof(Own::own) == sizeof(Theirs::theirs))
