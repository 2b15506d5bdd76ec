"""Walk through an XML file as a stream, in which no entity is ever expanded."""

from abc import ABC, abstractmethod
from typing import Any
from xml.parsers import expat

from hopstack.io.files import File
from hopstack.io.network import MAX_DEPTH, Listing, Network
from hopstack.runtime.messages import InputError

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_WHOLE = ("int", "integer", "long", "short", "byte", "biginteger")
_FRACTIONS = ("float", "double", "bigdecimal")


class XmlGraph(ABC):
    """A format's reader is told of each element's start and end. Prefixes of tags are dropped.

    Attributes:
        path: The tags that are open, from the root to the element itself.
    """

    def __init__(self, file: File) -> None:
        self.file, self.listing = file, Listing(file.name)
        self.path: list[str] = []
        self._texts: list[list[str]] = [[]]
        self._graphs = 0
        self._parser = expat.ParserCreate("utf-8" if file.encoding else None)

    @abstractmethod
    def enter(self, tag: str, parent: str, attributes: dict[str, str]) -> None: ...

    @abstractmethod
    def leave(self, tag: str, parent: str, text: str) -> None:
        """`text` is the element's own, without that of its children."""

    @property
    def place(self) -> str:
        return f"Line {self._parser.CurrentLineNumber}"

    def refusal(self, cause: str) -> InputError:
        return self.listing.refusal(self.place, cause)

    def read(self) -> Network:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._enter, self._leave
        parser.CharacterDataHandler = lambda text: self._texts[-1].append(text)
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        data = self.file.utf8() if self.file.encoding else self.file.data
        try:
            parser.Parse(data.lstrip() if data[:1].isspace() else data, True)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:  # The last two: its encoding.
            raise InputError(
                f"Cannot read {self.file.name} as XML: {error}. Check that the file is complete, "
                "or name its encoding with `encoding`."
            ) from error
        if not self._graphs:
            raise InputError(f"{self.file.name} holds no <graph>. Save the graph again.")
        return self.listing.network()

    def _enter(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.path[-1] if self.path else ""
        self.path.append(tag := tag.rpartition(":")[2])
        self._texts.append([])
        if len(self.path) > MAX_DEPTH:
            raise self.refusal(
                f"is nested more than {MAX_DEPTH} deep. Save the graph without its hierarchy"
            )
        if tag == "graph" and len(self.path) == 2:
            self._graphs += 1
            if self._graphs > 1:
                raise self.refusal("starts a second graph. Keep one graph in a file")
        self.enter(tag, parent, attributes)

    def _leave(self, _: str) -> None:
        parent = self.path[-2] if len(self.path) > 1 else ""
        self.leave(self.path[-1], parent, "".join(self._texts.pop()))
        self.path.pop()

    def _refuse_entity(self, *_: Any) -> None:
        raise self.refusal("has an XML entity, which is never expanded. Write its text in place")


def value_of(text: str, declared: str) -> Any:
    """A value in its declared type. One that is not of that type stays text; a blank is `None`.

    >>> [value_of(text, "boolean") for text in (" True ", "", "maybe")]
    [True, None, 'maybe']
    """
    if not text.strip():
        return None
    try:
        if declared in _WHOLE:
            return int(text)
        if declared in _FRACTIONS:
            return float(text)
    except ValueError:
        return text
    return _TRUTH.get(text.strip().lower(), text) if declared == "boolean" else text
