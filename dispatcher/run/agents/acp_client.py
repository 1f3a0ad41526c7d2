"""One prompt to an Agent Client Protocol agent. Only this module needs the `acp` extra."""

import asyncio
import contextlib
import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.client.connection import ClientSideConnection
from acp.connection import StreamEvent
from msgspec.structs import replace

from dispatcher.cancelling import unless
from dispatcher.run.agents.closing_block import split_block
from dispatcher.run.agents.prices import dollars
from dispatcher.run.agents.program import Start, trouble_of_exit
from dispatcher.run.agents.shell import granted_by
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import Cause, Trouble, cause_of
from dispatcher.run.process.command import Exit
from dispatcher.run.process.launcher import Process
from events.attempts import Usage
from events.times import roughly

_EDITING = ("edit", "delete", "move")
_LOOKING = ("read", "search", "think")
# By the mode that an agent starts in, the one in which it may edit and no more. Claude's "auto"
# lets a model decide what is allowed. Codex's is its sandbox; in "read-only" it can make no folder.
_EDITING_MODES = {
    "auto": ("acceptEdits",),
    "default": ("acceptEdits", "autoEdit"),
    "plan": ("acceptEdits", "autoEdit"),
    "read-only": ("auto",),
}
_FREE_MODES = ("full-access",)  # Codex's own sandbox does not work inside warp's
_READS_WITH_GIT = re.compile(r"(?!.*--(?:ou|no-i))git (?:status|diff|log|show)(?: [\w ./:@^~=-]*)?")
_HTTP_CODES = {401: Cause.ACCOUNT, 429: Cause.LIMIT} | dict.fromkeys(range(500, 600), Cause.OUTAGE)
_HANDSHAKE = 120  # seconds
_LAST_WORDS = 2  # the seconds that an agent gets to say what it spent, or why it exited
LONGEST_SILENCE = 600.0
"""The seconds that an agent may say nothing while no tool runs. Some wait out a limit so."""


