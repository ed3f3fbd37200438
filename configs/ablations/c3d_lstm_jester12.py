# Table 1: the 3D-CNN and the LSTM, without CBAM.
_base_ = "../c3d_cbam_lstm_jester12.py"

model = dict(cbam=False)
