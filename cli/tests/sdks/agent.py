"""Drives the official Python SDKs through a buyer, and prints how many answers it bought.

usage: agent.py SCENARIO API_KEY OPENAI_BUYER_URL ANTHROPIC_BUYER_URL
"""

import json
import sys
import urllib.request
from collections.abc import Callable
from typing import Any

import anthropic
import openai

SCENARIO, KEY, OPENAI_URL, ANTHROPIC_URL = sys.argv[1:]
MODEL = "simulated-1"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
ARGUMENTS = {"city": "simulated"}
CALL_THE_TOOL = "Please call weather"

gpt = openai.OpenAI(base_url=f"{OPENAI_URL}/v1", api_key=KEY)
claude = anthropic.Anthropic(base_url=ANTHROPIC_URL, api_key=KEY)
answers = 0


def user(content: Any) -> dict[str, Any]:
    return {"role": "user", "content": content}


def buy(api: Any, final: str, streamed: bool, **request: Any) -> Any:
    """The whole reply, from a plain call or from the SDK's own accumulation of a stream."""
    global answers
    if streamed:
        with api.stream(model=MODEL, **request) as stream:
            reply = getattr(stream, final)()
    else:
        reply = api.create(model=MODEL, **request)
    answers += 1
    return reply


def chat(streamed: bool) -> None:
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA, "strict": True}}]
    turns = [user(CALL_THE_TOOL)]
    settings = {"tools": tools, "reasoning_effort": "low"}
    reply = buy(gpt.chat.completions, "get_final_completion", streamed, messages=turns, **settings)
    call = reply.choices[0].message.tool_calls[0]
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", ARGUMENTS), reply

    turns += [reply.choices[0].message, {"role": "tool", "tool_call_id": call.id, "content": "sunny"}]
    reply = buy(gpt.chat.completions, "get_final_completion", streamed, messages=turns, **settings)
    assert reply.choices[0].message.content.endswith("The tool returned: sunny"), reply


def messages(streamed: bool) -> None:
    turns = [user(CALL_THE_TOOL)]
    settings = {
        "tools": [{"name": "weather", "input_schema": SCHEMA}],
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "max_tokens": 2048,
    }
    reply = buy(claude.messages, "get_final_message", streamed, messages=turns, **settings)
    thinking, call = reply.content
    assert thinking.thinking and thinking.signature, reply
    assert (call.name, call.input) == ("weather", ARGUMENTS), reply

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "sunny"}
    turns += [{"role": "assistant", "content": reply.content}, user([result])]
    reply = buy(claude.beta.messages, "get_final_message", streamed, messages=turns, betas=["new"], **settings)
    assert reply.content[-1].text.endswith("The tool returned: sunny"), reply


def responses(streamed: bool) -> None:
    turns = [user(CALL_THE_TOOL)]
    settings = {
        "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}],
        "reasoning": {"effort": "low"},
    }
    reply = buy(gpt.responses, "get_final_response", streamed, input=turns, **settings)
    reasoning, call = reply.output
    assert reasoning.summary and (call.name, json.loads(call.arguments)) == ("weather", ARGUMENTS), reply

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "sunny"}
    # One way to go on names the stored response, and the other sends its items back.
    if streamed:
        settings |= {"previous_response_id": reply.id, "input": [result]}
    else:
        settings |= {"input": [*turns, *reply.output, result]}
    reply = buy(gpt.responses, "get_final_response", streamed, **settings)
    assert reply.output_text.endswith("The tool returned: sunny"), reply


# Raw calls, whose iterators would say nothing of a stream that just ends.
RAW: list[Callable[[str, bool], Any]] = [
    lambda text, stream: gpt.chat.completions.create(model=MODEL, messages=[user(text)], stream=stream),
    lambda text, stream: gpt.responses.create(model=MODEL, input=text, stream=stream),
    lambda text, stream: claude.messages.create(model=MODEL, max_tokens=512, messages=[user(text)], stream=stream),
]


def raises(call: Callable[[str, bool], Any], prompt: str, streamed: bool, *causes: str) -> None:
    events = []
    try:
        reply = call(prompt, streamed)
        for event in reply if streamed else []:
            events.append(event)
    except (openai.APIError, anthropic.APIError) as error:
        assert all(cause in f"{error} {error.body}" for cause in causes), (causes, error, error.body)
        assert bool(events) == streamed, events
    else:
        raise AssertionError(f"nothing was raised after {events}")


def honest() -> None:
    for streamed in (False, True):
        for conversation in (chat, messages, responses):
            conversation(streamed)
    for client in (gpt, claude):
        assert [model.id for model in client.models.list()] == [MODEL]
        assert client.models.retrieve(MODEL).id == MODEL
    assert claude.messages.count_tokens(model=MODEL, messages=[user("Hello")]).input_tokens > 0
    for call in RAW:
        raises(call, "simulate events=8 cut_after=5 pause_ms=200", True, "closing event")
    for call in RAW[1:]:
        raises(call, "x" * (32 << 20), False, "413", "request_too_large")


def fraud() -> None:
    """A retry would find the buyer stopped, and raise `earnest_stopped` instead."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for streamed in (False, True):
        for call in RAW:
            raises(call, "Hello", streamed, "earnest_verification_failed", "the price check failed")
            direct.open(urllib.request.Request(f"{OPENAI_URL}/earnest/resume", b"", {"x-api-key": KEY}))


{"honest": honest, "fraud": fraud}[SCENARIO]()
print(answers)