class AcpClient:
    """The protocol's client side: it follows the agent's updates and answers its requests."""

    def __init__(
        self,
        transcript: Transcript,
        directory: Path,
        verify: str | None,
        is_confined: bool = False,
        for_a_person: Collection[str] = (),
    ) -> None:
        """`for_a_person` are the kinds of tool that the user's own rules make it ask about."""
        self.on_open: Callable[[], object] = lambda: None
        self._is_confined, self._for_a_person = is_confined, for_a_person
        self._transcript, self._directory = transcript, directory.resolve()
        self._allowed = granted_by(verify)
        self._prompted = False  # before that, updates replay an earlier conversation
        self._text: list[str] = []
        self._tools: dict[str, dict[str, Any]] = {}
        self._answering = False
        self._sent: int | None = None
        self._edits = self._called_a_tool = False
        self._earlier_cost = 0.0
        self._cost: float | None = None
        self._takes_another_turn, self._heard = asyncio.Event(), asyncio.Event()
        self._name = ""  # as the agent gives it
        self._thought = False
        self._totals: Usage | None = None
        self._doubtful_turns: list[tuple[int, int, str | None]] = []

    async def converse(
        self, process: Process, prompt: str, start: Start | None, is_for_forks: bool
    ) -> None:
        transcript = self._transcript
        agent = acp.connect_to_agent(
            cast(acp.Client, self),
            process.stdin,
            process.stdout,
            use_unstable_protocol=True,
            observers=[self._observe],
        )
        try:
            async with asyncio.timeout(_HANDSHAKE):
                await self._open(agent, start)
            self.on_open()
            if transcript.trouble is None and (transcript.can_fork or not is_for_forks):
                await self._prompt(agent, prompt)
        except acp.RequestError as error:
            transcript.trouble = _trouble_of(error)
        except (ConnectionError, TimeoutError, ValueError):
            await asyncio.wait([process.exited], timeout=_LAST_WORDS)
            transcript.trouble = Trouble(Cause.OTHER, "it does not answer in the protocol")
            if process.exited.done():
                transcript.trouble = trouble_of_exit(
                    Exit(process.exited.result(), process.output), transcript
                )
        finally:
            self._flush_text()
            has_block = split_block(transcript.last_message)[1] is not None
            if has_block or transcript.cost_usd or (transcript.usage and transcript.usage.total):
                self._believe_turns()
            transcript.edited |= self._edits
            with contextlib.suppress(ConnectionError):
                await agent.close()

    async def _open(self, agent: ClientSideConnection, start: Start | None) -> None:
        transcript, directory = self._transcript, str(self._directory)
        greeting = await agent.initialize(acp.PROTOCOL_VERSION)
        self._name = greeting.agent_info.name if greeting.agent_info else ""
        if self._name == "Copilot":  # which leaves its totals out if they are all 0
            self._totals = Usage()
        able = greeting.agent_capabilities or schema.AgentCapabilities()
        sessions = able.session_capabilities or schema.SessionCapabilities()
        transcript.can_fork = sessions.fork is not None
        if (
            able.auth
            and able.auth.status
            and (await agent.auth_status()).state == "unauthenticated"
        ):
            raise acp.RequestError.auth_required()

        opened: Any
        if start is None:
            opened = await agent.new_session(cwd=directory)
            transcript.session = opened.session_id
        else:
            try:
                transcript.session = start.session
                if (
                    transcript.can_fork
                ):  # even for a repair: most forks count their cost from nothing
                    forked = await agent.fork_session(session_id=start.session, cwd=directory)
                    transcript.session = forked.session_id
                if self._name == "OpenCode":  # whose forks go on counting from their parent's cost
                    self._earlier_cost = transcript.session_cost = start.cost
                reopen = agent.resume_session if sessions.resume else agent.load_session
                opened = await reopen(session_id=transcript.session, cwd=directory)
            except acp.RequestError as error:
                transcript.trouble = replace(_trouble_of(error), cause=Cause.GONE)
                return
        if modes := opened.modes:
            offered = {mode.id for mode in modes.available_modes}
            wanted = (
                *_FREE_MODES * self._is_confined,
                *_EDITING_MODES.get(modes.current_mode_id, ()),
            )
            if mode := next((each for each in wanted if each in offered), None):
                with contextlib.suppress(acp.RequestError):  # then it asks before each edit
                    await agent.set_session_mode(session_id=transcript.session, mode_id=mode)
        for option in opened.config_options or ():
            if option.category == "model":
                transcript.model = str(option.current_value)

    async def _prompt(self, agent: ClientSideConnection, prompt: str) -> None:
        transcript, self._prompted = self._transcript, True
        text = schema.TextContentBlock(type="text", text=prompt)
        answer = asyncio.create_task(agent.prompt(session_id=transcript.session, prompt=[text]))
        try:
            cut_short = unless(self._until_it_must_stop(), self._until_it_is_silent())
            if await unless(cut_short, asyncio.shield(answer)) is None:
                transcript.was_stopped = transcript.trouble is None
                await agent.cancel(session_id=transcript.session)
                await asyncio.wait([answer], timeout=_LAST_WORDS)
                if not answer.done():
                    answer.cancel()
                    return
            response = answer.result()
        except asyncio.CancelledError:
            with contextlib.suppress(TimeoutError, ConnectionError, acp.RequestError):
                await agent.cancel(session_id=transcript.session)
                await asyncio.wait_for(answer, _LAST_WORDS)
            raise
        match response.field_meta:
            case {"quota": {"token_count": {"cachedInputTokens": int()} as counts}}:
                self._believe_turns()
                self._take_totals(counts)
            case _:
                transcript.usage = self._totals
        if transcript.was_stopped or transcript.trouble:
            return
        self._flush_text()
        if transcript.usage == Usage() and cause_of(transcript.last_message) is Cause.ACCOUNT:
            # The model wrote no token, so these words are the program's.
            transcript.trouble = Trouble(Cause.ACCOUNT, " ".join(transcript.last_message.split()))
        elif response.stop_reason == "cancelled" and transcript.denied:
            message = f"the agent stopped when it was denied {transcript.denied[-1]}"
            transcript.trouble = Trouble(Cause.OTHER, message)
        elif response.stop_reason != "end_turn":
            transcript.trouble = Trouble(Cause.OTHER, f"the agent stopped: {response.stop_reason}")

    async def _until_it_must_stop(self) -> None:
        """A tool's call shows that its turn is not the last."""
        while await self._takes_another_turn.wait() and not self._transcript.must_stop():
            self._takes_another_turn.clear()

    async def _until_it_is_silent(self) -> None:
        while True:
            self._heard.clear()
            try:
                # Not `wait_for`, which loses a cancellation that comes with the last update.
                async with asyncio.timeout(None if self._tools else LONGEST_SILENCE):
                    await self._heard.wait()
            except TimeoutError:
                silence = roughly(round(1000 * LONGEST_SILENCE))
                message = f"it said nothing for {silence}, and may be waiting out a rate limit"
                self._transcript.trouble = Trouble(Cause.OUTAGE, message)
                return

    def _observe(self, event: StreamEvent) -> None:
        """The library drops a response's `usage`, which is not yet in the protocol."""
        match event.message:
            case {"result": {"stopReason": _, "usage": {"totalTokens": int()} as totals}}:
                self._totals = _usage_of(totals)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        kind = update.session_update
        if kind == "usage_update" and update.cost and update.cost.currency == "USD":
            self._cost = update.cost.amount
            self._earlier_cost = self._earlier_cost if self._prompted else update.cost.amount
        if not self._prompted:
            return
        self._heard.set()
        self._thought |= kind == "agent_thought_chunk"
        self._answering |= kind in ("agent_message_chunk", "agent_thought_chunk", "tool_call")
        if kind == "agent_message_chunk" and update.content.type == "text":
            self._text.append(update.content.text)
        elif kind in ("tool_call", "tool_call_update"):
            self._follow_tool(update)
            if kind == "tool_call":
                self._called_a_tool = True
                self._transcript.last_message = ""  # only what follows the last tool ends the work
                self._believe_turns()
            self._takes_another_turn.set()
        elif kind == "usage_update":
            self._price()
            self._count(update.used, (update.field_meta or {}).get("_claude/model"))

    async def request_permission(
        self, options: list[schema.PermissionOption], tool_call: schema.ToolCallUpdate, **_: Any
    ) -> schema.RequestPermissionResponse:
        """In the sandbox, yes, unless it is a person's to say. Outside it, only to the directory's
        files, --verify and reading with git."""
        tool = self._tool(tool_call)
        if self._is_confined:
            allowed = tool.get("kind", "other") not in self._for_a_person
        elif tool.get("kind") == "execute":
            command = _command(tool).strip()
            allowed = command in self._allowed or bool(_READS_WITH_GIT.fullmatch(command))
        else:
            paths = [(self._directory / path).resolve() for path in _paths(tool)]
            allowed = tool.get("kind") in (*_EDITING, *_LOOKING) and bool(paths)
            allowed &= all(self._is_project_file(path) for path in paths)
        if not allowed:
            self._transcript.denied.append(_command(tool) or tool.get("title", "a tool"))
        wanted = "allow_once" if allowed else "reject_once"
        chosen = next((option.option_id for option in options if option.kind == wanted), None)
        return schema.RequestPermissionResponse(
            outcome=schema.DeniedOutcome(outcome="cancelled")
            if chosen is None
            else schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

    def _is_project_file(self, path: Path) -> bool:
        inside = path.is_relative_to(self._directory)
        return inside and ".git" not in path.relative_to(self._directory).parts

    def _tool(self, update: Any) -> dict[str, Any]:
        """An update holds only what has changed."""
        tool = self._tools.setdefault(update.tool_call_id, {})
        tool.update(update.model_dump(exclude_none=True, exclude={"raw_output", "field_meta"}))
        # Gemini CLI gives a command only as the title. In others the model may word that.
        if self._name == "gemini-cli" and tool.get("kind") == "execute":
            tool.setdefault("raw_input", {"command": tool.get("title", "")})
        return tool

    def _follow_tool(self, update: Any) -> None:
        transcript, tool = self._transcript, self._tool(update)
        self._flush_text()
        self._edits |= tool.get("kind") in _EDITING
        if update.status in ("completed", "failed"):
            del self._tools[update.tool_call_id]
            transcript.log_tool(_command(tool) or tool.get("title", "a tool"), "")
            transcript.files.update(() if tool.get("kind") in _EDITING else _paths(tool))
            transcript.ran(_command(tool))
            if update.status == "failed":
                output = (
                    each.get("content", {}).get("text", "") for each in tool.get("content", ())
                )
                transcript.log_error("\n".join(output).replace("```", "") or "failed")

    def _price(self) -> None:
        if self._cost is not None:
            self._transcript.cost_usd = max(0.0, self._cost - self._earlier_cost)
            self._transcript.session_cost = self._cost
            self._transcript.on_turn()

    def _count(self, used: int, model: str | None) -> None:
        """The protocol gives the context's size: after each turn, and from some agents before."""
        transcript = self._transcript
        if not self._answering:
            self._sent = used
            return
        sent = min(self._sent or used, used)
        self._answering, self._sent = False, None
        self._doubtful_turns.append((sent, used - sent, model))
        if self._called_a_tool or self._thought:
            self._thought = False
            self._believe_turns()
        if self._called_a_tool:
            self._called_a_tool = False
            self._takes_another_turn.set()
        if self._edits:
            transcript.edit()

    def _believe_turns(self) -> None:
        """Words alone are no sign of the model: some agents give a rate limit as a message."""
        transcript = self._transcript
        while self._doubtful_turns:
            sent, output, model = self._doubtful_turns.pop(0)
            if model and self._cost is None and transcript.usage is None:
                self._estimate(model, sent, output)
            transcript.turn(sent, None, output)

    def _estimate(self, model: str, sent: int, output: int) -> None:
        """The least that a turn can have cost. The adapter says the true cost only at the end."""
        transcript = self._transcript
        cached = min(transcript.turns[-1].sent, sent) if transcript.turns else sent
        usage = Usage(cache_read=cached, cache_write=sent - cached, output=output)
        if (price := dollars(model, usage)) is not None:
            transcript.cost_usd = (transcript.cost_usd or 0) + price

    def _take_totals(self, counts: dict[str, int]) -> None:
        """Not in the protocol, but a custom of its adapters."""
        transcript = self._transcript
        transcript.usage = Usage(
            input=counts.get("inputTokens", 0),
            output=counts.get("outputTokens", 0),
            cache_read=counts["cachedInputTokens"],
            cache_write=counts.get("cachedWriteTokens", 0),
        )
        if transcript.turns:
            by_later_turns = sum(turn.sent for turn in transcript.turns[:-1])
            cached = max(0, transcript.usage.cache_read - by_later_turns)
            transcript.turns[0] = replace(transcript.turns[0], cached=cached)

    def _flush_text(self) -> None:
        self._transcript.said("".join(self._text))
        self._text.clear()


def _usage_of(totals: dict[str, Any]) -> Usage:
    """Some agents count cached tokens in their input too, so that is taken from the total."""
    read, written = totals.get("cachedReadTokens") or 0, totals.get("cachedWriteTokens") or 0
    output = (totals.get("outputTokens") or 0) + (totals.get("thoughtTokens") or 0)
    fresh = max(0, totals["totalTokens"] - output - read - written)
    return Usage(input=fresh, output=output, cache_read=read, cache_write=written)


def _paths(tool: dict[str, Any]) -> list[str]:
    places = [*tool.get("locations", ()), *tool.get("content", ())]
    return [place["path"] for place in places if "path" in place]


def _command(tool: dict[str, Any]) -> str:
    match tool.get("raw_input"):
        case {"command": str(command)}:
            return command
        case {"command": [str(shell), "-c" | "-lc", str(command)]} if shell.endswith("sh"):
            return command
        case {"command": [*words]}:
            return shlex.join(map(str, words))
    return ""


def _trouble_of(error: acp.RequestError) -> Trouble:
    data = error.data if isinstance(error.data, dict) else {}
    message = str(data.get("message") or data.get("details") or error)
    resets_at = (data.get("rateLimit") or {}).get("resetsAt")
    cause = _HTTP_CODES.get(error.code) or cause_of(error, error.data)
    return Trouble(cause, message, resets_at and round(resets_at * 1000))
