"""A stdio MCP server that misbehaves on request. Its argument is a folder.

It reads how to behave from `setup.json` there, and adds a line to `events` for all that happens.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
SETUP = json.loads((FOLDER / "setup.json").read_text())
TOOLS = SETUP["tools"]


def note(event):
    with (FOLDER / "events").open("a") as events:
        events.write(f"{event}\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(said):
    return {"content": [{"type": "text", "text": said}]}


def forever(piece):
    while True:
        sys.stdout.write(piece)


def call(request):
    name, args = request["params"]["name"], request["params"]["arguments"]
    note(f"call {name}")
    match args.get("do"):
        case "return":
            return args["result"]
        case "read":
            return text((FOLDER / args["file"]).read_text())
        case "env":
            return text(json.dumps({"cwd": os.getcwd(), **os.environ}))
        case "ignore":
            token = request["params"]["_meta"]["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, "progress": 1, "message": "Halfway"})
            return None
        case "hang":
            time.sleep(3600)
        case "crash":
            sys.exit("Out of luck")
        case "chatter":
            print("Not JSON\n" * 1000, flush=True)
            print("x" * 1_000_000, file=sys.stderr, flush=True)
        case "oversize":
            return text("x" * (17 << 20))
        case "dense":
            return {"content": [], "structuredContent": {"zeros": [0] * 4_000_000}}
        case "endless_line":
            forever("x" * 65536)
        case "endless_lines":
            forever("y\n")
        case "endless_pings":
            for number in range(10**9):
                send(id=f"p{number}", method="ping")
        case "relist":
            TOOLS[:] = args["tools"]
            send(method="notifications/tools/list_changed")
    return text(f"{name} got {json.dumps(args)}")


def answer(request):
    match request["method"]:
        case "initialize":
            while (FOLDER / "hold").exists():
                time.sleep(0.01)
            return {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "mock", "version": "1"},
                "instructions": SETUP.get("instructions", ""),
            }
        case "tools/list":
            start = int(request.get("params", {}).get("cursor", 0))
            more = start + 7 < len(TOOLS) or SETUP.get("endless_pages")
            return {"tools": TOOLS[start : start + 7], **({"nextCursor": str(start + 7)} if more else {})}
        case "tools/call":
            return call(request)
        case "notifications/cancelled":
            note("cancelled")
    return None


note(f"start {os.getpid()}")
if SETUP.get("stubborn"):
    signal.signal(signal.SIGTERM, lambda *_: note("term"))
    helper = os.fork()
    if helper == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.setsid()
        time.sleep(3600)
    note(f"helper {helper}")
for line in sys.stdin:
    message = json.loads(line)
    if "method" in message and (result := answer(message)) is not None:
        send(id=message["id"], result=result)
note("eof")
while SETUP.get("stubborn"):
    time.sleep(3600)
