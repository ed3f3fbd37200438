from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mmgp.files import paths
from mmgp.files.writing import new_folder


def test_twins_are_found_by_reading_each_file_once(monkeypatch):
    for number in range(200):
        Path(str(number)).write_bytes(b"%03d" % (number % 197))
    read, real = [], paths.sha256
    monkeypatch.setattr(paths, "sha256", lambda path: read.append(path) or real(path))
    twins = list(paths.content_twins(map(str, range(100)), map(str, range(100, 200))))
    assert (twins, len(read)) == ([("0", "197"), ("1", "198"), ("2", "199")], 200)


def test_no_two_callers_get_one_new_folder():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(new_folder, [Path("a/run")] * 40))) == 40
