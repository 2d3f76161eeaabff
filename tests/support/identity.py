"""An identity provider on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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


@contextmanager
def web_server():
    """Answers each path with what `pages` holds for it: JSON, or a (status, headers, body) of its own."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.headers)
            page = server.pages.get(self.path, (503, {}, b""))
            status, headers, body = page if isinstance(page, tuple) else (200, {}, json.dumps(page).encode())
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests, server.port = {}, [], server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
