// What providers and models are called on the page.

import type { Priced } from "../api/types";
import { compact } from "../text/format";

const BRANDS = new Map(
  Object.entries({
    anthropic: "Anthropic",
    deepseek: "DeepSeek",
    gemini: "Google Gemini",
    groq: "Groq",
    llamacpp: "llama.cpp",
    lmstudio: "LM Studio",
    mistral: "Mistral",
    nvidia: "NVIDIA",
    ollama: "Ollama",
    openai: "OpenAI",
    openrouter: "OpenRouter",
    vllm: "vLLM",
    xai: "xAI",
  }),
);

export const brand = (name: string) => BRANDS.get(name) ?? name;

export function modelFacts({ context_window, input_price, output_price }: Priced) {
  const price = (usd: number) => `$${+usd.toFixed(3)}`;
  const cost =
    input_price === null || output_price === null
      ? undefined
      : input_price + output_price === 0
        ? "free"
        : `${price(input_price)} in, ${price(output_price)} out`;
  return [context_window && `${compact(context_window)} context`, cost].filter(Boolean).join(" · ");
}
