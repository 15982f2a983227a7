"""Answers the editor's messages."""

import asyncio

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from ...project.settings import UsageError
from ...version import VERSION
from .documents import Document, Documents
from .translation import SOURCE, Translator

# Long enough to read the keystrokes that are already queued, so that they are checked together.
_SECONDS_OF_QUIET = 0.02
_WATCHED = ("**/*.py", "**/pyproject.toml", "**/requirements.txt")


class Server(LanguageServer):
    def __init__(self) -> None:
        # With incremental changes, pygls would corrupt a buffer that holds a form feed.
        super().__init__(SOURCE, VERSION, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.documents = Documents()
        self.is_shut_down = False
        self._timer: asyncio.TimerHandle | None = None
        self._complaints: set[str] = set()

    def check_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_SECONDS_OF_QUIET, self._check_next)

    def check(self, document: Document) -> None:
        try:
            self.documents.check(document)
        except UsageError as error:
            self._complain_once(str(error))
        translator = self.translator_for(document)
        found = list(map(translator.diagnostic, translator.analysis.findings)) if translator else []
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(document.uri, found, document.version)
        )

    def translator_for(self, document: Document) -> Translator | None:
        if document.analysis is None:
            return None
        return Translator(document.analysis, self.documents, self.workspace.position_codec)

    def _check_next(self) -> None:
        """One file at a time, so that a new edit need not wait for every importer."""
        if not self.is_shut_down and (document := self.documents.next_stale()):
            self.check_soon()
            self.check(document)

    def _complain_once(self, message: str) -> None:
        if message not in self._complaints:
            self._complaints.add(message)
            self.window_show_message(
                types.ShowMessageParams(types.MessageType.Error, f"{SOURCE}: {message}")
            )


def serve() -> int:
    server = Server()
    server.feature(types.INITIALIZED)(_watch_files)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_disk_changed)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    kinds = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, kinds)(_code_actions)
    server.feature(types.SHUTDOWN)(_shut_down)
    server.start_io()
    return 0 if server.is_shut_down else 1


def _watch_files(server: Server, params: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions(
            [types.FileSystemWatcher(pattern) for pattern in _WATCHED]
        )
        registration = types.Registration(SOURCE, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([registration]))


def _opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    server.documents.update(document.uri, document.version, document.text)
    server.check_soon()


def _changed(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    document = params.text_document
    for change in params.content_changes[-1:]:
        server.documents.update(document.uri, document.version, change.text)
    server.check_soon()


def _saved(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    server.documents.mark_all()
    server.check_soon()


def _disk_changed(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    server.documents.mark_all()
    server.check_soon()


def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.documents.close(uri)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
    server.check_soon()


def _code_actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    document = server.documents.get(params.text_document.uri)
    kinds = params.context.only
    if document is None or (kinds and types.CodeActionKind.QuickFix not in kinds):
        return []
    if server.documents.is_stale(document):
        server.check(document)
    translator = server.translator_for(document)
    if translator is None:
        return []
    first, last = params.range.start.line + 1, params.range.end.line + 1
    return [
        action
        for finding in translator.analysis.findings
        if finding.place.line <= last and first <= finding.place.end_line
        for action in translator.actions(finding)
    ]


def _shut_down(server: Server, params: None) -> None:
    server.is_shut_down = True
