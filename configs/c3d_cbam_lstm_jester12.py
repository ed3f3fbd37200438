# The paper's setting: 12 classes, 500 clips of each, split 80:20. It names two classes; the rest are our choice.
_base_ = "_base_/gesture.py"

classes = [
    "Swiping Left",
    "Swiping Right",
    "Swiping Down",
    "Swiping Up",
    "Pushing Hand Away",
    "Pulling Hand In",
    "Zooming In With Full Hand",
    "Zooming Out With Full Hand",
    "Thumb Up",
    "Thumb Down",
    "Stop Sign",
    "No gesture",
]
model = dict(num_classes=len(classes))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(classes=classes, per_class=500, seed=0))
