# Muon for the dense convolutions. Give it a --teacher too.
_base_ = "acw_hrnet18_coco_256x192_udp.py"

optim_wrapper = dict(optimizer=dict(type="MuonAdamW"))
