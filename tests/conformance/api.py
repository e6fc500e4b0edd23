"""Runs schemathesis against the daemon's own OpenAPI description.

Generated requests name any URL and any directory, so this runs itself inside bubblewrap, where the
only network is a loopback of its own and only a scratch folder can be written.
"""

import asyncio
import base64
import json
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
import harness

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
    "unsupported_method",
]
# A run that fails is a 502, as one does whose only content is a voice message that is no audio.
FAILED_RUNS = """[[operations]]
include-path = "/v1/send"
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "502"]
"""
CALLS = {
    "edit": ("edit_file", {"mode": "write", "path": "a.txt", "content": "a"}),
    "other edit": ("edit_file", {"mode": "write", "path": "b.txt", "content": "b"}),
    "command": ("run_command", {"argv": ["true"]}),
    "ask": ("run_tool", {"name": "ask_user", "args": {"questions": [{"question": "Which?"}]}}),
}


async def model(exchange):
    """Answers a message that is a key of CALLS with that call, and any other with text."""
    if exchange.method == "GET":
        exchange.respond(b'{"data": [{"id": "bench", "context_length": 100000}]}')
        return
    last = json.loads(exchange.body)["messages"][-1]
    delta, ending = {"content": "Hello."}, "stop"
    if last["role"] == "user" and (call := CALLS.get(str(last["content"]).rsplit("\n")[-1])):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"tool_calls": [{"index": 0, "id": os.urandom(4).hex(), "function": function}]}
        ending = "tool_calls"
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}
    body = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
    exchange.respond(body.encode(), kind="text/event-stream")


async def populate(client):
    """Gives the routes something to find, and returns the settings that lead requests to it."""

    async def send(content, session="full", **fields):
        return await client.call(
            "POST", "/v1/send", {"content": content, "session_id": session, **fields}
        )

    async def answer(run, body):
        await client.call("POST", f"/v1/pending/{run['pending'][0]['id']}", body)
        await client.call("GET", f"/v1/runs/{run['run_id']}?wait=30")

    run = await send(
        "hello", attachments=[{"name": "a.bin", "data": base64.b64encode(b"a").decode()}]
    )
    await answer(await send("edit"), {"decision": "approve"})
    await answer(await send("command"), {"decision": "always"})
    await answer(await send("ask"), {"answers": ["That."]})
    question = (await send("other edit", "confirming"))["pending"][0]
    await send("ask", "asking")
    await client.call("PUT", "/v1/secrets/A_NAME", {"value": "a-stored-value"})
    known = {
        "^/v1/sessions/": {"id": "full", "run_id": run["run_id"], "name": "a.bin"},
        "^/v1/runs/": {"id": run["run_id"]},
        "^/v1/pending/": {"id": question["id"]},
    }
    settings = [
        f'[[operations]]\ninclude-path-regex = "{paths}"\n[operations.parameters]\n'
        + "".join(f'"path.{name}" = "{value}"\n' for name, value in values.items())
        for paths, values in known.items()
    ]
    search = '[[operations]]\ninclude-path = "/v1/search"\nparameters = {"query.q" = "hello"}\n'
    return "".join(settings) + search


async def schemathesis(errand, settings, *options):
    config = errand.work / "schemathesis.toml"
    config.write_text(settings)
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("schemathesis"), "--config-file", config, "run"),
        *(f"{errand.url}/v1/openapi.json", "--header", f"Authorization: Bearer {harness.TOKEN}"),
        *("--checks", ",".join(CHECKS), "--seed", "1", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--warnings", "off", "--no-shrink", *options),
        cwd=errand.work,
    )
    return await process.wait()


async def check(binary, examples):
    # These streams never end. The Rust tests read them.
    endless = ("--exclude-operation-id-regex", "^follow_")
    async with harness.serve(model) as url:
        config = harness.model("mock", url) + "[retry]\nrate_limit_waits_s = []\n"
        async with harness.daemon(binary, config) as errand, harness.connect(errand.url) as client:
            known = await populate(client)
            # What there is, read before anything generated has changed it; then everything.
            reads = ("--include-method", "GET", "--phases", "coverage,fuzzing", "-n", "3")
            failed = await schemathesis(errand, known, *endless, *reads)
            return failed or await schemathesis(errand, FAILED_RUNS, *endless, "-n", examples)


def main(binary, examples="10"):
    if "IN_BUBBLEWRAP" in os.environ:
        sys.exit(asyncio.run(check(Path(binary).resolve(), examples)))
    with tempfile.TemporaryDirectory() as scratch:
        walls = ["--unshare-net", "--unshare-pid", "--die-with-parent", "--ro-bind", "/", "/"]
        walls += ["--dev", "/dev", "--proc", "/proc", "--bind", scratch, scratch, "--clearenv"]
        for name, value in {"IN_BUBBLEWRAP": "1", "TMPDIR": scratch, "HOME": scratch}.items():
            walls += ["--setenv", name, value]
        sys.exit(os.spawnlp(os.P_WAIT, "bwrap", "bwrap", *walls, sys.executable, *sys.argv))


if __name__ == "__main__":
    main(*sys.argv[1:])
