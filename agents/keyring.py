"""Encryption under the master keys: the first seals, and all open."""

import os
from collections.abc import Sequence
from hashlib import sha256

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_VERSION = b"\x01"
_ID_END, _NONCE_END = 9, 21


class MissingKey(Exception):
    def __init__(self, key_id: bytes) -> None:
        super().__init__(
            f"stored secrets are encrypted under the master key with id {key_id.hex()}, "
            "which HOOKLANE_MASTER_KEY lacks: add it to the list"
        )


class Keyring:
    """`context` names what the data belongs to, so that it opens nowhere else."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._ciphers = {sha256(b"key id" + key).digest()[:8]: AESGCM(key) for key in keys}
        self.ids = list(self._ciphers)

    def seal(self, data: bytes, context: str) -> bytes:
        key_id, nonce = self.ids[0], os.urandom(_NONCE_END - _ID_END)
        sealed = self._ciphers[key_id].encrypt(nonce, data, context.encode())
        return _VERSION + key_id + nonce + sealed

    def open(self, sealed: bytes, context: str) -> bytes:
        if (cipher := self._ciphers.get(key_id_of(sealed))) is None:
            raise MissingKey(key_id_of(sealed))
        return cipher.decrypt(sealed[_ID_END:_NONCE_END], sealed[_NONCE_END:], context.encode())


def key_id_of(sealed: bytes) -> bytes:
    return sealed[1:_ID_END]
