# For `test` only, with --boxes. Writes the zip for COCO's server into the work folder.
_base_ = "acw_hrnet18_coco_384x288.py"

test_dataloader = dict(
    dataset=dict(ann_file="annotations/image_info_test-dev2017.json", data_prefix=dict(img="test2017"))
)
test_evaluator = [
    dict(type="SubsetCocoMetric", format_only=True, outfile_prefix="person_keypoints_test-dev2017_acwhrnet_results")
]
