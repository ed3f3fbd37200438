# Your own keypoints: give --data-root. The skeleton and the splits come from the data, so this needs our tools.
_base_ = "_base_/pose.py"

shape_from_data = True
least_steps_an_epoch = 8  # a small dataset is gone over several times
codec = dict(type="MSRAHeatmap", input_size=(192, 256), heatmap_size=(48, 64), sigma=2)  # width, height
crop = dict(type="TopdownAffine", input_size=codec["input_size"])
pack = dict(type="PackPoseInputs")
augment = [*_base_.load, _base_.flip, _base_.jitter]
model = dict(head=dict(decoder=codec))

dataset_type = "CocoKeypointsDataset"  # for which MMPoseInferencer has no default detector
data_root = "data/custom"
dataset = dict(type="CocoKeypointsDataset", data_root=data_root)
train_dataloader = dict(
    _base_.train_loader,
    batch_size=16,
    dataset=dict(dataset, pipeline=[*augment, crop, dict(type="QuickTarget", encoder=codec), dict(type="QuickPack")]),
)
val_dataloader = test_dataloader = dict(
    _base_.test_loader, batch_size=16, dataset=dict(dataset, pipeline=[*_base_.load, crop, pack], test_mode=True)
)
val_evaluator = test_evaluator = [
    dict(type="SubsetCocoMetric"),
    dict(type="PCKAccuracy", thr=0.1, norm_item="bbox", prefix="pck"),
]

train_cfg = dict(max_epochs=100, val_interval=5)
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.02, end=100, convert_to_iter_based=True)]
auto_scale_lr = dict(base_batch_size=16)
