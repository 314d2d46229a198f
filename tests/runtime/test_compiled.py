import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from stablegraph.runtime.compiled import kernel


def doubled(number):
    return 2 * number


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 60])
def test_a_cut_cache_is_written_again(tmp_path, suffix, length):
    kernel(doubled)(1)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:length])
    mending, later = kernel(doubled), kernel(doubled)
    assert (mending(2), later(3)) == (4, 6)
    assert (len(mending.stats.cache_hits), len(later.stats.cache_hits)) == (0, 1)


def test_a_cache_that_cannot_be_written_stops_nothing(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    assert kernel(doubled)(2) == 4
