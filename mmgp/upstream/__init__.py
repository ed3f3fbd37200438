"""Repairs that let the last OpenMMLab releases run on today's Python, torch and NumPy.

Importing this package applies them. Each acts on the running process only.
"""

from mmgp.upstream import checkpoints, configs, datasets, imports

imports.restore_find_loader()
imports.stand_in_for_mmcv_ops()
imports.replace_xtcocotools_binary()
checkpoints.load_as_data_only()
configs.allow_our_configs_as_bases()
datasets.collect_only_young_garbage()
