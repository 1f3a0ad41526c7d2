import asyncio

import pytest
from acp import schema

from dispatcher.run.agents.acp_client import AcpClient

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_once")
]


def at(path):
    return {"locations": [{"path": path}]}


@pytest.mark.parametrize(
    ("kind", "fields", "allowed"),
    [
        ("edit", at("src/a.py"), True),
        ("edit", at("../a.py"), False),
        ("edit", at("link/a.py"), False),
        ("edit", at(".git/hooks/pre-commit"), False),
        ("edit", {}, False),
        ("execute", {"raw_input": {"command": "make lint && make test"}}, True),
        ("execute", {"raw_input": {"command": ["/bin/bash", "-lc", "make test"]}}, True),
        ("execute", {"raw_input": {"command": "make test; make install"}}, False),
        ("execute", {"raw_input": {"command": "make test $(make install)"}}, False),
        ("execute", {"raw_input": {"command": "make test | make lint"}}, False),
        ("execute", {"title": "make test"}, False),
        ("fetch", at("a.py"), False),
    ],
)
def test_only_the_projects_files_and_the_check_are_allowed(
    tmp_path, transcript, kind, fields, allowed
):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    client = AcpClient(transcript, tmp_path, "make lint && make test")
    call = schema.ToolCallUpdate.model_validate({"tool_call_id": "1", "kind": kind, **fields})

    answer = asyncio.run(client.request_permission(OPTIONS, call))

    assert answer.outcome.option_id == ("allow_once" if allowed else "reject_once")
    assert bool(transcript.denied) != allowed
