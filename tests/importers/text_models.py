"""The models of record_models.py that work on strings."""

import io
import pathlib

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from PIL import Image

raw = tf.raw_ops
LINES = ["The quick,  brown Fox ", "", " naïve straße ΟΔΟΣ İ", "a,b,,c,"]


def fed(x, value, dtype=None):
    """`value`, but known only when the graph runs."""
    return tf.gather(tf.constant([value], dtype), tf.cast(x[0, 0] > 100, "int32"))


def parts(*results):
    return tf.nest.flatten(results, expand_composites=True)


def strings(x):
    lines = fed(x, LINES)
    grid = tf.reshape(lines, [2, 2])
    for encoding in ("", "utf-8"):
        yield from (tf.strings.lower(lines, encoding), tf.strings.upper(lines, encoding))
    for unit in ("BYTE", "UTF8_CHAR"):
        yield tf.strings.length(grid, unit=unit)
        yield tf.strings.substr(lines[2], [3, -4, 0], [4, 2, -1], unit=unit)
    yield from (tf.strings.strip(lines), grid + lines[:2], tf.strings.join([lines, "!"], "-"))
    for axes in (0, [0, 1], [1, 0]):
        yield tf.strings.reduce_join(grid, axes, separator="|", keep_dims=axes == 0)
    yield tf.strings.unsorted_segment_join(lines, [2, 0, 2, 2], 3, "+")
    yield from (tf.as_string(x), tf.as_string(x, 2, scientific=True), tf.as_string(x > 0),
                tf.as_string(x * 1e7, shortest=True), tf.as_string(lines, width=5),
                tf.as_string(tf.cast(x * 40, "int64"), width=4, fill="0"))
    yield tf.strings.to_number(fed(x, [" 1.5", "-2e3 ", "inf", "+7"]))
    yield tf.strings.to_number(fed(x, ["9007199254740993", " -4"]), "int64")
    for pattern in ("([a-z])[a-z]*", fed(x, "(\\pL),")):
        yield tf.strings.regex_replace(lines, pattern, "<\\1>", isinstance(pattern, str))
    for pattern in (".*c,?", fed(x, ".*ï.*|")):
        yield tf.strings.regex_full_match(lines, pattern)
    yield from (tf.io.encode_base64(lines, pad=True), tf.io.decode_base64(fed(x, ["_-8", "YQ=="])))
    yield from (tf.strings.to_hash_bucket(lines, 1000), tf.strings.to_hash_bucket_fast(lines, 999),
                tf.strings.to_hash_bucket_fast(lines[0] + "x" * 200, 1 << 62),
                tf.strings.to_hash_bucket_strong(lines, 1000, [7, 1 << 40]))
    yield from (tf.io.decode_raw(fed(x, ["abcd", "efgh"]), "int16", little_endian=False),
                tf2.io.decode_raw(lines, "int32", fixed_length=8))
    rows = fed(x, ['1.5,"a,""b""",3', ",NA,"])
    yield from tf.io.decode_csv(rows, [[0.25], ["?"], [7]], na_value="NA")
    yield from tf.io.decode_csv(rows, [[9]], select_cols=[2])
    # The ops of numbers that only move or compare them.
    yield from (tf.transpose(grid), tf.tile(grid, [1, 2]),
                tf.where(x[:, 0] > 0, lines, lines[::-1]),
                tf.concat([lines, ["end"]], 0), tf.pad(grid, [[1, 0], [0, 1]], constant_values="."),
                tf.equal(grid, ""), tf.not_equal(lines, lines[0]), tf.zeros_like(grid),
                tf.fill(tf.shape(x), "filler"), tf.gather_nd(grid, [[1, 0]]), tf.shape(grid),
                tf.tensor_scatter_nd_update(lines, [[1]], ["new"]), tf.stack([lines, lines], 1),
                tf.boolean_mask(lines, x[:, 1] > 0), tf.constant("same", shape=[300]))
    yield from tf.unique(tf.tile(lines, [2]))
    yield tf.cond(x[0, 0] > 0, lambda: lines[0], lambda: tf.constant("no"))
    yield tf.while_loop(lambda s: tf.strings.length(s) < 9, lambda s: s + "ab", [lines[1]])
    yield tf.map_fn(lambda s: tf.strings.length(s) * 2, lines, "int32")
    yield tf.map_fn(tf.strings.upper, lines)


