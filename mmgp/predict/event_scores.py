"""Scoring events against the spans in which gestures really happen."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.tables import name_key, read_rows
from mmgp.predict.matching import best_pairs
from mmgp.predict.spotting import Event

_LABEL_COLUMNS = ("gesture", "label", "class")
_SPAN_COLUMNS = {
    ("frame start", "frame end"): "frames",
    ("start frame", "end frame"): "frames",
    ("start", "end"): "seconds",
}


class Span(NamedTuple):
    """When one gesture really happens, in seconds."""
    label: str
    start: float
    end: float


def _number(cell: str, unit: str) -> float | None:
    if unit == "frames":  # whole numbers, so a mark before three digits groups thousands
        return (
            float(re.sub(r"\D", "", match[1]))
            if (match := re.fullmatch(r"(\d+|\d{1,3}(?:[,. ']\d{3})+)(?:[.,]00?)?", cell))
            else None
        )
    if not re.fullmatch(r"(\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", cell):
        return None
    return sum(float(part) * 60**power for power, part in enumerate(reversed(cell.replace(",", ".").split(":"))))


def read_spans(path: PathLike, frame_times: Callable[[], Sequence[float]]) -> list[Span]:
    """A table with `start,end,label` in seconds, or `frame_start,frame_end,gesture` counted from 0."""
    rows = read_rows(path)
    for at, (_, header) in enumerate(rows):  # noqa: B007
        names = [name_key(cell.replace("_", " ")) for cell in header]
        ends = next((pair for pair in _SPAN_COLUMNS if set(pair) <= set(names)), None)
        if ends and (label := next((name for name in _LABEL_COLUMNS if name in names), None)):
            break
    else:
        raise UserError(f"{path}: needs a header: start,end,label (seconds) or frame_start,frame_end,gesture")
    unit, spans = _SPAN_COLUMNS[ends], []
    times = frame_times() if unit == "frames" else []
    for line, cells in rows[at + 1 :]:
        if cells == header:
            continue
        start, end = (_number(cells[names.index(name)], unit) for name in ends)
        if start is None or end is None or end < start or not cells[names.index(label)]:
            raise UserError(
                f"{path}: line {line}: expected a label, and a start before an end in {unit}, but got {cells}"
            )
        if unit == "frames" and start >= len(times):
            raise UserError(f"{path}: line {line}: starts at frame {start:.0f}, but the video has {len(times)}")
        if unit == "frames":
            start, end = times[int(start)], times[min(int(end) + 1, len(times) - 1)]
        spans.append(Span(cells[names.index(label)], start, end))
    return sorted(spans, key=lambda span: span.start)


def score_events(events: Sequence[Event], spans: Sequence[Span], seconds: float) -> dict[str, Any]:
    """An event is right if it overlaps a span with its label. Each span makes at most one event right."""
    found, true = [name_key(event.label) for event in events], [name_key(span.label) for span in spans]
    shared = np.array(
        [
            [max(0, min(e.end, s.end) - max(e.start, s.start)) * (a == b) for s, b in zip(spans, true, strict=True)]
            for e, a in zip(events, found, strict=True)
        ]
    ).reshape(len(events), len(spans))
    pairs = best_pairs((shared > 0) * (1 + shared / (1 + shared.sum())))
    delays = [events[i].reported - spans[j].end for i, j in pairs]
    return {
        "events": len(events),
        "spans": len(spans),
        "precision": len(delays) / len(events) if events else None,
        "recall": len(delays) / len(spans) if spans else None,
        "levenshtein_accuracy": max(0, 1 - Levenshtein.distance(found, true) / len(spans)) if spans else None,
        "median_delay_s": float(np.median(delays)) if delays else None,
        "false_alarms_per_minute": (len(events) - len(delays)) * 60 / seconds,
    }
