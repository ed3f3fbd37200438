_base_ = "c3d_cbam_lstm_jester12.py"

model = dict(trunk="lite", dropout=0.2)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
