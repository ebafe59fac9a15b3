import errno
import os
import subprocess
import sys

import pytest

from melonwood.data.atomic import atomic_write, check_output


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old"
    path.write_text("old")
    return path


def test_the_new_file_keeps_the_mode_and_links_of_the_old(old):
    old.chmod(0o600)
    (link := old.with_name("link")).symlink_to(old)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (old.read_text(), old.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_fault_leaves_the_old_file_and_nothing_else(old, fault, monkeypatch):
    def fail(descriptor):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)), atomic_write(old) as file:
        file.write(b"new")
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_a_process_that_dies_leaves_the_old_file(old):
    script = f"""
import os
from melonwood.data.atomic import atomic_write
with atomic_write({str(old)!r}) as file:
    file.write(b"new")
    file.flush()
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert old.read_text() == "old"


def test_an_input_is_known_under_another_name(old):
    (link := old.with_name("link")).hardlink_to(old)
    with pytest.raises(ValueError, match="also an input"):
        check_output(link, old)


def test_an_output_may_neither_replace_nor_join_the_files_of_an_input_folder(old):
    for output in (old, old.with_name("new")):
        with pytest.raises(ValueError, match="whose files are the input"):
            check_output(output, old.parent)
