// OpenAI's Node client against the daemon that tests/it/completions/clients.rs starts.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { OpenAI } = require("openai");

const client = new OpenAI();
const chat = client.chat.completions;
const saying = (content) => [{ role: "user", content }];

for (const model of ["p/m", "auto", "errand"]) {
  test(`${model}: a stream adds up to the whole reply`, async () => {
    const request = { model, messages: saying("hi") };
    const stream = chat.stream({ ...request, stream_options: { include_usage: true } });
    for (const reply of [await stream.finalChatCompletion(), await chat.create(request)]) {
      assert.equal(reply.choices[0].message.content, "Hello, 世界 😀");
      assert.equal(reply.choices[0].finish_reason, "stop");
      assert.equal(reply.usage.total_tokens, 120);
    }
  });

  test(`${model}: tools make a round trip`, async () => {
    const weather = {
      name: "weather",
      parameters: { type: "object", properties: { city: { type: "string" } } },
      parse: JSON.parse,
      function: ({ city }) => `rain in ${city}`,
    };
    for (const stream of [false, true]) {
      const tools = [{ type: "function", function: weather }];
      const runner = chat.runTools({ model, messages: saying("weather"), tools, stream });
      assert.equal(await runner.finalContent(), "The tool said: rain in Rome");
    }
  });
}

test("models", async () => {
  const listed = await client.models.list();
  assert.deepEqual(listed.data.map((model) => model.id), ["errand", "auto", "p/m"]);
  assert.equal((await client.models.retrieve("p/m")).owned_by, "p");
});

test("the agent uses its own tools", async () => {
  const terms = { work_dir: process.argv[2], permissions: "workspace" };
  const reply = await chat.create({ model: "errand", messages: saying("write"), ...terms });
  assert.match(reply.choices[0].message.content, /note\.txt/);
});

test("errors have their classes and codes", async () => {
  const cases = [
    ["p/m", "throttle", OpenAI.RateLimitError, "rate_limit_exceeded"],
    ["p/m", "overflow", OpenAI.BadRequestError, "context_length_exceeded"],
    ["gpt-9", "hi", OpenAI.NotFoundError, "model_not_found"],
  ];
  for (const [model, text, kind, code] of cases) {
    for (const stream of [false, true]) {
      const reply = chat.create({ model, messages: saying(text), stream }, { maxRetries: 0 });
      await assert.rejects(reply, (error) => error instanceof kind && error.code === code);
    }
  }
  const failing = chat.create({ model: "errand", messages: saying("fail") });
  await assert.rejects(failing, OpenAI.InternalServerError);
  await assert.rejects(new OpenAI({ apiKey: "wrong" }).models.list(), OpenAI.AuthenticationError);
});

test("a stream that breaks throws", async () => {
  await assert.rejects(chat.stream({ model: "p/m", messages: saying("break") }).done(), /broke off/);
});
