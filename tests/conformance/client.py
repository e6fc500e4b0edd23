"""OpenAI's Python client against the daemon that tests/it/completions/clients.rs starts."""

import json
import sys
import unittest

import openai
from openai.types import ErrorObject, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

WORK_DIR = sys.argv.pop(1)
MODELS = ("p/m", "auto", "errand")
GREETING = "Hello, 世界 😀"
client = openai.OpenAI()
chat = client.chat.completions


class Weather(BaseModel):
    city: str


TOOLS = [openai.pydantic_function_tool(Weather, name="weather")]


def saying(text):
    return [{"role": "user", "content": text}]


def unknown_fields(value):
    if isinstance(value, list):
        return {name for item in value for name in unknown_fields(item)}
    if not isinstance(value, BaseModel):
        return set()
    return set(value.model_extra) | unknown_fields([field for _, field in value])


class Client(unittest.TestCase):
    def conforms(self, kind, text):
        """The client itself builds its objects without checking them."""
        parsed = kind.model_validate_json(text, strict=True)
        self.assertLessEqual(unknown_fields(parsed), {"reasoning_content"})

    def test_replies_have_the_sdks_types(self):
        for model in MODELS:
            for text in ("hi", "weather"):
                request = {"model": model, "messages": saying(text), "tools": TOOLS}
                self.conforms(ChatCompletion, chat.with_raw_response.create(**request).text)
                request.update(stream=True, stream_options={"include_usage": True})
                with chat.with_streaming_response.create(**request) as response:
                    lines = [line for line in response.iter_lines() if line.startswith("data: ")]
                self.assertEqual(lines.pop(), "data: [DONE]")
                for line in lines:
                    self.conforms(ChatCompletionChunk, line.removeprefix("data: "))

    def test_models(self):
        self.assertEqual([model.id for model in client.models.list()], ["errand", "auto", "p/m"])
        self.conforms(Model, client.models.with_raw_response.retrieve("p/m").text)

    def test_a_stream_adds_up_to_the_whole_reply(self):
        for model in MODELS:
            request = {"model": model, "messages": saying("hi")}
            with chat.stream(**request, stream_options={"include_usage": True}) as stream:
                streamed = stream.get_final_completion()
            for reply in (streamed, chat.create(**request)):
                message, usage = reply.choices[0].message, reply.usage
                self.assertEqual(message.content, GREETING)
                self.assertEqual(message.reasoning_content, "A greeting.")
                self.assertEqual(usage.total_tokens, 120)
                self.assertEqual(usage.prompt_tokens_details.cached_tokens, 60)

    def test_tools_make_a_round_trip(self):
        for model in MODELS:
            messages = saying("weather")
            with chat.stream(model=model, messages=messages, tools=TOOLS) as stream:
                choice = stream.get_final_completion().choices[0]
            self.assertEqual(choice.finish_reason, "tool_calls")
            messages.append(choice.message)
            for call in choice.message.tool_calls:
                rain = f"rain in {call.function.parsed_arguments.city}"
                messages.append({"role": "tool", "tool_call_id": call.id, "content": rain})
            reply = chat.create(model=model, messages=messages, tools=TOOLS)
            self.assertEqual(reply.choices[0].message.content, "The tool said: rain in Rome")

    def test_structured_output(self):
        reply = chat.parse(model="p/m", messages=saying("json"), response_format=Weather)
        self.assertEqual(reply.choices[0].message.parsed, Weather(city="Oslo"))

    def test_the_agent_uses_its_own_tools(self):
        terms = {"work_dir": WORK_DIR, "permissions": "workspace"}
        reply = chat.create(model="errand", messages=saying("write"), extra_body=terms)
        self.assertIn("note.txt", reply.choices[0].message.content)

    def test_errors_have_their_classes_and_codes(self):
        cases = [
            ("p/m", "throttle", openai.RateLimitError, "rate_limit_exceeded"),
            ("p/m", "overflow", openai.BadRequestError, "context_length_exceeded"),
            ("gpt-9", "hi", openai.NotFoundError, "model_not_found"),
        ]
        once = client.with_options(max_retries=0).chat.completions
        for model, text, kind, code in cases:
            for stream in (False, True):
                with self.assertRaises(kind) as raised:
                    once.create(model=model, messages=saying(text), stream=stream)
                self.assertEqual(raised.exception.code, code)
                self.conforms(ErrorObject, json.dumps(raised.exception.body))
        with self.assertRaises(openai.InternalServerError):
            chat.create(model="errand", messages=saying("fail"))
        with self.assertRaises(openai.AuthenticationError):
            client.with_options(api_key="wrong").models.list()

    def test_a_stream_that_breaks_raises(self):
        stream = chat.create(model="p/m", messages=saying("break"), stream=True)
        self.assertEqual(next(stream).choices[0].delta.content, "Hal")
        with self.assertRaisesRegex(openai.APIError, "broke off"):
            next(stream)


unittest.main()
