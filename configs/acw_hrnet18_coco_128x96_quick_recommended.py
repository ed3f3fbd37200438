# Muon for the dense convolutions. Give it a --teacher too.
_base_ = "acw_hrnet18_coco_128x96_quick.py"

optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=5e-3, weight_decay=0.0))
