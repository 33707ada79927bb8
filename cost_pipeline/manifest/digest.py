"""A short, stable hash for text that must be compared but not kept."""

import hashlib


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
