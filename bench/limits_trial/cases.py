"""The cases of `limits.py`. Those for a limit go by the first cell of its row in docs/limits.md."""

import base64
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from harness import Exchange, head
from samples import docx, paragraph, pdf, png, xlsx

from .rig import Json, Refusal, Rig, calling, encoded, event


@dataclass
class Edge:
    # Brings exactly this much.
    attempt: Callable[[Rig, int], Awaitable[Refusal]]
    # A regex for a refusal that cannot name the figure.
    words: str = ""
    # Though its figure is small.
    is_slow: bool = False


@dataclass
class Absurd:
    attempt: Callable[[Rig], Awaitable[Refusal]]
    # Of the refusal. With none, it must work.
    words: str = ""
    is_slow: bool = False


OBJECT: Json = {"type": "object"}
TEXT: Json = {"content": [{"type": "text", "text": "hi"}]}
MCP_CLIENT = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def nested(levels: int) -> str:
    return "[" * levels + "]" * levels


def filled(template: str, values: int) -> str:
    """With zeros for `@`, so that it has this many values and keys. Its strings must be words."""
    zeros = values - sum(map(template.count, ",:[{"))
    return template.replace("@", "0," * zeros + "0")


def multiplying(keyword: str) -> Json:
    """A schema of 3 KB with 2^60 branches, none of which takes an object."""
    levels = {f"{n}": {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    return OBJECT | {"$ref": "#/$defs/0", "$defs": levels | {"60": {"type": "string"}}}


def attach(rig: Rig, *sizes: int) -> Awaitable[Refusal]:
    files = [{"name": "a", "data": base64.b64encode(bytes(size)).decode()} for size in sizes]
    return rig.send(attachments=files)


def complete(rig: Rig, extra: str, values: int = 0) -> Awaitable[Refusal]:
    body = f'{{"model":"auto","messages":[{{"role":"user","content":"a"}}],"x":{extra}}}'
    return rig.api("POST /v1/chat/completions", filled(body, values))


def ping(rig: Rig, params: str = "{}", size: int = 0) -> Awaitable[Refusal]:
    body = f'{{"jsonrpc":"2.0","id":1,"method":"ping","params":{params}}}'
    return rig.api("POST /mcp", body.ljust(size), MCP_CLIENT)


def schedule(rig: Rig, **fields: object) -> Awaitable[Refusal]:
    return rig.api("POST /v1/schedules/preview", {"task": "a", "cron": "@daily", **fields})


def find(rig: Rig, mode: str, pattern: str) -> Awaitable[Refusal]:
    return rig.tool("find_files", {"mode": mode, "pattern": pattern})


def skill(rig: Rig, yaml: str = "", size: int = 0) -> Awaitable[Refusal]:
    name = f"s{len(yaml)}-{size}"
    rig.file(f".agents/skills/{name}/SKILL.md", f"---\n{yaml}\n---\nBody".ljust(size, "a"))
    return rig.send(skill=name)


def patch(rig: Rig, content: str, *olds: str) -> Awaitable[Refusal]:
    edits = [{"old": old, "new": old.upper()} for old in olds]
    return rig.tool("edit_file", {"mode": "patch", "path": rig.file("a", content), "edits": edits})


def ignoring(rig: Rig, rules: str) -> Awaitable[Refusal]:
    rig.file("a/.gitignore", rules)
    return rig.note("find_files", {"mode": "glob", "pattern": "*"}, "Skipped")


def matching(rig: Rig, content: str, note: str) -> Awaitable[Refusal]:
    rig.file("a", content)
    return rig.note("find_files", {"mode": "search", "pattern": "a"}, note)


def linked(rig: Rig, links: int) -> Awaitable[Refusal]:
    rig.file(f"{links}/0", "a")
    for link in range(links):
        os.symlink(f"{link}", rig.errand.work / f"{links}/{link + 1}")
    return rig.tool("read_files", {"paths": [f"{links}/{links}"]})


def redirected(rig: Rig, times: int) -> Awaitable[Refusal]:
    def hop(exchange: Exchange) -> None:
        if left := int(exchange.path[1:]):
            onward = {"Location": f"/{left - 1}", "Content-Length": "0"}
            exchange.writer.write(head("HTTP/1.1 302 Found", onward))
        else:
            exchange.respond(b"{}")

    rig.site = hop
    return rig.tool("fetch_page", {"url": f"{rig.url}/{times}"})


def html(rig: Rig, page: str) -> Awaitable[Refusal]:
    return rig.note("fetch_page", rig.page(page), "The HTML")


def command(rig: Rig, size: int, each: int) -> Awaitable[Refusal]:
    """Arguments that count as `size` bytes after "true", none as more than `each`."""
    sizes = [each] * (size // each) + [size % each] * (size % each > 0)
    return rig.tool("run_command", {"argv": ["true", *("a" * (n - 9) for n in sizes)]})


async def waiting(rig: Rig) -> Json:
    """The question of a run that waits."""
    rig.replies = [[calling([("ask_user", {"questions": [{"question": "Well?"}]})])]]
    return dict((await rig.json("POST /v1/send", rig.message()))["pending"][0])


async def answer(rig: Rig, size: int) -> Refusal:
    question = await waiting(rig)
    refusal = await rig.api(f"POST /v1/pending/{question['id']}", {"answers": ["a" * size]})
    await rig.json(f"GET /v1/runs/{question['run_id']}?wait=300")
    return refusal


async def sign_in(rig: Rig, size: int) -> Refusal:
    body = encoded({"code": "wrong"}).ljust(size)
    status, text = await rig.http("POST /v1/auth/session", body)
    return None if status == 401 else text


async def guide(rig: Rig, size: int) -> Refusal:
    rig.file("AGENTS.md", "a" * size)
    await rig.send(session_id=f"{size}")
    await rig.json(f"PATCH /v1/sessions/{size}", {"guide": True})
    return await rig.send(session_id=f"{size}")


async def configured(rig: Rig, size: int, more: str = "") -> Refusal:
    """Has a daemon start with a config.toml of at least this size."""
    path = rig.errand.home / "config.toml"
    usual = path.read_text()
    path.write_text((usual + more).ljust(size))
    await rig.errand.kill()
    try:
        await rig.errand.start()
    except RuntimeError as refusal:
        path.write_text(usual)
        await rig.errand.start()
        return str(refusal)
    return None


async def pinned(rig: Rig, size: int) -> Refusal:
    await rig.api("DELETE /v1/notes/1")
    return await rig.api("POST /v1/notes", {"text": "a" * (size - 12), "pinned": True})


def models(count: int) -> Json:
    return {"models": [{"name": f"mock/{number}"} for number in range(count)]}


def padded_schema(size: int) -> Json:
    return OBJECT | {"title": "a" * (size - len(encoded(OBJECT | {"title": ""})))}


# fmt: off
EDGES: dict[str, Edge] = {
    "A message": Edge(lambda at, n: at.send(content="a" * n)),
    "Input piped to `errand ask`": Edge(lambda at, n: at.command("ask", stdin="a" * n)),
    "An answer to a question": Edge(answer),
    "Files with a message": Edge(lambda at, n: attach(at, *[1] * n)),
    "Those files together": Edge(lambda at, n: attach(at, 1, n - 1)),
    "An HTTP body": Edge(lambda at, n: at.api("POST /v1/send", encoded(at.message()).ljust(n))),
    "A body sent to `/mcp`": Edge(lambda at, n: ping(at, size=n)),
    "A sign-in body": Edge(sign_in),
    "HTTP headers": Edge(lambda at, n: at.api("GET /v1/status", "", {f"X{i}": "a" for i in range(n - 3)}), "^431"),
    "A header that Errand reads, such as `Idempotency-Key`": Edge(lambda at, n: at.api("POST /v1/send", at.message(), {"Idempotency-Key": "a" * n})),
    "A line on the terminal's socket": Edge(lambda at, n: at.socket(at.hello(), '"pending"'.ljust(n))),
    "The line that opens such a connection": Edge(lambda at, n: at.socket(at.hello().ljust(n), '"pending"')),
    "JSON values and keys in a body or a line": Edge(lambda at, n: complete(at, "[@]", n), is_slow=True),
    "JSON nesting in a body or a line": Edge(lambda at, n: complete(at, nested(n - 1))),
    "A session's id": Edge(lambda at, n: at.send(session_id="a" * n)),
    "Items on a page of a list": Edge(lambda at, n: at.api(f"GET /v1/sessions?limit={n}")),
    "A search of conversations": Edge(lambda at, n: at.api(f"GET /v1/search?q={'a' * n}")),
    "Days in a usage report": Edge(lambda at, n: at.api(f"GET /v1/usage?days={n}")),

    "A reply, with its reasoning and arguments": Edge(lambda at, n: at.reply(event({"content": "a", "reasoning": "a" * (n - 1)}))),
    "One event, or a reply that is not streamed": Edge(lambda at, n: at.reply(event({"content": "a"}).ljust(n - len("data:")))),
    "JSON values and keys in an event": Edge(lambda at, n: at.reply(filled(event('{"content":"a","x":[@]}'), n))),
    "JSON values and keys in a reply's arguments": Edge(lambda at, n: at.reply(calling([("none", filled("[@]", n))])), is_slow=True),
    "JSON nesting in an event": Edge(lambda at, n: at.reply(event(f'{{"content":"a","reasoning_details":[{{"x":{nested(n - 6)}}}]}}'))),
    "Tool calls in a reply": Edge(lambda at, n: at.reply(calling([("none", {"n": i}) for i in range(n)])), is_slow=True),
    "JSON nesting in a call's arguments": Edge(lambda at, n: at.script({}, args=f'{{"a":{nested(n - 1)}}}')),

    "`config.toml`": Edge(configured),
    "Models saved through the API": Edge(lambda at, n: at.api("PUT /v1/catalog/models", models(n)), is_slow=True),
    "A provider's name": Edge(lambda at, n: at.api(f"PUT /v1/catalog/providers/{'a' * n}", {"base_url": at.url, "models": ["a"]})),
    "A provider's address or key": Edge(lambda at, n: at.api("PUT /v1/catalog/providers/mock", {"api_key": "k" * n})),
    "A secret": Edge(lambda at, n: at.api("PUT /v1/secrets/A", {"value": "s" * n})),
    "A secret's name": Edge(lambda at, n: at.api(f"PUT /v1/secrets/{'A' * n}", {"value": "s" * 20})),
    "The persona": Edge(lambda at, n: at.api("PUT /v1/persona", {"text": "a" * n})),
    "`AGENTS.md` or `CLAUDE.md`": Edge(guide),
    "`SKILL.md`": Edge(lambda at, n: skill(at, size=n)),
    "A skill's front matter": Edge(lambda at, n: skill(at, "a: ".ljust(n - len("---\n\n"), "a"))),
    "Its nesting": Edge(lambda at, n: skill(at, f"a:\n {nested(n - 1)}"), "Depth"),
    "The name of a skill or a tool that Errand writes": Edge(lambda at, n: at.api(f"PUT /v1/skills/{'a' * n}", {"text": "---\ndescription: a\n---\na"})),
    "A file that `edit_skill` or `edit_tool` writes": Edge(lambda at, n: at.tool("edit_skill", {"mode": "write", "name": "a", "content": "---\ndescription: a\n---\n".ljust(n - 1, "a") + "\n"})),
    "`tool.json`": Edge(lambda at, n: at.script({}, size=n)),
    "A tool's description": Edge(lambda at, n: at.script({"description": "a" * n})),

    "A path": Edge(lambda at, n: at.tool("read_files", {"paths": ["." + at.file("a", "a").rjust(n - 1, "/")]})),
    "Symbolic links on its way": Edge(linked, "too many symbolic links"),
    "Paths in one `read_files`": Edge(lambda at, n: at.tool("read_files", {"paths": [at.file("a", "a")] * n})),
    "A regex or a glob": Edge(lambda at, n: find(at, "search", "a" * n)),
    "An ignore file": Edge(lambda at, n: ignoring(at, "#" * n)),
    "A line that is searched": Edge(lambda at, n: matching(at, "a" * (n - 1) + "\n", "Skipped"), "unreadable"),
    "Matches shown of one file among others": Edge(lambda at, n: matching(at, "a\n" * n, "more"), "this file as dir"),
    "A file that `edit_file` changes": Edge(lambda at, n: patch(at, "a\n".ljust(n), "a")),
    "Edits in a patch": Edge(lambda at, n: patch(at, "".join(lines := [f"a{i}\n" for i in range(n)]), *lines)),
    "An image file": Edge(lambda at, n: at.read(png(1, 1).ljust(n))),

    "A document": Edge(lambda at, n: at.read(pdf(1, padding=n - len(pdf(1))))),
    "A part of a DOCX or PPTX, unpacked": Edge(lambda at, n: at.read(docx(paragraph("a"), padded_to=n))),
    "A document's text": Edge(lambda at, n: at.read(docx(paragraph("a" * (n - 1))))),
    "An expression for `calculate`": Edge(lambda at, n: at.tool("calculate", {"expression": "1".ljust(n)})),

    "One argument": Edge(lambda at, n: command(at, n, n)),
    "All arguments": Edge(lambda at, n: command(at, n - len("true") - 9, 100_000)),
    "`timeout_s`": Edge(lambda at, n: at.tool("run_command", {"argv": ["true"], "timeout_s": n})),

    "A URL": Edge(lambda at, n: at.tool("fetch_page", {"url": f"{at.url}/".ljust(n, "a")})),
    "Redirects": Edge(redirected),
    "A page, after decompression": Edge(lambda at, n: at.note("fetch_page", at.page("a" * n, "text/plain"), "The page")),
    # `html`, `body` and the text are levels, and with `head` and the document they are nodes.
    "HTML nesting": Edge(lambda at, n: html(at, "<div>" * (n - 3) + "a")),
    "HTML nodes": Edge(lambda at, n: html(at, "<br>" * (n - 5) + "a"), is_slow=True),
    "A query for `search_web`": Edge(lambda at, n: at.tool("search_web", {"query": "a" * n})),
    "A body that `http_request` sends": Edge(lambda at, n: at.tool("http_request", {"method": "POST", "url": at.url, "body": "a" * n})),

    "A note": Edge(lambda at, n: at.api("POST /v1/notes", {"text": "a" * n})),
    "Pinned notes together": Edge(pinned),
    "A query for notes, history or failures": Edge(lambda at, n: at.tool("find_note", {"query": "a" * n})),

    "A server's name": Edge(lambda at, n: at.mcp([OBJECT], name="a" * n)),
    "A message from a server": Edge(lambda at, n: at.mcp([OBJECT], TEXT, size=n)),
    # What surrounds a result has six.
    "JSON values and keys in it": Edge(lambda at, n: at.mcp([OBJECT], filled('{"content":[],"x":[@]}', n - 6)), is_slow=True),
    "A server's tools": Edge(lambda at, n: at.mcp([OBJECT] * n), is_slow=True),
    "A tool's schema": Edge(lambda at, n: at.mcp([padded_schema(n)])),

    "A cron line": Edge(lambda at, n: schedule(at, cron=("0," * n)[: (n - 9) // 2 * 2] + "1" * (2 - n % 2) + " * * * *")),
    "A task, a reminder or a check": Edge(lambda at, n: schedule(at, task="a" * n)),
    "A schedule's tools, hosts or secrets": Edge(lambda at, n: schedule(at, hosts=[f"h{i}.example" for i in range(n)])),
}

ABSURD: dict[str, Absurd] = {
    "A body of 30 million zeros": Absurd(lambda at: complete(at, "[@]", 30_000_000), "500,000", is_slow=True),
    "8 million zeros sent to `/mcp`": Absurd(lambda at: ping(at, filled('{"x":[@]}', 8_000_000)), "500,000", is_slow=True),
    "15 million names on the socket": Absurd(lambda at: at.socket(at.hello(), '{"send":{"request":{"exclude_tools":[' + '"a",' * 15_000_000), "500,000", is_slow=True),
    "A body nested a million deep": Absurd(lambda at: complete(at, nested(1_000_000)), "413"),
    "A header of 200 KB": Absurd(lambda at: at.api("GET /v1/status", "", {"X": "a" * 200_000}), "431", is_slow=True),
    "An event of 10 million choices": Absurd(lambda at: at.reply('{"choices":[' + "{}," * 10_000_000 + "{}]}"), "500,000", is_slow=True),
    "A reply whose text is 15 million zeros": Absurd(lambda at: at.reply(event({"content": filled("[@]", 15_000_000)})), is_slow=True),
    "TOML nested 100,000 deep": Absurd(lambda at: configured(at, 0, f"a = {nested(100_000)}"), "config.toml, line"),
    "An MCP command of 2 MB": Absurd(lambda at: at.api("PUT /v1/mcp/servers/a", {"command": ["true", "a" * 2_000_000]}), "1 MiB", is_slow=True),
    "YAML aliases that multiply": Absurd(lambda at: skill(at, "a0: &a0 a\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))), "10000"),
    "A schema whose `anyOf` multiplies": Absurd(lambda at: at.mcp([multiplying("anyOf")], TEXT), "do not fit"),
    "A schema whose `oneOf` multiplies": Absurd(lambda at: at.script({"parameters": multiplying("oneOf")}), "do not fit"),
    "A schema whose `allOf` multiplies": Absurd(lambda at: at.script({"parameters": multiplying("allOf")}), "do not fit"),
    "A schema that is all of itself": Absurd(lambda at: at.script({"parameters": OBJECT | {"allOf": [{"$ref": "#"}]}})),
    "A regex of a million repeats": Absurd(lambda at: find(at, "search", r"(\w{1000}){1000}"), "32 MiB", is_slow=True),
    "A regex of 8,000 classes": Absurd(lambda at: find(at, "search", r"\w" * 8000), "32 MiB", is_slow=True),
    "A regex nested 5,000 deep": Absurd(lambda at: find(at, "search", "(" * 5000 + ")" * 5000), "nested"),
    "A glob nested 4,000 deep": Absurd(lambda at: find(at, "glob", "{a," * 4000 + "}" * 4000), "nested"),
    "A glob of 8,000 stars": Absurd(lambda at: find(at, "glob", "?*" * 8000), is_slow=True),
    "An ignore file of 30,000 globs": Absurd(lambda at: ignoring(at, "".join(f"*{n}*a\n" for n in range(30_000))), is_slow=True),
    "A patch of 16 million lines": Absurd(lambda at: patch(at, "a" + "\n" * 16_000_000, "a"), is_slow=True),
    "An image that claims 10 billion pixels": Absurd(lambda at: at.read(png(100_000, 100_000, rows=1)), "256 MiB"),
    "An image 1 by 50 million": Absurd(lambda at: at.read(png(1, 50_000_000)), is_slow=True),
    "XML nested 100,000 deep": Absurd(lambda at: at.read(docx("<a>" * 100_000 + "</a>" * 100_000)), "nested too deeply"),
    "A DOCX of 100,000 links": Absurd(lambda at: at.read(docx("".join(f'<p><hyperlink r:id="r{n}"><t>a</t></hyperlink></p>' for n in range(100_000)), ["a:"] * 100_000)), is_slow=True),
    "A sheet with cells in two far corners": Absurd(lambda at: at.read(xlsx([(1, [1]), (1 << 20, [1 << 14])]))),
    "A sheet with a diagonal of 16,384": Absurd(lambda at: at.read(xlsx((n, [n]) for n in range(1, 16_385))), "1 GiB", is_slow=True),
    "A PDF whose form draws itself": Absurd(lambda at: at.read(pdf(1, "/XObject<</X 4 0 R>>", "/X Do")), "nested too deeply", is_slow=True),
    "A PDF nested 100,000 deep": Absurd(lambda at: at.read(pdf(1, f"/A {nested(100_000)}")), "damaged"),
    "A PDF of 10,000 pages": Absurd(lambda at: at.read(pdf(10_000)), is_slow=True),
    "An expression nested 4,999 deep": Absurd(lambda at: at.tool("calculate", {"expression": "(" * 4999 + "1" + ")" * 4999}), "nested too deeply"),
    "9^9^9": Absurd(lambda at: at.tool("calculate", {"expression": "9^9^9"}), "5 s", is_slow=True),
    "HTML nested 400,000 deep": Absurd(lambda at: html(at, "<table><td>" + "<b><p>" * 200_000), "200 levels", is_slow=True),
    "200,000 nested templates": Absurd(lambda at: at.tool("fetch_page", at.page("<template>" * 200_000)), is_slow=True),
}
# fmt: on

# Where the source has each figure that no case reaches: a file under src/, and a name in it.
CONSTANTS = {
    "Messages that wait behind a run": "engine/machine/inbox.rs MAX_INBOX",
    "Tool rounds in a run": "config/mod.rs max_tool_iterations",
    "Calls of a run at once": "config/mod.rs max_parallel_tools",
    "A call whose tool has no time limit of its own": "config/mod.rs tool_timeout_s",
    "A tool's result, or a page of one": "config/mod.rs tool_output_bytes",
    "History before it is summarised": "config/mod.rs compact_at_tokens",
    "The wait of `POST /v1/send`": "config/mod.rs send_timeout_s",
    "An open question": "config/mod.rs pending_expiry_s",
    "One saved result": "tools/output.rs MAX_SAVED_BYTES",
    "A session's saved results": "tools/output.rs MAX_SESSION_BYTES",
    "Saved results of all sessions": "config/mod.rs saved_output_bytes",
    "Earlier versions of edited files": "config/mod.rs file_history_bytes",
    "Runs at once": "config/mod.rs max_active_runs",
    "Background jobs of a session": "engine/jobs.rs MAX_JOBS",
    "Restarts of a run with no progress": "engine/machine/mod.rs MAX_RESUMES",
    "A list of models": "providers/provider.rs MAX_LOOKUP_BYTES",
    "A generated image or sound, as it is sent": "providers/media/mod.rs MAX_REPLY_BYTES",
    "Its YAML events, with aliases expanded": "tools/skills/front_matter.rs MAX_YAML_EVENTS",
    "Skills, or tools, in one folder": "tools/survey.rs MAX_FOLDERS",
    "Files of a tool or a pack": "tools/custom/packs.rs MAX_FILES",
    "A pack": "tools/custom/packs.rs MAX_BYTES",
    "A regex when compiled": "tools/files/find/search.rs MAX_REGEX_BYTES",
    "A diff in a confirmation": "tools/files/edit/diff.rs FULL_BYTES",
    "Its pixels when decoded": "tools/files/read/image.rs MAX_DECODED_BYTES",
    "A side of an image that a model is sent": "tools/files/read/image.rs MAX_SIDE",
    "CPU time for a document": "tools/worker.rs DOCUMENT_SECONDS",
    "CPU time for an expression": "tools/worker.rs CALCULATION_SECONDS",
    "Memory for either": "tools/worker.rs MEMORY_BYTES",
    "Documents and expressions at once": "tools/worker.rs MAX_WORKERS",
    "A command's time, unless `timeout_s` is given": "tools/command.rs DEFAULT_TIMEOUT_S",
    "Silence of a server": "net/guarded.rs SILENCE",
    "Loading a page": "tools/web/fetch_page.rs DOWNLOAD_TIME",
    "Parsing HTML": "tools/web/html/parse.rs PARSE_TIME",
    "Cached pages of all sessions": "tools/web/cache.rs MAX_BYTES",
    "`max_mib` of a download, unless it is given": "tools/web/download.rs DEFAULT_MIB",
    "Words of a query that count": "store/words.rs MAX_TERMS",
    "Past failures kept, with a fix and without": "store/failures.rs KEPT",
    "Pages of its list of tools": "tools/mcp/connection.rs MAX_PAGES",
    "An MCP tool's description": "tools/mcp/listing.rs MAX_DESCRIPTION_BYTES",
    "A server's instructions": "tools/mcp/listing.rs MAX_INSTRUCTION_BYTES",
    "Images in a result": "tools/mcp/content.rs MAX_IMAGES",
    "Files in a result": "tools/mcp/content.rs MAX_FILES",
    "A server's messages in 30 s with no answer among them": "tools/mcp/meter.rs MAX_MESSAGES",
    "On stdio, its lines in that time": "tools/mcp/meter.rs MAX_LINES",
    "On stdio, its output in that time": "tools/mcp/meter.rs MAX_BYTES",
    "Schedules that are not done": "engine/schedule/mod.rs MAX_SCHEDULES",
    "Checks and firings at once": "actors/scheduler.rs RUNS",
    "A firing's result": "actors/scheduler/firing.rs MAX_RESULT_BYTES",
    "Failed firings in a row": "engine/schedule/mod.rs MAX_FAILURES",
    "Tries at a pairing code, for each user": "frontends/chat/admission.rs MAX_GUESSES",
    "A file that `send_to_chatbot` sends": "tools/chatbot.rs MAX_FILE_BYTES",
    "Audio to transcribe": "providers/media/audio.rs MAX_BYTES",
    "Levels of a list that a chat indents": "frontends/chat/markdown/parse.rs MAX_INDENT",
    "Levels of lists and quotations that the terminal indents": "frontends/tui/markdown.rs MAX_MARGINS",
}
