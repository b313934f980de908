"""Rewrites models/: small models that TensorFlow saves, and the answers that it gives for them.

The files come from TensorFlow 2.19, and the tests need no TensorFlow. Each NAME.pb is fed `X`, runs
`init` once and its fetches twice; NAME.npz holds the second run's.
"""

import os
import pathlib
import shutil

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf

import text_models

raw = tf.raw_ops
X = np.array([[0.5, -1, 2], [1.5, 0.25, -0.75], [-2, 1, 0.5], [1, 1.25, -0.5]], "float32")


def after(effect, variables):
    with tf.control_dependencies([effect]):
        return tf.stack([variable.read_value() for variable in variables]) * 1


def assignments(x):
    for resource in (False, True):
        v = tf.Variable(X * 3, use_resource=resource)
        first = tf.cond(tf.is_variable_initialized(v), v.read_value, lambda: v.initial_value)
        copy = tf.Variable(first + 1, use_resource=resource)
        effect = tf.assign(v, copy * x)
        for update in (tf.assign_add, tf.assign_sub):
            with tf.control_dependencies([effect]):
                effect = update(v, x * x if update is tf.assign_add else x)
        for name in ("Update", "Add", "Sub", "Mul", "Max", "Min"):
            with tf.control_dependencies([effect]):
                rows = dict(indices=[len(name) % 4, 1], updates=x[2:] * (ord(name[1]) - 99))
                effect = (getattr(raw, "ResourceScatter" + name)(resource=v.handle, **rows)
                          if resource else getattr(raw, "Scatter" + name)(ref=v, **rows))
        yield after(effect, [v])
    yield tf.gather(copy, [3, 0])
    yield raw.VariableShape(input=copy.handle)


def partial_assignments(x):
    for resource in (False, True):
        v = tf.Variable(X * 3, use_resource=resource)
        effect = v[1:3, ::-2].assign(x[:2, :2])
        for name in ("Update", "Add", "Sub", "Max", "Min"):
            with tf.control_dependencies([effect]):
                effect = getattr(raw, ("Resource" if resource else "") + "ScatterNd" + name)(
                    ref=v.handle if resource else v, updates=x[0, :2] * (ord(name[1]) - 99),
                    indices=[[ord(name[1]) % 4, 0], [len(name) % 4, ord(name[2]) % 2 + 1]])
        yield after(effect, [v])
    with tf.control_dependencies([effect]):
        yield v.gather_nd([[3, 1], [0, 2]]) * 1


def optimizers(x):
    steps = dict(
        GradientDescent=("", dict(alpha=0.1)),
        Momentum=("accum", dict(lr=0.1, momentum=0.9, use_nesterov=True)),
        KerasMomentum=("accum", dict(lr=0.1, momentum=0.9, use_nesterov=True)),
        Adagrad=("accum", dict(lr=0.1)),
        AdagradV2=("accum", dict(lr=0.1, epsilon=0.2)),
        Adadelta=("accum accum_update", dict(lr=0.1, rho=0.8, epsilon=0.2)),
        Adam=("m v", dict(beta1_power=0.6, beta2_power=0.7, lr=0.1, beta1=0.8, beta2=0.9,
                          epsilon=0.2, use_nesterov=True)),
        AdaMax=("m v", dict(beta1_power=0.6, lr=0.1, beta1=0.8, beta2=0.9, epsilon=0.2)),
        RMSProp=("ms mom", dict(lr=0.1, rho=0.8, momentum=0.5, epsilon=0.2)),
        CenteredRMSProp=("mg ms mom", dict(lr=0.1, rho=0.8, momentum=0.5, epsilon=0.2)),
        AdamWithAmsgrad=("m v vhat", dict(beta1_power=0.6, beta2_power=0.7, lr=0.1, beta1=0.8,
                                          beta2=0.9, epsilon=0.2)),
        Ftrl=("accum linear", dict(lr=0.1, l1=2.5, l2=0.2, lr_power=-0.5)),
        FtrlV2=("accum linear", dict(lr=0.5, l1=0.5, l2=0.2, l2_shrinkage=0.1, lr_power=-0.25,
                                     multiply_linear_by_lr=True)),
        ProximalGradientDescent=("", dict(alpha=0.1, l1=2.5, l2=0.2)),
        ProximalAdagrad=("accum", dict(lr=0.1, l1=2.5, l2=0.2)),
        AdagradDA=("gradient_accumulator gradient_squared_accumulator",
                   dict(lr=0.1, l1=1.0, l2=0.2, global_step=2)),
        AddSign=("m", dict(lr=0.1, alpha=0.5, sign_decay=0.8, beta=0.9)),
        PowerSign=("m", dict(lr=0.1, logbase=0.5, sign_decay=0.8, beta=0.9)))
    for name, (slots, settings) in steps.items():
        for prefix in ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply"):
            if not hasattr(raw, prefix + name):
                continue
            resource = prefix.startswith("Resource")
            state = {key: tf.Variable(np.abs(X[0]) + i * i, use_resource=resource)
                     for i, key in enumerate(["var", *slots.split()])}
            inputs = {key: v.handle if resource else v for key, v in state.items()}
            if "Sparse" in prefix:
                inputs.update(grad=x[1], indices=[2, 0, 2])
            else:
                inputs["delta" if name.endswith("GradientDescent") else "grad"] = x[1]
            yield after(getattr(raw, prefix + name)(**inputs, **settings), state.values())


