"""Certificates from openssl, and tokens files that kiln had no hand in."""

import hashlib
import json
import secrets
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

_NEW = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"


def replace(path: Path, content: bytes) -> None:
    """No reader sees it half written."""
    draft = path.with_suffix(".new")
    draft.write_bytes(content)
    draft.rename(path)


class Certificate(NamedTuple):
    path: Path
    key: Path

    def flags(self, port: str) -> list[str]:
        """`port` is http or grpc."""
        return [
            f"-server.{port}-tls-cert-path={self.path}",
            f"-server.{port}-tls-key-path={self.key}",
        ]


class Authority:
    def __init__(self, openssl: str, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._openssl = openssl
        self._folder = folder
        self._own = self._make(folder.name)
        self.path = self._own.path

    def _make(self, name: str, *more: object) -> Certificate:
        made = Certificate(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        files = ["-subj", f"/CN={name}", "-out", made.path, "-keyout", made.key, *more]
        command = [self._openssl, *_NEW.split(), *map(str, files)]
        subprocess.run(command, check=True, capture_output=True)
        return made

    def issue(self, name: str, valid_for: str = "IP:127.0.0.1", days: int = 90) -> Certificate:
        signer = "-CA", self.path, "-CAkey", self._own.key, "-days", days
        names, leaf = f"subjectAltName={valid_for}", "basicConstraints=CA:FALSE"
        return self._make(name, *signer, "-addext", names, "-addext", leaf)

    def trust(self, own: Certificate | None = None) -> ssl.SSLContext:
        """A client's side of TLS."""
        context = ssl.create_default_context(cafile=self.path)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if own:
            context.load_cert_chain(*own)
        return context


class Tokens:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.flag = f"-auth.tokens-file={path}"
        self.grants: dict[str, tuple[str, tuple[str, ...]]] = {}

    def add(self, tenant: str, *scopes: str) -> str:
        token = secrets.token_urlsafe()
        self.grants[token] = tenant, scopes
        self.save()
        return token

    def save(self) -> None:
        entries = [
            {"sha256": hashlib.sha256(token.encode()).hexdigest(), "tenant": who, "scopes": scopes}
            for token, (who, scopes) in self.grants.items()
        ]
        replace(self.path, json.dumps(entries).encode())
