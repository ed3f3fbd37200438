_base_ = "c3d_cbam_lstm_custom.py"

# Smaller clips than the paper's train three times as fast, and do better on few people.
clip_shape = (16, 64, 64)
for loader in _base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader:
    loader.dataset.pipeline[0].clip_shape = clip_shape
del loader

least_steps_an_epoch = 56
model = dict(trunk="lite", dropout=0.2, clip_shape=clip_shape)
optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=2e-3))
