# All of Jester, on its official splits.
_base_ = "_base_/gesture.py"

model = dict(num_classes=27)
