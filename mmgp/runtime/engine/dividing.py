"""Divides one step into two halves, which two threads can do at once. Together they give exactly the same bits."""

from mmgp.runtime.engine.program import Step
from mmgp.runtime.engine.tiles import TILE_OUTPUTS

_PIXEL_BLOCK = 48  # whole tiles and whole cache lines on every CPU, so that no half writes into the other
_FEWEST_PIXELS = 4 * _PIXEL_BLOCK  # a smaller map has many channels, whose weights only one thread should have to read

_PRODUCTS = {"pointwise", "integer_pointwise", "paired_pointwise"}
_ON_EACH_VALUE = {"activate", "add"}
_DEPTHWISE = {"depthwise_3x3", "halving_depthwise", "large_depthwise"}
_SEVERAL_PLANES_FOR_A_CHANNEL = {"patches", "spread"}
_ON_EACH_CHANNEL = {
    "add_bilinear",
    "add_upsampled",
    "gate_rectified_lines",
    "max_pool",
    "over_rectified_lines",
    "scale",
}


def _of_pixels(step: Step, start: int, stop: int) -> Step:
    return step._replace(tables=tuple(table + start for table in step.tables), shape=(step.shape[0], 1, stop - start))


def _of_outputs(step: Step, start: int, stop: int) -> Step:
    source, target, extra = step.tables
    return step._replace(
        tables=(source, target[start:stop], extra[start:stop]),
        weights_at=step.weights_at + start * step.weight_size // step.settings.outputs,
        settings=step.settings._replace(outputs=stop - start),
    )


def _of_channels(step: Step, start: int, stop: int) -> Step:
    name, channels = step.kernel.__name__, step.shape[0]
    if name in _SEVERAL_PLANES_FOR_A_CHANNEL:
        tables = tuple(table.reshape(channels, -1)[start:stop].ravel() for table in step.tables)
    else:  # a table may hold several maps, one after the other
        tables = tuple(table.reshape(-1, channels)[:, start:stop].ravel() for table in step.tables)
    skipped_weights = start * step.weight_size // channels if name in _DEPTHWISE else 0
    return step._replace(
        tables=tables, weights_at=step.weights_at + skipped_weights, shape=(stop - start, *step.shape[1:])
    )


def halves(step: Step) -> tuple[Step, Step] | None:
    """Returns None for a step that cannot be divided."""
    name, (channels, height, width) = step.kernel.__name__, step.shape
    if name in _PRODUCTS | _ON_EACH_VALUE and height * width >= _FEWEST_PIXELS:
        part, total, block = _of_pixels, height * width, _PIXEL_BLOCK
    elif name in _PRODUCTS:
        part, total, block = _of_outputs, step.settings.outputs, TILE_OUTPUTS
    elif name in _ON_EACH_VALUE | _DEPTHWISE | _SEVERAL_PLANES_FOR_A_CHANNEL | _ON_EACH_CHANNEL:
        part, total, block = _of_channels, channels, 1
    else:
        return None
    middle = round(total / 2 / block) * block
    return (part(step, 0, middle), part(step, middle, total)) if 0 < middle < total else None