def conditionals(x):
    yes, no = tf.reduce_sum(x) > 0, x[0, 0] > 1
    shared = tf.cond(yes, lambda: (lambda h: (h * 2, h + 1))(tf.tanh(x)), lambda: (x, -x))
    nested = tf.cond(no, lambda: x * x,
                     lambda: tf.cond(yes, lambda: tf.exp(x) * x[0], lambda: tf.sin(x)))
    yield from (*shared, nested, *tf.gradients(shared[0] * nested, x))
    yield tf.cond(no, lambda: tf.gather(x, tf.size(x) + tf.argmax(x[0], 0, output_type="int32")),
                  lambda: x[1])
    for index in (1, 7):
        yield tf.switch_case(tf.argmax(x[1], 0, output_type="int32") + index,
                             [lambda: x, lambda: x * 2, lambda: x * 3])
    count = tf.Variable(0.0, use_resource=tf.control_flow_v2_enabled())
    yield tf.cond(yes, lambda: tf.assign_add(count, 1) * 1, lambda: tf.assign_sub(count, 5) * 1)
    steps = tf.Variable(0.0, use_resource=True)
    yield tf.switch_case(tf.cast(yes, "int32"),
                         [lambda: x[0, 0], lambda: tf.assign_add(steps, 2) * 1])


def loops(x):
    def inner(i, h):
        _, h = tf.while_loop(lambda j, _: j < i, lambda j, g: (j + 1, g * 0.5 + x), (0, h))
        return i + 1, h

    yield tf.while_loop(lambda i, _: i < 3, inner, (0, x))[1]
    yield tf.while_loop(lambda h: tf.reduce_max(h) < 50, lambda h: h * 3, [x])
    yield tf.while_loop(lambda h: tf.reduce_max(h) < 0, lambda h: h * 3, [x])
    total = tf.Variable(X[0], use_resource=tf.control_flow_v2_enabled())

    def add_row(i):
        with tf.control_dependencies([tf.assign_add(total, x[i])]):
            return i + 1

    yield after(tf.nest.flatten(tf.while_loop(lambda i: i < 4, add_row, [0]))[0], [total])
    states = tf.scan(lambda h, row: tf.tanh(h * row + x[0]), x, tf.ones_like(x[0]))
    yield from (states, *tf.gradients(states * states, x))

    def pick(i, h):
        return i + 1, h * x[:, i - 3] + tf.slice(x, [0, i], [4, 1])[:, 0]

    yield tf.while_loop(lambda i, _: i < 3, pick, (0, x[:, 0]))[1]
    walk = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, h * x[i]), (0, x[3]))[1]
    yield tf.gradients(walk, x)
    gain = tf.Variable(X[1], use_resource=True)
    _, scaled = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, h * gain), (0, x))
    yield tf.gradients(scaled, x)
    yield tf.map_fn(lambda row: tf.map_fn(tf.square, row), x)


def arrays(x):
    def append(i, array):
        return i + 1, tf.cond(i > 0, lambda: array, lambda: array).write(i, x[:2] * tf.to_float(i))

    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    grown = tf.while_loop(lambda i, _: i < tf.shape(x)[0], append, (0, empty))[1]
    yield from (grown.concat(), grown.size())
    order = tf.argsort(x[:, 0])
    yield tf.TensorArray(tf.float32, 4).scatter(order, x).gather([3, 1])
    halves = tf.TensorArray(tf.float32, 2, clear_after_read=False)
    halves = tf.cond(x[0, 0] > 0, lambda: halves.write(0, x[0]), lambda: halves.write(0, x[1]))
    whole = halves.write(1, x[2]).stack()
    with tf.control_dependencies([whole]), tf.control_dependencies([halves.close()]):
        whole = tf.identity(whole)
    yield whole


