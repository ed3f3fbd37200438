"""The layout of long videos with timed labels. Each span is a clip, and the gaps between them are background."""

import os
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from mmgp.codecs.sampling import spread_frames
from mmgp.errors import UserError
from mmgp.files.paths import visible_entries
from mmgp.files.spans import Span, SpanTable, span_table
from mmgp.files.tables import name_key
from mmgp.gesture.data.labelling import names_in_use
from mmgp.gesture.data.listing import Clip, Listing, Split
from mmgp.gesture.data.lists import ListFinder
from mmgp.media.clips import clip_seconds
from mmgp.media.own_drawings import is_own_drawing
from mmgp.media.video import frame_times, is_video
from mmgp.predict.recognizer import BACKGROUND, is_background
from mmgp.tasks.reports import Problem
from mmgp.tasks.splits import split_in_path

_MARGIN_S = 0.25  # beside a span, which may still show the hand on its way
_BACKGROUND_SHARE = 0.5  # as many clips of it at most, for each labelled one


def _videos_in(folder: Path) -> list[Path]:
    return [path for path in visible_entries(folder) if path.is_file() and is_video(path) and not is_own_drawing(path)]


def _tables(finder: ListFinder) -> list[SpanTable]:
    tables = []
    for path in finder.tables:
        try:
            tables.append(span_table(path, finder.rows(path)))
        except UserError:
            if path.stem in {video.stem for video in _videos_in(path.parent)} and path.suffix.lower() == ".csv":
                raise
    return list(filter(None, tables))


def _videos_of(table: SpanTable, finder: ListFinder, is_only_table: bool) -> dict[str | None, Clip]:
    """By the name that the table has for each. Without names it is for the video of its own name, or the only one."""
    path = Path(table.path)
    if table.videos:
        named = Split(str(path), [Clip(name.replace("\\", "/"), None) for name in table.videos])
        finder.tree.locate(named, split_in_path(path.name) or "train")
        return dict(zip(table.videos, named.clips, strict=True)) if any(not one.missing for one in named.clips) else {}
    beside = _videos_in(path.parent)
    own = [video for video in beside if path.stem in (video.stem, video.name)] or beside * is_only_table
    return {None: Clip(own[0].name, None, str(own[0]))} if len(own) == 1 else {}


def _gaps(spans: list[Span], seconds: float, label: str) -> list[Span]:
    """Pieces as long as a usual span."""
    length, pieces, free_from = float(np.median([span.end - span.start for span in spans])), [], 0.0
    for span in [*spans, Span("", seconds + _MARGIN_S, 0)]:
        starts = np.arange(free_from, span.start - _MARGIN_S - length + 1e-6, length).tolist()
        room = span.start - _MARGIN_S - free_from
        pieces += [Span(label, start, start + length) for start in starts]
        pieces += [Span(label, free_from, free_from + room)] if not starts and room >= length / 2 else []
        free_from = max(free_from, span.end + _MARGIN_S)
    kept = min(len(pieces), max(2, round(_BACKGROUND_SHARE * len(spans))))
    return [pieces[index] for index in spread_frames(len(pieces), kept)] if pieces else []


def _add_video(split: Split, name: str, video: str, spans: list[Span], table: SpanTable, background: str) -> None:
    seconds = max(clip_seconds(video), 1e-3)
    for span in spans:
        if span.start >= seconds or span.end <= span.start:
            where = f"{table.path}: {span.label!r} from {span.start:g} to {span.end:g}"
            split.problems.append(Problem(f"{where} is empty, or past the {seconds:g} seconds of {name}"))
            return
    everything = sorted([*spans, *_gaps(spans, seconds, background)], key=lambda span: span.start)
    split.clips += [
        Clip(f"{Path(name).with_suffix('').as_posix()}_part{number}", span.label, video, span=(span.start, span.end))
        for number, span in enumerate(everything, 1)
    ]


def timed_labels(finder: ListFinder) -> Listing | None:
    root, tables, listing = finder.tree.root, _tables(finder), Listing({}, [])
    labelled: dict[str, tuple[SpanTable, list[Span]]] = {}
    for table in tables:
        videos = _videos_of(table, finder, is_only_table=len(tables) == 1)
        listing.problems += [] if videos else [Problem(f"{table.path}: no video has its name", fatal=False)]
        for name, video in videos.items():
            if video.missing or video.path in labelled:
                why = f"missing, but {table.path} lists it" if video.missing else "has two tables of timed labels"
                listing.problems.append(Problem(f"{video.path}: {why}"))
            elif spans := table.spans(partial(frame_times, video.path), name):
                labelled[video.path] = table, spans
    if not labelled:
        return None
    labels = Counter(span.label for _, spans in labelled.values() for span in spans)
    background = next(filter(is_background, labels), BACKGROUND)
    for path, (table, spans) in labelled.items():
        name, table_name = (os.path.relpath(own, root) for own in (path, table.path))
        split_name = split_in_path(table_name) or split_in_path(name) or "train"
        split = listing.splits.setdefault(split_name, Split(str(table.path)))
        split.source = split.source if split.source == str(table.path) else str(root)
        _add_video(split, name, path, spans, table, background)
    counts = Counter(clip.label or "" for split in listing.splits.values() for clip in split.clips)
    listing.classes = names_in_use(counts or labels)
    gaps = sum(count for label, count in counts.items() if name_key(label) == name_key(background)) - labels[background]
    listing.notes.append(f"{max(0, gaps)} clips of {background!r} are cut from the gaps between the labels.")
    for folder in sorted({Path(path).parent for path in labelled}):
        others = [path for path in _videos_in(folder) if str(path) not in labelled]
        listing.problems += [Problem(f"{path}: has no timed labels, so it is left out", fatal=False) for path in others]
    return listing
