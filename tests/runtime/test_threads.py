import numpy  # noqa: F401  (loads BLAS)
import pytest
from threadpoolctl import threadpool_limits

from stablegraph.runtime import blas, threads


def test_overlapping_callers_leave_blas_as_it_was():
    def counts():
        return {library["num_threads"] for library in blas._controller().select(user_api="blas").info()}

    with threadpool_limits(2):
        first, second = blas.one_blas_thread(), blas.one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, [2]),
        ({"cpu.max": "max 100000", "jobs/cpu.max": "50000 100000"}, [1]),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, [3]),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cpu_quotas(tmp_path, files, cores):
    for name, text in {"membership": "4:memory:/other\n0::/jobs/ours", **files}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads._quotas(tmp_path, tmp_path / "membership") == cores


def test_a_quota_bounds_the_threads(monkeypatch):
    monkeypatch.setattr(threads, "_quotas", lambda *_: [4, 1])
    assert threads.thread_count() == 1
