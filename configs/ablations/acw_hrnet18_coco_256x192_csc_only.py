# Table 5.
_base_ = "../acw_hrnet18_coco_256x192.py"

model = dict(backbone=dict(acm=False, ca=False))
