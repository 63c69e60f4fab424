"""Write over a file in one step."""

import os
import secrets
import shutil
from pathlib import Path

from glmfast.errors import DataError


def replace_file(target: Path, text: str) -> None:
    """Whatever fails, the target is the old file or the new one."""
    if not target.parent.is_dir():
        raise DataError(f"cannot save to {str(target)!r}: its folder does not exist")
    exists = target.exists()
    if exists and not (target.is_file() and os.access(target, os.W_OK)):
        raise DataError(f"cannot save to {str(target)!r}: it is read-only, or not a regular file")
    draft = target.with_name(f".glmfast-{secrets.token_hex(8)}.tmp")
    try:
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if exists else 0o666)
        ) as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if exists:
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
