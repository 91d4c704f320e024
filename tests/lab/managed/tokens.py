"""The tokens that a stand-in has handed out, and the keys that its users log in with."""

import secrets
import time
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lab.loop import Json


@dataclass(frozen=True)
class Grant:
    user: str
    audience: str
    expiry: float


@dataclass(frozen=True)
class Login:
    user: str  # whom the stand-in takes it for
    variables: dict[str, str]


class Tokens:
    def __init__(self) -> None:
        self.life = 3600
        self.issued: dict[str, Grant] = {}
        self.users: list[str] = []  # of each token that was accepted

    def issue(self, user: str, audience: str, claims: Json | None = None) -> str:
        """With claims it is a JSON Web Token, and otherwise opaque."""
        expiry = time.time() + self.life
        token = secrets.token_urlsafe(24)
        if claims is not None:
            token = jwt.encode(claims | {"aud": audience, "exp": int(expiry), "jti": token}, token)
        self.issued[token] = Grant(user, audience, expiry)
        return token

    def accepts(self, token: str, audience: str) -> bool:
        grant = self.issued.get(token)
        if grant is None or audience not in grant.audience.split() or grant.expiry < time.time():
            return False
        self.users.append(grant.user)
        return True


@cache
def rsa_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def rsa_key_pem() -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa_key().private_bytes(*form).decode()
