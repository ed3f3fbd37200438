"""The layers of ACW-HRNet. Each can be used alone."""
