# What `mmgp demo` trains on its generated figures, in a few minutes on two cores.
_base_ = "_base_/coco.py"

codec = dict(type="UDPHeatmap", input_size=(64, 96), heatmap_size=(16, 24), sigma=1)  # width, height
crop = dict(type="TopdownAffine", input_size=codec["input_size"], use_udp=True)
pack = dict(type="PackPoseInputs")
augment = [
    *_base_.load,
    _base_.flip,
    dict(_base_.jitter, shift_prob=1, shift_factor=0.06, scale_factor=(0.85, 1.15), rotate_prob=0),
]
model = dict(head=dict(decoder=dict(codec, blur_kernel_size=5)), test_cfg=dict(shift_heatmap=False))
train_dataloader = dict(
    batch_size=8,
    dataset=dict(pipeline=[*augment, crop, dict(type="QuickTarget", encoder=codec), dict(type="QuickPack")]),
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=[*_base_.load, crop, pack]))

train_cfg = dict(max_epochs=3, val_interval=3)
optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=0.01))  # Muon learns fast in short runs
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.02, end=3, convert_to_iter_based=True)]
