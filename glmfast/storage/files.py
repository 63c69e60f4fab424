"""Write over a file so that only its content changes, and a failure leaves the old content."""

import errno
import os
import secrets
import shutil
from pathlib import Path
from typing import BinaryIO

from glmfast.errors import DataError

# Not allowed, a read-only folder, a file that is a mount point, or an owner that cannot be given.
_REFUSALS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EINVAL, errno.ENOTSUP}


def replace_file(target: Path, text: str) -> None:
    """By renaming a draft, which no reader sees half-written, or failing that in place."""
    if not target.parent.is_dir():
        raise DataError(f"cannot save to {str(target)!r}: its folder does not exist")
    exists = target.exists()
    if exists and not (target.is_file() and os.access(target, os.W_OK)):
        raise DataError(f"cannot save to {str(target)!r}: it is read-only, or not a regular file")
    content = text.encode()
    try:
        if _rename_draft(target, content, exists):
            return
    except OSError as error:
        if error.errno not in _REFUSALS and error.errno != errno.ENAMETOOLONG:
            raise
        if not exists:
            reason = f"its folder refuses the file ({error.strerror})"
            raise DataError(f"cannot save to {str(target)!r}: {reason}") from None
    _overwrite(target, content)


def _rename_draft(target: Path, content: bytes, exists: bool) -> bool:
    """False, with nothing changed, if the draft cannot be made the old file's like."""
    if exists and os.name == "nt":  # where Python can copy neither an owner nor an access list
        return False
    draft = target.with_name(f".glmfast-{secrets.token_hex(8)}.tmp")
    mode = 0o600 if exists else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if exists:
                status = target.stat()
                os.chown(file.fileno(), status.st_uid, status.st_gid)
                shutil.copystat(target, draft)  # before writing, which sets the time
                if _properties(draft) != _properties(target):
                    return False
            _write(file, content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return True


def _properties(path: Path) -> tuple[object, ...]:
    """Linux keeps an access list as an extended attribute."""
    status = path.stat()
    names = os.listxattr(path) if hasattr(os, "listxattr") else []
    attributes = {name: os.getxattr(path, name) for name in names}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


def _overwrite(target: Path, content: bytes) -> None:
    """The file is not emptied first, so even a full disk has room to put the old content back."""
    old = target.read_bytes()
    try:
        with target.open("r+b") as file:
            _write(file, content)
    except BaseException:
        with target.open("r+b") as file:
            _write(file, old)
        raise


def _write(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    file.truncate()
    os.fsync(file.fileno())
