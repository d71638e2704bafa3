"""Keeping credentials out of what is stored or shown."""

import re

_PATTERNS = (
    (re.compile(r"(?<=://)[^\s/:@]+:(?!\d+/)\S*@"), "***@"),
    (re.compile(r"(://[^\s?]*)\?[^\s=]+=\S*"), r"\1?***"),
    (
        re.compile(r"(?i)([\w.-]*(?:secret|password|passwd|token|credential|\.key)[\w.-]*=)\S+"),
        r"\1***",
    ),
)


def without_credentials(text: str) -> str:
    """Mask a URI's password and signed query, and the value of any setting named like a secret."""
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text
