import io
import re

import pytest

from inplace_lint.excerpts import Excerpt, render, wants_colour


def body(text, **span):
    """The source row and the underline of a report with one excerpt."""
    return render("IPL102", "headline", [Excerpt("a.py", 1, text, **span)]).split("\n")[3:5]


def test_lays_out_several_files_with_the_first_excerpt_as_the_place_to_change():
    excerpts = [
        Excerpt("model.py", 10, "    out += x\n", "overwritten"),
        Excerpt("train.py", 3, "loss.backward()", "needed"),
        Excerpt("model.py", 9, "    out = relu(out)", "saved", 10, 19),
        Excerpt("model.py", 2, "x = y = 0", "made", 0, 1),
        Excerpt("model.py", 2, "x = y = 0", "aliased", 4, 5),
    ]
    report = render("IPL102", "headline", excerpts, notes=["one\ntwo"], advice="add out of place")
    assert report.split("\n") == [
        "IPL102 headline",
        "  --> model.py:10:5",
        "   |",
        " 2 | x = y = 0",
        "   | - made",
        "   |     - aliased",
        "...",
        " 9 |     out = relu(out)",
        "   |           --------- saved",
        "10 |     out += x",
        "   |     ^^^^^^^^ overwritten",
        "   |",
        "  ::: train.py:3:1",
        "   |",
        " 3 | loss.backward()",
        "   | --------------- needed",
        "   |",
        "note: one",
        "      two",
        "help: add out of place",
    ]


@pytest.mark.parametrize(
    ("text", "start", "end", "underline"),
    [
        ("\tx += 1", 1, 2, "    ^"),
        ("隐藏 += 状态", 6, 8, "        ^^^^"),
        ("e\u0301 += 1", 3, 5, "  ^^"),
        ("x += 1", 2, 99, "  ^^^^"),
        ("x", 50, 40, " ^"),
        ("", None, None, "^"),
    ],
)
def test_underline_stands_below_its_span(text, start, end, underline):
    assert body(text, start=start, end=end)[1] == f"  | {underline}"


def test_no_control_character_reaches_the_terminal():
    text = "a\x1b[2J\r\x07\x9b\u202e\udcff\u2028b"
    report = render(text, text, [Excerpt(text, 1, text, text)], notes=[text], advice=text)
    assert report.replace("\n", "").isprintable()


def test_a_huge_line_is_cut_around_its_span():
    source, underline = body("a" * 9000 + "HERE" + "b" * 9000, start=9000, end=9004)
    assert len(source) < 200
    assert source.index("HERE") == underline.index("^^^^")


def test_colour_only_adds_escapes():
    excerpts = [Excerpt("a.py", 1, "x += 1", "here")]
    plain = render("IPL102", "headline", excerpts, advice="fix")
    coloured = render("IPL102", "headline", excerpts, advice="fix", colour=True)
    assert coloured != plain
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == plain


def test_colour_follows_the_environment(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    assert not wants_colour(io.StringIO())
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert wants_colour(io.StringIO())
    monkeypatch.setenv("NO_COLOR", "1")
    assert not wants_colour(io.StringIO())
