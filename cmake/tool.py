#!/usr/bin/env python3
"""Becomes the tool of this script's name, which lies in the kgen package."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("kgen")
assert package and package.origin
tool = os.path.join(os.path.dirname(package.origin), "bin", os.path.basename(__file__))
# Python ignores these two, and the tool would inherit that.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execv(tool, [tool, *sys.argv[1:]])
