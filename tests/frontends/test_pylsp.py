"""The flake8 route into an editor, through real python-lsp-server."""

import sys
from pathlib import Path

from tests.frontends.editor import raw_session
from tests.frontends.programs import IMPORTER, REPAIRED, SAVING_LAYER


def diagnostics_from_pylsp(root, path, text):
    """Over plain JSON-RPC, since lsprotocol cannot read this server's capabilities."""
    flake8 = str(Path(sys.executable).with_name("flake8"))
    plugins = {name: {"enabled": False} for name in ("pycodestyle", "pyflakes", "mccabe")}
    plugins["flake8"] = {"enabled": True, "executable": flake8, "select": ["IPL"]}
    document = {"uri": path.as_uri(), "languageId": "python", "version": 0, "text": text}
    with raw_session([sys.executable, "-m", "pylsp"]) as server:
        server.ask("initialize", {"rootUri": root.as_uri(), "capabilities": {}})
        settings = {"settings": {"pylsp": {"plugins": plugins}}}
        server.notify("workspace/didChangeConfiguration", settings)
        server.notify("textDocument/didOpen", {"textDocument": document})
        while True:
            message = server.receive()
            if message.get("method") == "textDocument/publishDiagnostics":
                return message["params"]["diagnostics"]


def test_unsaved_buffer_with_an_import_and_text_like_a_location(project):
    project.write("pkg/layers.py", SAVING_LAYER)
    path = project.write("pkg/main.py", REPAIRED)
    text = IMPORTER.replace("out += x", "out += len('a.py:1:2: b c')")
    (found,) = diagnostics_from_pylsp(project.root, path, text)
    assert (found["code"], found["range"]["start"]) == ("IPL102", {"line": 5, "character": 0})
    assert "layers.py:5" in found["message"]