def tokens(x):
    lines = fed(x, LINES)
    for sep, most in (("", -1), ("", 3), ("", 4), (",", -1), (",", 1), (", ", 0)):
        yield from raw.StringSplitV2(input=lines, sep=sep, maxsplit=most)
    for delimiter, skips in ((", ", True), (",", False), ("", True)):
        yield from raw.StringSplit(input=lines, delimiter=delimiter, skip_empty=skips)
    words = tf2.strings.split(lines)
    yield from parts(tf.strings.ngrams(words, [1, 3], preserve_short_sequences=True),
                     tf.strings.ngrams(words, 3, "_", ("<", ">")),
                     tf.strings.ngrams(words, 5, "_", "#", 1, preserve_short_sequences=True))
    broken = fed(x, [b"a\xe2\x82z\xff\x01", "é€𝄞".encode()])
    for errors in ("replace", "ignore"):
        yield from parts(tf.strings.unicode_decode_with_offsets(broken, "UTF-8", errors))
    yield tf.strings.unicode_transcode(broken, "UTF-8", "UTF-8", "replace", 63, True)
    yield from parts(tf.strings.unicode_split(lines, "UTF-8"))
    yield tf.strings.unicode_encode(fed(x, [[104, 0x1D11E, 0xD800, 0x110000]]), "UTF-8")
    yield from (words.to_tensor(), words.to_tensor("?", shape=[5, 2]))
    letters = tf.strings.bytes_split(words)
    yield from parts(letters.to_tensor(), letters.to_sparse(), tf.gather(letters, [[3, 0], [1, 3]]))
    rows = tf.RaggedTensor.from_value_rowids(x, fed(x, [0, 0, 2, 2], "int64"), 4)
    yield from parts(rows.to_tensor([7, 8, 9.0]), rows.to_sparse())
    yield from parts(tf.ragged.range(fed(x, [0, 5, 9]), 7, [2, 1, -1]))
    lengths = tf.strings.length(words)
    yield tf2.math.bincount(lengths, axis=-1, minlength=4, maxlength=7)
    yield tf2.sparse.to_dense(words.to_sparse())
    sparse = lengths.to_sparse()
    yield raw.SparseBincount(indices=sparse.indices, values=sparse.values, size=8,
                             dense_shape=sparse.dense_shape,
                             weights=tf.cast(sparse.values, "float"))
    yield from parts(tf.sparse.transpose(words.to_sparse()), tf.sparse.concat(1, [sparse, sparse]),
                     tf.sparse.slice(sparse, [0, 1], [3, 9]),
                     tf.sparse.fill_empty_rows(words.to_sparse(), "none"))
    columns = [words.to_sparse(), tf.cast(sparse, "int64"), lines[:, None], tf.cast(x, "int64")]
    yield from parts(tf.sparse.cross(columns), tf.sparse.cross(columns[2:], separator="&"),
                     tf.sparse.cross_hashed(columns), tf.sparse.cross_hashed(columns[:2], 50, 3))


def feature(values):
    if not values:
        return tf.train.Feature()
    kind = {float: "float_list", int: "int64_list", bytes: "bytes_list"}[type(values[0])]
    return tf.train.Feature(**{kind: dict(value=values)})


def record_of(lists=None, **features):
    context = dict(feature={key: feature(values) for key, values in features.items()})
    steps = {key: tf.train.FeatureList(feature=[feature(step) for step in each])
             for key, each in (lists or {}).items()}
    record = tf.train.SequenceExample(context=context, feature_lists=dict(feature_list=steps))
    return record.SerializeToString(deterministic=True)


