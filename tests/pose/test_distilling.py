"""A teacher's targets against MMPose's codecs, Muon against an SVD, and ACW-HRNet against its Lite-HRNet."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.ndimage import center_of_mass
from support import POSE, pose_card, random_model, randomise_norms, refusal, run, small_pose

from mmgp.models.model_file import Model, write_model_file
from mmgp.optim.muon import MuonAdamW, orthogonalised
from mmgp.pose import ACWHRNet
from mmgp.pose.block import ACWBlock
from mmgp.pose.data.transforms import TeacherCrop
from mmgp.pose.distilling.targets import TargetConversion, unexplained_share
from mmgp.pose.distilling.teachers import opened_teacher
from mmgp.pose.from_lite.channels import Twins
from mmgp.pose.from_lite.network import start_from_lite
from mmgp.runtime.runtimes import onnx_graph
from mmgp.upstream.checkpoints import load_from_local


def codec_of(name, size, sigma):
    from mmpose.codecs import MSRAHeatmap, SimCCLabel, UDPHeatmap

    if name == "simcc":
        return SimCCLabel(size, sigma=4.0, normalize=False)
    quarter = size[0] // 4, size[1] // 4
    return UDPHeatmap(size, quarter, sigma=sigma) if name == "udp" else MSRAHeatmap(size, quarter, sigma, unbiased=True)


@pytest.mark.parametrize("student", ["msra", "udp"])
@pytest.mark.parametrize(("teacher", "size"), [("msra", (192, 256)), ("udp", (256, 256)), ("simcc", (128, 256))])
def test_a_perfect_teacher_gives_the_students_own_target(teacher, size, student):
    from mmpose.datasets.transforms import TopdownAffine

    sample = {
        "img": np.zeros((300, 300, 3), np.uint8),
        "bbox_center": np.float32([[150, 140]]),
        "bbox_scale": np.float32([[100, 200]]),
        "bbox_rotation": np.float32([20]),
        "keypoints": np.float32([[[120, 90], [171, 183]]]),
    }
    cards = (pose_card(own, ["a", "b"], codec) for own, codec in ((size, teacher), ((96, 128), student)))
    ours = TopdownAffine((96, 128), use_udp=student == "udp")(dict(sample))
    for colour, (x, y) in enumerate(sample["keypoints"][0].astype(int)):
        sample["img"][y - 3 : y + 4, x - 3 : x + 4, colour] = 255
    crop = TeacherCrop((96, 128), student == "udp", input_size=size, use_udp=teacher == "udp")(sample)["teacher_crop"]
    seen = np.array([[center_of_mass(crop[..., colour])[::-1] for colour in (0, 1)]])
    said = codec_of(teacher, size, 1.5 if size[0] == 128 else 2).encode(seen)
    output = (
        said["heatmaps"][None] if "heatmaps" in said else np.dstack([said[f"keypoint_{axis}_labels"] for axis in "xy"])
    )
    expected = codec_of(student, (96, 128), 1).encode(ours["transformed_keypoints"])["heatmaps"]
    found = TargetConversion(*cards, sigma=1).heatmaps(torch.tensor(output), expected.shape[1:])[0]
    centres = [[center_of_mass(np.asarray(plane)) for plane in maps] for maps in (found, expected)]
    np.testing.assert_allclose(*centres, atol=0.1)
    np.testing.assert_allclose(found.amax((1, 2)), expected.max((1, 2)), atol=0.1)


def test_features_that_a_convolution_gives_are_explained():
    torch.manual_seed(0)
    ours, noise = torch.randn(8, 6, 16, 16), torch.randn(8, 4, 16, 16)
    mapped = torch.nn.Conv2d(6, 4, 1)(ours).detach()
    assert unexplained_share(ours, mapped) < 1e-4
    assert float(unexplained_share(ours, mapped + noise)) == pytest.approx(
        1 / (1 + float(mapped.var((0, 2, 3)).mean())), abs=0.02
    )


def test_a_graph_teaches_what_its_network_does():
    model, batch = random_model(pose_card()), torch.randn(2, 3, 64, 64)
    expected, found = (
        opened_teacher(one, torch.device("cpu")).teach(batch)
        for one in (model, Model(model.card, {}, "", onnx_graph(model)))
    )
    assert [maps.shape[1:] for maps in found[1]] == [(40, 16, 16), (40, 8, 8), (80, 4, 4), (160, 2, 2)]
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_muon_steps_along_the_nearest_orthogonal_matrix_and_leaves_the_rest_to_adamw():
    torch.manual_seed(0)
    dense, depthwise, twin = (
        torch.zeros(shape, requires_grad=True) for shape in ((16, 64, 1, 1), *[(16, 1, 3, 3)] * 2)
    )
    dense.grad, depthwise.grad = torch.randn(dense.shape), torch.randn(depthwise.shape)
    twin.grad = depthwise.grad.clone()
    MuonAdamW([dense, depthwise], lr=0.1).step()
    torch.optim.AdamW([twin], lr=0.1).step()
    left, _, right = torch.linalg.svd(dense.grad.flatten(1), full_matrices=False)
    lengths = left.T @ dense.detach().flatten(1) @ right.T / (-0.1 * 0.2 * 8)
    torch.testing.assert_close(lengths, torch.eye(16), atol=0.33, rtol=0)
    torch.testing.assert_close(lengths, lengths.diagonal().diag(), atol=1e-3, rtol=0)
    assert torch.equal(depthwise, twin)


def test_without_scs_each_channel_keeps_its_convolution():
    twins = Twins(40, 1, 16)
    assert all([source.block for source in twins.sources(block)] == [block] * 20 for block in range(16))


@torch.no_grad()
def pass_lower_branches_through(block, inputs):
    """Then no convolution is lost to SCS's shuffle, and only the order of the channels is at stake."""
    arw = block.cross_resolution_weighting
    arw.conv1.conv.weight[:, 60:] = arw.conv2.bn.weight[60:] = 0
    for x, conv, asw in list(zip(inputs[0], block.depthwise_convs, block.spatial_weighting, strict=True))[2:]:
        conv.conv.weight.zero_()[:, :, 1, 1] = 1
        conv.bn.weight[:], conv.bn.bias[:] = torch.std_mean(x.chunk(2, 1)[1], (0, 2, 3), correction=0)
        asw.conv2.conv.weight.zero_()
        asw.conv2.conv.bias.fill_(20)


