"""Keeping credentials out of what is stored or shown."""

import re

_SECRET = r"(?:secret|passw(?:or)?d|pwd|passphrase|token|credential|signature|sig\b|key\b)"
_URI = re.compile(r"[a-zA-Z][\w+.:-]*://\S+")
_URI_PASSWORD = re.compile(r"(?<=://)[^/:@]+:(?!\d+/).*@")
_URI_PARAMETER = re.compile(rf"(?i)([?&;][\w.-]*{_SECRET}[\w.-]*=)[^&;]+")
_SPARK_SETTING = re.compile(rf"(?i)(\b(?:spark|fs)\.[\w.-]*{_SECRET}[\w.-]*=)\S+")


def without_credentials(message: str) -> str:
    """Mask the credentials of each URI in a message, and Spark's settings named like a secret."""
    return _SPARK_SETTING.sub(r"\1***", _URI.sub(lambda uri: storable(uri[0]), message))


def storable(value: str) -> str:
    """An option's value as typed, unless it is a URI: that loses its password and signature."""
    if not _URI.match(value):
        return value
    return _URI_PARAMETER.sub(r"\1***", _URI_PASSWORD.sub("***@", value))
