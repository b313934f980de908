"""Tensor arrays, which are lists under control flow v2, and the ops of lists themselves."""

import numpy as np
import tensorflow.compat.v1 as tf

from ..drawing import REAL, Draw
from ..program import Step, Tensor
from .registry import call, recipe


@recipe(4)
def tensor_array(d: Draw) -> Step:
    x = d.tensor(REAL, 1, least=1, wild=True)
    count, row = x.shape[0], d.shaped(x.dtype, x.shape[1:])
    filling, reading = d.word("unstack scatter split"), d.word("stack gather concat read size")
    order, grows = d.shuffled(count), d.flip()
    picks = d.indices([d.size(1)], count).astype("int32")

    def build(rows: Tensor, extra: Tensor, indices: Tensor) -> Tensor:
        array = tf.TensorArray(x.dtype, count, dynamic_size=grows, clear_after_read=False)
        if filling == "split":
            array, extra = array.split(rows, [1] * count), extra[None]
        else:
            array = array.unstack(rows) if filling == "unstack" else array.scatter(order, rows)
        if grows:
            array = array.write(count, extra)
        if reading in ("gather", "read"):
            return array.gather(indices) if reading == "gather" else array.read(indices[0])
        return getattr(array, reading)()

    return Step(f"TensorArray {filling} {order} {reading} {grows=}", build,
                [x, row, d.fixed(picks)])


@recipe(3)
def tensor_list(d: Draw) -> Step:
    x = d.tensor(REAL, 1, wild=True)
    count, shape = x.shape[0], np.array(x.shape[1:], "int32")
    changes = []
    for _ in range(d.between(1, 4)):
        change = d.word("push pop set resize scatter" if count else "push resize")
        number = d.between(0, count + 2 if change == "resize" else max(count - 1, 0))
        count = {"push": count + 1, "pop": count - 1, "resize": number}.get(change, count)
        changes.append((change, number))

    def build(rows: Tensor, row: Tensor) -> list[Tensor]:
        handle, results = call("TensorListFromTensor", rows, shape), []
        for change, number in changes:
            if change == "push":
                handle = call("TensorListPushBack", handle, row)
            elif change == "pop":
                handle, last = call("TensorListPopBack", handle, shape, element_dtype=x.dtype)
                results.append(last)
            elif change == "set":
                handle = call("TensorListSetItem", handle, number, row)
            elif change == "resize":
                handle = call("TensorListResize", handle, number)
            else:
                handle = call("TensorListScatterIntoExistingList", handle, row[None], [number])
        return [*results, call("TensorListLength", handle),
                call("TensorListStack", handle, shape, element_dtype=x.dtype)]

    return Step(f"TensorList {changes}", build, [x, d.shaped(x.dtype, x.shape[1:])])
