"""Diagnostics, and mistakes in arguments."""

import inspect
import pickle
import re

import pytest

import sluice


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def test_a_missing_feed_has_its_line_and_callers(graph, session):
    def labels():
        return next_line(), \
            graph.placeholder("labels", sluice.i32, ["batch"])

    called_at = next_line()
    defined_at, value = labels()
    with pytest.raises(sluice.Error) as raised:
        session.run(sluice.sum(value).named("loss"))

    error = pickle.loads(pickle.dumps(raised.value))
    [subject] = error.diagnostics[0].subjects
    assert error.code == "missing-feed"
    assert subject.needed_by == ["loss", "sum_1", "labels"]
    assert (subject.location.file, subject.location.line) == (__file__, defined_at)
    assert subject.callers[0].line == called_at
    assert f'''{defined_at} |             graph.placeholder("labels", sluice.i32, ["batch"])
        |             ^
    called from test_a_missing_feed_has_its_line_and_callers (test_errors.py:''' in str(error)


def test_a_bad_op_is_raised_at_once_and_spoils_nothing(session, x):
    with pytest.raises(sluice.Error) as raised:
        line = next_line()
        sluice.dense(x + sluice.cast(x, sluice.i32), 3)
    assert raised.value.code == "type-mismatch"
    assert raised.value.diagnostics[0].subjects[0].location.line == line
    assert session.run(x + 1, {x: [1]}) == 2


def test_a_failure_in_a_loop_has_its_iteration(session, x):
    _, total = sluice.while_loop([0, sluice.sum(x)], lambda i, _: i < 5,
                                 lambda i, total: [i + 1, total + sluice.gather(x, i)])
    with pytest.raises(sluice.Error) as raised:
        session.run(total, {x: [1, 2]})
    assert raised.value.diagnostics[0].iterations[0].index == 2


def test_warnings_are_pythons(graph, x):
    def grow(session):
        for i in range(100):
            session.run(x + i, {x: [1]})

    with pytest.warns(sluice.DiagnosticWarning, match="growing-graph") as caught:
        grow(sluice.Session(graph, engine="reference"))
    assert caught[0].filename == __file__
    with pytest.raises(sluice.Error, match="growing-graph"):
        grow(sluice.Session(graph, engine="reference", warnings={"growing-graph": "deny"}))


class Mine(Exception):
    pass


@pytest.mark.parametrize("build", [
    lambda x, fail: sluice.cond(x[0] > 0, lambda: x * 2, fail),
    lambda x, fail: sluice.switch(x.graph.constant(0), [fail]),
    lambda x, fail: sluice.while_loop(x, lambda x: x[0] < 1, fail),
    lambda x, fail: sluice.scan(0.0, x, fail),
    lambda x, fail: sluice.map(x, fail),
    lambda x, fail: sluice.custom_gradient(x, [x], fail),
    lambda x, fail: sluice.dense(sluice.reshape(x, [-1, 1]), 2, activation=fail),
    lambda x, fail: sluice.dense(sluice.reshape(x, [-1, 1]), 2, kernel=fail),
    lambda x, fail: sluice.gru(sluice.reshape(x, [1, -1, 1]), 2, activation=fail),
    lambda x, fail: sluice.SGD(fail).minimize(x.graph.variable("w", 1.0) * 2),
    lambda x, fail: sluice.Shared(x.graph, "shared", fail)(x),
    lambda x, fail: sluice.Session(x.graph, print=fail).run(sluice.printed(x), {x: [1]}),
])
def test_a_callables_exception_comes_back_as_itself(graph, session, x, build, tmp_path):
    mine = Mine()

    def fail(*_):
        x - 1
        raise mine

    with pytest.raises(Mine) as raised:
        build(x, fail)
    assert raised.value is mine

    # The half-built part does not get in the way.
    y = sluice.cond(x[0] > 0, lambda: x + 1, lambda: x).named("y")
    assert (y.name, session.run(y, {x: [1]})) == ("y", 2)
    assert graph.to_dot() and graph.to_html()
    sluice.save(graph, tmp_path / "saved.sluice")
    assert sluice.Session(sluice.load(tmp_path / "saved.sluice")).run("y", {"x": [1]}) == 2


