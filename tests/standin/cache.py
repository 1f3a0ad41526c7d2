"""The prompt cache. How long a real one keeps what is not known, so it can behave in three ways."""

import hashlib
import json
from typing import Literal

from tests.standin.conversation import tokens

Keeps = Literal["prefixes", "ends", "nothing"]
"""Besides the shared base: each prefix that was cached, only the end of each conversation, or
nothing once a new prompt has come."""

LOOKBACK = 20
"""How many blocks before a cache marker Anthropic looks for an entry."""


class Cache:
    def __init__(self, keeps: Keeps):
        self._keeps = keeps
        self._entries = set()

    def send(self, request):
        """Returns the tokens read and the tokens written."""
        blocks = request.blocks
        digest, keys, sizes = hashlib.sha256(request.model.encode()), [], [0]
        for block in blocks:
            digest.update(json.dumps(block.content, sort_keys=True).encode())
            keys.append(digest.digest())
            sizes.append(sizes[-1] + tokens(block.content))
        marks = [n for n, block in enumerate(blocks) if block.cache_here]
        base = sum(block.kind == "base" for block in blocks)
        near = {n for mark in marks for n in range(max(0, mark - LOOKBACK), mark + 1)}
        latest = next((b.kind for b in reversed(blocks) if b.kind in ("prompt", "result")), None)
        if self._keeps == "nothing" and latest == "prompt":
            near &= set(range(base))
        hit = max((n + 1 for n in near if keys[n] in self._entries), default=0)

        self._entries.update(keys[mark] for mark in marks)
        if self._keeps == "ends" and marks:
            self._entries.difference_update(keys[base : marks[-1]])
        return sizes[hit], sizes[-1] - sizes[hit]
