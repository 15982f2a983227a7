"""An editor's side of the language server protocol, over pytest-lsp's client."""

import asyncio
import queue
import subprocess
import threading
from collections import defaultdict
from contextlib import asynccontextmanager, contextmanager

from lsprotocol import types
from pylsp_jsonrpc.streams import JsonRpcStreamReader, JsonRpcStreamWriter
from pytest_lsp import LanguageClient, client_capabilities

# Only so that a server that never answers fails the test.
PATIENCE = 120


class Editor:
    def __init__(self, project):
        self.project = project
        self.client = client = LanguageClient()
        self.registered = []
        self.messages = []
        self._published = defaultdict(asyncio.Queue)
        self._versions = defaultdict(int)
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self._published[params.uri].put_nowait(params)
        )
        client.feature(types.WINDOW_SHOW_MESSAGE)(
            lambda params: self.messages.append(params.message)
        )
        client.feature(types.CLIENT_REGISTER_CAPABILITY)(
            lambda params: self.registered.extend(params.registrations)
        )

    def uri(self, name):
        return (
            name if name.startswith(("untitled:", "cell:")) else (self.project.root / name).as_uri()
        )

    async def diagnostics(self, name):
        """The next that the server publishes."""
        published = await asyncio.wait_for(self._published[self.uri(name)].get(), PATIENCE)
        return list(published.diagnostics)

    async def open(self, name, text):
        item = types.TextDocumentItem(self.uri(name), "python", 0, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics(name)

    def type(self, name, text):
        self._versions[name] += 1
        document = types.VersionedTextDocumentIdentifier(self._versions[name], self.uri(name))
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def change(self, name, text):
        self.type(name, text)
        return await self.diagnostics(name)

    async def save(self, name):
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self._document(name)))
        return await self.diagnostics(name)

    async def close(self, name):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self._document(name)))
        return await self.diagnostics(name)

    def open_notebook(self, name, texts):
        """`texts` are by URI. One that starts with `# ` is Markdown."""
        cells, items = _cells(texts)
        notebook = types.NotebookDocument(self.uri(name), "jupyter-notebook", 0, cells)
        self.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))

    def type_in_cell(self, name, uri, line, start, end, text):
        span = types.Range(types.Position(line, start), types.Position(line, end))
        content = types.NotebookDocumentCellContentChanges(
            types.VersionedTextDocumentIdentifier(1, uri),
            [types.TextDocumentContentChangePartial(span, text)],
        )
        self._change_cells(name, text_content=[content])

    def splice_cells(self, name, start, removed, added):
        cells, items = _cells(added)
        array = types.NotebookCellArrayChange(start, len(removed), cells)
        closed = list(map(self._document, removed))
        self._change_cells(
            name, structure=types.NotebookDocumentCellChangeStructure(array, items, closed)
        )

    def close_notebook(self, name, uris):
        notebook = types.NotebookDocumentIdentifier(self.uri(name))
        params = types.DidCloseNotebookDocumentParams(notebook, list(map(self._document, uris)))
        self.client.notebook_document_did_close(params)

    def _change_cells(self, name, **changes):
        notebook = types.VersionedNotebookDocumentIdentifier(1, self.uri(name))
        change = types.NotebookDocumentChangeEvent(
            cells=types.NotebookDocumentCellChanges(**changes)
        )
        self.client.notebook_document_did_change(
            types.DidChangeNotebookDocumentParams(notebook, change)
        )

    async def actions(self, name, line):
        cursor = types.Position(line, 0)
        params = types.CodeActionParams(
            self._document(name), types.Range(cursor, cursor), types.CodeActionContext([])
        )
        return list(await self.client.text_document_code_action_async(params))

    def apply(self, action, name, text):
        """With columns in UTF-16, and lines that end at LF."""
        lines = [line.encode("utf-16-le") for line in text.split("\n")]

        def offset(position):
            before = [*lines[: position.line], lines[position.line][: 2 * position.character]]
            return len("\n".join(line.decode("utf-16-le") for line in before))

        edits = action.edit.changes[self.uri(name)]
        for edit in sorted(edits, key=lambda edit: offset(edit.range.start), reverse=True):
            text = text[: offset(edit.range.start)] + edit.new_text + text[offset(edit.range.end) :]
        return text

    def _document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))


def _cells(texts):
    cells, items = [], []
    for uri, text in texts.items():
        kinds = types.NotebookCellKind
        kind, language = (kinds.Markup, "markdown") if text[:2] == "# " else (kinds.Code, "python")
        cells.append(types.NotebookCell(kind, uri))
        items.append(types.TextDocumentItem(uri, language, 0, text))
    return cells, items


@asynccontextmanager
async def editing(project, command, capabilities=None):
    editor = Editor(project)
    await editor.client.start_io(*command)
    capabilities = capabilities or client_capabilities("visual-studio-code")
    params = types.InitializeParams(capabilities, root_uri=project.root.as_uri())
    started = await asyncio.wait_for(editor.client.initialize_session(params), PATIENCE)
    editor.server_capabilities = started.capabilities
    try:
        yield editor
    finally:
        await asyncio.wait_for(editor.client.shutdown_session(), PATIENCE)
        await editor.client.stop()
    assert editor.client._server.returncode == 0


class RawSession:
    """Plain JSON-RPC, in any order."""

    def __init__(self, process):
        self.process = process
        self._received = queue.Queue()
        listen = JsonRpcStreamReader(process.stdout).listen
        threading.Thread(target=listen, args=(self._received.put,), daemon=True).start()

    def notify(self, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        JsonRpcStreamWriter(self.process.stdin).write(message)

    def receive(self):
        return self._received.get(timeout=PATIENCE)

    def ask(self, method, params):
        """Whatever comes next, which should be the answer."""
        self.notify(method, params, id=1)
        return self.receive()


@contextmanager
def raw_session(command):
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        yield RawSession(process)
    finally:
        process.kill()
        process.wait()
