import io

from whymake.pipeline.console import say, table


def test_a_terminal_that_lacks_a_letter_gets_its_escape(monkeypatch):
    monkeypatch.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    table([["Côte"]])
    say("Côte")
    assert out.buffer.getvalue().split() == [rb"C\xf4te"] * 2