def nested_gradients(x):
    def outer(i, h):
        _, h = tf.while_loop(lambda j, _: j <= i, lambda j, g: (j + 1, tf.tanh(g * x[j])), (0, h))
        return i + 1, tf.cond(i > 0, lambda: h * h, lambda: tf.sin(h)) + x[i]

    _, h = tf.while_loop(lambda i, _: i < 3, outer, (0, x[3]))
    yield from (h, tf.gradients(h, x))
    squares = tf.map_fn(lambda row: tf.scan(lambda a, b: a * b + 1, row), x)
    yield tf.gradients(squares * x, x)


def ragged(x):
    def keep_positive(i, array):
        return i + 1, array.write(i, tf.boolean_mask(x[i], x[i] > 0))

    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False,
                           clear_after_read=False, element_shape=[None])
    _, kept = tf.while_loop(lambda i, _: i < 4, keep_positive, (0, empty))
    yield from (kept.concat(), kept.read(tf.argmax(x[0], 0, output_type="int32")), kept.size())
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 3])
    yield pieces.read(1)
    _, grown = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, tf.concat([h, h * h], 0)),
                             (0, x), (tf.TensorShape([]), tf.TensorShape([None, 3])))
    yield tf.gradients(grown * grown, x)


def signals(x):
    z = tf.complex(x, x[::-1])
    _, power = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, h * z / 2), (0, z))
    yield tf.math.imag(tf.cond(x[0, 0] > 0, lambda: power + (1 - 2j), lambda: -z))
    yield tf.math.real(tf.scan(lambda a, b: a * b / 2, z))
    frames = tf.signal.stft(tf.reshape(x / 4, [-1]), 4, 2)
    yield from (tf.abs(frames), tf.signal.inverse_stft(frames, 4, 2))
    yield tf.gradients(tf.math.real(frames) * tf.math.imag(frames), x)
    yield tf.signal.mfccs_from_log_mel_spectrograms(x / 4)


def lists(x):
    kind = dict(element_dtype=tf.float32, element_shape=[3])
    for items in (raw.TensorListScatter(tensor=x, indices=[2, 0, 3, 1], element_shape=[3]),
                  raw.TensorListScatterV2(tensor=x[:1], indices=[1], element_shape=[3],
                                          num_elements=3),
                  raw.TensorListPushBack(
                      input_handle=raw.EmptyTensorList(max_num_elements=-1, **kind), tensor=x[2])):
        yield raw.TensorListStack(input_handle=items, **kind)
    yield raw.TensorListPopBack(input_handle=items, **kind)[1]
    yield raw.TensorListStack(input_handle=raw.TensorListResize(input_handle=items, size=2), **kind)
    yield raw.TensorListConcat(input_handle=items, **kind)[0]
    yield raw.ToBool(input=x[0, 0])


def functions(x):
    weight = tf.Variable(X[0], use_resource=True)

    @tf2.function(autograph=False)
    def largest(h):
        return tf.nn.top_k(h, 2)

    @tf2.function(autograph=False)
    def layer(h):
        weight.assign(weight * 2)
        return largest(h * weight)

    @tf2.function(autograph=False)
    def later_outputs_first(h):
        distinct, places, counts = tf.unique_with_counts(tf.cast(h[:, 2] > 0, "int32") + 5)
        return tf.concat([-counts, -places, -distinct], 0)

    yield later_outputs_first(x)
    values, indices = layer(x)
    with tf.control_dependencies([values]):
        yield from (values, indices, layer(-x)[0])


def run_by_init(effects):
    with tf.control_dependencies(effects):
        tf.Variable(tf.identity(0))


