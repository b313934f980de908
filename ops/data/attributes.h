// The attributes of datasets, iterators and queues. data_ops.cc says which op has which.

#pragma once

#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"

namespace sluice::data {

enum class ArrayFormat : uint8_t { kIdx, kNpy, kNpz };
inline constexpr auto kArrayFormats = std::to_array<std::string_view>({"idx", "npy", "npz"});

inline constexpr Attr<std::vector<std::string>> kNamesAttr("names");
inline constexpr Attr<DType> kPartDTypeAttr("dtype_", Presence::kOptional);
inline constexpr Attr<Shape> kPartShapeAttr("shape_", Presence::kOptional);
inline constexpr Attr<Tensor> kTokenAttr("token");
inline constexpr Attr<ArrayFormat, std::string> kFormatAttr("format", kArrayFormats);
inline constexpr Attr<int64_t> kDelimiterAttr("delimiter", Presence::kOptional);
inline constexpr Attr<bool> kHasHeaderAttr("has_header", Presence::kOptional);
inline constexpr Attr<int64_t> kDecimalMarkAttr("decimal_mark", Presence::kOptional);
inline constexpr Attr<bool> kSkipEmptyRowsAttr("skip_empty_rows", Presence::kOptional);
inline constexpr Attr<std::vector<std::string>> kCategoriesAttr("categories_",
                                                                Presence::kDefaulted);
inline constexpr Attr<bool> kGzippedAttr("gzipped", false);
inline constexpr Attr<int64_t> kChannelsAttr("channels");
inline constexpr Attr<Dims> kLabelsAttr("labels", Presence::kOptional);
inline constexpr Attr<Dims> kImageSizeAttr("size", Presence::kDefaulted);
inline constexpr Attr<Tensor> kSeedAttr("seed", Presence::kOptional);
inline constexpr Attr<bool> kReshuffleAttr("reshuffle");
inline constexpr Attr<std::vector<double>> kFillsAttr("fills", Presence::kDefaulted);
inline constexpr Attr<Dims> kBoundariesAttr("boundaries", Presence::kOptional);
inline constexpr Attr<int64_t> kBucketedPartAttr("part", Presence::kOptional);
inline constexpr Attr<Tensor> kFeedAttr("feed_", Presence::kOptional);
inline constexpr Attr<std::string> kSharedAttr("shared", Presence::kOptional);
inline constexpr Attr<int64_t> kCapacityAttr("capacity");
inline constexpr Attr<int64_t> kMinAfterDequeueAttr("min_after_dequeue", 0);
inline constexpr Attr<bool> kAutomaticAttr("automatic", false);
inline constexpr Attr<bool> kCancelAttr("cancel");
inline constexpr Attr<double> kColumnFallbackAttr("fallback_", Presence::kOptional);
inline constexpr Attr<Tensor> kFeatureFallbackAttr("fallback_", Presence::kOptional);

}  // namespace sluice::data
