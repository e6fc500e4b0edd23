"""The dashboard in headless Chromium: its size, opening a long session, and streaming into it.

Needs Chromium, and `npm ci` in web/.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Table, arguments


def main() -> None:
    args = arguments(__doc__).parse_args()
    with tempfile.NamedTemporaryFile("r") as rows:
        settings = {
            "ERRAND_BINARY": str(args.binary),
            "BENCH_MESSAGES": "200" if args.quick else "5000",
            "BENCH_ROWS": rows.name,
        }
        subprocess.run(
            ["npm", "exec", "--no", "--", "playwright", "test", "--project=bench"],
            cwd=Path(__file__).resolve().parent.parent / "web",
            env={**os.environ, **settings},
            stdout=sys.stderr,
            check=True,
        )
        table = Table()
        for line in rows.read().splitlines():
            table.row(*line.split("\t"))


if __name__ == "__main__":
    main()
