"""Users' text as XML."""

import re
from xml.sax.saxutils import escape

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser turns these into spaces or line feeds unless they are written as references.
_IN_ATTRIBUTES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def as_content(text: str) -> str:
    return escape(allowed_in_xml(text), {"\r": "&#13;"})


def as_attribute(text: str) -> str:
    """With its quotation marks."""
    return f'"{escape(allowed_in_xml(text), _IN_ATTRIBUTES)}"'


def allowed_in_xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
