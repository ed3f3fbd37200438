"""Stock models are fine-tuned from files that are made as OpenMMLab publishes them."""

import re
from pathlib import Path

import pytest
import torch
from bare_data import save_coco
from mmengine.config import Config
from mmengine.registry import MODELS, DefaultScope
from support import NO_WORKERS, ROOT, randomise_norms, run

from mmgp import PoseEstimator
from mmgp.training.configs import load_config
from mmgp.upstream.checkpoints import load_from_local

STOCK_CONFIGS = {
    "rtmpose_s_custom_256x192": "rtmpose/body8/rtmpose-s_8xb256-420e_body8-256x192.py",
    "my_config.py": "topdown_heatmap/coco/td-hm_mobilenetv2_8xb64-210e_coco-256x192.py",
}


def built(cfg):
    with DefaultScope.overwrite_default_scope("mmpose"):
        return MODELS.build(cfg.model).eval()


@pytest.mark.slow
@pytest.mark.parametrize(("config", "size"), [*zip(STOCK_CONFIGS, [(192, 256), (64, 64)], strict=True)])
@pytest.mark.usefixtures("no_charts")
def test_all_but_the_last_layer_start_from_the_published_weights(config, size, monkeypatch, capsys):
    import mmpose

    how_to = re.search(r"```python\n(_base_.*?)```", (ROOT / "docs/own-data.md").read_text(), re.DOTALL)[1]
    Path("my_config.py").write_text(how_to)
    cfg, folder = load_config(config), Path(mmpose.__file__).parent / ".mim/configs/body_2d_keypoint"
    stock_config = folder / STOCK_CONFIGS[config]
    assert any(cfg.init_from in index.read_text() for index in stock_config.parent.glob("*.yml"))
    stock, ours, crops = built(Config.fromfile(stock_config)), built(cfg), torch.randn(2, 3, *size[::-1])
    randomise_norms(stock.backbone, crops)
    ours.load_state_dict(stock.state_dict())
    with torch.no_grad():
        torch.testing.assert_close(ours._forward(crops), stock._forward(crops))
    assert torch.equal(ours.data_preprocessor.mean, stock.data_preprocessor.mean)

    monkeypatch.setenv("MMGP_MIRROR", str(Path.cwd()))
    torch.save({"state_dict": stock.state_dict()}, Path(cfg.init_from).name, _use_new_zipfile_serialization=False)
    save_coco("data/labels.json")
    options = "input_size={},{}".format(*size), "train_dataloader.batch_size=4", "least_steps_an_epoch=1", *NO_WORKERS
    assert (
        run("train", config, "--data-root", "data", "--work-dir", "run", "--epochs", 1, "--cfg-options", *options) == 0
    )
    assert (
        "trained from scratch: head.final_layer. Names in the file that this model lacks: none"
        in capsys.readouterr().out
    )
    trained = load_from_local("run/epoch_1.pth")["state_dict"]
    changes = [(trained[f"backbone.{name}"] - value).abs().max() for name, value in stock.backbone.named_parameters()]
    assert 0 < max(changes) < 0.01
    result = PoseEstimator("run/epoch_1.pth").predict("data/labels_0.jpg", whole_image=True)
    assert (result.names, result.keypoints.shape) == (("top", "left_tip", "right_tip"), (1, 3, 2))
