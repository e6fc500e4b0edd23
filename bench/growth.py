"""Each tool that has a size, at a large usual size and at ten times that, in a fresh daemon each."""

import asyncio
import json
import shutil
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import mcp_server
import provider
import samples
from harness import Daemon, Exchange, require

Args = dict[str, Any]
KB, MB = 1000, 1_000_000
CONFIG = 'context_window = 1000000\n[network]\nallow_private = ["127.0.0.1"]\n'
SESSION = "growth"


def lines(size: int) -> str:
    return "".join(f"{n:09},an ordinary,line of,text here\n" for n in range(size // 40))


@dataclass
class Site:
    """Puts what a call needs in place, and gives its arguments."""

    errand: Daemon
    url: str

    def file(self, name: str, content: str | bytes) -> str:
        path = self.errand.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def tree(self, files: int) -> str:
        for number in range(files):
            self.file(f"tree/{number // 100}/{number}.rs", f"fn item_{number}() {{}}\n")
        return "tree"

    def document(self, content: bytes) -> Args:
        """Under a new name, since a document's text is cached."""
        return {"paths": [self.file(f"{time.time()}", content)]}

    async def notes(self, count: int) -> None:
        async with harness.connect(self.errand.url) as client:
            for number in range(count):
                text = f"The user keeps item {number} on shelf {number % 97} of the cellar."
                await client.call("POST", "/v1/notes", {"text": text})

    async def past(self, turns: int) -> None:
        for number in range(turns):
            await self.errand.turn(f"Item {number} is on shelf {number % 97}.", SESSION)

    async def failures(self, count: int) -> None:
        calls = [{"paths": [f"shelf-{number}"]} for number in range(count)]
        await self.errand.turn(provider.directive("b", "read_files", [calls]))

    def patch(self, size: int) -> Args:
        edits = [{"old": "000000007,an", "new": "000000007,one"}]
        return {"mode": "patch", "path": self.file("a.txt", lines(size)), "edits": edits}

    def script(self, size: int) -> Args:
        folder = self.errand.home / "tools" / "script_cat"
        folder.mkdir(parents=True, exist_ok=True)
        manifest = {
            "description": "Prints.",
            "script": {"command": ["cat", self.file("a.txt", lines(size))]},
        }
        (folder / "tool.json").write_text(json.dumps(manifest))
        return {}

    def skill(self, size: int) -> Args:
        self.file(
            ".agents/skills/big/SKILL.md", f"---\nname: big\ndescription: Big.\n---\n{lines(size)}"
        )
        return {"name": "big"}


# The tool, what the size counts, the usual size, and the call.
CASES: list[tuple[str, str, int, Callable[[Site, int], Args]]] = [
    ("read_files", "bytes of text", 10 * MB, lambda at, n: {"paths": [at.file("a.txt", lines(n))], "offset": n // 80}),
    ("read_files", "bytes of CSV", MB, lambda at, n: {"paths": [at.file("a.csv", lines(n))]}),
    ("read_files", "DOCX paragraphs", 5000, lambda at, n: at.document(samples.docx(samples.paragraph("A paragraph of a report.") * n))),
    ("read_files", "PDF pages", 200, lambda at, n: at.document(samples.pdf(n))),
    ("read_files", "XLSX rows of ten cells", 5000, lambda at, n: at.document(samples.xlsx((row + 1, range(1, 11)) for row in range(n)))),
    ("find_files", "files globbed", 2000, lambda at, n: {"mode": "glob", "dir": at.tree(n), "pattern": "**/*7.rs"}),
    ("find_files", "files that match", 2000, lambda at, n: {"mode": "search", "dir": at.tree(n), "pattern": "fn"}),
    ("edit_file", "bytes written", 30 * KB, lambda _, n: {"mode": "write", "path": f"{time.time()}", "content": lines(n)}),
    ("edit_file", "bytes patched", 500 * KB, Site.patch),
    ("run_command", "bytes printed", 10 * MB, lambda at, n: {"argv": ["cat", at.file("a.txt", lines(n))]}),
    ("script_cat", "bytes printed", MB, Site.script),
    ("fetch_page", "bytes of HTML", 200 * KB, lambda at, n: {"url": f"{at.url}/html/{n}"}),
    ("http_request", "bytes", 500 * KB, lambda at, n: {"url": f"{at.url}/plain/{n}"}),
    ("download_file", "bytes", 5 * MB, lambda at, n: {"url": f"{at.url}/plain/{n}", "path": f"{time.time()}"}),
    ("mcp__server0__tool_0", "bytes returned", 500 * KB, lambda _, n: {"size": n}),
    ("run_skill", "bytes", 20 * KB, Site.skill),
    ("calculate", "digits", 300, lambda _, n: {"expression": f"7^{int(n * 1.18)}"}),
    ("find_note", "notes", 1000, lambda *_: {"query": "cellar shelf 7"}),
    ("chat_history", "turns searched", 100, lambda *_: {"mode": "search", "query": "shelf 7"}),
    ("error_history", "failures", 50, lambda *_: {"query": "no such file shelf"}),
]  # fmt: skip
# What fills the store that a tool searches.
STOCK: dict[str, Callable[[Site, int], Awaitable[None]]] = {
    "find_note": Site.notes,
    "chat_history": Site.past,
    "error_history": Site.failures,
}


async def pages(exchange: Exchange) -> None:
    _, kind, size = exchange.path.split("/")
    line = b"<p>Some <b>words</b> of a paragraph.</p>\n"
    exchange.respond(line * (int(size) // len(line)), kind=f"text/{kind}")


async def cost(
    binary: Path, tool: str, call: Callable[[Site, int], Args], size: int
) -> tuple[float, float]:
    """The best time of three turns with the call, and the daemon's growth in peak memory."""
    model = provider.Provider()
    async with harness.serve(model.serve) as model_url, harness.serve(pages) as url:
        config = (
            harness.model("mock", model_url) + CONFIG + mcp_server.config(tool.startswith("mcp"))
        )
        async with harness.daemon(binary, config) as errand:

            async def turn(content: str) -> float:
                session = SESSION if tool == "chat_history" else None
                done = await errand.turn(content, session, permissions="allow_all")
                async with harness.connect(errand.url) as client:
                    path = f"/v1/sessions/{done.run['session_id']}/messages"
                    page = await client.call("GET", path)
                require(
                    '"is_error": true' not in json.dumps(page), f"{tool}: {json.dumps(page)[-900:]}"
                )
                return done.seconds * 1000

            await turn("hi")
            if tool in STOCK:
                await STOCK[tool](Site(errand, url), size)
            before, times = errand.memory_mib("VmHWM"), list[float]()
            for _ in range(3):
                shutil.rmtree(errand.work / "tree", ignore_errors=True)
                times.append(
                    await turn(
                        provider.directive(f"{len(times)}", tool, [[call(Site(errand, url), size)]])
                    )
                )
            return min(times), errand.memory_mib("VmHWM") - before


async def main(binary: Path, scale: int) -> None:
    print(
        "| Tool | Usual size | Time | Memory | At ten times: time | Memory |\n|---|---|"
        + "---:|" * 4
    )
    for tool, unit, size, call in CASES:
        costs = [await cost(binary, tool, call, size * times // scale) for times in (1, 10)]
        cells = " | ".join(f"{ms:.1f} ms | +{mib:.0f} MiB" for ms, mib in costs)
        print(f"| `{tool}` | {size // scale:,} {unit} | {cells} |", flush=True)


if __name__ == "__main__":
    options = harness.arguments(__doc__).parse_args()
    asyncio.run(main(options.binary, 10 if options.quick else 1))
