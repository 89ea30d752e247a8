"""Reading recorded motion from text files, archives and workbooks."""

from llpnn.data.logs.read import read_log

__all__ = ["read_log"]
