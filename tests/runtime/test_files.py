import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import stablegraph as sg
from stablegraph.data.errors import InputError
from stablegraph.runtime.files import check_model_output, check_writable, replacing


@pytest.fixture
def old(tmp_path):
    (tmp_path / "model.sg").write_text("old")
    return tmp_path / "model.sg"


def write_then(path, fault):
    with replacing(path) as draft:
        draft.write_text("half")
        raise fault


def test_ctrl_c_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(KeyboardInterrupt):
        write_then(old, KeyboardInterrupt())
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_kill_leaves_the_old_file(old):
    script = (
        "import os, signal, sys; from stablegraph.runtime.files import replacing\n"
        "with replacing(sys.argv[1]) as draft: draft.write_text('half'); os.kill(os.getpid(), signal.SIGKILL)"
    )
    assert subprocess.run([sys.executable, "-c", script, old], check=False).returncode == -signal.SIGKILL
    assert old.read_text() == "old"


def test_a_write_that_runs_out_of_room_leaves_the_old_file(old):
    script = (
        "import resource, sys; from stablegraph.runtime.files import replacing\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "with replacing(sys.argv[1]) as draft: draft.write_text('x' * 5000)"
    )
    done = subprocess.run([sys.executable, "-c", script, old], capture_output=True, text=True, check=False)
    assert "InputError: Can't write" in done.stderr
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_link_and_the_permissions_survive(old):
    old.chmod(0o600)
    link = old.with_name("latest.sg")
    link.symlink_to(old)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), old.read_text(), old.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_outputs_that_cannot_work_are_refused(old):
    with pytest.raises(InputError, match="does not exist"):
        check_writable(old.parent / "missing" / "model.sg")
    with pytest.raises(InputError, match="a folder"):
        check_writable(old.parent)
    with pytest.raises(InputError, match="also an input"):
        check_writable(old, None, old)


def test_sigterm_leaves_no_temporary_file(old):
    script = (
        "import signal, sys, tempfile; from stablegraph.runtime.files import replacing, scratch_folder\n"
        "tempfile.tempdir = sys.argv[2]\n"
        "with replacing(sys.argv[1]), scratch_folder() as rows: (rows / 'a').touch(); signal.raise_signal(15)"
    )
    assert subprocess.run([sys.executable, "-c", script, old, old.parent], check=False).returncode == -signal.SIGTERM
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_model_takes_the_place_only_of_a_model_or_an_empty_file(old):
    model, path = (Path(__file__).parents[1] / "models/v1/stable.sg").read_bytes(), old.with_name("in.dat")
    check_model_output(old)
    for content in (b"", model, model[:20], model[:500], bytes(4) + model[4:]):
        path.write_bytes(content)
        check_model_output(path)
    for content in (b"1 2 3\n", b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="is no model"):
            check_model_output(path)


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_only_a_new_model_with_purchases_is_private_and_a_replaced_one_keeps_its_mode(tmp_path, usual_umask):
    saved = Path(__file__).parents[1] / "models"
    sg.load(saved / "v1" / "stable.sg").save(tmp_path / "plain.sg")
    graph = sg.load(saved / "v2" / "ranker.sg")
    graph.save(shop := tmp_path / "shop.sg")
    assert (mode(tmp_path / "plain.sg"), mode(shop)) == (0o644, 0o600)
    shop.chmod(0o640)
    graph.save(shop)
    assert mode(shop) == 0o640
    shop.chmod(0o644)
    graph.save(shop)
    assert mode(shop) == 0o644


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o640)])
def test_purchases_do_not_inherit_an_open_file_from_a_model_without_customers(tmp_path, before, after):
    saved = Path(__file__).parents[1] / "models"
    shop = tmp_path / "shop.sg"
    sg.load(saved / "v1" / "stable.sg").save(shop)
    shop.chmod(before)
    sg.load(saved / "v2" / "ranker.sg").save(shop)
    assert mode(shop) == after


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_model_with_customers_is_private_before_it_has_a_ranker(tmp_path, usual_umask):
    lines = pd.DataFrame({"basket": [1, 1, 2, 2], "item": ["tea", "jam"] * 2, "who": ["a", "a", "b", "b"]})
    graph = sg.learn(lines, sg.Cosine(), customer="who")
    graph.save(tmp_path / "shop.sg")
    assert (graph.model.ranker, mode(tmp_path / "shop.sg")) == (None, 0o600)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_draft_is_never_open_to_more_people_than_its_file(old, usual_umask):
    old.chmod(0o600)
    with replacing(old) as draft, replacing(old.with_name("new.sg"), private=True) as new_draft:
        assert mode(draft) == mode(new_draft) == 0o600


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no groups")
def test_a_replaced_file_keeps_its_group_or_else_no_other_group_gains(old, monkeypatch):
    others = [1234] if os.geteuid() == 0 else [group for group in os.getgroups() if group != old.stat().st_gid]
    if not others:  # any user may be in one group only, so the draft's group is what differs
        monkeypatch.setattr(Path, "stat", with_group(Path.stat, old, old.stat().st_gid + 1))
    else:
        os.chown(old, -1, others[0])
        old.chmod(0o640)
        with replacing(old):
            pass
        assert (old.stat().st_gid, mode(old)) == (others[0], 0o640)
    old.chmod(0o640)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    with replacing(old):
        pass
    assert mode(old) == 0o600


def with_group(stat, path, group):
    def changed(self, **options):
        status = stat(self, **options)
        return os.stat_result((*status[:5], group, *status[6:])) if self == path else status

    return changed
