"""Rewrites the TFRecord files beside it with TensorFlow, which the tests do not need."""

import pathlib

import tensorflow as tf

EXAMPLES = [
    (b"\x01\x02\x03\x04", -7, [0.5, 1.5], [0.25]),
    (b"\x05\x06\x07\xff", 300, [1.0, 2.0, 3.0, 4.0], []),
    (bytes(4), 0, [], []),
]

for name, compression in (("examples.tfrecord", ""), ("examples.tfrecord.gz", "GZIP")):
    with tf.io.TFRecordWriter(str(pathlib.Path(__file__).parent / name), compression) as writer:
        for image, label, boxes, weight in EXAMPLES:
            example = tf.train.Example()
            features = example.features.feature
            features["image"].bytes_list.value.append(image)
            features["label"].int64_list.value.append(label)
            features["boxes"].float_list.value.extend(boxes)
            if weight:
                features["weight"].float_list.value.extend(weight)
            writer.write(example.SerializeToString(deterministic=True))
