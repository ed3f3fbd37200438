# Gestures from keypoints, with their start and end. Give --data-root: videos or keypoint files, best with timed labels.
# Videos give hands, unless --pose-model names a body model.
_base_ = "c3d_cbam_lstm_custom.py"

least_steps_an_epoch = 32
# The tools replace all of this but `rate` and `threshold` with what they find in the data.
description = dict(classes=["a", "b"], keypoints=["a", "b"], dimensions=2, clip_seconds=1, rate=15, threshold=0.55)
model = dict(_delete_=True, type="KeypointCBAMLSTM", num_classes=2, description=description)
optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=5e-3), clip_grad=dict(max_norm=1))
train_cfg = dict(max_epochs=30, val_interval=10)
_base_.param_scheduler[1].end = 30

train_pipeline = [dict(type="LoadKeypoints", description=description, stream_ticks=128)]
test_pipeline = [dict(type="LoadKeypoints", description=description)]
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
