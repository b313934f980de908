// Tensors as the histograms and the images of an event file. These functions throw `Error`.

#pragma once

#include "core/tensor.h"

namespace sluice::events {

class Histogram;
class Image;

void FillHistogram(const Tensor& values, Histogram& histogram);

// As far as the type tells.
void RequireImages(const TensorType& type);
void FillImage(const Tensor& images, int64_t index, Image& image);

}  // namespace sluice::events
