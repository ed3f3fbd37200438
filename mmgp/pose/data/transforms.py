"""Loading an image. The stock transform fills a cut-off file with grey, and trusts the stated size."""

from typing import Any

import cv2
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.media.images import is_stored_sideways, read_image


def read_sample_image(sample: dict[str, Any]) -> Pixels:
    path = sample["img_path"]
    image = read_image(path)
    size = image.shape[1::-1]
    if (stated := sample.get("stated_size", size)) == size:
        return image
    message = f"{path}: its size is {size[0]}x{size[1]}, but the annotations say {stated[0]}x{stated[1]}"
    if stated == size[::-1] and is_stored_sideways(path):
        message += ". Its EXIF rotation is the cause: it was labelled unturned, so remove that tag or label it upright"
    raise UserError(message)


@TRANSFORMS.register_module()
class LoadCheckedImage(BaseTransform):
    """LoadImage's place in a pipeline: adds `img` (BGR), `img_shape` and `ori_shape`."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = results["img"] if "img" in results else cv2.cvtColor(read_sample_image(results), cv2.COLOR_RGB2BGR)
        return results | {"img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}
