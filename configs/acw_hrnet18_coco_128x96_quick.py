# Sized for a CPU: a quarter of the pixels, milder augmentation and a short schedule.
_base_ = "_base_/coco.py"

augment = [*_base_.load, _base_.flip, dict(_base_.jitter, scale_factor=(0.8, 1.2), rotate_factor=25)]
codec = dict(type="MSRAHeatmap", input_size=(96, 128), heatmap_size=(24, 32), sigma=1)  # width, height
crop = dict(type="TopdownAffine", input_size=codec["input_size"])
pack = dict(type="PackPoseInputs")
model = dict(head=dict(decoder=codec))
train_dataloader = dict(
    batch_size=16,
    dataset=dict(pipeline=[*augment, crop, dict(type="QuickTarget", encoder=codec), dict(type="QuickPack")]),
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=[*_base_.load, crop, pack]))

train_cfg = dict(max_epochs=7, val_interval=2)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.02, end=7, convert_to_iter_based=True)]
auto_scale_lr = dict(base_batch_size=16)
