"""Times the language server as an editor sees it: from sending an edit to its diagnostics."""

import ast
import json
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from typing import IO, Any

_MODEL_LINES = 2_000


def model_file(folder: Path) -> Path | None:
    """The file with a `forward` that is nearest to 2,000 lines."""
    contents = ((path, path.read_bytes()) for path in sorted(folder.rglob("*.py")))
    lines = {path: text.count(b"\n") for path, text in contents if b"def forward(" in text}
    return min(lines, key=lambda path: abs(lines[path] - _MODEL_LINES), default=None)


def edit_latencies(path: Path, root: Path, edits: int) -> list[float]:
    """Seconds of wall time. Each edit adds a line to the next `forward`, moving all below it."""
    text = path.read_text(encoding="utf-8")
    command = [sys.executable, "-m", "inplace_lint", "server"]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdin and run.stdout
        editor = _Editor(run.stdin, run.stdout, path.as_uri())
        editor.open(text)
        latencies = []
        for version, (line, indent) in enumerate(islice(cycle(_edit_places(text)), edits), 1):
            lines = text.split("\n")
            lines.insert(line - 1, f"{' ' * indent}edit = {version}")
            start = time.perf_counter()
            editor.change("\n".join(lines), version)
            latencies.append(time.perf_counter() - start)
        editor.quit()
    return latencies


def _edit_places(text: str) -> list[tuple[int, int]]:
    return [
        (node.body[-1].lineno, node.body[-1].col_offset)
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef) and node.name == "forward"
    ]


class _Editor:
    def __init__(self, to_server: IO[bytes], from_server: IO[bytes], uri: str) -> None:
        self._to_server = to_server
        self._from_server = from_server
        self._uri = uri

    def open(self, text: str) -> None:
        self._request("initialize", {"processId": None, "rootUri": None, "capabilities": {}})
        self._send("initialized", {})
        document = {"uri": self._uri, "languageId": "python", "version": 0, "text": text}
        self._send("textDocument/didOpen", {"textDocument": document})
        self._await_diagnostics(0)

    def change(self, text: str, version: int) -> None:
        document = {"uri": self._uri, "version": version}
        self._send(
            "textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]}
        )
        self._await_diagnostics(version)

    def quit(self) -> None:
        self._request("shutdown", None)
        self._send("exit", None)

    def _await_diagnostics(self, version: int) -> None:
        while self._receive().get("params", {}).get("version") != version:
            pass

    def _request(self, method: str, params: object) -> None:
        self._send(method, params, id=method)
        while self._receive().get("id") != method:
            pass

    def _send(self, method: str, params: object, **more: str) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self._to_server.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._to_server.flush()

    def _receive(self) -> Any:
        headers = {}
        while line := self._from_server.readline().strip():
            name, _, value = line.partition(b":")
            headers[name.lower()] = value
        if not headers:
            raise SystemExit("the language server ended early")
        return json.loads(self._from_server.read(int(headers[b"content-length"])))
