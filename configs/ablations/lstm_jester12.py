# Table 1: the LSTM alone.
_base_ = "../c3d_cbam_lstm_jester12.py"

model = dict(trunk="none", cbam=False, lstm_layers=3, bottleneck=64)
