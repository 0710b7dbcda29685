"""Getting a recipe's model onto this machine."""

import json
import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from orchestrator.errors import ModelError
from orchestrator.retries import Passing, patiently
from orchestrator.store import bucket, digests, disk

_HUB = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<file>.+)")


def is_remote(uri: str) -> bool:
    return re.match(r"[A-Za-z][\w+]+://", uri) is not None


def local_path(uri: str, folder: Path) -> Path:
    return folder / os.path.expanduser(uri)


def public(uri: str) -> str:
    """A URI fit for a log or a manifest: a password or a signed query stays out."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", uri) if is_remote(uri) else uri


def why_unusable(uri: str, sha256: str | None) -> str | None:
    """What is wrong with a remote source, as far as can be told with no network."""
    try:
        parts = urlsplit(uri)
    except ValueError as error:
        return f"this is not a valid URL: {error}."
    if parts.scheme not in ("https", "http", "hf", "s3"):
        return f"{parts.scheme}:// is not supported. Give a path, https://, s3:// or hf://org/repo/file."
    if parts.scheme == "s3":
        return bucket.why_unusable(uri)
    if parts.scheme == "hf" and not _HUB.fullmatch(uri):
        return "write a Hugging Face file as hf://org/repo/file or hf://org/repo@revision/file."
    if parts.scheme == "http" and not sha256 and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        return "plain http:// can be tampered with. Use https://, or add the file's sha256."
    return None


def fetch(uri: str, folder: Path, sha256: str | None = None) -> Path:
    """The model's file. `folder` is where the recipe is."""
    if is_remote(uri):
        # A query may choose the file, or only sign the request. With a hash it does not matter which.
        folder = disk.home() / "downloads" / digests.of_data([public(uri) if sha256 else uri, sha256])
        path = _download(uri, folder / "source.onnx", sha256)
    elif not (path := local_path(uri, folder)).is_file():
        raise ModelError(missing(path))
    if sha256 and (found := digests.of_file(path)) != sha256:
        raise ModelError(
            f"{public(uri)} has the SHA-256 {found}, not {sha256}. "
            "If the change is meant, update the recipe's sha256 or run `convert lock` again."
        )
    return path


def fetch_weights(uri: str, model: Path, location: str, sha256: str | None = None) -> Path:
    """An external weight file, which for a remote model lies at the same address."""
    if not is_remote(uri):
        return model.parent / location
    parts = urlsplit(uri)
    name = quote(location) if parts.scheme.startswith("http") else location
    sibling = PurePosixPath(parts.path).parent / name
    return _download(parts._replace(path=str(sibling)).geturl(), model.parent / location, sha256)


def missing(path: Path) -> str:
    if drive := next((part for part in path.parts if re.fullmatch("[A-Za-z]:", part)), None):
        return f"This machine has no drive {drive}. Give the model's path relative to its recipe."
    if path.is_dir():
        return f"{path} is a folder. Name the model's file."
    return f"The model {path} does not exist. A source's path is relative to its recipe."


def _download(uri: str, path: Path, sha256: str | None) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with disk.locked(path.parent):
        unchanging = (hub := _HUB.fullmatch(uri)) and re.fullmatch("[0-9a-f]{40}", hub["revision"] or "")
        here = digests.of_file(path) if path.exists() else None
        as_downloaded, validators = json.loads(digests.recall(f"download of {path}") or "[null, {}]")
        intact = here is not None and here == as_downloaded
        if here and (here == sha256 or (intact and unchanging)):
            return path
        disk.sweep(path.parent)
        get = _get_object if bucket.is_url(uri) else _get
        try:
            fresh = patiently(lambda: get(uri, path, validators if intact and not sha256 else {}))
        except Passing as error:
            raise ModelError(
                f"Cannot download {public(uri)}: {error}. Check the address and the network."
            ) from None
        if fresh is not None:
            digests.remember(f"download of {path}", json.dumps([digests.of_file(path), fresh]))
    return path


def _get_object(uri: str, path: Path, validators: dict[str, str]) -> dict[str, str] | None:
    """As `_get`, from S3."""
    folder, _, name = uri.rpartition("/")
    store = bucket.Bucket(folder)
    if (tag := store.tag(name)) and tag == validators.get("ETag"):
        return None
    with disk.scratch(path.parent) as beside:
        if not (tag and store.download(name, beside / "part")):
            raise ModelError(f"Cannot download {uri}: there is no such object. Check the address.")
        (beside / "part").replace(path)
    return {"ETag": tag}


def _get(uri: str, path: Path, validators: dict[str, str]) -> dict[str, str] | None:
    """Download, unless the server knows `validators` as current. Returns those of a new download."""
    import requests

    url, headers = uri, dict(validators)
    if hub := _HUB.fullmatch(uri):
        endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        url = f"{endpoint}/{hub['repo']}/resolve/{quote(hub['revision'] or 'main')}/{quote(hub['file'])}"
        if token := os.environ.get("HF_TOKEN"):
            headers["Authorization"] = f"Bearer {token}"
    try:
        with requests.get(url, headers=headers, stream=True, timeout=(15, 300)) as response:
            answer = f"the server answered {response.status_code} {response.reason}"
            if response.status_code == 304:
                return None
            if response.status_code >= 500 or response.status_code == 429:
                raise Passing(answer)
            if not response.ok:
                advice = "Check the name; a private model needs HF_TOKEN." if hub else "Check the address."
                raise ModelError(f"Cannot download {public(uri)}: {answer}. {advice}")
            with disk.scratch(path.parent) as folder:
                with (folder / "part").open("wb") as file:
                    file.writelines(response.iter_content(1 << 20))
                (folder / "part").replace(path)
    except requests.RequestException as error:
        # Its text repeats the address, secrets and all.
        raise Passing(f"the transfer failed ({type(error).__name__})") from None
    asked_by = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
    return {ask: response.headers[given] for ask, given in asked_by.items() if given in response.headers}
