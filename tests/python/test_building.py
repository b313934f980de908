"""Ops, control flow and layers, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sluice

A = np.linspace(0.1, 0.9, 24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def evaluate(graph):
    return sluice.Session(graph, engine="reference", warnings={"growing-graph": "allow"}).run


@pytest.fixture
def a(graph):
    return graph.constant(A)


@pytest.mark.parametrize("formula", [
    lambda a: 1 - a * 2 + 3 / a, lambda a: -a ** 2 + 2 ** a, lambda a: abs(a - 0.5),
    lambda a: (a - 0.5) // 0.3, lambda a: (a - 0.5) % 0.3, lambda a: A * a - A,
    lambda a: a @ A[0].T, lambda a: A[0].T @ a, lambda a: ~(a > 0.3) | (0.6 <= a) & (a < 0.8),
    lambda a: a[1], lambda a: a[-1, 1:], lambda a: a[:, None, ::-2], lambda a: a[..., 0],
    lambda a: a[0, ..., -1, None, 1:3], lambda a: a[np.int64(1)], lambda a: a[()],
])
def test_operators_are_numpys(a, evaluate, formula):
    result = evaluate(formula(a))
    assert (result.dtype, result.shape) == (formula(A).dtype, formula(A).shape)
    assert_allclose(result, formula(A), rtol=1e-5)


def test_functions_of_the_same_name_are_numpys(a, evaluate):
    for name in ("abs sign square floor ceil round reciprocal sqrt exp expm1 log log1p sin cos tan "
                 "sinh cosh tanh sum prod max min mean zeros_like ones_like").split():
        result = evaluate(getattr(sluice, name)(a))
        assert_allclose(result, getattr(np, name)(A), 1e-5, err_msg=name)
    for name in "asin acos atan asinh atanh".split():
        assert_allclose(evaluate(getattr(sluice, name)(a)), getattr(np, "arc" + name[1:])(A), 1e-5)
    for name in "add maximum minimum equal not_equal less less_equal greater greater_equal".split():
        assert_allclose(evaluate(getattr(sluice, name)(a, A[1])), getattr(np, name)(A, A[1]), 1e-6)


@pytest.mark.parametrize("build, expected", [
    (lambda a: sluice.mean(a, (0, -1), keepdims=True), A.mean((0, -1), keepdims=True)),
    (lambda a: sluice.argmax(a, 1), A.argmax(1)),
    (lambda a: sluice.cumsum(a, 0, reverse=True), A[::-1].cumsum(0)[::-1]),
    (lambda a: sluice.top_k(a, 2)[0], A[..., :1:-1]),
    (lambda a: sluice.einsum("abc,abd->cd", [a, A]), np.einsum("abc,abd->cd", A, A)),
    (lambda a: sluice.transpose(sluice.reshape(a, [-1, 4]), [1, 0]), A.reshape(-1, 4).T),
    (lambda a: sluice.concat(sluice.split(a, 2, 2)[::-1], 2), np.roll(A, 2, 2)),
    (lambda a: sluice.gather(a, [2, 0], axis=1), A[:, [2, 0]]),
    (lambda a: sluice.scatter(a, [0], A[1:], "add"), np.stack([A[0] + A[1], A[1]])),
    (lambda a: sluice.mirror_pad(a, [0, 1, 0], [0, 0, 2], "reflect"),
     np.pad(A, [(0, 0), (1, 0), (0, 2)], "reflect")),
    (lambda a: sluice.where(a > 0.5, a, 0), np.where(A > 0.5, A, 0)),
    (lambda a: sluice.cast(a * 10, np.int8), (A * 10).astype(np.int8)),
    (lambda a: sluice.max_pool(a, [2], strides=2, padding="same"), A[:, 1:]),
    (lambda a: sluice.convolution(a, np.ones((2, 4, 1), "f"), dilations=2),
     A[:, ::2].sum((1, 2), keepdims=True)),
    (lambda a: sluice.conv1d(a, 1, 1, strides=2, kernel=2, bias=1),
     A[:, ::2, :, None].sum(2) * 2 + 1),
    (lambda a: sluice.dense(a, 4, kernel=lambda graph, dtype, shape: np.eye(*shape, dtype="f"),
                            bias=A[0, 0], activation=sluice.square), (A + A[0, 0]) ** 2),
    (lambda a: sluice.attention(a * 0, a, a, causal=True), A.cumsum(1) / [[1], [2], [3]]),
    (lambda a: sluice.map(a, lambda row: row - row[0]), A - A[:, :1]),
    (lambda a: sluice.gradient(sluice.custom_gradient(a * a, [a], lambda g: [g * 5]), a),
     A * 0 + 5),
])
def test_options_reach_their_ops(a, evaluate, build, expected):
    result = evaluate(build(a))
    assert result.shape == expected.shape
    assert_allclose(result, expected, rtol=1e-5)


def test_types_and_shapes(graph):
    x = graph.placeholder("x", "float32", ["batch", None, 3])
    assert (x.name, x.dtype, x.shape) == ("x", sluice.f32, ("batch", None, 3))
    assert repr(x) == "<Value x: f32[batch, ?, 3]>"
    assert graph.placeholder("any", bool, None).shape is None
    assert {graph.find("x"): 1}[x] == 1 and x != x + 1
    constants = [graph.constant(each) for each in (1, 1.0, [2 ** 40], True, np.float64(1), ["a"])]
    assert [each.dtype.name for each in constants] == "i32 f32 i64 bool_ f64 string".split()
    assert graph.variable("w", sluice.he_normal(), [3, 4], sluice.f64).dtype == sluice.f64
    assert graph.variable("b", 0, [3]).dtype == sluice.f32


def test_a_constant_is_not_rounded_on_its_way(graph, evaluate):
    assert evaluate(graph.constant(0.1, sluice.f64)) == 0.1
    assert evaluate(graph.placeholder("rate", sluice.f64, [], 0.1)) == 0.1
    assert evaluate(graph.constant([0.0], sluice.f64) + 0.1) == 0.1


def test_branches(graph, session, x):
    which = graph.placeholder("which", sluice.i32, [])
    pair = sluice.cond(which < 5, lambda: (x + 1, 1), lambda: (x - 1, 2))
    chosen = sluice.switch(which, [lambda: x, lambda: x * 2])
    assert isinstance(pair, tuple)
    assert session.run([*pair, chosen], {x: [3], which: 1}) == [4, 1, 6]


def test_a_branch_of_effects(graph, session):
    count, flag = graph.variable("count", 0), graph.placeholder("flag", sluice.bool_, [])
    step = sluice.cond(flag, lambda: sluice.group([sluice.assign_add(count, 1)]), lambda: None)
    for each in (True, False, True):
        assert session.run(step, {flag: each}) is None
    assert session.get(count) == 2


def test_loops(session, x):
    count, halved = sluice.while_loop(
        (0, x), lambda n, rest: sluice.max(rest) > 1, lambda n, rest: (n + 1, rest / 2))
    total, running = sluice.scan(0.0, x, lambda state, element: (state + element, state))
    results = session.run([count, sluice.gradient(halved, x), total, running], {x: [8, 2]})
    assert [each.tolist() for each in results] == [3, [0.125, 0.125], 10, [0, 8]]


def test_scopes_and_order(graph, evaluate):
    with graph.scope("outer"), graph.scope("inner"):
        weight = graph.variable("w", 1.0)
    with sluice.control_dependencies([sluice.assign(weight, 5)]):
        later = weight + 0
    assert graph.variables("outer") == [weight] and weight.name == "outer/inner/w"
    assert evaluate([later, weight * 1]) == [5, 1]


def test_shared_weights(graph, a, evaluate):
    encode = sluice.Shared(graph, "encoder", lambda x, units: sluice.dense(x, units))
    assert_array_equal(*evaluate([encode(a, 2), encode(a, units=2)]))
    assert [each.shape for each in encode.trainable_variables()] == [(4, 2), (2,)]


def test_layers_and_metrics(graph, a, evaluate):
    recurrence = sluice.lstm(a, 5, bidirectional=True)
    assert (recurrence.sequence.shape, len(recurrence.state)) == ((2, 3, 10), 4)
    assert sluice.multi_head_attention(a, a, 2, 8).shape == A.shape
    dropped = sluice.dropout(a, 0.5, seed=1)
    assert_array_equal(evaluate(dropped, {"training": False}), A)
    assert set(np.unique(evaluate(dropped, {"training": True}) / A)) == {0, 2}
    drawn = evaluate(graph.random_uniform([100], 2, 3))
    assert 2 <= drawn.min() < drawn.max() <= 3
    mean = sluice.streaming_mean(a)
    evaluate(mean.update)
    assert_allclose(evaluate(mean.value), A.mean(), rtol=1e-6)


@pytest.mark.parametrize("optimizer, step", [
    (sluice.SGD(0.1), 0.2), (sluice.Momentum(0.1, momentum=0.5, nesterov=True), 0.3),
    (sluice.Adagrad(0.1, initial_accumulator=12), 0.05), (sluice.RMSProp(0.1, rho=0.75), 0.2),
    (sluice.Adam(0.1), 0.1), (sluice.AdamW(0.1, 0.5), 0.15),
    (sluice.SGD(sluice.piecewise_constant([5], [0.25, 1])), 0.5),
    (sluice.SGD(lambda step: sluice.cast(step, "f32") + 0.125), 0.25),
])
def test_a_first_step(graph, evaluate, optimizer, step):
    weight = graph.variable("w", 1.0)
    evaluate(optimizer.minimize(weight * weight))
    assert_allclose(evaluate([weight, sluice.global_step(graph)]), [1 - step, 1], rtol=1e-4)
