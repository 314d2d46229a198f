import signal
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_simulate_says_when_it_replaces_other_groups(run, tmp_path):
    (tmp_path / "t-groups.csv").write_text("variable,group\n")
    assert ["replaced" in run("simulate", "table", "-o", tmp_path / "t.csv").err for _ in range(2)] == [True, False]
