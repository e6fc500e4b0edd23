"""Uses an installed program as a new user does: set-up, a task that asks, and the dashboard.

It runs as an ordinary user, in an empty home far from the source. Started by root, that is `nobody`.
"""

import asyncio
import json
import os
import pwd
import re
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import harness
import provider
from harness import Exchange, Table

ASKS = 3
STEPS = [
    ("read_files", {"paths": ["sum.sh"]}),
    ("edit_file", {"mode": "patch", "path": "sum.sh", "edits": [{"old": "-", "new": "+"}]}),
    ("run_command", {"argv": ["sh", "-c", "sh sum.sh; touch ../escaped"]}),
]


async def model(exchange: Exchange) -> None:
    """Takes the steps, and then says what the last one gave."""
    if exchange.method == "GET":
        return provider.list_models(exchange)
    results = [
        it["content"] for it in json.loads(exchange.body)["messages"] if it["role"] == "tool"
    ]
    left = STEPS[len(results) :]
    return provider.reply(exchange, provider.calling(left[0]) if left else results[-1])


class User:
    def __init__(self, binary: Path, home: Path) -> None:
        self.binary, self.work = binary, home / "project"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "ERRAND_DETECT_URLS": ""}
        self.work.mkdir()
        (self.work / "sum.sh").write_text("echo sum is $((40 - 2))\n")
        (home / ".errand").mkdir()
        (home / ".errand/config.toml").write_text('[server]\nlisten = "127.0.0.1:0"\n')

    async def errand(self, *args: str, exits: int = 0) -> str:
        pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        process = await asyncio.create_subprocess_exec(
            self.binary, *args, cwd=self.work, env=self.env, stdin=nothing, stdout=pipe, stderr=pipe
        )
        said, complaint = await asyncio.wait_for(process.communicate(), 120)
        harness.require(
            process.returncode == exits, f"errand {args}: {(said + complaint).decode()}"
        )
        return said.decode().strip()


async def task(user: User) -> None:
    question = await user.errand("ask", "Mend the sum.", exits=ASKS)
    question = await user.errand("pending", "approve", question, exits=ASKS)
    answer = await user.errand("pending", "approve", question)
    harness.require("sum is 42" in answer, f"the task gave: {answer}")
    harness.require(not (user.work.parent / "escaped").exists(), "a command left its sandbox")
    await user.errand("undo")
    harness.require("40 - 2" in (user.work / "sum.sh").read_text(), "the edit was not undone")


async def dashboard(user: User) -> int:
    """Signs in, and gives the number of files that it fetched."""
    link = urlsplit(await user.errand("web", "--no-open"))
    async with harness.connect(f"http://{link.netloc}") as client:
        paths = ["/"]
        for path in paths:
            response = await client.request("GET", path)
            body = (await response.read()).decode(errors="replace")
            harness.require(response.status == 200 and body, f"{path} gave {response.status}")
            paths += sorted({f"/{it}" for it in re.findall(r"assets/[\w-]+\.\w+", body)} - {*paths})
        harness.require(any(path.endswith(".js") for path in paths), "the page names no script")
        code = link.fragment.rpartition("=")[2]
        await client.call("POST", "/v1/auth/session", {"code": code})
    return len(paths)


async def main(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        user, table = User(binary, Path(home).resolve()), Table()
        table.row("program", f"{await user.errand('--version')}, as user {os.getuid()}")
        async with harness.serve(model) as url:
            try:
                await user.errand("setup", "--provider", "mock", "--base-url", f"{url}/v1")
                await task(user)
                table.row("a task that reads, edits and runs", "done, and undone")
                table.row("the dashboard's files", str(await dashboard(user)))
                findings = json.loads(await user.errand("doctor", "--json"))["findings"]
                table.row(
                    "sandbox", next(it["message"] for it in findings if it["check"] == "sandbox")
                )
            finally:
                await user.errand("stop")


if __name__ == "__main__":
    options = harness.arguments(__doc__).parse_args()
    if os.getuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.setgroups([])
        os.setgid(nobody.pw_gid)
        os.setuid(nobody.pw_uid)
    asyncio.run(main(options.binary))
