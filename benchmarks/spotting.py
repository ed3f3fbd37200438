"""The cost of spotting without a pose model: one keypoint file is pushed again and again, for so many hours.

python benchmarks/spotting.py HOURS KEYPOINT_FILE [MODEL]
"""

import sys
import time
from itertools import count

import numpy as np
import psutil

from mmgp import GestureRecognizer
from mmgp.files.keypoint_files import read_keypoint_file


def main(hours, path, model=None):
    stream, spotter = read_keypoint_file(path), GestureRecognizer(model, threads=1).spotter()
    times, rows = np.unique(stream.time - stream.time[0], return_index=True)  # one hand or person in each frame
    length, events, start, megabytes = times[-1] + 2, 0, time.process_time(), []
    for turn in count():
        for at, points in zip(times.tolist(), stream.keypoints[rows], strict=True):
            events += len(spotter.push_keypoints(points, turn * length + at, track_ids=[turn], names=stream.names))
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
        if (turn + 1) * length >= 3600 * float(hours):
            break
    each = 1000 * (time.process_time() - start) / (turn + 1) / len(times)
    print(f"{each:.2f} ms a frame at {1 / np.median(np.diff(times)):.0f} frames a second, and {events} events")
    print(f"{megabytes[len(megabytes) // 10]:.1f} MB after a tenth of the time, and {megabytes[-1]:.1f} MB at the end")


if __name__ == "__main__":
    main(*sys.argv[1:])
