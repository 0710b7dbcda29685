"""The CI examples and the public zoo."""

import re
import subprocess

import pytest
import typer.main
import yaml

from orchestrator.cli import app
from orchestrator.plan import plan
from tests.release.servers import program
from tests.support import EXAMPLES, ROOT


def test_actionlint_accepts_the_github_workflow():
    subprocess.run([program("actionlint"), EXAMPLES / "ci/github.yml"], check=True)


@pytest.mark.parametrize("name", ["github.yml", "gitlab.yml"])
def test_the_pipelines_use_only_commands_and_options_that_exist(name):
    text = (EXAMPLES / "ci" / name).read_text()
    assert yaml.safe_load(text)
    commands = typer.main.get_command(app).commands
    used = re.findall(r"(?:run:|-) convert (\w+)(.*)", text)
    used += [("run", flags) for flags in re.findall(r"flags: (.*)", text)]
    assert {command for command, _ in used} == {"run", "merge", "publish"}
    for command, arguments in used:
        known = {flag for parameter in commands[command].params for flag in parameter.opts}
        assert set(re.findall(r"--[\w-]+", arguments)) <= known


def test_the_public_zoo_is_pinned_by_commit_and_hash():
    sources = {job.name: job.recipe.source for job in plan([ROOT / "recipes/zoo"])}.values()
    assert len(sources) == 10
    assert all(source.sha256 and re.search(r"[/@][0-9a-f]{40}/", source.uri) for source in sources)
