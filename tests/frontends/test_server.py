"""`inplace-lint server` through a real client."""

import sys

import pytest
from lsprotocol import types

from tests.frontends.editor import editing
from tests.frontends.programs import (
    AUDIT_ONLY_C,
    BUG,
    CELLS,
    CONDITIONAL_BUG,
    CONFIGURED,
    HARMLESS_LAYER,
    IMPORTER,
    REPAIRED,
    SAFE_WRITE,
    SAVING_LAYER,
)

SERVER = (sys.executable, "-m", "inplace_lint", "server")
AWKWARD = BUG.replace("\n\n", "\n\f\n").replace("out += x", "s = 'é😀'; out += x")
AWKWARD = AWKWARD.replace("\n", "\r\n")


@pytest.fixture
async def editor(project):
    async with editing(project, SERVER) as editor:
        yield editor


def codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


async def test_diagnostics_follow_the_unsaved_buffer(project, editor):
    project.write("my modèle.py", REPAIRED)
    (found,) = await editor.open("my modèle.py", BUG)
    assert (found.code, found.source, str(found.range)) == ("IPL102", "inplace-lint", "6:0-6:8")
    assert [each.location.range.start.line for each in found.related_information] == [5, 7]
    assert codes(await editor.change("my modèle.py", BUG + "def f(:")) == ["IPL001"]
    assert await editor.change("my modèle.py", REPAIRED) == []
    assert codes(await editor.change("my modèle.py", BUG)) == ["IPL102"]
    assert codes(await editor.save("my modèle.py")) == ["IPL102"]
    assert await editor.close("my modèle.py") == []
    assert codes(await editor.open("untitled:Untitled-1", BUG)) == ["IPL102"]


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 14), ("utf-16", 11), ("utf-32", 10)])
async def test_columns_are_in_the_clients_units(project, encoding, column):
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    async with editing(project, SERVER, types.ClientCapabilities(general=general)) as editor:
        (found,) = await editor.open("main.py", AWKWARD)
    assert str(found.range) == f"6:{column}-6:{column + 8}"


async def test_importers_are_refreshed(project, editor):
    project.write("layers.py", HARMLESS_LAYER)
    assert await editor.open("main.py", IMPORTER) == []
    await editor.open("layers.py", SAVING_LAYER)
    (found,) = await editor.diagnostics("main.py")
    assert found.related_information[0].location.uri == editor.uri("layers.py")
    await editor.close("layers.py")
    assert await editor.diagnostics("main.py") == []

    assert [each.method for each in editor.registered] == [types.WORKSPACE_DID_CHANGE_WATCHED_FILES]
    project.write("layers.py", SAVING_LAYER)
    event = types.FileEvent(editor.uri("layers.py"), types.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    assert codes(await editor.diagnostics("main.py")) == ["IPL102"]


async def test_a_changed_config_is_noticed(project, editor):
    project.write("config.yaml", "act: GELU\n")
    assert await editor.open("main.py", CONFIGURED) == []
    project.write("config.yaml", "act: Tanh\n")
    event = types.FileEvent(editor.uri("config.yaml"), types.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    (found,) = await editor.diagnostics("main.py")
    assert found.related_information[0].location.uri == editor.uri("config.yaml")


async def test_severity_tells_certain_from_conditional_and_audit(project, editor):
    project.configure(AUDIT_ONLY_C)
    severity = types.DiagnosticSeverity
    (certain,) = await editor.open("a.py", BUG)
    (conditional,) = await editor.open("b.py", CONDITIONAL_BUG)
    (audit,) = await editor.open("c.py", SAFE_WRITE)
    found = [certain.severity, conditional.severity, audit.severity]
    assert found == [severity.Error, severity.Warning, severity.Information]
    assert conditional.data["condition"] in conditional.message


async def test_suppress_action(editor):
    await editor.open("main.py", BUG)
    assert await editor.actions("main.py", line=2) == []
    for before, after in {
        "out += x": "out += x  # noqa: IPL102",
        "out += x  # 😀": "out += x  # 😀  # noqa: IPL102",
        "out += x  # noqa: E501 why": "out += x  # noqa: E501, IPL102 why",
        "out += \\\n x": "out += \\\n x  # noqa: IPL102",
    }.items():
        text = BUG.replace("out += x", before)
        await editor.change("main.py", text)
        suppress = (await editor.actions("main.py", line=6))[-1]
        suppressed = editor.apply(suppress, "main.py", text)
        assert suppressed == BUG.replace("out += x", after)
        assert await editor.change("main.py", suppressed) == []


async def test_settings_are_read_again(project, editor):
    project.configure("selct = []")
    assert await editor.open("main.py", BUG) == []
    assert await editor.save("main.py") == []
    (message,) = editor.messages
    assert "unknown setting 'selct'" in message
    project.configure('exclude = ["main.py"]')
    assert await editor.save("main.py") == []
    project.configure("")
    assert codes(await editor.save("main.py")) == ["IPL102"]


async def test_quick_fix_edits_the_latest_text(editor):
    await editor.open("main.py", BUG)
    editor.type("main.py", AWKWARD)
    fix, _ = await editor.actions("main.py", line=6)
    assert fix.is_preferred
    assert editor.apply(fix, "main.py", AWKWARD) == AWKWARD.replace("out += x", "out = out + x")


async def test_notebook_is_one_program_with_diagnostics_by_cell(project):
    imports, forward, _ = CELLS
    write = "!ls\ns = '😀'; out += x\nout.sum().backward()"
    cells = {"cell:a": "# It's a title", "cell:b": imports, "cell:c": forward, "cell:d": write}
    syncing = types.NotebookDocumentClientCapabilities(
        types.NotebookDocumentSyncClientCapabilities()
    )
    async with editing(
        project, SERVER, types.ClientCapabilities(notebook_document=syncing)
    ) as editor:
        assert editor.server_capabilities.notebook_document_sync.notebook_selector
        editor.open_notebook("main.ipynb", cells)
        (found,) = await editor.diagnostics("cell:d")
        assert (found.code, str(found.range)) == ("IPL102", "1:10-1:18")
        assert "cell 3, line 3" in found.message
        assert [each.location.uri for each in found.related_information] == ["cell:c", "cell:d"]
        assert await editor.diagnostics("cell:c") == await editor.actions("cell:c", line=1) == []
        fix, suppress = await editor.actions("cell:d", line=1)
        assert editor.apply(fix, "cell:d", write) == write.replace("+= x", "= out + x")
        assert "+= x  # noqa: IPL102\n" in editor.apply(suppress, "cell:d", write)

        editor.type_in_cell("main.ipynb", "cell:d", 1, 14, 16, "= out +")
        assert await editor.diagnostics("cell:d") == []
        editor.splice_cells("main.ipynb", 3, [], {"cell:e": "y = = 1", "cell:f": "out *= 2"})
        assert codes(await editor.diagnostics("cell:e")) == ["IPL001"]
        assert codes(await editor.diagnostics("cell:f")) == ["IPL102"]
        editor.splice_cells("main.ipynb", 3, ["cell:e"], {})
        assert await editor.diagnostics("cell:e") == []
        assert codes(await editor.diagnostics("cell:f")) == ["IPL102"]
        editor.close_notebook("main.ipynb", [*cells, "cell:f"])
        assert await editor.diagnostics("cell:f") == []
    assert editor.messages == []
