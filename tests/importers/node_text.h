#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"

namespace sluice {

// What record_models.py writes.
inline const std::filesystem::path kRecordedModels = "tests/importers/models";

// A node in TensorFlow's text format. `attributes` is short-hand, as in
// `axis=1 alpha=0.5 keep_dims=true ksize=[1,2] padding="SAME" T=DT_FLOAT U=[DT_BOOL] shape=<-1,3>`.
std::string NodeText(std::string_view name, std::string_view op,
                     const std::vector<std::string>& inputs = {}, std::string_view attributes = "");

// A `Const` node, given the fields of its tensor.
std::string ConstText(std::string_view name, std::string_view tensor);

// "DT_FLOAT".
std::string TypeText(DType dtype);

}  // namespace sluice
