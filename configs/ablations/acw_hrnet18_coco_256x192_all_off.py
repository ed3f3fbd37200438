# Table 5: no addition, which is Lite-HRNet.
_base_ = "../acw_hrnet18_coco_256x192.py"

model = dict(backbone=dict(acm=False, csc=False, ca=False))
