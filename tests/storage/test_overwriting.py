"""Saving over a file changes its content and nothing else, and a failure changes nothing."""

import errno
import os
import stat
import struct
import sys

import pytest

import glmfast as gf

pytestmark = pytest.mark.skipif(os.name != "posix", reason="owners, modes and links")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="extended attributes")

FIT = gf.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}, family="poisson")
OLD = "the old model\n" * 1000  # longer than the new one

# Linux's form of user::rw- user:1234:r-- group::--- mask::r-- other::---
ENTRIES = [(0x01, 6, -1), (0x02, 4, 1234), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
ACCESS_LIST = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.json"
    path.write_text(OLD)
    return path


def save(path):
    before = set(path.parent.iterdir())
    FIT.save(path)
    assert gf.load(path).params.equals(FIT.params)
    assert set(path.parent.iterdir()) == before


def fail_once(monkeypatch, name, number):
    function = getattr(os, name)

    def fail(*arguments):
        monkeypatch.setattr(os, name, function)
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, name, fail)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip(f"the file system has no {name}")


def test_a_reader_keeps_the_whole_old_file(path):
    os.utime(path, (0, 0))
    with path.open() as reader:
        save(path)
        assert reader.read() == OLD
    assert path.stat().st_mtime > 0


def test_a_symbolic_link_and_the_mode(path):
    path.chmod(0o640)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    save(link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640


def test_the_owner_and_group(path):
    others = set(os.getgroups()) - {path.stat().st_gid}
    if os.geteuid() and not others:
        pytest.skip("needs root, or a second group")
    owner = (os.geteuid(), min(others)) if os.geteuid() else (1234, 5678)
    os.chown(path, *owner)
    save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == owner


def test_a_hard_link(path):
    twin = path.with_name("twin.json")
    twin.hardlink_to(path)
    save(path)
    assert twin.samefile(path)


@on_linux
@pytest.mark.parametrize(
    ("name", "value"),
    [("user.origin", b"survey"), ("system.posix_acl_access", ACCESS_LIST)],
    ids=["attribute", "access list"],
)
def test_extended_attributes(path, name, value):
    set_attribute(path, name, value)
    save(path)
    assert os.getxattr(path, name) == value


@on_linux
def test_the_folders_access_list_is_not_added(path):
    set_attribute(path.parent, "system.posix_acl_default", ACCESS_LIST)
    save(path)
    assert "system.posix_acl_access" not in os.listxattr(path)


@pytest.mark.parametrize(
    ("step", "number"),
    [
        pytest.param("open", errno.EACCES, id="a folder that is not writable"),
        pytest.param("chown", errno.EPERM, id="another user's file"),
        pytest.param("chown", errno.EINVAL, id="an owner unknown in a container"),
        pytest.param("replace", errno.EBUSY, id="a file mounted into a container"),
    ],
)
def test_a_file_that_cannot_be_replaced_is_written_in_place(path, monkeypatch, step, number):
    inode = path.stat().st_ino
    fail_once(monkeypatch, step, number)
    save(path)
    assert path.stat().st_ino == inode


def test_a_new_file_in_a_folder_that_is_not_writable(path, monkeypatch):
    fail_once(monkeypatch, "open", errno.EACCES)
    with pytest.raises(gf.DataError, match=r"new\.json.*its folder refuses"):
        FIT.save(path.with_name("new.json"))


@pytest.mark.parametrize(("step", "n_names"), [("fsync", 1), ("replace", 1), ("fsync", 2)])
def test_a_failed_write_leaves_the_old_file(path, monkeypatch, step, n_names):
    if n_names == 2:
        path.with_name("twin.json").hardlink_to(path)
    fail_once(monkeypatch, step, errno.ENOSPC)
    with pytest.raises(OSError, match="No space"):
        FIT.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == [OLD] * n_names


def test_a_name_that_begins_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIT.save("~draft.json")
    assert gf.load("~draft.json").params.equals(FIT.params)


@pytest.mark.skipif(os.name == "nt", reason="Windows reports it as another error")
def test_a_name_that_is_too_long(tmp_path):
    with pytest.raises(gf.DataError, match="too long"):
        FIT.save(tmp_path / ("a" * 300))
    assert not list(tmp_path.iterdir())
