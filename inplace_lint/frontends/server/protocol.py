"""Answers the editor's messages."""

import asyncio
from collections.abc import Iterable

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from ...project.settings import Overrides, UsageError
from ...version import VERSION
from .documents import Document, Documents
from .lifecycle import OrderlyProtocol, end_on_interrupt, end_with_process
from .notebooks import OpenNotebook
from .translation import SOURCE, Translator

# Long enough to read the keystrokes that are already queued, so that they are checked together.
_SECONDS_OF_QUIET = 0.02
_WATCHED = "**/*.{py,toml,txt,in,cfg,lock,yaml,yml,json}"
# With no selector of cells, all are sent, and so they are numbered as the command numbers them.
_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithNotebook(notebook="jupyter-notebook")]
)


class Server(LanguageServer):
    def __init__(self, overrides: Overrides) -> None:
        super().__init__(
            SOURCE,
            VERSION,
            # With incremental changes, pygls would corrupt a buffer that holds a form feed.
            text_document_sync_kind=types.TextDocumentSyncKind.Full,
            notebook_document_sync=_NOTEBOOKS,
            protocol_cls=OrderlyProtocol,
        )
        self.documents = Documents(overrides)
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
        found: dict[str, list[types.Diagnostic]] = {}
        if translator := self.translator_for(document):
            for finding in translator.analysis.findings:
                uri = translator.location_of(finding).uri
                found.setdefault(uri, []).append(translator.diagnostic(finding))
        for uri, version in document.versions().items():
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(uri, found.get(uri, []), version)
            )

    def clear(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def translator_for(self, document: Document) -> Translator | None:
        if document.analysis is None:
            return None
        codec = self.workspace.position_codec
        return Translator(document.analysis, self.documents, codec, document)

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


def serve(overrides: Overrides) -> int:
    end_on_interrupt()
    server = Server(overrides)
    server.feature(types.INITIALIZE)(_watch_editor)
    server.feature(types.INITIALIZED)(_watch_files)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_disk_changed)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    builtin = server.protocol.fm.builtin_features
    for method in [each for each in builtin if each.startswith("notebookDocument/")]:
        del builtin[method]  # see OpenNotebook
    server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)(_notebook_opened)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)(_notebook_changed)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)(_notebook_closed)
    kinds = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, kinds)(_code_actions)
    server.feature(types.SHUTDOWN)(_shut_down)
    server.start_io()
    return 0 if server.is_shut_down else 1


def _watch_editor(server: Server, params: types.InitializeParams) -> None:
    end_with_process(params.process_id)


def _watch_files(server: Server, params: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions(
            [types.FileSystemWatcher(_WATCHED)]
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
    for event in params.changes:
        server.documents.mark_changed_on_disk(event.uri, event.type != types.FileChangeType.Changed)
    server.check_soon()


def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.documents.close(uri)
    server.clear([uri])
    server.check_soon()


def _notebook_opened(server: Server, params: types.DidOpenNotebookDocumentParams) -> None:
    notebook = params.notebook_document
    server.documents.open_notebook(notebook.uri, notebook.version, OpenNotebook(params))
    server.check_soon()


def _notebook_changed(server: Server, params: types.DidChangeNotebookDocumentParams) -> None:
    document, changes = server.documents.get(params.notebook_document.uri), params.change.cells
    if document and document.notebook and changes:
        before = document.versions()
        document.notebook.change(changes, server.workspace.position_codec)
        server.clear(before.keys() - document.versions().keys())
        server.documents.mark_edited(document)
        server.check_soon()


def _notebook_closed(server: Server, params: types.DidCloseNotebookDocumentParams) -> None:
    server.documents.close(params.notebook_document.uri)
    server.clear(cell.uri for cell in params.cell_text_documents)


def _code_actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, kinds = params.text_document.uri, params.context.only
    document = server.documents.holding(uri)
    if document is None or (kinds and types.CodeActionKind.QuickFix not in kinds):
        return []
    if server.documents.is_stale(document):
        server.check(document)
    translator = server.translator_for(document)
    if translator is None:
        return []
    first, last = params.range.start.line, params.range.end.line
    return [
        action
        for finding in translator.analysis.findings
        if (at := translator.location_of(finding)).uri == uri
        if at.range.start.line <= last and first <= at.range.end.line
        for action in translator.actions(finding)
    ]


def _shut_down(server: Server, params: None) -> None:
    server.is_shut_down = True
