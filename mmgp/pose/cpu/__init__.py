"""Fused forward and backward passes for training on a CPU. `layers/ops.py` says what each computes."""
