"""Image files as upright 8-bit RGB. Training and prediction both read through here."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.files.paths import PathLike

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".ppm", ".pgm"}
)
MAX_PIXELS = 64_000_000


def check_pixel_count(width: int, height: int, name: PathLike) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our limit is lower
            image = Image.open(path)
        with image:
            check_pixel_count(*image.size, path)
            yield image
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise UserError(f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "not an image, or cut off"
        raise UserError(f"{path}: {reason}") from error


def image_size(path: PathLike) -> tuple[int, int]:
    """The upright width and height, from the header."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def read_image(path: PathLike) -> Pixels:
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            raise UserError(f"{path}: floating-point images have no fixed range; save it with 8 or 16 bits")
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data:  # what lies under a transparent pixel is arbitrary
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize_frame(frame: Pixels, size: tuple[int, int]) -> Pixels:
    """The whole frame, squeezed to (width, height): a crop could cut the hand off."""
    shrinks = size[0] <= frame.shape[1] and size[1] <= frame.shape[0]
    if not shrinks and (size[0] < frame.shape[1] / 2 or size[1] < frame.shape[0] / 2):  # would alias on one axis
        frame = resize_frame(frame, (min(size[0], frame.shape[1]), min(size[1], frame.shape[0])))
    return np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR), np.uint8)
