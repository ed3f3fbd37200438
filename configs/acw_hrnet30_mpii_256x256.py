_base_ = "acw_hrnet18_mpii_256x256.py"

model = dict(backbone=dict(depth=30))
