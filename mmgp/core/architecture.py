"""The shape of an ACW-HRNet, as plain data. The PyTorch network and the engine both follow it."""

from mmgp.errors import UserError

STEM_CHANNELS = 32
BRANCH_CHANNELS = (40, 80, 160, 320)
MODULES_PER_STAGE = {18: (2, 4, 2), 30: (3, 8, 3)}
BLOCKS_PER_MODULE = 2
STRIDE = 32


def check_input_size(height: int, width: int) -> None:
    """Every branch must be exactly half the size of the one above it."""
    if min(height, width) < STRIDE or height % STRIDE or width % STRIDE:
        nearest = "x".join(str(max(1, round(side / STRIDE)) * STRIDE) for side in (height, width))
        raise UserError(
            f"ACWHRNet needs a height and width that are multiples of {STRIDE}, "
            f"but got {height}x{width}; the nearest is {nearest}"
        )
