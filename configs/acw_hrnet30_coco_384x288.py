_base_ = "acw_hrnet18_coco_384x288.py"

model = dict(backbone=dict(depth=30))
