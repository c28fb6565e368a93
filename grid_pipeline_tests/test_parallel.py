import os
import threading
from pathlib import Path

import pytest
import torch
from threadpoolctl import ThreadpoolController, threadpool_limits

from grid_pipeline.learning.runtime import repeatable
from grid_pipeline.parallel import in_threads, release_memory, workers


def blas_threads():
    return {each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info()}


@pytest.mark.parametrize("cores", [1, 2, 5])
def test_results_come_in_order(cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(cores))
    with workers() as team:
        assert team.map(pow, range(200), [2] * 200) == [n * n for n in range(200)]
        assert team.map(abs, []) == []


def test_two_pieces_run_at_once_each_with_one_thread_of_torch(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    both = threading.Barrier(2, timeout=30)

    def piece(_):
        both.wait()
        return torch.get_num_threads()

    with repeatable() as team:
        assert team.map(piece, "ab") == [1, 1]


def test_the_callers_threads_are_restored_even_after_an_error():
    before = torch.get_num_threads()
    with threadpool_limits(3, "blas"):
        torch.set_num_threads(4)
        with pytest.raises(ZeroDivisionError), repeatable() as team:
            team.map(divmod, [1, 1], [0, 1])
        after = torch.get_num_threads(), blas_threads()
        torch.set_num_threads(before)
    assert after == (4, {3})


def test_callers_that_overlap_leave_blas_as_it_was():
    first, second = workers(), workers()
    with threadpool_limits(2):
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_memory_that_threads_have_freed_goes_back_to_the_system():
    def resident_mb():
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def survivors(_):
        """Of 100 MB in blocks. They lie all through the heap, so it cannot simply shrink."""
        return [b"x" * 50_000 for _ in range(2000)][::50]

    kept = list(in_threads(survivors, range(2)))
    before_mb = resident_mb()
    release_memory()
    assert before_mb - resident_mb() > 80
    assert all(block == b"x" * 50_000 for blocks in kept for block in blocks)
