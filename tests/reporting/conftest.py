import pytest

from conformance.reporting.cli import main
from tests.reporting.support import Shown, write


@pytest.fixture
def show(tmp_path, capsys, monkeypatch):
    """Runs the command on reports, for all three formats."""
    monkeypatch.setenv("COLUMNS", "160")

    def show(*reports, options=()):
        page, markdown = tmp_path / "board.html", tmp_path / "board.md"
        arguments = [*write(tmp_path, reports), "--html", page, "--markdown", markdown, *options]
        assert main(list(map(str, arguments))) == 0
        texts = (path.read_text(encoding="utf-8") for path in (markdown, page))
        return Shown(capsys.readouterr().out, *texts, page)

    return show
