_base_ = "_base_/coco.py"

codec = dict(type="MSRAHeatmap", input_size=(288, 384), heatmap_size=(72, 96), sigma=3)  # width, height
crop = dict(type="TopdownAffine", input_size=codec["input_size"])
pack = dict(type="PackPoseInputs")
model = dict(head=dict(decoder=codec))
train_dataloader = dict(
    dataset=dict(pipeline=[*_base_.augment, crop, dict(type="QuickTarget", encoder=codec), dict(type="QuickPack")])
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=[*_base_.load, crop, pack]))
