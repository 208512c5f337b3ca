"""Prints what kgen-run says of a target file after each EDIT line of a lit test.

An edit is a Python statement about `t`, the file's contents.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

test, target, definition, scratch = map(Path, sys.argv[1:])
for edit in re.findall(r"^EDIT: (.*)", test.read_text(), re.MULTILINE):
    contents = json.loads(target.read_text())
    exec(edit, {"t": contents})
    scratch.write_text(json.dumps(contents, indent=1))
    run = subprocess.run(["kgen-run", definition, "--target", scratch, "--explain"], capture_output=True, text=True)
    if run.returncode != 2:
        sys.exit(f"{edit}: exit status {run.returncode}")
    print(run.stderr.splitlines()[0])