def examples(x):
    records = fed(x, [
        record_of(dict(path=[[1.0, 2.0], [3.0, 4.0]], notes=[[b"a"], [b"b", b"c"]]),
                  size=[1.5, 0.0], tags=[b"x", b"y"], ids=[1, -2, 3, 4], name=[b"first"]),
        record_of(dict(notes=[[b"d"]]), ids=[5, 6], name=[b"second"], tags=[], other=[1])])
    context = dict(size=tf.io.FixedLenFeature([2], "float32", [7.0, 8.0]),
                   name=tf.io.FixedLenFeature([], "string"), tags=tf.io.VarLenFeature("string"))
    plain = dict(context, ids=tf.io.FixedLenSequenceFeature([2], "int64", True, -1))
    ragged = dict(ids=tf.io.RaggedFeature("int64"), tags=tf.io.RaggedFeature("string"))
    lists = dict(path=tf.io.FixedLenSequenceFeature([2], "float32", allow_missing=True),
                 notes=tf.io.VarLenFeature("string"))
    for given in (records, records[0]):
        yield from parts(tf2.io.parse_example(given, plain), tf2.io.parse_example(given, ragged))
    yield from parts(tf.io.parse_sequence_example(records, context, lists),
                     tf.io.parse_single_sequence_example(records[0], context, lists),
                     tf.io.parse_sequence_example(records, ragged,
                                                  dict(notes=tf.io.RaggedFeature("string"))))
    old = dict(sparse_keys=["tags"], dense_keys=["size"], dense_defaults=[[7.0, 8.0]],
               sparse_types=["string"], dense_shapes=[[2]])
    yield from parts(raw.ParseExample(serialized=records, names=tf.constant([], "string"), **old),
                     raw.ParseSingleExample(serialized=records[0], num_sparse=1, **old))
    yield from parts(raw.ParseSingleSequenceExample(
        serialized=records[0], feature_list_dense_missing_assumed_empty=["absent"], debug_name="",
        context_sparse_keys=[], context_dense_keys=["size"], context_dense_defaults=[[7.0, 8.0]],
        context_dense_shapes=[[2]], feature_list_sparse_keys=["notes"],
        feature_list_sparse_types=["string"], feature_list_dense_keys=["path", "absent"],
        feature_list_dense_types=["float32", "int64"], feature_list_dense_shapes=[[2], []]))
    # A function names an op's outputs, where a graph numbers them.
    yield from parts(tf2.function(tf2.io.parse_example, autograph=False)(records, plain))


def tables(x):
    words = fed(x, [["pear", "fig"], ["", "plum"]])
    numbers = tf.cast(x * 4, "int64")
    pathlib.Path("words.txt").write_text("fig\t0.5\r\nplum\t-3\npear\t8")
    pairs = tf2.lookup.KeyValueTensorInitializer
    text = tf2.lookup.TextFileInitializer
    by_word = tf2.lookup.StaticHashTable(pairs(["plum", "", "plum"], [1.5, 2.5, 1.5]), -1.0)
    by_number = pairs(tf.constant([8, -4, 2, 1 << 40, 5], "int64"), tf.range(5, dtype="int64"))
    yield from (by_word.lookup(words), by_word.size(), tf2.function(by_word.lookup)(words))
    yield tf2.lookup.StaticHashTable(by_number, -9).lookup(numbers)
    yield tf2.lookup.StaticVocabularyTable(by_number, 3).lookup(numbers)
    named = tf2.lookup.StaticHashTable(pairs(tf.constant([6], "int64"), ["six"]), "?")
    yield from (named.lookup(numbers), *named.export())
    yield tf2.lookup.StaticHashTable(text("words.txt", "string", 0, "float32", 1), 0).lookup(words)
    lines = text("words.txt", "int64", -1, "string", -2, vocab_size=2, value_index_offset=1)
    yield tf2.lookup.StaticHashTable(lines, "").lookup(numbers)
    yield tf.while_loop(lambda i, total: i < 2,
                        lambda i, total: (i + 1, total + by_word.lookup(words[i])),
                        [0, tf.zeros([2])])[1]
    # The ops that TensorFlow 1.0 wrote.
    table = raw.HashTable(key_dtype="string", value_dtype="int64")
    from_file = raw.HashTable(key_dtype="string", value_dtype="int64")
    newer = raw.HashTableV2(key_dtype="string", value_dtype="int64")
    mutable = raw.MutableHashTable(key_dtype="string", value_dtype="int64")
    entries = dict(keys=["fig"], values=tf.constant([4], "int64"))
    for initializer in (
            raw.InitializeTable(table_handle=table, **entries),
            raw.InitializeTableV2(table_handle=newer, **entries),
            raw.LookupTableImport(table_handle=mutable, **entries),
            raw.InitializeTableFromTextFile(table_handle=from_file, filename="words.txt",
                                            key_index=0, value_index=-1)):
        tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, initializer)
    missing = dict(keys=words, default_value=tf.constant(-1, "int64"))
    yield from (raw.LookupTableFind(table_handle=each, **missing)
                for each in (table, from_file, mutable))
    yield raw.LookupTableFindV2(table_handle=newer, **missing)
    yield raw.LookupTableSize(table_handle=from_file)
    yield from raw.LookupTableExport(table_handle=table, Tkeys="string", Tvalues="int64")


