# COCO with MPII's twelve joints of the limbs, scored on COCO. The data root holds the folders coco and mpii.
_base_ = "acw_hrnet18_coco_256x192.py"

data_root = "data"
coco = dict(_base_.train_dataloader.dataset, data_root="data/coco", pipeline=[])
mpii_to_coco = [
    (0, 16),
    (1, 14),
    (2, 12),
    (3, 11),
    (4, 13),
    (5, 15),
    (10, 10),
    (11, 8),
    (12, 6),
    (13, 5),
    (14, 7),
    (15, 9),
]
mpii = dict(
    type="CheckedMpiiDataset",
    data_root="data/mpii",
    ann_file="annotations/mpii_train.json",
    data_prefix=dict(img="images"),
    pipeline=[dict(type="KeypointConverter", num_keypoints=17, mapping=mpii_to_coco)],
)
train_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="CombinedDataset",
        metainfo=dict(from_file="configs/_base_/datasets/coco.py"),  # which MMPose finds among its own files
        datasets=[coco, mpii],
        pipeline=_base_.train_dataloader.dataset.pipeline,
    )
)
val_dataloader = test_dataloader = dict(dataset=dict(data_root="data/coco"))
