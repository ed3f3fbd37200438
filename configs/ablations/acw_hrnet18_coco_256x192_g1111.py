# Table 6.
_base_ = "../acw_hrnet18_coco_256x192.py"

model = dict(backbone=dict(groups=(1, 1, 1, 1)))
