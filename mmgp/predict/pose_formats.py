"""The formats that poses are written in. Each is a context that yields a function, which takes one frame's result."""

import csv
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from mmgp.files.tables import as_text_cell
from mmgp.predict.outputs import OutputFolder
from mmgp.predict.results import RESULTS_VERSION, PoseResult

AddResult = Callable[[PoseResult], object]
_CSV_START = ("version", "source", "frame", "time", "track_id", "left", "top", "right", "bottom", "box_score")


@contextmanager
def as_json_lines(folder: OutputFolder, name: str, keypoints: Sequence[str]) -> Iterator[AddResult]:
    with folder.json_lines(name) as add:
        yield lambda result: add(result.as_data())


@contextmanager
def as_csv(folder: OutputFolder, name: str, keypoints: Sequence[str]) -> Iterator[AddResult]:
    """One row for each person in each frame."""
    header = [*_CSV_START, *(as_text_cell(f"{point}_{part}") for point in keypoints for part in ("x", "y", "score"))]
    # With the mark that tells Excel that it is UTF-8.
    with folder.writing(name, ".csv") as path, path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = csv.writer(file)

        def add(result: PoseResult) -> None:
            line = result.as_data()
            if not file.tell():
                rows.writerow(header)
            for person in line["people"]:
                start = [line["version"], as_text_cell(line["source"]), line["frame"], line["time"], person["track_id"]]
                points = [value for point in person["keypoints"].values() for value in point.values()]
                rows.writerow([*start, *person["box"], person["box_score"], *points])

        yield add


@contextmanager
def as_npz(folder: OutputFolder, name: str, keypoints: Sequence[str]) -> Iterator[AddResult]:
    """One row for each person in each frame. They wait in a file, so that memory stays flat."""
    count, sources = len(keypoints), dict[str, int]()
    fields: list[Any] = [("source", "i4"), ("frame", "i8"), ("time", "f8"), ("track_id", "i8"), ("boxes", "f4", 4)]
    row = np.dtype([*fields, ("box_scores", "f4"), ("keypoints", "f4", (count, 2)), ("scores", "f4", (count,))])
    with folder.writing(name, ".npz") as path, tempfile.TemporaryFile(dir=path.parent) as waiting:

        def add(result: PoseResult) -> None:
            frame = (
                sources.setdefault(result.source, len(sources)),
                result.frame,
                np.nan if result.time is None else result.time,
            )
            people = [
                (*frame, one.track_id or -1, one.box, one.box_score, one.keypoints, one.scores) for one in result.people
            ]
            waiting.write(np.array(people, row).tobytes())

        try:
            yield add
        finally:
            waiting.flush()
            table = np.memmap(waiting, row, "r") if waiting.tell() else np.zeros(0, row)
            columns: dict[str, Any] = {field: table[field] for field in row.names or ()}
            if sources:
                np.savez(path, version=RESULTS_VERSION, names=list(keypoints), sources=list(sources), **columns)


FORMATS = {"jsonl": as_json_lines, "csv": as_csv, "npz": as_npz}
