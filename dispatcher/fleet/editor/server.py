"""The language server: diagnostics, quick fixes, semantic tokens and hover, on stdio."""

import asyncio
import signal
import sys
from importlib.metadata import version
from typing import get_args

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from dispatcher.fleet.editor.highlight import Modifier, Role, marks
from dispatcher.fleet.editor.hover import hover
from dispatcher.fleet.editor.positions import Positions
from dispatcher.fleet.language.checker import check
from dispatcher.fleet.language.diagnostics import Diagnostic, Edit
from dispatcher.fleet.language.form import Fleet
from dispatcher.stdin import MessageStream

_ROLES: list[str] = list(get_args(Role))
_MODIFIERS: list[str] = list(get_args(Modifier))
_PAUSE_SECONDS = 0.03
"""Changes that queue up behind a slow check are checked once, not one by one."""


class FleetServer(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, since pygls applies partial changes by its own idea of where lines end.
        super().__init__("warp-fleet", version("warp-dispatcher"), lsp.TextDocumentSyncKind.Full)
        self.checked: dict[str, tuple[Fleet, Positions]] = {}
        self.due: dict[str, asyncio.TimerHandle] = {}

    def fleet(self, uri: str) -> tuple[Fleet, Positions]:
        """A document that is not open counts as empty."""
        document = self.workspace.text_documents.get(uri)
        text = document.source if document else ""
        if uri not in self.checked or self.checked[uri][0].source.text != text:
            fleet = check(text)
            self.checked[uri] = fleet, Positions(fleet.source, self.workspace.position_codec)
        return self.checked[uri]

    def publish(self, uri: str) -> None:
        self.due.pop(uri, None)
        fleet, positions = self.fleet(uri)
        document = self.workspace.text_documents.get(uri)
        found = [_diagnostic(diagnostic, positions) for diagnostic in fleet.diagnostics]
        self.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(uri, found, document.version if document else None)
        )


def serve() -> None:
    server = FleetServer()
    legend = lsp.SemanticTokensLegend(_ROLES, _MODIFIERS)
    fixes = lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix])
    server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, legend)(_semantic_tokens)
    server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, fixes)(_quick_fixes)
    # As an exception, Ctrl-C would wait for ever on the thread that is reading stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # pygls closes the stream that it is given, and the caller still has a use for stdout.
    with open(sys.stdout.fileno(), "wb", closefd=False) as replies:
        server.start_io(MessageStream(), replies)


def _opened(server: FleetServer, params: lsp.DidOpenTextDocumentParams) -> None:
    server.publish(params.text_document.uri)


def _changed(server: FleetServer, params: lsp.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    if earlier := server.due.get(uri):
        earlier.cancel()
    server.due[uri] = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, server.publish, uri)


def _closed(server: FleetServer, params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    if pending := server.due.pop(uri, None):
        pending.cancel()
    server.checked.pop(uri, None)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))


def _hover(server: FleetServer, params: lsp.HoverParams) -> lsp.Hover | None:
    fleet, positions = server.fleet(params.text_document.uri)
    found = hover(fleet, positions.offset(params.position))
    if found is None:
        return None
    span, markdown = found
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, markdown), positions.range(span))


def _semantic_tokens(server: FleetServer, params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """Five numbers a token, its place given relative to the token before."""
    fleet, positions = server.fleet(params.text_document.uri)
    numbers: list[int] = []
    last_line = last_character = 0
    for mark in marks(fleet):
        line, character = positions.line_and_character(mark.span.start)
        along = character - last_character if line == last_line else character
        modifiers = 1 << _MODIFIERS.index(mark.modifier) if mark.modifier else 0
        width = positions.width(mark.span)
        numbers += [line - last_line, along, width, _ROLES.index(mark.role), modifiers]
        last_line, last_character = line, character
    return lsp.SemanticTokens(numbers)


def _quick_fixes(server: FleetServer, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri = params.text_document.uri
    fleet, positions = server.fleet(uri)
    start, end = positions.offset(params.range.start), positions.offset(params.range.end)
    return [
        _quick_fix(uri, diagnostic, diagnostic.edit, positions)
        for diagnostic in fleet.diagnostics
        if diagnostic.edit and diagnostic.span.start <= end and start <= diagnostic.span.end
    ]


def _quick_fix(uri: str, diagnostic: Diagnostic, edit: Edit, at: Positions) -> lsp.CodeAction:
    return lsp.CodeAction(
        title=diagnostic.fix,
        kind=lsp.CodeActionKind.QuickFix,
        diagnostics=[_diagnostic(diagnostic, at)],
        edit=lsp.WorkspaceEdit(changes={uri: [lsp.TextEdit(at.range(edit.span), edit.text)]}),
    )


def _diagnostic(diagnostic: Diagnostic, positions: Positions) -> lsp.Diagnostic:
    severities = lsp.DiagnosticSeverity
    return lsp.Diagnostic(
        range=positions.range(diagnostic.span),
        message=f"{diagnostic.message} {diagnostic.fix}",
        severity=severities.Error if diagnostic.is_error else severities.Warning,
        code=diagnostic.code.value,
        source="warp",
    )
