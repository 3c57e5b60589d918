import multiprocessing
import threading
import time

import pytest

from softclt.kernels.cpu.threads import run_ranges


@pytest.mark.parametrize(("n_items", "work"), [(1, 1e12), (7, 1), (1000, 1e8), (2**33, 1e11)])
def test_ranges_cover_every_item_once(n_items, work):
    ranges, shares = [], []
    run_ranges(lambda *bounds: ranges.append(bounds), n_items, work, shares.append)
    firsts, stops = zip(*sorted(ranges), strict=True)
    assert (*firsts, n_items) == (0, *stops)
    assert sum(shares) == pytest.approx(1)


def test_an_interrupt_drops_the_remaining_tasks():
    started = []

    def task(first, stop):
        started.append(first)
        if stop == 1000:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        run_ranges(task, 1000, 1e12)
    assert len(started) < 500


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_a_fork():
    def meet():
        barrier = threading.Barrier(2, timeout=20)
        run_ranges(lambda *_: barrier.wait(), 2, 1e12, n_threads=2)

    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join()
    assert child.exitcode == 0
