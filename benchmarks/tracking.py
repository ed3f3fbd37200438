"""Our tracker beside ByteTrack and OC-SORT, on the same detections. It needs `pip install trackers`.

python benchmarks/tracking.py SEQUENCES POSE_MODEL DETECTOR

SEQUENCES holds NAME.mp4 and NAME.txt, with MOTChallenge's columns: frame, id, left, top, width, height, counted.
"""

import sys
from pathlib import Path

import numpy as np
import supervision
from trackers import ByteTrackTracker, OCSORTTracker
from trackers.eval import hota, identity

from mmgp import PoseEstimator
from mmgp.codecs.boxes import overlaps
from mmgp.media.video import Video
from mmgp.predict.pose.detector import Detector
from mmgp.predict.tracking.matching import best_pairs


def scores(sequences, results):
    """`results` has each sequence's (ids, boxes) by frame. A box on someone who is not counted is dropped."""
    identities, hotas, ids = [], [], 0
    for video, frames in zip(sequences, results, strict=True):
        truth, columns = np.loadtxt(video.with_suffix(".txt"), delimiter=","), ([], [], [])
        truth[:, 4:6] += truth[:, 2:4]
        for number, (found, boxes) in enumerate(frames, 1):
            own = truth[truth[:, 0] == number]
            fits, counted = overlaps(own[:, 2:6], boxes), own[:, 6] > 0
            kept = np.ones(len(found), bool)
            kept[[column for row, column in best_pairs(np.where(fits >= 0.5, fits, 0)) if not counted[row]]] = False
            for column, value in zip(
                columns, (own[counted, 1].astype(int), found[kept], fits[counted][:, kept]), strict=True
            ):
                column.append(value)
        identities.append(identity.compute_identity_metrics(*columns))
        hotas.append(hota.compute_hota_metrics(*columns))
        ids += len({one for found, _ in frames for one in found.tolist()})
    each = ", ".join(f"{one['IDF1']:.3f}" for one in identities)
    idf1, overall = identity.aggregate_identity_metrics(identities)["IDF1"], hota.aggregate_hota_metrics(hotas)["HOTA"]
    return f"{ids} ids, IDF1 {idf1:.3f} ({each}), HOTA {overall:.3f}"


def peer_results(tracker, detections):
    for found in detections:
        tracked = tracker.update(supervision.Detections(found[:, :4], confidence=found[:, 4]))
        yield tracked.tracker_id[tracked.tracker_id >= 0], tracked.xyxy[tracked.tracker_id >= 0]


def main(folder, model, detector):
    sequences = sorted(Path(folder).glob("*.mp4"))
    for every in 5, 1:
        estimator = PoseEstimator(model, detector=detector, detect_every=every)
        results = [[(result.track_ids, result.boxes) for result in estimator(video)] for video in sequences]
        print(f"mmgp, detecting every {every}:", scores(sequences, results), flush=True)
    find = Detector(detector, threshold=0.1)
    detections = [[find(frame.image) for frame in Video(video)] for video in sequences]
    # Their defaults expect higher scores than a small detector gives, so lower thresholds are tried too.
    peers = [(ByteTrackTracker, {}), (OCSORTTracker, {})]
    for score in 0.3, 0.4, 0.5:
        peers.append((ByteTrackTracker, {"high_conf_det_threshold": score, "track_activation_threshold": score + 0.1}))
        peers.append((OCSORTTracker, {"high_conf_det_threshold": score}))
    for kind, settings in peers:
        trackers = [kind(frame_rate=float(Video(video).rate), **settings) for video in sequences]
        print(
            kind.__name__,
            settings,
            scores(sequences, [list(peer_results(*pair)) for pair in zip(trackers, detections, strict=True)]),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