def datasets(x):
    Dataset = tf2.data.Dataset
    scale = tf.Variable(3.0, use_resource=True)
    offset = tf.reduce_sum(X, 0)
    rows = Dataset.from_tensor_slices({"row": X, "number": np.arange(4)})
    numbers = Dataset.range(20, 2, -3)
    named = dict(output_types=[tf.int64], output_shapes=[[]])

    def wrapped(op, spec=numbers.element_spec, **inputs):
        inputs = {**named, **inputs}
        return tf2.data.experimental.from_variant(
            op(input_dataset=tf2.data.experimental.to_variant(numbers), **inputs), spec)

    negate = tf2.function(lambda n: -n).get_concrete_function(numbers.element_spec)
    options = tf2.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    shuffled = Dataset.range(50).shuffle(50)
    cached = shuffled.cache().batch(50).repeat(2).batch(2)
    seeded = Dataset.zip((Dataset.range(9).shuffle(9, seed=5), Dataset.range(9).shuffle(9, seed=5)))
    seeds = dict(buffer_size=1, seed=1, seed2=2, seed_generator=raw.DummySeedGenerator())
    pipelines = [
        rows.map(lambda e: e["row"] * scale + offset).repeat().batch(3).prefetch(-1),
        rows.filter(lambda e: e["number"] > 0).map(lambda e: e["row"], 2).batch(2, False, 2),
        Dataset.from_tensors(np.int64(7)).concatenate(numbers).skip(1).take(4).shard(2, 1),
        numbers.enumerate().map(lambda i, n: tf.cond(i > 0, lambda: n * 2, lambda: n)),
        wrapped(raw.ParallelMapDataset, other_arguments=[], f=negate, num_parallel_calls=2),
        shuffled.batch(50, True).map(tf.reduce_sum).repeat(2).with_options(options),
        cached.map(lambda both: tf.reduce_all(tf.equal(both[0], both[1]))).repeat(),
        seeded.map(tf.equal).batch(4),
        wrapped(raw.BatchDataset, tf.TensorSpec([None], tf.int64), batch_size=4,
                output_shapes=[[None]]).with_options(options),  # TensorFlow cannot rewrite it.
        wrapped(raw.ShuffleDatasetV3, **seeds),
        wrapped(raw.CacheDatasetV2, filename="", cache=raw.DummyMemoryCache()),
        wrapped(raw.FinalizeDataset),
        wrapped(raw.ModelDataset),
        wrapped(raw.MaxIntraOpParallelismDataset, max_intra_op_parallelism=1),
        wrapped(raw.PrivateThreadPoolDataset, num_threads=1),
        wrapped(raw.OptimizeDataset, optimizations=["noop_elimination"]),
        wrapped(raw.OptimizeDatasetV2, optimizations_enabled=["noop_elimination"],
                optimizations_disabled=["map_fusion"], optimizations_default=["map_fusion"]),
    ]
    iterators = [tf.data.make_initializable_iterator(pipeline) for pipeline in pipelines]
    for iterator in iterators:
        yield iterator.get_next()

    old = raw.Iterator(shared_name="old", container="", **named)
    same = raw.IteratorV2(shared_name="old", container="", **named)
    started = raw.MakeIterator(dataset=tf2.data.experimental.to_variant(numbers), iterator=old)
    yield raw.IteratorGetNextSync(iterator=tf.identity(same), **named)
    run_by_init([iterator.initializer for iterator in iterators] + [started])

    counting = tf.data.make_one_shot_iterator(Dataset.range(100).map(tf.square))
    yield tf.while_loop(lambda total, i: i < tf.shape(x)[0],
                        lambda total, i: (total + counting.get_next(), i + 1),
                        [tf.constant(0, tf.int64), 0], parallel_iterations=1)


def queues(x):
    declared = dict(component_types=[tf.float32])
    filled = []
    for version in ("", "V2"):
        def op(name, **inputs):
            return getattr(raw, name + version)(**inputs)

        def in_order(*steps):
            done = []
            for step in steps:
                with tf.control_dependencies(tf.nest.flatten(done[-1:])):
                    done.append(step())
            return done

        fifo = op("FIFOQueue", shapes=[[3]], **declared)
        mixed = op("RandomShuffleQueue", shapes=[[3]], capacity=9, min_after_dequeue=2, **declared)
        filled += in_order(lambda: op("QueueEnqueueMany", handle=fifo, components=[X]),
                           lambda: op("QueueEnqueueMany", handle=mixed, components=[X[:2] * 0 + 1]),
                           lambda: op("QueueEnqueueMany", handle=mixed, components=[X * 0 + 1]),
                           lambda: op("QueueClose", handle=mixed))
        yield from in_order(lambda: op("QueueEnqueue", handle=fifo, components=[x[0] * 5]),
                            lambda: op("QueueDequeue", handle=fifo, **declared),
                            lambda: op("QueueDequeueMany", handle=fifo, n=2, **declared),
                            lambda: op("QueueSize", handle=fifo))[1:]
        yield op("QueueDequeueUpTo", handle=mixed, n=4, **declared)
        yield op("QueueIsClosed", handle=mixed)
    run_by_init(filled)


