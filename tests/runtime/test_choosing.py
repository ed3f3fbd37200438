"""Choosing the way to run a graph, and running it on several cores."""

import threading
import time
from importlib.util import find_spec

import numpy as np
import pytest
from support import pose_card, relative_error

from mmgp.errors import UserError
from mmgp.models.cards import DetectorCard
from mmgp.models.model_file import Model
from mmgp.runtime import choosing
from mmgp.runtime.agreement import agrees
from mmgp.runtime.choosing import PLAIN_WAY, PROVING_SAMPLES, FastestWay, OnCores
from mmgp.runtime.loading import model_for
from mmgp.runtime.runtimes import run_model

CARD = pose_card()


def sample(number):
    return np.full((1, 4), number + 1, np.float32)


@pytest.fixture
def ways(monkeypatch, tmp_path):
    """Stand-ins for the runtimes: each way has its seconds and its function. The list has the ways that were called."""
    monkeypatch.setenv("MMGP_CACHE", str(tmp_path))
    table, calls = {PLAIN_WAY: (0.004, lambda x: x)}, []

    def opener(name):
        def run(batch):
            calls.append(name)
            time.sleep(table[name][0])
            return table[name][1](batch)

        return lambda graph, card, threads: run

    for name in PLAIN_WAY, "rounding", "exact":
        monkeypatch.setitem(choosing.WAYS, name, opener(name))
    monkeypatch.setattr(choosing, "other_ways", lambda card: list(table)[1:])
    return table, calls


def test_a_faster_way_proves_itself_on_different_samples_and_is_kept(ways):
    table, calls = ways
    table |= {"rounding": (0, lambda x: x * 1.01), "exact": (0.02, lambda x: x)}
    for _ in range(PROVING_SAMPLES):
        FastestWay(b"graph", CARD, 1)(sample(0))
    assert calls[-2:] == [PLAIN_WAY, "rounding"]
    first = FastestWay(b"graph", CARD, 1)
    results = [first(sample(number)) for number in range(PROVING_SAMPLES + 1)]
    calls.clear()
    table["rounding"] = 0.01, table["rounding"][1]  # a busy machine does not change the choice
    again = FastestWay(b"graph", CARD, 2)
    np.testing.assert_array_equal([again(sample(number)) for number in range(3)], results[:3])
    assert calls == ["rounding"] * 3
    assert results[0] == pytest.approx(1.01)
    assert FastestWay(b"another graph", CARD, 1)(sample(0)) == pytest.approx(1)


def test_a_way_that_disagrees_once_gives_no_wrong_result_and_is_dropped(ways, capsys):
    table, _ = ways
    table |= {"rounding": (0, lambda x: np.where(x == 6, 7, x)), "exact": (0.002, lambda x: x)}
    run = FastestWay(b"graph", CARD, 1)
    assert [run(sample(number))[0, 0] for number in range(8)] == list(range(1, 9))
    assert FastestWay(b"graph", CARD, 1).way == "exact"
    assert "no longer runs with rounding" in capsys.readouterr().err


def test_a_way_that_fails_later_leaves_the_plain_one(ways):
    ways[0]["exact"] = 0, lambda x: x
    run = FastestWay(b"graph", CARD, 1)
    run(np.concatenate([sample(number) for number in range(PROVING_SAMPLES)]))

    def broken(*_):
        raise UserError("the driver is gone")

    choosing.WAYS["exact"] = broken
    assert FastestWay(b"graph", CARD, 1)(sample(2)) == pytest.approx(3)


def test_a_way_that_is_slower_on_all_the_cores_is_not_chosen(ways, monkeypatch):
    ways[0]["exact"] = 0.002, lambda x: x
    monkeypatch.setitem(
        choosing.WAYS, PLAIN_WAY, lambda graph, card, threads: lambda x: time.sleep(0.006 / threads) or x
    )
    for cores, expected in (2, "exact"), (16, PLAIN_WAY):
        monkeypatch.setattr(choosing, "usable_cores", lambda cores=cores: cores)
        (run := FastestWay(b"graph %d" % cores, CARD, 1))(sample(0))
        assert run.way == expected


def test_a_graph_on_a_named_gpu_must_agree_with_the_cpu(monkeypatch):
    monkeypatch.setattr("mmgp.runtime.runtimes.on_onnxruntime", lambda *_: lambda x: x)
    monkeypatch.setattr("mmgp.runtime.runtimes.on_onnxruntime_gpu", lambda *_, **__: lambda x: x + 0.1)
    model = Model(CARD, {}, "a.onnx", b"graph")
    assert run_model(model, "cuda", 1)(sample(9)) == pytest.approx(10.1)
    with pytest.raises(UserError, match="differs from the CPU"):
        run_model(model, "cuda", 1)(sample(0))


def test_float32_never_tries_another_way(ways):
    table, calls = ways
    table["rounding"] = 0, lambda x: x * 1.01
    assert run_model(Model(CARD, {}, "a.onnx", b"graph"), "auto", 1, "float32")(sample(0)) == pytest.approx(1)
    assert calls == [PLAIN_WAY]


def test_boxes_agree_in_any_order_but_none_may_be_lost_or_added():
    fields = {"classes": (), "channel_order": "rgb", "pad_value": 0, "nms_iou": 0.5, "mean": [0] * 3, "std": [1] * 3}
    card = DetectorCard(input_size=(64, 64), output="suppressed", **fields)
    rows = np.float32([[0, 0, 20, 20, 0.9, 0], [30, 30, 60, 60, 0.5, 0], [5, 40, 9, 50, 0.1, 0]])
    assert agrees(rows[1::-1] + np.float32([0.2, 0, 0, 0, 0.01, 0]), rows, card)
    changed = rows[:1], rows + np.float32([4, 0, 4, 0, 0, 0]), np.vstack([rows, [0, 30, 9, 60, 0.6, 0]])
    assert not any(agrees(one, rows, card) for one in changed)


@pytest.mark.parametrize(("size", "expected"), [(1, [3]), (4, [1, 1, 1, 3]), (5, [1] * 5)])
def test_each_sample_gets_a_core_and_a_single_one_gets_all(size, expected):
    callers = set()

    def open_session(threads, _):
        return lambda batch: callers.add(threading.get_ident()) or np.column_stack([batch[:, 0], [threads]])

    found = OnCores(open_session, 3)(np.concatenate([sample(number) for number in range(size)]))
    assert found.T.tolist() == [list(range(1, size + 1)), expected]
    assert (callers == {threading.get_ident()}) == (size == 1)


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is not installed")
def test_the_real_runtimes_on_a_real_model(real_data, monkeypatch):
    monkeypatch.setattr(choosing, "other_ways", choosing.real_other_ways)
    model = model_for("pose", real_data / "models/mediapipe")
    crops = np.random.default_rng(0).random((5, 224, 224, 3), np.float32)
    expected, fastest = run_model(model, "auto", 1, "float32")(crops), FastestWay(model.graph, model.card, 2)
    assert relative_error(fastest(crops), expected) < 1e-3
    assert relative_error(choosing.WAYS["openvino"](model.graph, model.card, 2)(crops), expected) < 1e-3
    assert "openvino in 16 bits" not in choosing.other_ways(model.card)
