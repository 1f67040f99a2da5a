import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mmspore.inference import parallel
from mmspore.inference.batching import Batcher
from mmspore.inference.parallel import free_cores, in_parallel


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(parallel.cv2, "getNumberOfCPUs", lambda: 8)
    monkeypatch.delenv("LOCAL_WORLD_SIZE", raising=False)


@pytest.mark.parametrize(
    ("images", "pixels", "cores_of_a_network"),
    [(1, 100, 8), (3, 100, 6), (50, 1600 * 1200, 1), (50, 4096 * 3288, 7), (50, 10**8, 8)],
)
def test_networks_get_the_cores_that_images_leave_idle(images, pixels, cores_of_a_network):
    assert set(in_parallel(lambda _: free_cores(), range(images), pixels)) == {cores_of_a_network}


def test_ranks_on_one_machine_split_its_cores(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert free_cores() == 2


def test_results_keep_their_order_and_an_error_stops_the_rest():
    assert list(in_parallel(lambda n: n * n, range(100), 1)) == [n * n for n in range(100)]
    begun = []
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda n: begun.append(n) or 1 / n, range(10_000), 1))
    assert len(begun) < 100


def calls_behind_a_busy_one(run, batches, most_pixels):
    """The outcome of each call, and the shapes that `run` was given after the first."""
    shapes, entered, release = [], threading.Event(), threading.Event()

    def held(batch):
        shapes.append(batch.shape[:2])
        entered.set()
        release.wait()
        return run(batch)

    batcher = Batcher(held, most_pixels)
    with ThreadPoolExecutor(len(batches) + 1) as pool:
        pool.submit(batcher, batches[0])
        entered.wait()
        calls = [pool.submit(batcher, batch) for batch in batches]
        while len(batcher._waiting) < len(batches):
            time.sleep(0.001)
        release.set()
    return calls, sorted(shapes[1:])


def test_crops_of_several_images_share_a_batch_and_find_their_way_back():
    batches = [np.full((2, side, side, 3), n) for n, side in enumerate([4, 4, 8, 4, 4])]
    calls, shapes = calls_behind_a_busy_one(
        lambda b: dict(a=b[:, 0, 0], b=-b[:, 0, 0]), batches, 6 * 16
    )
    assert shapes == [(2, 4), (2, 8), (6, 4)]
    for number, call in enumerate(calls):
        assert [part.tolist() for part in call.result().values()] == [
            [[sign * number] * 3] * 2 for sign in (1, -1)
        ]


def test_an_error_reaches_every_call_in_the_batch():
    calls, _ = calls_behind_a_busy_one(lambda _: 1 / 0, [np.zeros((1, 4, 4, 3))] * 3, 1000)
    assert all(isinstance(call.exception(), ZeroDivisionError) for call in calls)