def shrunk(x):
    """What is left of random graphs that Sluice once got wrong."""
    # A loop writes a variable, and turns out to need unrolling, as its branches differ in shape.
    v = tf.Variable([1.0, 2.0, 3.0])

    def step(i, total):
        rows = tf.cond(total > 3, lambda: tf.assign_add(v, x[0]) * 1, lambda: x)
        return i + 1, total + tf.reduce_sum(rows)
    yield tf.while_loop(lambda i, _: i < 3, step, [0, x[0, 0]], parallel_iterations=1)[1]

    # Nothing reads the element by which an array grew, or the last ones that filled it.
    array = tf.TensorArray(tf.float32, 1, dynamic_size=True, element_shape=[3])
    yield tf.gradients(array.unstack(x).write(4, x[0] * x[1]).read(1) ** 2, x)[0]

    # The gradient of a split leaves out what was added later.
    array = tf.TensorArray(tf.float32, 2, dynamic_size=True).split(x, [2, 2])
    yield tf.gradients(array.write(2, tf.ones([2, 3])).concat() ** 2, x)[0]

    # The gradient of a loop in a branch asks for the predicate again in each iteration.
    def looped():
        return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.sin(y) * x), [0, x])[1]
    for flag in (x[0, 0] > 0, x[0, 1] > 0):
        yield tf.gradients(tf.cond(flag, looped, lambda: x * x), x)[0]

    # A mask keeps the gradient from a pole.
    yield tf.gradients(tf.where(x > 0, tf.sqrt(tf.maximum(x, 0) * x) + tf.rsqrt(x), x), x)[0]


def record(build, name):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 3], "x")
        results = list(build(x))
        fetches = {f"out{i}": tf.identity(tf.nest.flatten(result)[0], f"out{i}")
                   for i, result in enumerate(results)}
        session.run(tf.global_variables_initializer())
        if tf.get_collection(tf.GraphKeys.TABLE_INITIALIZERS):
            session.run(tf.tables_initializer())
        for _ in range(2):
            answers = session.run(fetches, {x: X})
    for key, fetch in fetches.items():
        if fetch.dtype == tf.string:
            answers[key] = np.array(answers[key], bytes)
    pathlib.Path(name + ".pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.savez(name + ".npz", **answers)


def save_checkpoints():
    """`sum` adds up `table`, which is in three parts on two shards, and `bias`, saved as `b`."""
    config = tf.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        with tf.device("/cpu:0"):
            table = tf.get_variable(
                "table", [200, 2], initializer=tf.zeros_initializer(), use_resource=False,
                partitioner=tf.fixed_size_partitioner(3))
        with tf.device("/cpu:1"):
            bias = tf.Variable([0.0, 0.0], name="bias", trainable=False, use_resource=True)
        tf.add(table, bias, "sum")
        saver = tf.train.Saver({"table": table, "b": bias}, sharded=True, save_relative_paths=True)
        rows = np.array_split(np.arange(400).reshape(200, 2), 3)
        for part, value in zip([*table, bias], [*rows, [0.5, 0.25]]):
            part.load(value, session)
        os.mkdir("checkpoint")
        saver.save(session, "./checkpoint/model")


def save_module():
    module = tf2.Module()
    module.scale = tf2.Variable([2.0, 3.0])
    module.calls = tf2.Variable(7, trainable=False)

    @tf2.function(input_signature=[tf.TensorSpec([None, 2])], autograph=False)
    def serve(rows):
        return dict(rows=rows * module.scale, calls=module.calls.assign_add(1))

    @tf2.function(input_signature=[tf.TensorSpec([], tf.int32)], autograph=False)
    def pick(index):
        return dict(picked=tf.gather(module.scale, index))

    tf2.saved_model.save(module, "saved_model", dict(serving_default=serve, pick=pick))
    os.remove("saved_model/fingerprint.pb")
    os.rmdir("saved_model/assets")


if __name__ == "__main__":
    folder = pathlib.Path(__file__).parent / "models"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(folder)
    save_module()
    text_models.save_classifier()
    tf.disable_eager_execution()
    tf.disable_control_flow_v2()
    save_checkpoints()
    for build in (assignments, partial_assignments, optimizers, datasets, queues):
        record(build, build.__name__)
    for build in (conditionals, loops, arrays, nested_gradients, ragged, shrunk):
        record(build, build.__name__ + "_v1")
    tf.enable_control_flow_v2()
    for build in (conditionals, loops, arrays, nested_gradients, ragged, shrunk, lists, functions,
                  signals):
        record(build, build.__name__ + "_v2")
    for build in (text_models.strings, text_models.tokens, text_models.examples, text_models.tables,
                  text_models.images):
        record(build, build.__name__)
