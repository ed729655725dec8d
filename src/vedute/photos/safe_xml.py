"""Parsing XML from anywhere, without entities, external references or endless nesting."""

from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

MAX_XML_DEPTH = 200


def closed_elements(stream: IO[bytes]) -> Iterator[Element]:
    """Each element once it is complete, so the root comes last. Raises ValueError with the reason."""
    depth = 0
    try:
        for event, element in iterparse(stream, events=("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_XML_DEPTH:
                raise ValueError(f"XML nested deeper than the limit of {MAX_XML_DEPTH}")
            if event == "end":
                yield element
                if depth == 0:
                    return  # what follows the root is padding, often with zero bytes
    except DefusedXmlException:
        raise ValueError("XML that declares entities is not read") from None
    except (ParseError, LookupError) as error:
        raise ValueError(f"not well-formed XML ({error})") from None
