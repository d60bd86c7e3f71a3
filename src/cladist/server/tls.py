"""The server's certificate: the operator's, or one that we make and keep."""

import os
import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from cladist.core.errors import InputError

_LIFETIME = timedelta(days=825)  # the longest that macOS accepts
_RENEWAL = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Identity:
    certificate: Path
    key: Path


def checked(certificate: Path | None, key: Path | None) -> Identity:
    if certificate is None or key is None:
        raise InputError("--tls-cert and --tls-key go together.")
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key, password=b"")
    except OSError as error:
        raise InputError(
            f"Cannot use {certificate} and {key}: {error.strerror}. "
            "Give a PEM certificate, and its PEM key with no password."
        ) from None
    return Identity(certificate, key)


def generated(folder: Path, host: str) -> Identity:
    """Return a self-signed certificate for this machine. It is kept while it still fits."""
    identity = Identity(folder / "certificate.pem", folder / "key.pem")
    hosts = dict.fromkeys(["localhost", "127.0.0.1", "::1", socket.gethostname(), host])
    names = [_name(each) for each in hosts if each not in ("0.0.0.0", "::")]
    with suppress(InputError):
        checked(identity.certificate, identity.key)
        old = x509.load_pem_x509_certificate(identity.certificate.read_bytes())
        old_names = old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if set(names) <= set(old_names) and old.not_valid_after_utc - _RENEWAL > datetime.now(UTC):
            return identity
    key = ec.generate_private_key(ec.SECP256R1())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    write_private(identity.key, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    identity.certificate.write_bytes(_self_signed(key, names).public_bytes(pem))
    return identity


def write_private(path: Path, data: bytes) -> None:
    """Write a file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def _self_signed(
    key: ec.EllipticCurvePrivateKey, names: Iterable[x509.GeneralName]
) -> x509.Certificate:
    subject, now = x509.Name.from_rfc4514_string("CN=Cladist"), datetime.now(UTC)
    start = now - timedelta(days=1)
    return (
        x509.CertificateBuilder(
            subject,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            start,
            start + _LIFETIME,
        )
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        # Whoever trusts it trusts this server, and no authority that could vouch for others.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
