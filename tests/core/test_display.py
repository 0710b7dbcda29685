"""What a run shows in a terminal, in a log and with --verbose."""

from rich.console import Console

from orchestrator.cli import display
from orchestrator.cli.live import LiveTable
from orchestrator.manifest import Report, Result


def result(name, status="verified", reason=None):
    usual = {"target": "t", "cached": False, "executor": "venv", "repairs": [], "attempts": 1}
    return Result(recipe=name, dir=f"{name}/t", status=status, reason=reason, ok=not reason, **usual)


def test_verbose_loses_no_line_between_attempts_and_jobs(tmp_path, capsys):
    shown, log = display.Streaming(), tmp_path / "attempt.log"
    shown.step("a/t", "converting", log)
    with log.open("w", buffering=1) as file:
        print("\x1b[31mone\x1b[0m\nhalf", end="", file=file, flush=True)
        shown.follow()
        print(" a line\nlast words", end="", file=file)
    log.unlink()
    log.write_text("second attempt\n")
    shown.step("b/t", "converting", log)
    log.unlink()
    log.write_text("next job\n")
    shown.follow()
    assert capsys.readouterr().err.splitlines() == [
        "a/t: converting",
        *(f"a/t | {line}" for line in ("one", "half a line", "last words", "second attempt")),
        "b/t: converting",
        "b/t | next job",
    ]


def test_a_narrow_terminal_keeps_one_row_for_each_job_and_names_as_text(monkeypatch, capsys):
    monkeypatch.setattr("rich._console", Console(width=40, force_terminal=False))
    table = LiveTable()
    table.planned(["a/t", "b/t", "c/t"])
    table.step("[bold]a/t", "attempt 1: running a converter with a very long name")
    table.done(result("b", "failed", "no [red]Grid\x1b[2J here"))
    table._live.console.print(table._table())
    _, reason, row, counts = capsys.readouterr().out.splitlines()
    assert reason.strip() == "no [red]Grid here"
    assert " s  [bold]a/t  attempt 1" in row and len(row) <= 40
    assert counts == "1 done, 1 running, 1 left"


def test_the_end_of_a_long_run_names_what_failed(tmp_path):
    results = [result("bad", "failed", "Why."), *(result(f"m{number}") for number in range(20))]
    assert "failed      bad/t\n20 verified, 1 failed." in display.summary(Report(results=results), tmp_path)
    assert "\n" not in display.summary(Report(results=results[1:]), tmp_path)
