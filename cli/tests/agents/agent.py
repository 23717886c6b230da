"""An agent on the OpenAI Agents SDK, with its default model, that can read and edit files."""

import sys
from pathlib import Path

from agents import Agent, Runner, function_tool


@function_tool
def read_file(path: str) -> str:
    return Path(path).read_text()


@function_tool
def edit_file(path: str, old: str, new: str) -> str:
    Path(path).write_text(Path(path).read_text().replace(old, new))
    return "Edited."


agent: Agent[None] = Agent(name="editor", instructions="Edit files.", tools=[read_file, edit_file])
print(Runner.run_sync(agent, sys.argv[1]).final_output)
