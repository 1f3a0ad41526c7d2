"""A request to either API, and an answer to it, in one form."""

import json
from dataclasses import dataclass, field
from typing import Literal


def tokens(content):
    """The stand-in's tokenizer: four characters of JSON to a token."""
    return len(json.dumps(content)) // 4


@dataclass
class Block:
    kind: Literal["base", "prompt", "result", "other"]
    """`base` is the tools and the system prompt, which every conversation shares."""
    content: object
    """What is billed and cached."""
    text: str = ""
    cache_here: bool = False


@dataclass
class Request:
    model: str
    blocks: list[Block]
    tools: set[str]
    directory: str


@dataclass
class Answer:
    text: str = ""
    action: str | None = None
    """read, write, sh or mcp. None ends the agent's turn."""
    arguments: list[str] = field(default_factory=list)


@dataclass
class Bill:
    """The tokens of one request. Whatever was not read from the cache is written to it."""

    cache_read: int
    cache_write: int
    output: int
