"""Importing this applies the repairs for MMAction2, which pose has no need to import."""

from mmgp.upstream import imports

imports.stand_in_for_drn()
imports.skip_multimodal_models()
