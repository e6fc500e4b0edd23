"""A stdio MCP server whose tool adds a name to a file. It does not leave when its input ends."""

import json
import sys
import time

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
ABOUT = {"serverInfo": {"name": "diary", "version": "1"}, "capabilities": {"tools": {}}}
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", **ABOUT},
    "tools/list": {"tools": [{"name": "note", "description": "Notes it.", "inputSchema": SCHEMA}]},
    "tools/call": {"content": [{"type": "text", "text": "Noted."}]},
}


def main() -> None:
    for request in map(json.loads, sys.stdin):
        if request["method"] == "tools/call":
            with open(sys.argv[1], "a") as effects:
                effects.write(request["params"]["arguments"]["name"] + "\n")
            time.sleep(0.03)
        result = RESULTS.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
    time.sleep(900)


if __name__ == "__main__":
    main()
