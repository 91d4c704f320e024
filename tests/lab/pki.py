"""A cluster's certificate authority, and the kubeconfigs that it signs."""

import base64
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

MONTH = 30 * 24 * 3600
ADMINS = ("system:masters",)


@dataclass(frozen=True)
class Identity:
    certificate: str
    key: str

    def load_into(self, context: ssl.SSLContext) -> None:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(self.certificate + self.key)
            file.flush()
            context.load_cert_chain(file.name)


class Authority:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject("lab-ca")
        self.certificate = self._sign(self._name, self._key, MONTH, x509.BasicConstraints(True, None))

    def server(self) -> Identity:
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return self._issue(_subject("kube-apiserver"), MONTH, usage, x509.SubjectAlternativeName(names))

    def client(self, user: str, groups: Sequence[str], ttl: int = MONTH) -> Identity:
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._issue(_subject(user, groups), ttl, usage)

    def client_context(self, user: str | None, groups: Sequence[str] = ()) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.certificate)
        if user is not None:
            self.client(user, groups).load_into(context)
        return context

    def kubeconfig(self, server: str, user: str, groups: Sequence[str], ttl: int = MONTH) -> str:
        identity = self.client(user, groups, ttl)
        cluster = {"server": server, "certificate-authority-data": _base64(self.certificate)}
        login = {
            "client-certificate-data": _base64(identity.certificate),
            "client-key-data": _base64(identity.key),
        }
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "lab", "cluster": cluster}],
                "users": [{"name": user, "user": login}],
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
                "current-context": "lab",
            }
        )

    def _issue(self, subject: x509.Name, ttl: int, *extensions: x509.ExtensionType) -> Identity:
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return Identity(self._sign(subject, key, ttl, *extensions), pem.decode())

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, ttl: int, *extensions: x509.ExtensionType
    ) -> str:
        now = datetime.now(UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(minutes=5))
            .not_valid_after(now + timedelta(seconds=ttl))
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _subject(user: str, groups: Sequence[str] = ()) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, user)])


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
