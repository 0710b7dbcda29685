"""Requests to one repository of an OCI registry, with the credentials that `docker login` keeps."""

import os
import re
from base64 import b64encode
from typing import IO, Any
from urllib.parse import urljoin, urlsplit

import docker.auth
import requests

from orchestrator.errors import ConvertError
from orchestrator.retries import Passing, patiently

_TIMEOUT = (15, 300)


class Registry:
    def __init__(self, host: str, repository: str) -> None:
        self._host, self._name = host, f"{host}/{repository}"
        # As for Docker, plain HTTP is for this machine alone.
        local = urlsplit(f"//{host}").hostname in ("localhost", "127.0.0.1", "::1")
        api = "registry-1.docker.io" if host == "docker.io" else host
        self._base = f"{'http' if local else 'https'}://{api}/v2/{repository}/"
        self._session = requests.Session()
        self._authorization: str | None = None

    def ask(
        self, method: str, path: str, body: IO[bytes] | None = None, *, may_lack: bool = False, **options: Any
    ) -> requests.Response:
        """`path` is relative to the repository, or is an address that the registry gave."""
        try:
            response = patiently(lambda: self._ask(method, urljoin(self._base, path), body, options))
        except Passing as error:
            raise self.fault(str(error)) from None
        if response.status_code in (401, 403):
            raise ConvertError(
                f"{self._name} denies access. Run `docker login {self._host}`, or set ORAS_USER and ORAS_PASS."
            )
        if not (response.ok or (may_lack and response.status_code == 404)):
            raise self.fault(_answer(response))
        return response

    def fault(self, what: str) -> ConvertError:
        return ConvertError(
            f"Cannot use {self._name}: {what}. Check the address and the registry, and run again."
        )

    def _ask(
        self, method: str, url: str, body: IO[bytes] | None, options: dict[str, Any]
    ) -> requests.Response:
        # An upload may be sent on to a storage service, which must not get our credentials.
        is_ours = urlsplit(url)[:2] == urlsplit(self._base)[:2]

        def send() -> requests.Response:
            if body:
                body.seek(0)
            auth = self._sign if is_ours else None
            return self._session.request(method, url, data=body, auth=auth, timeout=_TIMEOUT, **options)

        try:
            response = send()
            if response.status_code == 401 and is_ours:
                self._authorization = self._answer_challenge(response.headers.get("WWW-Authenticate", ""))
                response = send()
        except requests.RequestException as error:
            raise Passing(f"the transfer failed ({type(error).__name__})") from None  # its text holds the URL
        if response.status_code >= 500 or response.status_code == 429:
            raise Passing(_answer(response))
        return response

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._authorization:
            request.headers["Authorization"] = self._authorization
        return request

    def _answer_challenge(self, challenge: str) -> str | None:
        login = self._login()
        if challenge.lower().startswith("basic"):
            return f"Basic {b64encode(b':'.join(login)).decode()}" if login else None
        asked = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        realm = asked.get("realm", "")
        if not realm.startswith(("https://", f"{urlsplit(self._base).scheme}://")):
            return None
        wanted = {"service": asked.get("service"), "scope": asked.get("scope", "").split()}
        granted = self._session.get(realm, params=wanted, auth=login, timeout=_TIMEOUT)
        token = granted.ok and (granted.json().get("token") or granted.json().get("access_token"))
        return f"Bearer {token}" if token else None

    def _login(self) -> Any:
        """The user's name and password, as bytes, if there are any."""
        user, password = os.environ.get("ORAS_USER"), os.environ.get("ORAS_PASS")
        if not (user and password):
            try:
                found = docker.auth.load_config().resolve_authconfig(self._host) or {}
            except (docker.errors.DockerException, ValueError):
                raise ConvertError(
                    f"Cannot read Docker's credentials. Run `docker login {self._host}`."
                ) from None
            found = {key.lower(): value for key, value in found.items()}  # helpers capitalise theirs
            user, password = found.get("username"), found.get("password")
        return (user.encode(), password.encode()) if user and password else None


def _answer(response: requests.Response) -> str:
    codes = re.findall(r'"code":\s*"([A-Z_]+)"', response.text[:1000])
    return f"it answered {response.status_code} {codes[0] if codes else response.reason}"