@pytest.mark.slow
def test_acw_hrnet_starts_as_the_lite_hrnet():
    from torch.optim.swa_utils import update_bn

    torch.manual_seed(0)
    crops = torch.nn.functional.interpolate(torch.randn(8, 3, 8, 8), size=64, mode="bilinear")
    lite, ours = randomise_norms(ACWHRNet(acm=False, csc=False, ca=False), crops), ACWHRNet()
    hooks = [
        one.register_forward_pre_hook(pass_lower_branches_through)
        for one in lite.modules()
        if isinstance(one, ACWBlock)
    ]
    update_bn([crops], lite)
    for hook in hooks:
        hook.remove()
    start_from_lite(ours, lite, [crops])
    with torch.no_grad():
        expected, found = lite.train()(crops)[0], ours.train()(crops)[0]
    assert float((found - expected).square().mean() / expected.var()) < 0.05  # untrained, it is about 1


@pytest.mark.slow
@pytest.mark.usefixtures("shallow", "no_charts")
def test_a_student_resumes_exactly_and_its_checkpoint_holds_only_itself(figures, capsys):
    write_model_file("teacher.mmgp", random_model(pose_card((32, 64))))
    shutil.copytree(figures / "val2017", "photos")
    Path("photos/new.jpg").write_bytes(next((figures / "train2017").iterdir()).read_bytes())
    Path("boxes.json").write_text("[[20, 20, 80, 120]]")
    learning = "--teacher", "teacher.mmgp", "--unlabelled", "photos", "--unlabelled-boxes", "boxes.json"
    muon, train = "optim_wrapper.optimizer.type=MuonAdamW", ("train", POSE, "--seed", 0, "--epochs", 2)
    features = "teacher_weights.feature_weight=0.004"
    assert run(*train, *learning, *small_pose(figures, "whole", muon, features)) == 0
    assert "Unlabelled: 1 people. 5 photos are left out" in capsys.readouterr().err
    assert run(*train, "--resume", "whole/epoch_1.pth", *small_pose(figures, "resumed", muon, features)) == 0
    whole, resumed = (load_from_local(f"{name}/epoch_2.pth") for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"], atol=0, rtol=0)
    assert {name for name in whole["state_dict"] if "num_batches" not in name} == random_model(
        pose_card()
    ).tensors.keys()
    assert whole["message_hub"]["log_scalars"]["train/loss_features"].current() > 0
    assert "need a --teacher" in refusal(capsys, *train, *learning[2:], *small_pose(figures, "other"))


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")
def test_by_default_a_student_learns_from_a_teachers_heatmaps_alone(figures, capsys):
    write_model_file("teacher.mmgp", random_model(pose_card((32, 64))))
    train = "train", POSE, "--teacher", "teacher.mmgp", "--epochs", 1
    assert run(*train, *small_pose(figures, "run")) == 0
    assert "with heatmaps alone" in capsys.readouterr().out
    logged = load_from_local("run/epoch_1.pth")["message_hub"]["log_scalars"]
    assert logged["train/loss_teacher"].current() > 0
    assert "train/loss_features" not in logged


@pytest.mark.parametrize("scale", [0, 1e-25, 1e-19, 1e20])
def test_muons_step_is_bounded_whatever_the_gradients_size(scale):
    steps = orthogonalised(torch.randn(2, 16, 64, generator=torch.Generator().manual_seed(0)) * scale)
    assert torch.linalg.matrix_norm(steps, 2).max() < 1.3


def test_muon_under_loss_scaling_skips_an_overflow_and_otherwise_steps_as_without():
    gradients = torch.randn(3, 16, 64, generator=torch.Generator().manual_seed(0))
    gradients[1, 0, 0] = torch.inf

    def trained(gradients, scaler):
        weight = torch.zeros(16, 64, requires_grad=True)
        optimizer = MuonAdamW([weight], lr=0.1, fused=True)
        for gradient in gradients:
            optimizer.zero_grad()
            scaler.scale((weight * gradient).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
        return weight

    scaled, plain = torch.amp.GradScaler("cpu"), torch.amp.GradScaler("cpu", enabled=False)
    torch.testing.assert_close(trained(gradients, scaled), trained(gradients[[0, 2]], plain))
