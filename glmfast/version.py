"""The release. The build reads the same file."""

from pathlib import Path

__version__ = Path(__file__).with_name("VERSION").read_text("ascii").strip()
