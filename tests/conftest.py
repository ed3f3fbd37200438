import atexit
import gc
import json
import os
import socket
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
from filelock import FileLock
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side
_CHILD_PATH = str(Path(__file__).with_name("child_processes")), os.environ.get("PYTHONPATH")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _CHILD_PATH))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each child process would compile all our modules again
settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=50)
settings.load_profile("quick")


def _place_in_the_order(item):
    """One worker starts with the tutorials, which take longest and compile the training kernels.

    The other starts in the middle of the list. It reaches the pose tests late, and so does not compile the same code.
    """
    is_quick = not item.get_closest_marker("slow")
    return is_quick, item.path.name != "test_manual.py", item.path.parent.name == "pose"


def pytest_collection_modifyitems(items):
    gc.freeze()  # or each collection would go through all that was imported
    for item in items:
        if {"pose_checkpoint", "gesture_checkpoint"} & set(item.fixturenames):
            item.add_marker("slow")
    items.sort(key=_place_in_the_order)


def pytest_runtest_logfinish():
    """Frees what the test has left, and leaves all else out of later collections, which keeps them short."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    # Triton would report its frozen objects as leaks.
    atexit.unregister(gc.freeze)
    atexit.register(gc.unfreeze)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["MMGP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _quick_mmengine():
    """Skips a step of MMEngine that takes most of a tiny run's time. Tests that start a process still have it."""
    from mmengine.config import config

    config.FormatCode = lambda text, **_: (text, False)  # it lays the config out again for every checkpoint


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """The tests write 2 GB, and only a power cut would show whether it has reached the disk."""
    os.fsync = lambda _: None


@pytest.fixture(scope="session", autouse=True)
def _plain_way():
    """Timing the runtimes takes seconds for each new graph. tests/runtime/test_choosing.py has the tests of that."""
    from mmgp.runtime import choosing

    choosing.real_other_ways, choosing.other_ways = choosing.other_ways, lambda card: []


def _make_shallow(monkeypatch):
    from mmgp.models.architecture import MODULES_PER_STAGE

    stages = [(18, (1, 1, 1)), (30, (1, 2, 1))]
    for depth, modules in stages:
        monkeypatch.setitem(MODULES_PER_STAGE, depth, modules)
    for module in "pose.backbone", "pose.from_lite.channels", "runtime.pose_network":
        monkeypatch.setattr(f"mmgp.{module}.BLOCKS_PER_MODULE", 1)
    monkeypatch.setenv("MMGP_TEST_SHALLOW", json.dumps(stages))


@pytest.fixture
def shallow(monkeypatch):
    """Gives ACW-HRNet-18 one block in each stage, and ACW-HRNet-30 one more. Child processes get the same.

    It still has every kind of layer, and every runtime follows. The tutorial's test trains the whole network.
    """
    _make_shallow(monkeypatch)


@pytest.fixture
def no_charts(monkeypatch):
    """Saves each chart as an empty file. This is for tests that train often, and never look at a chart."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch())


@pytest.fixture
def few_checkpoints(monkeypatch):
    """Saves only the last checkpoint and the best one. This is for tests that train for many short epochs."""
    monkeypatch.setattr("mmgp.hooks.checkpointing.SafeCheckpointHook.every_n_epochs", lambda *_: False)


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """A test that forgets to name its model must fail, and not download the default one."""
    real_lookup = socket.getaddrinfo

    def lookup(host, *arguments, **options):
        assert host in (None, "127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return real_lookup(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MMGP_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MMGP_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """12 people to train on, and 7 to test."""
    from mmgp.samples.figures import write_figures

    write_figures(root := tmp_path_factory.mktemp("figures"), train=8, val=5)
    return root


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    from mmgp.samples.gestures import write_gestures

    write_gestures(root := tmp_path_factory.mktemp("clips"), train=2, val=1)
    return root


@pytest.fixture(scope="session")
def _pose_run(figures, tmp_path_factory):
    from support import POSE, run, small_pose

    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "pose_run"  # the workers share it
    # Enough steps to learn something, so that scores of 0 are not compared with each other.
    longer = f"train_dataloader.dataset.indices={list(range(12)) * 3}", "optim_wrapper.optimizer.lr=0.006"
    longer += "default_hooks.checkpoint.interval=10", "train_cfg.val_interval=5"
    with FileLock(folder.with_suffix(".lock")), pytest.MonkeyPatch.context() as monkeypatch:
        _make_shallow(monkeypatch)
        if not folder.exists():
            flags = "--epochs", 10, "--seed", 0, "--tensorboard"
            assert run("train", POSE, *flags, *small_pose(figures, folder, *longer)) == 0
            assert run("export", folder / "epoch_10.pth", "-o", folder / "pose.mmgp") == 0
    return folder


@pytest.fixture
def pose_checkpoint(_pose_run, shallow):
    """A trained, shallow ACW-HRNet. Its export, pose.mmgp, is in the same folder."""
    return _pose_run / "epoch_10.pth"


@pytest.fixture(scope="session")
def gesture_checkpoint(clips, tmp_path_factory):
    from support import GESTURE, run, small_gesture

    folder = tmp_path_factory.mktemp("gesture_run")
    assert run("train", GESTURE, "--epochs", 3, *small_gesture(clips, folder)) == 0
    return folder / "epoch_3.pth"


@pytest.fixture
def server():
    """Serves `files` on loopback. It drops the connection after each number of bytes in `cuts`.

    `ranges`, `tags` and `lengths` say whether it sends parts of a file, ETags and Content-Length.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = httpd.files.get(name := unquote(self.path[1:]))
            tag = f'"{zlib.crc32(content or b"")}"'
            may_resume = httpd.ranges and self.headers.get("If-Range", tag) == tag
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if may_resume else 0
            httpd.requests.append((name, start))
            httpd.logins.append(self.headers.get("Authorization"))
            if content is None:
                return self.send_error(404)
            self.send_response(416 if start >= len(content) else 206 if start else 200)
            if httpd.lengths:
                self.send_header("Content-Length", str(len(content[start:])))
            if httpd.tags:
                self.send_header("ETag", tag)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(content[start:][: httpd.cuts.pop(0) if httpd.cuts else None])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests, httpd.logins, httpd.cuts = {}, [], [], []
        httpd.ranges = httpd.tags = httpd.lengths = True
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()
