"""`mmgp teach`: from a folder of clips, and perhaps an older model, to a model file and a report."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mmgp.codecs.background import is_background
from mmgp.errors import UserError, first_few, notify
from mmgp.files.paths import PathLike
from mmgp.files.problems import Problem, refuse_fatal
from mmgp.files.tables import name_key
from mmgp.layouts import Clip, Listing, read_layout
from mmgp.media.clips import FRAME_FOLDER_FPS
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.models.model_file import Model, read_model_file, write_model_file
from mmgp.predict.gesture.keypoints import KeypointModel
from mmgp.predict.gesture.model import Settings
from mmgp.predict.gesture.recognizer import BUILT_IN_MODEL
from mmgp.predict.gesture.references import expected_models
from mmgp.runtime.loading import model_for
from mmgp.teaching.examples import Example
from mmgp.teaching.reading import ClipReader
from mmgp.teaching.report import report
from mmgp.teaching.teach import RATE, stored_examples, teach

MOST_GESTURES = 50
_LEAD_S = 0.3  # before and after a timed gesture, which is classified with it


def _labelled_clips(listing: Listing, split: str) -> list[Clip]:
    return [clip for clip in listing.splits[split].clips if clip.label] if split in listing.splits else []


class Teacher:
    """The constructor checks all that can be checked before there are any clips.

    Args:
        out: The file to write.
        older: A taught model to add to, or "built-in".
        held: For the classes that the user has described, whether they are held shapes.
    """

    def __init__(
        self,
        out: Path,
        pose_model: PathLike | None = None,
        detector: PathLike | None = None,
        older: str | None = None,
        held: Mapping[str, bool] | None = None,
        fps: float | None = None,
    ) -> None:
        if out.suffix.lower() != ".mmgp" or out.is_dir():
            raise UserError(f"{out}: a taught model is a file whose name ends in .mmgp")
        self.out, self._stated_held = out, held or {}
        self._older_examples: list[Example] = []
        self._older: KeypointsCard | None = None
        if older:
            model = model_for("gesture", BUILT_IN_MODEL if older == "built-in" else older)
            self._older_examples = stored_examples(model)
            card = model.card
            assert isinstance(card, KeypointsCard)
            self._older = card
            pose_model, detector = expected_models(card, pose_model, detector, Path(model.source).parent)
        self.reader = ClipReader(
            pose_model, detector, self._older.subject if self._older else None, fps or FRAME_FOLDER_FPS
        )

    def _require_nothing_lost(self, classes: list[str]) -> None:
        """A taught model may hold the only copy of its examples."""
        if not self.out.exists():
            return
        try:
            card = read_model_file(self.out).card
        except UserError:
            card = None
        if not isinstance(card, KeypointsCard):
            raise UserError(f"{self.out}: is there already, and is no taught model; choose another name")
        if lost := [name for name in card.gestures if name_key(name) not in map(name_key, classes)]:
            raise UserError(
                f"{self.out}: knows {first_few(lost)}, which would be lost. "
                f"Add to it with --to {self.out}, choose another name, or delete it"
            )

    def _classes(self, new: list[str]) -> list[str]:
        """The older classes keep their order and their spelling."""
        spellings = {name_key(name): name for name in (*new, *(self._older.classes if self._older else ()))}
        classes = list(
            dict.fromkeys([*(self._older.classes if self._older else ()), *(spellings[name_key(name)] for name in new)])
        )
        if len(classes) > MOST_GESTURES:
            raise UserError(
                f"there are {len(classes)} classes, and teaching takes up to {MOST_GESTURES}; train instead"
            )
        if unknown := [name for name in self._stated_held if name not in classes or is_background(name)]:
            raise UserError(f"--held or --moving: {unknown[0]!r} is not one of the gestures {first_few(classes, 30)}")
        return classes

    def _new_examples(self, clips: list[Clip], classes: list[str]) -> list[Example]:
        examples, problems = self.reader.examples(clips, RATE)
        for problem in problems:
            if not problem.fatal:
                notify(problem.message)
        refuse_fatal(problems)
        noun, labels = self.reader.subject.noun, {example.label for example in examples}
        if unseen := sorted({clip.label for clip in clips if clip.label and not is_background(clip.label)} - labels):
            advice = " For arm gestures at a distance, give a body model as --pose-model." if noun == "hand" else ""
            raise UserError(f"no {noun} was found in any clip of {first_few(unseen)}. Record it again.{advice}")
        spellings = {name_key(name): name for name in classes}
        return [replace(example, label=spellings.get(name_key(example.label), example.label)) for example in examples]

    def _val_score(self, model: Model, clips: list[Clip]) -> str:
        spellings, runnable = {name_key(name): name for name in model.card.labels}, KeypointModel(model, Settings())
        failures, right = self.reader.prepare([clip.path for clip in clips]), 0
        refuse_fatal([Problem(str(error)) for error in failures.values()])
        for clip in clips:
            lead = _LEAD_S if clip.context else 0
            rows = self.reader.observations(clip.path, clip.span and (clip.span[0] - lead, clip.span[1] + lead))
            found = next(filter(is_background, model.card.labels), "")
            with suppress(UserError):  # nobody is in it
                found = model.card.labels[runnable.classify(list(rows), clip.path).probabilities.argmax()]
            right += found == spellings.get(name_key(clip.label or ""))
        return f"Of the {len(clips)} val clips, which are new to it, it gets {right} ({right / len(clips):.0%}) right."

    def teach_folder(self, folder: Path, layout: str | None = None, seed: int = 0) -> str:
        """Writes the model, and returns what the user should know about it."""
        listing = read_layout(folder, layout)
        problems = listing.all_problems()
        refuse_fatal(problems)
        clips = _labelled_clips(listing, "train")
        names = [
            name for name in listing.classes if any(name_key(clip.label or "") == name_key(name) for clip in clips)
        ]
        classes = self._classes(names)
        if not clips or all(map(is_background, classes)):
            raise UserError(f"{folder}: has no clips of a gesture to learn from. It needs a folder for each class")
        self._require_nothing_lost(classes)
        empty = [
            f"{name!r} has no clips to learn from, so it is left out." for name in listing.classes if name not in names
        ]
        for line in (
            f"Layout: {listing.layout}",
            *listing.notes,
            *empty,
            *(problem.message for problem in problems[:10]),
        ):
            notify(line)
        examples = self._new_examples(clips, classes)
        replaced = {example.label for example in examples if not is_background(example.label)}
        examples += [example for example in self._older_examples if example.label not in replaced]
        older = self._older
        held = {name: name in older.held for name in older.gestures if name not in replaced} if older else {}
        references = {"pose_model": older.pose_model, "detector": older.detector} if older else {}
        taught = teach(
            examples,
            classes,
            self.reader.subject,
            references | self.reader.references,
            held | dict(self._stated_held),
            seed=seed,
        )
        write_model_file(self.out, taught.model)
        lines = [report(taught)]
        if val_clips := _labelled_clips(listing, "val"):
            lines.append(self._val_score(taught.model, val_clips))
        return "\n".join(lines)
