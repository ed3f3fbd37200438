"""`mmgp export --int8`."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from support import pose_card, refusal, relative_error, run

from mmgp.export.quantizing import quantized
from mmgp.media.images import read_image
from mmgp.models.model_file import Model
from mmgp.predict.pose.detector import Detector
from mmgp.runtime.runtimes import onnx_graph
from mmgp.runtime.sessions import on_onnxruntime
from mmgp.tasks.tracing import traced_graph


def test_channels_of_very_different_sizes_survive():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Conv2d(16, 8, 3))
    with torch.no_grad():
        sizes = torch.logspace(0, 2, 16)
        network[0].weight *= sizes[:, None, None, None]
        network[2].weight /= sizes[:, None, None]
    batches = torch.randn(9, 1, 3, 16, 16)
    graph = quantized(traced_graph(network, (1, 3, 16, 16), ("input", "output")), list(batches[1:].numpy()))
    onnx.checker.check_model(graph, full_check=True)
    assert [one.data_type for one in graph.graph.initializer if one.dims == [8, 16, 3, 3]] == [onnx.TensorProto.INT8]
    found = on_onnxruntime(graph.SerializeToString(), 1)(batches[0].numpy())
    assert 1e-4 < relative_error(found, network(batches[0]).detach()) < 0.06


class _Speckles(torch.nn.Module):
    """Its heatmaps are noise, whose peaks any rounding moves."""

    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Conv2d(3, 8, 1), torch.nn.Conv2d(8, 17, 1)

    def forward(self, crops):
        return torch.sin(300 * self.second(self.first(crops)))


@pytest.mark.slow
def test_a_bad_result_and_too_few_photos_are_refused(figures, capsys):
    card, graph = pose_card(), traced_graph(_Speckles(), (1, 3, 64, 64), ("input", "output")).SerializeToString()
    Path("a.onnx").write_bytes(onnx_graph(Model(card.model_copy(update={"architecture": None}), {}, "a", graph)))
    Path("boxes.json").write_text("[[20, 20, 100, 120]]")
    Path("photos").mkdir()
    command = "export", "a.onnx", "-o", "b.onnx", "--int8", "--calibrate-boxes", "boxes.json", "--calibrate"
    for number, photo in enumerate(2 * list((figures / "train2017").iterdir())):
        Path(f"photos/{number}.jpg").write_bytes(photo.read_bytes())
    assert "loses too much in 8 bits" in refusal(capsys, *command, "photos")
    assert "at least 16" in refusal(capsys, *command, figures / "val2017")
    assert "go together" in refusal(capsys, *command[:5])
    assert not Path("b.onnx").exists()


@pytest.mark.slow
def test_a_real_detector_gives_nearly_the_same_box(real_data, capsys):
    photos, detector = sorted((real_data / "coco/val2017").iterdir())[:20], real_data / "models/rtmdet-nano"
    Path("photos").mkdir()
    for photo in photos[1:]:
        Path("photos", photo.name).symlink_to(photo)
    assert run("export", detector, "--int8", "--calibrate", "photos", "-o", "detector8.onnx") == 0
    assert "mean IoU of 0.9" in capsys.readouterr().out
    image = read_image(photos[0])
    np.testing.assert_allclose(Detector("detector8.onnx")(image)[0], Detector(detector)(image)[0], atol=12)
    assert Path("detector8.onnx").stat().st_size < (detector / "end2end.onnx").stat().st_size / 2
