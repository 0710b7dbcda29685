"""Objects under an s3:// prefix, through fsspec. Credentials and the endpoint come from AWS's usual settings."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from orchestrator.errors import ConvertError, UsageError


class BucketError(ConvertError):
    """The server refused a request."""


class Unreachable(BucketError):
    """Asking again soon will not help: there is no server, or no credentials to ask it with."""


def is_url(location: str) -> bool:
    return location.lower().startswith("s3://")


def why_unusable(url: str) -> str | None:
    if not re.fullmatch(r"s3://[\w.-]+(/[^?*\[]*)?", url):
        return "write s3://bucket/path, with no wildcard. Credentials go in AWS's variables or files."
    return None


class Bucket:
    def __init__(self, url: str) -> None:
        if problem := why_unusable(url):
            raise UsageError(f"That S3 address cannot be used: {problem}")
        if not find_spec("s3fs"):
            raise UsageError("s3:// needs an extra: pip install 'model-convert[s3]'")
        self.url = url.rstrip("/")

    def tag(self, name: str) -> str | None:
        """The object's ETag, if there is such an object."""
        with self._asking("read") as s3, suppress(FileNotFoundError):
            bucket, key, _ = s3.split_path(f"{self.url}/{name}")
            return str(s3.call_s3("head_object", Bucket=bucket, Key=key)["ETag"])
        return None

    def read(self, name: str) -> bytes | None:
        with self._asking("read") as s3, suppress(FileNotFoundError):
            return bytes(s3.cat_file(f"{self.url}/{name}"))
        return None

    def download(self, name: str, path: Path) -> bool:
        """False if there is no such object."""
        with self._asking("read") as s3, suppress(FileNotFoundError):
            s3.get_file(f"{self.url}/{name}", str(path))
            return True
        return False

    def upload(self, path: Path, name: str) -> None:
        """Readers see the old object or the new, never a part."""
        with self._asking("write to") as s3:
            s3.put_file(str(path), f"{self.url}/{name}")

    def create(self, name: str, content: bytes) -> None:
        """Write an object unless there is one. Of several writers, the server lets one win."""
        with self._asking("write to") as s3, suppress(FileExistsError):
            s3.pipe_file(f"{self.url}/{name}", content, mode="create")

    def remove(self, name: str) -> None:
        with self._asking("delete from") as s3:
            s3.rm_file(f"{self.url}/{name}")

    def listing(self, folder: str) -> dict[str, dict[str, Any]]:
        """What is directly in a folder, by name, with its `size` and `LastModified`."""
        with self._asking("list") as s3, suppress(FileNotFoundError):
            found = s3.ls(f"{self.url}/{folder}", detail=True)
            return {entry["name"].rpartition("/")[2]: entry for entry in found}
        return {}

    @cached_property
    def _s3(self) -> Any:
        import fsspec

        # s3fs retries on top of botocore; with both at their defaults a dead server takes minutes to notice.
        s3 = fsspec.filesystem("s3", use_listings_cache=False, config_kwargs={"retries": {"max_attempts": 1}})
        s3.retries = 3
        s3.loop.set_exception_handler(lambda *_: None)  # or a broken upload also prints a traceback
        return s3

    @contextmanager
    def _asking(self, verb: str) -> Iterator[Any]:
        """The libraries' own messages may repeat a key or a signed address, so none is passed on."""
        import aiohttp
        import botocore.exceptions as aws

        cannot = f"Cannot {verb} {self.url}"
        try:
            yield self._s3
        except (aws.NoCredentialsError, aws.PartialCredentialsError):
            raise Unreachable(f"{cannot}: no credentials. Set AWS_PROFILE or AWS_ACCESS_KEY_ID.") from None
        except PermissionError:
            raise BucketError(f"{cannot}: access is denied. Check the AWS credentials.") from None
        except FileNotFoundError:
            raise BucketError(f"{cannot}: there is no such bucket. Create it.") from None
        except (aws.BotoCoreError, aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(error.__cause__, aws.ClientError):
                code = error.__cause__.response.get("Error", {}).get("Code")
                raise BucketError(f"{cannot}: the server answered {code}. Check it, and run again.") from None
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            advice = "Check the network and the AWS settings, such as AWS_ENDPOINT_URL"
            raise Unreachable(f"{cannot} ({type(error).__name__}). {advice}.") from None
