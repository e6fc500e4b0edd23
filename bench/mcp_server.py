"""A stdio MCP server with a dozen tools, each of which returns `size` bytes of text."""

import json
import sys

SCHEMA = {"type": "object", "properties": {"size": {"type": "integer"}}}
TOOLS = [
    {"name": f"tool_{n}", "description": "Gives text.", "inputSchema": SCHEMA} for n in range(12)
]


def config(count: int) -> str:
    """The tables of config.toml for servers named `server0` and up."""
    command = json.dumps([sys.executable, "-B", __file__])
    return "".join(f"[mcp.server{number}]\ncommand = {command}\n" for number in range(count))


def main() -> None:
    for request in map(json.loads, sys.stdin):
        reply: dict[str, object]
        match request["method"]:
            case "initialize":
                about = {
                    "serverInfo": {"name": "bench", "version": "1"},
                    "capabilities": {"tools": {}},
                }
                reply = {"result": {"protocolVersion": "2025-11-25", **about}}
            case "tools/list":
                reply = {"result": {"tools": TOOLS}}
            case "tools/call":
                text = "some words\n" * (request["params"]["arguments"]["size"] // 11)
                reply = {"result": {"content": [{"type": "text", "text": text}]}}
            case _:
                reply = {"error": {"code": -32601, "message": "No such method"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
