# Finds the objects of your own keypoint data: give --data-root. It is MMPose's RTMDet-nano, with one class.
_base_ = "_base_/runtime.py"

custom_imports = dict(imports=["mmgp.pose.detector"])
default_scope = "mmdet"
shape_from_data = True
least_steps_an_epoch = 8  # a small dataset is gone over several times
default_hooks = dict(
    scores=dict(type="BoxScoreHook"),
    checkpoint=dict(save_best="coco/bbox_mAP"),
    sampler_seed=dict(type="DistSamplerSeedHook"),
)

layers = dict(use_depthwise=True, norm_cfg=dict(type="BN"), act_cfg=dict(type="SiLU", inplace=True))
model = dict(
    type="RTMDet",
    data_preprocessor=dict(type="DetDataPreprocessor", mean=[103.53, 116.28, 123.675], std=[57.375, 57.12, 58.395]),
    backbone=dict(layers, type="CSPNeXt", deepen_factor=0.33, widen_factor=0.25),
    neck=dict(layers, type="CSPNeXtPAFPN", in_channels=[64, 128, 256], out_channels=64, num_csp_blocks=1),
    bbox_head=dict(
        layers,
        type="RTMDetSepBNHead",
        num_classes=1,
        in_channels=64,
        feat_channels=64,
        stacked_convs=2,
        share_conv=False,
        with_objectness=False,
        anchor_generator=dict(type="MlvlPointGenerator", offset=0, strides=[8, 16, 32]),
        bbox_coder=dict(type="DistancePointBBoxCoder"),
        loss_cls=dict(type="QualityFocalLoss", use_sigmoid=True, beta=2.0),
        loss_bbox=dict(type="GIoULoss", loss_weight=2.0),
    ),
    train_cfg=dict(assigner=dict(type="DynamicSoftLabelAssigner", topk=13), allowed_border=-1, pos_weight=-1),
    test_cfg=dict(
        nms_pre=1000, min_bbox_size=0, score_thr=0.05, nms=dict(type="nms", iou_threshold=0.6), max_per_img=100
    ),
)

size = (320, 320)
load = dict(type="mmpose.LoadCheckedImage")
pad = dict(type="Pad", size=size, pad_val=dict(img=(114, 114, 114)))
train_pipeline = [
    load,
    dict(type="LoadAnnotations"),
    dict(type="RandomResize", scale=size, ratio_range=(0.5, 1.5), keep_ratio=True),
    dict(type="RandomCrop", crop_size=size, allow_negative_crop=True),
    dict(type="YOLOXHSVRandomAug"),
    dict(type="RandomFlip", prob=0.5),
    pad,
    dict(type="PackDetInputs"),
]
test_pipeline = [
    load,
    dict(type="Resize", scale=size, keep_ratio=True),
    pad,
    dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances")),
]

data_root = "data/custom"
dataset = dict(type="KeypointBoxesDataset", data_root=data_root)
train_dataloader = dict(_base_.train_loader, batch_size=16, dataset=dict(dataset, pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(
    _base_.test_loader, batch_size=16, dataset=dict(dataset, pipeline=test_pipeline, test_mode=True)
)
val_evaluator = test_evaluator = dict(type="QuietCocoMetric", metric="bbox", metric_items=["mAP", "mAP_50", "mAP_75"])

train_cfg = dict(by_epoch=True, max_epochs=100, val_interval=10)
optim_wrapper = dict(
    type="OptimWrapper",
    constructor="MergingOptimWrapperConstructor",
    # In a very short run, AdamW can do better.
    optimizer=dict(type="MuonAdamW", lr=4e-3, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0, bypass_duplicate=True),
)
param_scheduler = [
    dict(type="WarmUpLR", share=0.05, longest=500, start_factor=0.001, by_epoch=False),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, end=100, convert_to_iter_based=True),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
