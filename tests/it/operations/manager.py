#!/usr/bin/env python3
"""Stands in for `systemctl --user` or `launchctl`, by the name that it is run under.

It runs the one unit in $HOME with no variables but the unit's own, and logs its calls to $HOME/calls.
"""

import os
import plistlib
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

HOME = Path(os.environ["HOME"])
PID = HOME / "service.pid"


def pid():
    try:
        number = int(PID.read_text())
        is_dead = Path(f"/proc/{number}/stat").read_text().rsplit(")", 1)[1].split()[0] in "ZX"
    except OSError:
        return 0
    return 0 if is_dead else number


def stop():
    if running := pid():
        os.kill(running, signal.SIGTERM)
    while pid():
        time.sleep(0.01)
    PID.unlink(missing_ok=True)


def start(argv, env):
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    child = subprocess.Popen(argv, env={"HOME": str(HOME), **env}, start_new_session=True, **quiet)
    PID.write_text(str(child.pid))


def read_unit(name):
    lines = (HOME / ".config/systemd/user" / name).read_text().replace("%%", "%").splitlines()
    settings = [line.split("=", 1) for line in lines if "=" in line]
    argv = next(shlex.split(value) for key, value in settings if key == "ExecStart")
    return argv, dict(shlex.split(value)[0].split("=", 1) for key, value in settings if key == "Environment")


with (HOME / "calls").open("a") as calls:
    print(*sys.argv[1:], file=calls)
if (HOME / "no-manager").exists():
    sys.exit("Failed to connect to bus: No medium found")

match [Path(sys.argv[0]).name, *sys.argv[1:]]:
    case ["systemctl", "--user", "daemon-reload"] | ["launchctl", "enable", _]:
        pass
    case ["systemctl", "--user", "enable", name]:
        read_unit(name)
    case ["systemctl", "--user", "restart", name]:
        stop()
        start(*read_unit(name))
    case ["systemctl", "--user", "disable", "--now", name]:
        read_unit(name)
        stop()
    case ["systemctl", "--user", "show", "--property=MainPID", _]:
        print(f"MainPID={pid()}")
    case ["launchctl", "print", target] if target.count("/") == 1:
        pass
    case ["launchctl", "print", target] if PID.exists():
        print(f"{target} = {{" + (f"\n\tpid = {pid()}" if pid() else "") + "\n}")
    case ["launchctl", "bootout", _] if PID.exists():
        stop()
    case ["launchctl", "bootstrap", _, path] if not PID.exists():
        job = plistlib.loads(Path(path).read_bytes())
        start(job["ProgramArguments"], job["EnvironmentVariables"])
    case call:
        sys.exit(f"refused: {call}")
