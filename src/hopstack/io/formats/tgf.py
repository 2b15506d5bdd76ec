"""yEd's Trivial Graph Format: a line for each node, a line with #, and a line for each edge."""

from hopstack.io.files import File
from hopstack.io.network import Listing, Network


def read_tgf(file: File) -> Network:
    """Whatever follows a node's id, or an edge's ends, is its label."""
    listing, in_edges = Listing(file.name), False
    for number, line in enumerate(file.utf8().decode().split("\n"), 1):
        place, words = f"Line {number}", line.strip().split(maxsplit=1 + in_edges)
        if words == ["#"]:
            in_edges = True
        elif words and in_edges:
            ends = words[0], words[1] if words[1:] else None
            listing.add_edge(ends, True, {"label": words[2]} if words[2:] else {}, place)
        elif words:
            listing.add_node(words[0], {"label": words[1]} if words[1:] else {}, place)
    return listing.network()
