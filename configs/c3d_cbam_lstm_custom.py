# Your own clips: give --data-root. The classes come from the data, so this needs our tools.
_base_ = "_base_/gesture.py"

shape_from_data = True
least_steps_an_epoch = 8  # a small dataset is gone over several times
model = dict(num_classes=2, label_smoothing=0.1)
train_cfg = dict(max_epochs=40, val_interval=5)
optim_wrapper = dict(optimizer=dict(type="AdamW", weight_decay=0.05))
_base_.param_scheduler[1].end = 40
