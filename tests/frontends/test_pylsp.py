"""The flake8 route into an editor, through real python-lsp-server."""

import queue
import subprocess
import sys
import threading
from pathlib import Path

from pylsp_jsonrpc.streams import JsonRpcStreamReader, JsonRpcStreamWriter

from tests.frontends.editor import PATIENCE
from tests.frontends.programs import IMPORTER, REPAIRED, SAVING_LAYER


def diagnostics_from_pylsp(root, path, text):
    """Over plain JSON-RPC, since lsprotocol cannot read this server's capabilities."""
    flake8 = str(Path(sys.executable).with_name("flake8"))
    plugins = {name: {"enabled": False} for name in ("pycodestyle", "pyflakes", "mccabe")}
    plugins["flake8"] = {"enabled": True, "executable": flake8, "select": ["IPL"]}
    document = {"uri": path.as_uri(), "languageId": "python", "version": 0, "text": text}
    pipe, received = subprocess.PIPE, queue.Queue()
    server = subprocess.Popen([sys.executable, "-m", "pylsp"], stdin=pipe, stdout=pipe)
    listen = JsonRpcStreamReader(server.stdout).listen
    threading.Thread(target=listen, args=(received.put,), daemon=True).start()

    def send(method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        JsonRpcStreamWriter(server.stdin).write(message)

    try:
        send("initialize", {"rootUri": root.as_uri(), "capabilities": {}}, id=1)
        send("workspace/didChangeConfiguration", {"settings": {"pylsp": {"plugins": plugins}}})
        send("textDocument/didOpen", {"textDocument": document})
        while True:
            message = received.get(timeout=PATIENCE)
            if message.get("method") == "textDocument/publishDiagnostics":
                return message["params"]["diagnostics"]
    finally:
        server.kill()
        server.wait()


def test_unsaved_buffer_with_an_import_and_text_like_a_location(project):
    project.write("pkg/layers.py", SAVING_LAYER)
    path = project.write("pkg/main.py", REPAIRED)
    text = IMPORTER.replace("out += x", "out += len('a.py:1:2: b c')")
    (found,) = diagnostics_from_pylsp(project.root, path, text)
    assert (found["code"], found["range"]["start"]) == ("IPL102", {"line": 5, "character": 0})
    assert "layers.py:5" in found["message"]