def image_file(kind, mode, **options):
    pixels = np.random.default_rng(1).integers(0, 256, (2, 9, 11, 4), "uint8")
    first, second = (Image.fromarray(frame).convert("RGBA" if "A" in mode else "RGB").convert(mode)
                     for frame in pixels)
    file = io.BytesIO()
    first.save(file, kind, append_images=[second], **options)
    return file.getvalue()


def images(x):
    jpeg = fed(x, image_file("JPEG", "RGB"))
    yield from (tf.io.decode_jpeg(jpeg), tf.io.decode_jpeg(jpeg, 1, ratio=2),
                tf.io.decode_jpeg(jpeg, fancy_upscaling=False, dct_method="INTEGER_ACCURATE"),
                tf.io.decode_and_crop_jpeg(jpeg, [0, 0, 5, 11]), tf.io.extract_jpeg_shape(jpeg),
                tf.io.decode_jpeg(fed(x, image_file("JPEG", "L", progressive=True)), 3),
                tf.io.decode_jpeg(fed(x, image_file("JPEG", "CMYK"))))
    for mode in ("RGBA", "LA", "P", "1"):
        png = fed(x, image_file("PNG", mode))
        yield from (tf.io.decode_png(png, channels) for channels in (0, 1, 3))
    deep = tf.io.encode_png(np.arange(0, 60000, 2500, "uint16").reshape(2, 4, 3))
    deep = fed(x, tf.get_default_session().run(deep))
    yield from (tf.io.decode_png(deep, 4, "uint16"), tf.io.decode_png(deep),
                tf.io.decode_image(deep, dtype="float32"), tf.io.decode_image(jpeg, dtype="uint16"))
    gif = fed(x, image_file("GIF", "P", save_all=True))
    yield from (tf.io.decode_gif(gif), tf.io.decode_image(gif, expand_animations=False))
    yield tf.io.decode_bmp(fed(x, image_file("BMP", "RGB")))
    yield tf.io.decode_image(fed(x, image_file("BMP", "L")), 3)
    yield tf.map_fn(lambda file: tf2.image.resize(tf.io.decode_jpeg(file, 3), [4, 5]),
                    tf.stack([jpeg, png]), "float32")


def save_classifier():
    """A SavedModel with a vocabulary among its assets, and a table in its checkpoint."""
    pathlib.Path("vocabulary.txt").write_text("good\nbad\nfilm\n")
    module = tf2.Module()
    module.ids = tf2.lookup.StaticVocabularyTable(
        tf2.lookup.TextFileInitializer("vocabulary.txt", "string", -2, "int64", -1), 1)
    module.weights = tf2.Variable([[1.0], [-1.0], [0.25], [0.0]])
    module.bonus = tf2.lookup.experimental.MutableHashTable("string", "float32", 0.0)
    module.bonus.insert(["superb"], [8.0])

    @tf2.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(text):
        words = tf2.strings.split(tf.strings.lower(text)).to_tensor()
        scores = tf.gather(module.weights, module.ids.lookup(words))[..., 0]
        score = tf.reduce_sum(scores + module.bonus.lookup(words), 1, name="score")
        return dict(score=score, label=tf.gather(["no", "yes"], tf.cast(score > 0, "int32")))

    tf2.saved_model.save(module, "classifier", serve)
    pathlib.Path("vocabulary.txt").unlink()
    pathlib.Path("classifier/fingerprint.pb").unlink()
