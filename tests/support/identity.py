"""An identity provider's keys and tokens."""

import time

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

ISSUER = "https://login.example.com"
AUDIENCE = "https://tools.example.com"


class Provider:
    def __init__(self, algorithm="ES256", kid="first"):
        self.algorithm, self.kid = algorithm, kid
        if algorithm == "EdDSA":
            self.key = ed25519.Ed25519PrivateKey.generate()
        elif algorithm.startswith("ES"):
            self.key = ec.generate_private_key(
                {"ES256": ec.SECP256R1, "ES384": ec.SECP384R1, "ES512": ec.SECP521R1}[algorithm]()
            )
        else:
            self.key = rsa.generate_private_key(65537, 2048)

    @property
    def pem(self):
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        return self.key.public_key().public_bytes(serialization.Encoding.PEM, form).decode()

    @property
    def private_pem(self):
        form, open_text = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self.key.private_bytes(serialization.Encoding.PEM, form, open_text).decode()

    @property
    def jwk(self):
        return jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True) | {"kid": self.kid}

    @property
    def trigger(self):
        return {
            "externalJwt": True,
            "publicKey": self.pem,
            "algorithm": self.algorithm,
            "issuer": ISSUER,
            "audience": AUDIENCE,
        }

    def token(self, **claims):
        claims = {"sub": "ada", "iss": ISSUER, "aud": AUDIENCE, "exp": int(time.time()) + 3600} | claims
        kept = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(kept, self.key, self.algorithm, {"kid": self.kid})


def bearer(token):
    return {"authorization": f"Bearer {token}"}
