"""Validates sampled requests, events and whole replies against the types in the vendors' SDKs.

The SDKs let unknown fields through. Here each type is closed, so a misspelt field fails, and every
field that Errand uses beyond the types has to be listed in EXTENSIONS with its source.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import anthropic.types as claude
import jsonschema
import ollama._types as ollama
from google.genai import types as gemini
from openai.types import chat, responses
from pydantic import BaseModel, TypeAdapter


class GeminiRequest(BaseModel):
    """The SDK assembles this body by hand, so only its parts have types."""

    contents: list[gemini.Content]
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] | None = None
    toolConfig: gemini.ToolConfig | None = None
    generationConfig: gemini.GenerationConfig | None = None


KINDS = ("request", "event", "reply")
TYPES = {
    "openai": (
        chat.completion_create_params.CompletionCreateParamsStreaming,
        chat.ChatCompletionChunk,
        chat.ChatCompletion,
    ),
    "openai-responses": (
        responses.response_create_params.ResponseCreateParamsStreaming,
        responses.ResponseStreamEvent,
        responses.Response,
    ),
    "anthropic": (
        claude.message_create_params.MessageCreateParamsStreaming,
        claude.RawMessageStreamEvent,
        claude.Message,
    ),
    "gemini": (GeminiRequest, *[gemini.GenerateContentResponse] * 2),
    "ollama": (ollama.ChatRequest, *[ollama.ChatResponse] * 2),
}

EXTENSIONS = {
    "openai": {
        "reasoning_content": "DeepSeek, llama.cpp",
        "thinking": "DeepSeek",
        "reasoning_details": "OpenRouter",
        "cache_control": "OpenRouter",
        "session_id": "OpenRouter",
        "extra_content": "Gemini",
    },
    "anthropic": {"temperature": "older models and other servers"},
    "ollama": {
        "truncate": "the server's api/types.go",
        "id": "the server's api/types.go",
        "tool_call_id": "the server's api/types.go",
        "prompt_eval_cached_count": "recent servers",
    },
}
# Ollama's client has a type for the common keywords of a tool's schema; its server takes more.
OPEN_TYPES = {"ollama": {"Parameters", "Property"}}


def closed_schema(wire, sdk_type):
    schema = TypeAdapter(sdk_type).json_schema(by_alias=True)
    for definition in [schema, *schema.get("$defs", {}).values()]:
        is_open = definition.get("title") in OPEN_TYPES.get(wire, ())
        if "properties" in definition and not is_open:
            definition["additionalProperties"] = False
            for name in EXTENSIONS.get(wire, ()):
                definition["properties"].setdefault(name, True)
    return schema


def main(path):
    validators = {
        (wire, kind): jsonschema.Draft202012Validator(closed_schema(wire, sdk_type))
        for wire, sdk_types in TYPES.items()
        for kind, sdk_type in zip(KINDS, sdk_types, strict=True)
    }
    counts, seen, faults = Counter(), set(), []
    for line in Path(path).read_bytes().splitlines():
        sample = json.loads(line)
        key, body = (sample["wire"], sample["what"]), sample["body"]
        if (key, json.dumps(body)) in seen:
            continue
        seen.add((key, json.dumps(body)))
        counts[key] += 1
        if error := jsonschema.exceptions.best_match(validators[key].iter_errors(body)):
            faults.append(
                f"{key} in {sample['test']}: {error.json_path}: {error.message:.400}"
            )
        elif counts[key] == 1 and validators[key].is_valid({**body, "misspelt": 1}):
            faults.append(f"{key}: the check lets an unknown field through")
    faults += [f"{key}: no samples" for key in validators if not counts[key]]
    for wire in TYPES:
        print(f"{wire}:", ", ".join(f"{counts[wire, kind]} {kind}" for kind in KINDS))
    if faults:
        sys.exit("\n".join([*faults[:40], f"{len(faults)} faults"]))


if __name__ == "__main__":
    main(sys.argv[1])
