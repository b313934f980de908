"""Resizing, warping, colours, blocks and boxes."""

from typing import Any

import numpy as np

from ..drawing import ANY, F32, FLOATS, NUMBERS, Draw
from ..program import Array, Step
from .registry import LARGEST, NONE, POSITIONS, op, recipe


@recipe(4)
def resize(d: Draw) -> Step:
    name = "Resize" + d.word("Bilinear Bilinear NearestNeighbor NearestNeighbor Bicubic Area")
    x, size = d.tensor(FLOATS + ["uint8", "int32"], 4, 4, least=1), d.shape(2, 2, least=1)
    corners = d.one_in(3)
    if name == "ResizeArea":
        return op(d, name, x, size, align_corners=corners, rounding=POSITIONS)
    return op(d, name, x, size, align_corners=corners, half_pixel_centers=not corners and d.flip(),
              rounding=NONE if "Nearest" in name else POSITIONS)


@recipe(2)
def scale_and_translate(d: Draw) -> Step:
    kernel = d.word("lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic")
    return op(d, "ScaleAndTranslate", d.tensor(F32, 4, 4, least=1),
              d.shape(2, 2, least=1), d.uniform([2], 0.4, 2.5), d.uniform([2], -1, 1),
              kernel_type=kernel, antialias=d.flip(), rounding=POSITIONS)


@recipe()
def crop_and_resize(d: Draw) -> Step:
    x, count = d.tensor(NUMBERS, 4, 4, least=1), d.size()
    boxes = d.uniform([count, 4], -0.2, 1.2)
    return op(d, "CropAndResize", x, boxes, d.indices([count], x.shape[0]).astype("int32"),
              d.shape(2, 2, least=1), method=d.word("bilinear nearest"),
              extrapolation_value=d.pick([0.0, 1.5]), rounding=POSITIONS)


@recipe(2)
def warp(d: Draw) -> Step:
    x, version = d.tensor(F32, 4, 4, least=1), d.word("V2 V3")
    transforms = d.uniform([d.pick([1, x.shape[0]]), 8], -1, 1)
    transforms *= np.array([1, 1, 3, 1, 1, 3, 0.01, 0.01], "float32")
    fill = [0.75] if version == "V3" else []
    return op(d, "ImageProjectiveTransform" + version, x, transforms,
              d.shape(2, 2, least=1), *fill, interpolation=d.word("NEAREST BILINEAR"),
              fill_mode=d.word("CONSTANT REFLECT WRAP NEAREST"), rounding=POSITIONS)


@recipe(2)
def colors(d: Draw) -> Step:
    name = d.word("RGBToHSV HSVToRGB AdjustHue AdjustSaturation AdjustContrastv2")
    x = d.uniform([*d.shape(2, 3), 3], 0, 1)
    if d.one_in(3):
        x = np.round(x * 4) / 4  # For greys and ties.
    if not name.startswith("Adjust"):
        return op(d, name, x, rounding=LARGEST)
    amount = d.uniform([], -1, 1) if name == "AdjustHue" else d.uniform([], 0, 2)
    return op(d, name, x, amount, rounding=LARGEST)


@recipe(3)
def blocks(d: Draw) -> Step:
    name = d.word("SpaceToDepth DepthToSpace SpaceToBatch BatchToSpace SpaceToBatchND "
                  "BatchToSpaceND")
    dtype, side = d.pick(ANY), d.between(2, 3)
    batch, rows, columns, channels = (min(size, 4) for size in d.shape(4, 4))
    if name == "SpaceToDepth":
        return op(d, name, d.shaped(dtype, [batch, rows * side, columns * side, channels]),
                  block_size=side)
    if name == "DepthToSpace":
        return op(d, name, d.shaped(dtype, [batch, rows, columns, channels * side * side]),
                  block_size=side)
    is_general = name.endswith("ND")
    sides = d.indices([d.between(1, 3)], 4, 1) if is_general else np.array([side, side])
    counts, margins = d.indices(sides.shape, 4, 1), d.indices([len(sides), 2], 2)
    rest = [channels] * (d.between(0, 2) if is_general else 1)
    shape = ([batch, *np.maximum(counts * sides - margins.sum(axis=1), 0), *rest]
             if name.startswith("Space") else [batch * int(sides.prod()), *counts, *rest])
    if is_general:
        return op(d, name, d.shaped(dtype, shape), sides, margins)
    return op(d, name, d.shaped(dtype, shape), margins, block_size=side)


def boxes(d: Draw, shape: list[int]) -> Array:
    return d.uniform([*shape, 4], -0.1, 1.1)


@recipe(3)
def suppression(d: Draw) -> Step:
    version, count = d.word("V1 V2 V3 V4 V5 WithOverlaps Combined"), d.size()
    scores = d.uniform([count], 0, 1)
    most, overlap, least = d.between(0, 6), d.pick([0.0, 0.2, 0.5, 1.0]), d.pick([-1.0, 0.3])
    if version == "V1":
        return op(d, "NonMaxSuppression", boxes(d, [count]), scores, most, iou_threshold=overlap)
    if version == "Combined":
        batch, classes = d.between(1, 2), d.between(1, 3)
        return op(d, "CombinedNonMaxSuppression", boxes(d, [batch, count, d.pick([1, classes])]),
                  d.uniform([batch, count, classes], 0, 1), most, d.between(1, 8), overlap, least,
                  pad_per_class=d.flip(), clip_boxes=d.flip())
    first = d.uniform([count, count], 0, 1) if version == "WithOverlaps" else boxes(d, [count])
    rest = [least] * (version != "V2") + [d.pick([0.0, 0.5])] * (version == "V5")
    attributes: dict[str, Any] = {}
    if version in ("V4", "V5"):
        attributes.update(pad_to_max_output_size=d.flip())
    return op(d, "NonMaxSuppression" + version, first, scores, most, overlap, *rest,
              rounding=LARGEST, **attributes)