@pytest.mark.parametrize("call, kind, words", [
    (lambda x: sluice.dense(x, "3"), TypeError, "dense(): `units` must be an int, not str"),
    (lambda x: sluice.dense(x, 3.0), TypeError, "`units` must be an int, not float"),
    (lambda x: sluice.dense(x, 2 ** 70), OverflowError, "`units` is out of range"),
    (lambda x: sluice.relu(None), TypeError, "relu(): `x` must be a Value, not None"),
    (lambda x: sluice.relu(sluice.Value.__new__(sluice.Value)), TypeError, "`x` must be a Value"),
    (lambda x: sluice.concat([x, None], 0), TypeError, "an item of `parts` must be"),
    (lambda x: sluice.concat(x, 0), TypeError, "`parts` must be a list, not Value"),
    (lambda x: sluice.cast(x, "f33"), TypeError, "`dtype` must be an element type"),
    (lambda x: sluice.cast(x, None), TypeError, "`dtype` must be an element type"),
    (lambda x: sluice.assign(x, 1), TypeError, "`variable` must be a Variable, not Value"),
    (lambda x: sluice.max_pool(x, [2], padding="SAME"), ValueError, "one of 'valid', 'same'"),
    (lambda x: sluice.cond(x[0] > 0, x, x), TypeError, "`if_true` must be callable"),
    (lambda x: sluice.cond(x[0] > 0, lambda: x[0] > 1, lambda: None), TypeError, "`if_false`"),
    (lambda x: sluice.map(x, lambda _: {}), TypeError, "the result of `function` must be"),
    (lambda x: sluice.scan(0.0, x, lambda a, b: a), TypeError, "`step` must be a pair"),
    (lambda x: sluice.switch(x.graph.constant(0), []), sluice.Error, "at least one branch"),
    (lambda x: sluice.add(1, 2), sluice.Error, "none of the operands is a value"),
    (lambda x: x + sluice.Graph().constant(1.0), sluice.Error, "foreign-value"),
    (lambda x: x.graph.variable("w", sluice.he_normal()), TypeError, "`shape` is needed"),
    (lambda x: x.graph.placeholder("\udc80", "f32", []), ValueError, "`name` is not valid Unicode"),
    (lambda x: x[0, 0], IndexError, "too many"),
    (lambda x: x.graph.constant([1, 2])[2], IndexError, "out of range"),
    (lambda x: x[[0]], TypeError, "`gather`"),
    (lambda x: x == 0, TypeError, "use `equal`"),
    (lambda x: bool(x > 0), TypeError, "use `cond`"),
    (lambda x: list(x), TypeError, "not iterable"),
    (lambda x: sluice.cast(x, "i32") / 2, TypeError, "use `//`"),
    (lambda x: sluice.Session(x), TypeError, "Session(): `graph` must be a Graph, not Value"),
    (lambda x: sluice.Session(x.graph, warnings={"typo": "deny"}), ValueError, "code 'typo'"),
    (lambda x: sluice.Session(x.graph).run([x, 3]), TypeError, "an item of `fetches` must be"),
    (lambda x: sluice.Session(x.graph).run(x, [x]), TypeError, "`feed_dict` must be a dict"),
    (lambda x: sluice.Session(x.graph).run("z"), sluice.Error, "unknown-name"),
    (lambda x: sluice.load(None), TypeError, "`model` must be a path, not None"),
    (lambda x: sluice.load("no\0where"), ValueError, "`model` is not a possible path"),
    (lambda x: sluice.load("nowhere.onnx"), sluice.Error, "nowhere.onnx"),
    (lambda x: sluice.save(x, "x.sluice"), TypeError, "`source` must be a Graph or a Session"),
])
@pytest.mark.filterwarnings("ignore:nanobind")
def test_a_mistake_is_named(x, call, kind, words):
    with pytest.raises(kind, match=re.escape(words)):
        call(x)


def test_fetches_that_hold_themselves(session):
    fetches = []
    fetches.append(fetches)
    with pytest.raises(RecursionError):
        session.run(fetches)
