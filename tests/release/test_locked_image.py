"""`--locked` against a real registry and a real engine."""

import json

import pytest

from orchestrator import executors, toolchains
from tests.support import dense, need_engine

OLD = "onnxruntime-1.15"


@pytest.mark.slow
def test_an_image_is_pulled_by_its_locked_digest_after_its_tag_has_moved(project, registry):
    engine, repository = need_engine(OLD), f"{registry.host}/toolchain"
    toolchain = toolchains.get(OLD)

    def push(image, edition):
        """As an image of its own, which the engine forgets: only the registry has it."""
        container = engine.create_container(image, "true")
        made = engine.commit(container, repository, "stable", changes=f"LABEL edition={edition}")["Id"]
        engine.remove_container(container)
        events = list(engine.push(repository, "stable", stream=True, decode=True))
        engine.remove_image(made, force=True)
        [digest] = [event["aux"]["Digest"] for event in events if "Digest" in event.get("aux", {})]
        return made, f"{repository}@{digest}"

    image, pin = push(executors.prepare(toolchain, "container", print).location, "working")
    recipe = project.recipe(dense(), [{"toolchain": OLD, "image": f"{repository}:stable"}])
    project.cli("lock", recipe)
    assert json.loads((project.folder / "convert.lock").read_text())["images"] == {
        f"{repository}:stable": pin
    }

    push(toolchain.base_image, "with-no-converter")
    try:
        assert f"Pulling {pin}" in project.cli("run", recipe, "--locked", "--executor", "container")
        assert project.manifest(f"model/{OLD}").toolchain.image == image
        assert "No module named" in project.cli("run", recipe, "--executor", "container", exit_code=1)
    finally:
        for pulled in engine.images(repository, quiet=True):
            engine.remove_image(pulled, force=True)
