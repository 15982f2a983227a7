"""The server's start and end, over plain JSON-RPC, since a real client keeps to the order."""

import signal
import subprocess
import sys

import pytest

from tests.frontends.editor import PATIENCE, raw_session
from tests.frontends.programs import BUG

SERVER = (sys.executable, "-m", "inplace_lint", "server")
NOT_INITIALIZED, INVALID_REQUEST = -32002, -32600
START = {"capabilities": {}, "processId": None}
ORIGIN = {"line": 0, "character": 0}
ACTIONS = {
    "textDocument": {"uri": "untitled:1"},
    "range": {"start": ORIGIN, "end": ORIGIN},
    "context": {"diagnostics": []},
}


@pytest.fixture
def session(project):
    with raw_session(SERVER) as session:
        yield session


def test_messages_out_of_order_are_refused_or_dropped(session):
    document = {"uri": "untitled:1", "languageId": "python", "version": 0, "text": BUG}
    session.notify("textDocument/didOpen", {"textDocument": document})
    assert session.ask("textDocument/codeAction", ACTIONS)["error"]["code"] == NOT_INITIALIZED
    assert "capabilities" in session.ask("initialize", START)["result"]
    assert session.ask("initialize", START)["error"]["code"] == INVALID_REQUEST
    assert session.ask("textDocument/codeAction", ACTIONS)["result"] == []
    assert session.ask("shutdown", None)["result"] is None
    assert session.ask("textDocument/codeAction", ACTIONS)["error"]["code"] == INVALID_REQUEST
    session.notify("exit", None)
    assert session.process.wait(PATIENCE) == 0
    assert session.process.stderr.read() == b""


def test_ends_with_the_editors_process(session):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as editor:
        assert "result" in session.ask("initialize", {**START, "processId": editor.pid})
        assert session.ask("textDocument/codeAction", ACTIONS)["result"] == []
    assert session.process.wait(PATIENCE) == 1


def test_ctrl_c_while_the_input_is_open(session):
    session.ask("initialize", START)
    session.process.send_signal(signal.SIGINT)
    assert session.process.wait(PATIENCE) == 130
    assert session.process.stderr.read() == b"inplace-lint: interrupted\n"
