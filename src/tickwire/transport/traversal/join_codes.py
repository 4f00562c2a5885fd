"""Codes that people read to each other, in Crockford's base 32."""

import unicodedata

LENGTH = 8
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOK_ALIKES = str.maketrans("OILU", "011V")


def spell(secret: bytes) -> str:
    """Write random bytes as a code, with one character for each byte."""
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in secret)


def fold(typed: str) -> str:
    """Normalise a typed code: drop spaces and dashes, and fold case and look-alike letters."""
    plain = unicodedata.normalize("NFKC", typed).upper()
    return "".join(filter(str.isalnum, plain)).translate(_LOOK_ALIKES)


def parse(typed: str) -> str:
    """Check a typed join code, and return it in the form that is shown to people."""
    if not isinstance(typed, str):
        raise TypeError(f"a join code is a str such as 'K7QM-2XWD', not {typed!r}")
    code = fold(typed)
    if len(code) != LENGTH or not set(code) <= set(_ALPHABET) or ":" in typed:
        raise ValueError(
            f"{typed!r:.80} is not a join code, which is {LENGTH} letters and digits, as in "
            "K7QM-2XWD. An address or an invite needs no backend"
        )
    return f"{code[: LENGTH // 2]}-{code[LENGTH // 2 :]}"
