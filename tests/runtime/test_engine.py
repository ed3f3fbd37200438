"""What is particular to the engine: two threads for one person, 16-bit products, and crops as bytes."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import pose_card, random_model, relative_error

from mmgp.codecs.normalising import normalised
from mmgp.models.weights import Conv
from mmgp.runtime.engine import PoseEngine, runtime, schedule
from mmgp.runtime.engine.backend import EngineBackend
from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.engine.interpreter import new_progress, run
from mmgp.runtime.engine.pairing import Pairing
from mmgp.runtime.engine.plan import planned
from mmgp.runtime.engine.program import plane_pitch
from mmgp.runtime.runtimes import on_engine, run_model

pytestmark = pytest.mark.slow
needs_integers = pytest.mark.skipif(not HAS_FAST_INTEGERS, reason="this CPU has no fast 16-bit products")


@pytest.fixture(scope="module")
def model():
    return random_model(pose_card((96, 160)))


@pytest.fixture
def engine(model):
    return PoseEngine(model.card, model.weights(), 2, integers=True)


@pytest.fixture
def crops():
    return np.random.default_rng(0).integers(256, size=(2, 160, 96, 3), dtype=np.uint8)


def test_bytes_give_the_bits_of_normalised_floats(model, engine, crops):
    np.testing.assert_array_equal(engine(crops), engine(normalised(crops, model.card.mean, model.card.std)))
    with pytest.raises(ValueError, match="expected"):
        engine(crops[:, 1:])


@pytest.mark.parametrize("leader", [0, 1])
def test_the_result_is_the_same_when_either_thread_runs_as_far_ahead_as_it_may(engine, crops, monkeypatch, leader):
    def lopsided(calls, tables, weights, memory, scratch_size, progress, thread, patience):
        shared = tables, weights, memory, scratch_size, progress
        own_turns = iter(np.flatnonzero(calls[:, -2] != leader))
        while thread == 0 and (turn := next(own_turns, None)) is not None:
            run(calls, *shared, leader, 0)
            run(calls[: turn + 1], *shared, 1 - leader, 0)
            assert progress[1 - leader, 0] == turn + 1
        if thread == 0:
            run(calls, *shared, leader, 0)

    expected, found = engine(crops)[0], np.empty((17, 40, 24), np.float32)
    assert np.bincount(engine.pair_plan.calls[:, -2]).min() > 300
    assert len(engine.pair_plan.calls) > len(engine.plan.calls) + 10  # some steps are in halves
    engine.memory(engine.pair_plan)[:] = np.nan
    monkeypatch.setattr(runtime, "run", lopsided)
    engine.run_plan(engine.pair_plan, crops[0], found)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("turns_done", [0, 200])
def test_the_caller_finishes_alone_when_its_helper_is_held_up(engine, crops, monkeypatch, turns_done):
    def held_up(calls, *arguments):
        is_helper = arguments[-2] == 1
        run(calls[:turns_done] if is_helper else calls, *arguments)
        time.sleep(0.05 * is_helper)

    expected, found = engine(crops)[0], np.empty((17, 40, 24), np.float32)
    monkeypatch.setattr(runtime, "run", held_up)
    engine.run_plan(engine.pair_plan, crops[0], found)
    np.testing.assert_array_equal(found, expected)


def test_single_people_from_several_callers_give_the_same_bits(engine, crops):
    expected = engine(crops)
    with ThreadPoolExecutor(3) as pool:
        for index, found in enumerate(pool.map(engine, [crops[index % 2, None] for index in range(120)])):
            np.testing.assert_array_equal(found[0], expected[index % 2])
    assert "pair_plan" in vars(engine)


def test_pairing_follows_the_load_of_the_machine():
    pairing = Pairing()

    def share_in_pair(pair_seconds, calls):
        choices = []
        for _ in range(calls):
            choices.append(pairing.in_pair)
            pairing.record(pair_seconds if choices[-1] else 1.0)
        return np.mean(choices)

    assert share_in_pair(0.6, 200) > 0.9
    assert share_in_pair(50, 1) == share_in_pair(0.6, 5) == 1  # one stall changes nothing
    assert share_in_pair(3, 200) < 0.07
    share_in_pair(0.6, 64)
    assert share_in_pair(0.6, 200) > 0.9
    assert share_in_pair(3, 6) < 1
    assert share_in_pair(0.6, 30) > 0.8  # a short load is soon forgotten


def integer_product(weights, biases, values):
    """Of (outputs, inputs) and (inputs, pixels)."""
    program, (inputs, pixels) = EngineBackend(integers=True), values.shape
    source = program.allocate(inputs, 1, pixels)
    result = program.pointwise(source, Conv(weights, biases))
    assert [step.kernel.__name__ for step in program.steps] == ["integer_pointwise"]
    plan = planned(program, schedule.on_one_thread(program), source, [result])
    memory, pitch = np.full(plan.memory_size, np.nan, np.float32), plane_pitch(pixels)
    memory[plan.input_at :][: inputs * pitch].reshape(inputs, pitch)[:, :pixels] = values
    run(plan.calls, plan.tables, plan.weights, memory, plan.scratch_size, new_progress(), 0, 0)
    return memory[plan.outputs_at[0] :][: len(weights) * pitch].reshape(-1, pitch)[:, :pixels]


@needs_integers
@pytest.mark.parametrize("inputs", [17, 320])
def test_16_bit_products_never_overflow_and_keep_each_pixels_own_scale(inputs):
    random = np.random.default_rng(0)
    weights, values = random.standard_normal((19, inputs), np.float32), random.standard_normal((inputs, 70), np.float32)
    weights[0], weights[1], weights[2] = 1, -1, 0
    values[:, 0], values[:, 1] = 1, 0  # with the first two rows, the largest sums that there can be
    values *= np.logspace(-5, 5, 70, dtype=np.float32)
    found = integer_product(weights, np.zeros(19, np.float32), values)
    expected = weights.astype(float) @ values
    assert not found[:, 1].any()
    assert max(relative_error(found[:, pixel], expected[:, pixel]) for pixel in (0, *range(2, 70))) < 2e-3


@needs_integers
def test_16_bit_products_do_not_hide_damage():
    weights, values = np.ones((16, 16), np.float32), np.ones((16, 5), np.float32)
    weights[3, 4], values[7, 2], values[9, 4] = np.nan, np.nan, np.inf
    found = integer_product(weights, np.zeros(16, np.float32), values)
    np.testing.assert_array_equal(np.isfinite(found), np.isfinite(weights @ values))


@needs_integers
def test_a_model_that_16_bits_would_spoil_runs_in_float32(model, crops, capsys):
    exact = run_model(model, "engine", 1, "float32")(crops)
    assert 1e-5 < relative_error(run_model(model, "engine", 1)(crops), exact) < 3e-3
    assert "float32" not in capsys.readouterr().err
    # The same function, with one of the last features a million times as large.
    tensors = {name: array.copy() for name, array in model.tensors.items()}
    for part in "weight", "bias":
        tensors[f"backbone.head_layer.projects.3.pointwise_conv.bn.{part}"][0] *= 1e6
    tensors["head.final_layer.weight"][:, 0] /= 1e6
    assert relative_error(run_model(model._replace(tensors=tensors), "engine", 1)(crops), exact) < 1e-4
    assert "Using float32" in capsys.readouterr().err
    # The benchmark must time what its row says, whatever its random weights make of the rounding.
    assert (
        relative_error(on_engine(model.card, model._replace(tensors=tensors).weights(), 1, True)(crops), exact) > 0.01
    )
