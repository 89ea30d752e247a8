"""Fitting an LLPNN and forecasting with it. Start reading at `fit.py`."""

from llpnn.learning import format_1 as format_1  # tells `load` how to open older files
