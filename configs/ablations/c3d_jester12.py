# Table 1: the 3D-CNN alone.
_base_ = "../c3d_cbam_lstm_jester12.py"

model = dict(cbam=False, lstm_layers=0)
