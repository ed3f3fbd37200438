"""Light pose and gesture networks for MMPose and MMAction2."""

__version__ = "0.1.0"
