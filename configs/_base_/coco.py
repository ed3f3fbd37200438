_base_ = "pose.py"

data_root = "data/coco"
dataset = dict(type="CocoKeypointsDataset", skeleton="coco", data_root=data_root)
augment = [*_base_.load, _base_.flip, _base_.half_body, _base_.jitter]

train_dataloader = dict(
    _base_.train_loader,
    batch_size=64,
    dataset=dict(dataset, ann_file="annotations/person_keypoints_train2017.json", data_prefix=dict(img="train2017")),
)
val_dataloader = test_dataloader = dict(
    _base_.test_loader,
    batch_size=32,
    dataset=dict(
        dataset,
        ann_file="annotations/person_keypoints_val2017.json",
        data_prefix=dict(img="val2017"),
        bbox_file=None,  # ground-truth boxes; --boxes gives a detector's
        test_mode=True,
    ),
)
val_evaluator = test_evaluator = [
    dict(type="SubsetCocoMetric"),
    dict(type="PCKAccuracy", thr=0.1, norm_item="bbox", prefix="pck"),
]
