"""Tables of timed labels: when each gesture happens in a longer video."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.tables import Row, column_key, read_rows

# As `column_key` spells them.
_LABEL_COLUMNS = ("gesture", "label", "class")
_VIDEO_COLUMNS = ("video", "file", "filename", "path")
_SPAN_COLUMNS = {
    ("framestart", "frameend"): "frames",
    ("startframe", "endframe"): "frames",
    ("start", "end"): "seconds",
    ("starttime", "endtime"): "seconds",
    ("starts", "ends"): "seconds",  # "Start (s)"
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


class SpanTable:
    """`start,end,label` in seconds, or `frame_start,frame_end,gesture` counted from 0; perhaps with a `video`."""

    def __init__(self, path: PathLike, rows: list[Row], header: list[str], ends: tuple[str, str], label: str) -> None:
        names = [column_key(cell) for cell in header]
        self.path = path
        self._rows = [(line, cells) for line, cells in rows if cells != header]  # joined files repeat it
        self._unit = _SPAN_COLUMNS[ends]
        self._ends = [names.index(name) for name in ends]
        self._label = names.index(label)
        self._video = next((names.index(name) for name in _VIDEO_COLUMNS if name in names), None)

    @property
    def videos(self) -> list[str]:
        """Those that it names. A table without such a column is of one video, and names none."""
        return [] if self._video is None else list(dict.fromkeys(cells[self._video] for _, cells in self._rows))

    def spans(self, frame_times: Callable[[], Sequence[float]], video: str | None = None) -> list[Span]:
        times, spans = frame_times() if self._unit == "frames" else [], []
        for line, cells in self._rows:
            if self._video is not None and video not in (None, cells[self._video]):
                continue
            start, end = (_number(cells[column], self._unit) for column in self._ends)
            where = f"{self.path}: line {line}"
            if start is None or end is None or end < start or not cells[self._label]:
                raise UserError(
                    f"{where}: expected a label, and a start before an end in {self._unit}, but got {cells}"
                )
            if self._unit == "frames" and start >= len(times):
                raise UserError(f"{where}: starts at frame {start:.0f}, but the video has {len(times)}")
            if self._unit == "frames":
                start, end = times[int(start)], times[min(int(end) + 1, len(times) - 1)]
            spans.append(Span(cells[self._label], start, end))
        return sorted(spans, key=lambda span: span.start)


def span_table(path: PathLike, rows: list[Row]) -> SpanTable | None:
    """None unless one of the first rows is its header."""
    for at, (_, header) in enumerate(rows[:20]):
        names = [column_key(cell) for cell in header]
        ends = next((pair for pair in _SPAN_COLUMNS if set(pair) <= set(names)), None)
        if ends and (label := next((name for name in _LABEL_COLUMNS if name in names), None)):
            return SpanTable(path, rows[at + 1 :], header, ends, label)
    return None


def read_spans(path: PathLike, frame_times: Callable[[], Sequence[float]], video: PathLike = "") -> list[Span]:
    """The spans of one video."""
    if (table := span_table(path, read_rows(path))) is None:
        raise UserError(f"{path}: needs a header: start,end,label (seconds) or frame_start,frame_end,gesture")
    if len(table.videos) < 2:
        return table.spans(frame_times)
    own = [name for name in table.videos if PurePath(video).stem in (name, PurePath(name.replace("\\", "/")).stem)]
    if len(own) != 1:
        raise UserError(f"{path}: lists several videos, and {len(own)} of them are called like {video}")
    return table.spans(frame_times, own[0])
