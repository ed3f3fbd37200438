"""The manual's links lead somewhere, and its tutorials give the output that they show."""

import re
import shlex

import numpy as np
import pytest
from support import ROOT, read_json, run

from mmgp.samples.fish import swimming_fish

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_DECIMAL = r"\d+\.\d+(?:e-\d+)?"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", _BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_target():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", _BLOCK.sub("", page.read_text())):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def decimals_in_output(shown, printed):
    """Checks that the shown lines were printed in this order. Returns each shown decimal with the printed one.

    Three dots stand for any text. Decimals are compared separately, since they depend on the processor.
    """
    pairs, lines = [], iter(printed.splitlines())
    for line in shown.splitlines():
        parts = [[re.escape(text) for text in re.split(_DECIMAL, part)] for part in line.split("...")]
        pattern = ".*".join(f"({_DECIMAL})".join(part) for part in parts)
        if line != "...":
            match = next(filter(None, (re.fullmatch(pattern, one) for one in lines)), None)
            assert match, f"{line!r} is not in:\n{printed}"
            pairs += zip(map(float, re.findall(_DECIMAL, line)), map(float, match.groups()), strict=True)
    return pairs


def follow(page, capsys):
    """Runs each block of the page. Returns the decimals of each output that it shows, and the Python variables."""
    variables, decimals = {}, []
    for language, code in _BLOCK.findall((ROOT / "docs" / page).read_text()):
        if language == "python":
            exec(code, variables)
        elif language == "bash":
            for command, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
                assert (command, run(*arguments)) == ("mmgp", 0), capsys.readouterr()
        elif language == "text":
            decimals.append(decimals_in_output(code, capsys.readouterr().out))
    return decimals, variables


@pytest.mark.slow
def test_the_tutorial(capsys):
    (_, _, training, scores, _, _, nose), _ = follow("tutorial.md", capsys)
    for shown, printed in training[:3] + scores:  # the losses, AP and PCK
        assert printed == pytest.approx(shown, rel=0.15)
    assert [printed for _, printed in nose] == pytest.approx([shown for shown, _ in nose], abs=5)


@pytest.mark.slow
@pytest.mark.usefixtures("shallow", "no_charts", "few_checkpoints")
def test_once_round_the_loop_with_your_own_object(capsys):
    follow("own-objects.md", capsys)
    truth = np.array([swimming_fish(frame).keypoints() for frame in range(60)])
    for folder in "found", "followed":
        poses = np.load(f"{folder}/poses.npz")
        errors = np.linalg.norm(poses["keypoints"] - truth[poses["frame"]], axis=2)
        assert set(poses["track_id"]) == {1}
        assert len(errors) > 50
        assert (errors < 0.1 * swimming_fish(0).length).mean() > 0.9
    # The detector's export scores as its checkpoint does, on the pictures that it held out.
    for number, model in enumerate(["detector1/epoch_12.pth", "detector.onnx"]):
        assert run("test", "rtmdet_custom", model, "--data-root", "fish", "--out", f"{number}.json") == 0
    assert "val split: 12 samples" in capsys.readouterr().out
    assert read_json("0.json")["coco/bbox_mAP_50"] > 0.5
    assert read_json("1.json") == pytest.approx(read_json("0.json"), abs=0.02)
    assert run("check", "rtmdet_custom", "--data-root", "fish", "--work-dir", "checked") == 0
    assert run("pose", "fish/1.jpg", "--model", "fish.mmgp", "--detector", "detector1/epoch_12.pth") == 0
