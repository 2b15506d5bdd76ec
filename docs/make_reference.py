"""Write docs/reference/ from the docstrings and the flags: python docs/make_reference.py

Annotations are left out of the signatures. They name private modules, and each version of Python
prints them differently.
"""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, get_type_hints

import typer

import hopstack
from hopstack import analysis
from hopstack.cli import app

FOLDER = Path(__file__).parent / "reference"
COMMAND = "python docs/make_reference.py"
NOTICE = f"<!-- Written by `{COMMAND}`. Change the source, not this page. -->"
PACKAGES = ["", ".nn", ".analysis", ".graph", ".io", ".estimators", ".cli"]
# Their results have classes that are not exported, but whose attributes a caller needs.
RETURN_OBJECTS = [
    hopstack.read_graphs,
    analysis.spectrum,
    analysis.channel_energy,
    analysis.block_lanczos,
]
# The methods and properties that the reference shows, and so promises to keep. Others are internal.
MEMBERS = (
    # Estimators
    *("fit", "predict", "predict_proba", "predict_frame", "predict_sets", "predict_interval"),
    *("transform", "score", "explain", "suggest", "queue_outlook", "save", "set_params"),
    *("score_pairs", "write_predictions"),
    # Graphs
    *("from_frames", "from_scipy", "from_networkx", "from_pyg", "from_graphs", "to_pyg"),
    *("adjacency", "union", "offsets", "ids", "columns", "column_types", "features", "labels"),
    *("splits", "groups", "directed", "link_nearest", "kind", "other_kinds", "relations"),
    *("num_nodes", "num_edges", "sizes", "subgraph", "with_nodes", "take"),
    # Layers and networks
    *("forward", "prepare", "run", "embed", "krylov_filter", "reset_parameters"),
    # Results of hopstack.analysis
    *("negative", "near_zero", "near_one", "low_share", "high_share"),
    *("basis", "tridiagonal", "filter"),
)
# Likewise the fields that a class inherits from an internal one, whose docstring describes them.
FIELDS = ("origin",)
LINE = 100


def pages() -> dict[Path, str]:
    parts = {"api.md": api_page(), "commands.md": commands_page()}
    return {FOLDER / name: "\n\n".join(filter(None, page)) + "\n" for name, page in parts.items()}


def api_page() -> Iterator[str]:
    yield from (NOTICE, "# Python API")
    yield (
        "These names keep working in later releases; anything else may change. Bad input raises\n"
        "`hopstack.InputError`. Guesses, repairs and warnings go to the logger `hopstack`."
    )
    modules = [import_module(f"hopstack{package}") for package in PACKAGES]
    index = [(f"`{each.__name__}`", ", ".join(map(link, exported(each)))) for each in modules]
    yield table(("Import from", "Names"), index)

    shown: set[Any] = set()
    owners: dict[Any, str] = {}
    for module in modules:
        fresh = {name: thing for name, thing in exported(module).items() if thing not in shown}
        shown |= set(fresh.values())
        if fresh:
            yield f"## {module.__name__}"
        for name, thing in fresh.items():
            yield from (f"### {name}", fenced(signature(name, thing)))
            yield from description(name, thing, owners)

    yield "## Returned objects"
    for function in RETURN_OBJECTS:
        result = get_type_hints(function)["return"]
        yield from (f"### {result.__name__}", f"From {link(function.__name__)}.")
        yield from description(result.__name__, result, owners)


def exported(module: Any) -> dict[str, Any]:
    """Classes first, each after its bases so that it can point back at what it inherits."""
    things = {name: getattr(module, name) for name in module.__all__}
    # The docstring of GraphClassifier builds on that of NodeClassifier.
    first = ("NodeClassifier", "GraphClassifier", "Snowball")

    def place(name: str) -> tuple:
        lead = first.index(name) if name in first else len(first)
        return not inspect.isclass(things[name]), lead, name.lower()

    return {name: things[name] for name in sorted(things, key=place)}


def description(name: str, thing: Any, owners: dict[Any, str]) -> Iterator[str]:
    """The docstring and the members. `owners` says under which class a method already stands."""
    yield from markdown(thing.__doc__)
    found = members(thing)
    if listed := attributes(thing, found):
        if "Attributes:" not in thing.__doc__:
            yield "*Attributes*"
        yield "\n".join(f"- `{each}`: {' '.join(text.split())}" for each, text in listed.items())
    inherited: dict[str, list[str]] = {}
    bare = []
    for member, (call, documented) in found.items():
        if member in listed:
            continue
        if not documented.__doc__:
            bare.append(f"`{call}`")
        elif owners.setdefault(documented, name) != name:
            inherited.setdefault(owners[documented], []).append(f"`{member}`")
        else:
            yield from (f"#### {name}.{member}", fenced(call))
            yield from markdown(documented.__doc__)
    for owner, names in inherited.items():
        yield f"As for {link(owner)}: {', '.join(names)}."
    if bare:
        yield f"Also: {', '.join(bare)}."


def attributes(thing: Any, found: dict[str, tuple[str, Any]]) -> dict[str, str]:
    """The properties among its members, and its `FIELDS`, each with its description."""
    listed = {
        name: prose(documented.__doc__)
        for name, (call, documented) in found.items()
        if call == name and documented.__doc__
    }
    inherited = "\n".join(base.__doc__ or "" for base in getattr(thing, "__mro__", ())[1:])
    return listed | dict(re.findall(rf"^ +({'|'.join(FIELDS)}): (.+)", inherited, re.M))


def members(thing: Any) -> dict[str, tuple[str, Any]]:
    """Those of `MEMBERS` that it has, each with its call and the function that documents it."""
    ours = [
        base for base in getattr(thing, "__mro__", ()) if base.__module__.startswith("hopstack")
    ]
    found = {}
    for name in MEMBERS:
        versions = [function_of(vars(base).get(name)) for base in ours]
        if functions := list(filter(inspect.isfunction, versions)):
            call = signature(name, member) if callable(member := getattr(thing, name)) else name
            found[name] = call, next((each for each in functions if each.__doc__), functions[0])
    return found


def function_of(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return getattr(member, "__func__", member)


def signature(name: str, thing: Any) -> str:
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"class {name}({thing.__base__.__name__})"
    parameters = [
        each.replace(annotation=each.empty, default=shown_default(each.default))
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    call = name + str(inspect.Signature(parameters)).replace("Ellipsis", "…")
    return textwrap.fill(call, LINE, subsequent_indent="    ", break_on_hyphens=False)


def shown_default(value: Any) -> Any:
    """An object, such as an empty data frame, is not spelt out."""
    plain = value is None or isinstance(value, str | int | float | tuple | dict)
    return value if plain or value is inspect.Parameter.empty else ...


def markdown(docstring: str | None) -> Iterator[str]:
    """The paragraphs of a docstring: prose, indented equations, sections and examples."""
    paragraphs = inspect.cleandoc(docstring or "").split("\n\n")
    # The help of declared options is appended to a docstring, but belongs before these.
    later = [k for k, each in enumerate(paragraphs) if each.startswith(("Attributes:", ">>>"))]
    if later and paragraphs[-1].startswith("Args:"):
        paragraphs.insert(later[0], paragraphs.pop())
    for paragraph in paragraphs:
        title, _, body = paragraph.partition("\n")
        if title.startswith((">>>", " ")):
            yield fenced(textwrap.dedent(paragraph))
        elif re.fullmatch(r"\w+:", title):
            yield from (f"*{title[:-1]}*", section(title, textwrap.dedent(body)))
        else:
            yield prose(paragraph)


def section(title: str, body: str) -> str:
    if title == "Returns:":
        return prose(body)
    entries = [" ".join(entry.split()).partition(": ") for entry in re.split(r"\n(?! )", body)]
    quote = "" if title == "Shapes:" else "`"
    return "\n".join(f"- {quote}{names}{quote}: {prose(text)}" for names, _, text in entries)


def prose(text: str) -> str:
    """Pages of the manual become links."""
    return re.sub(r"docs/([\w-]+\.md)", r"[\1](../\1)", text)


def commands_page() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    yield from (NOTICE, "# Commands")
    yield "`hopstack COMMAND --help` shows the same. See also [what they write](../outputs.md)."
    purposes = [(link(name), command.help.partition("\n")[0]) for name, command in commands.items()]
    yield table(("Command", "Purpose"), purposes)

    # A flag of a panel that several commands share stands once, at the end.
    uses = Counter(flag for command in commands.values() for flag in flags(command))
    shared: dict[str, list[tuple[str, ...]]] = {}
    for (panel, row), count in uses.items():
        if panel and count > 1:
            shared.setdefault(panel, []).append(row)

    header = ("Flag", "Default", "Meaning")
    for name, command in commands.items():
        summary, _, example = inspect.cleandoc(command.help).partition("\n\nExample: ")
        yield from (f"## {name}", summary, example and fenced(" ".join(example.split()), "sh"))
        taken = flags(command)
        yield table(header, [row for panel, row in taken if row not in shared.get(panel, [])])
        groups = []
        for panel, rows in shared.items():
            some = [row[0] for row in rows if (panel, row) in taken]
            if some:
                which = "all" if len(some) == len(rows) else ", ".join(some)
                groups.append(
                    f"- [{panel} flags](#{panel.lower().replace(' ', '-')}-flags): {which}"
                )
        yield "\n".join(groups)
    for panel, rows in shared.items():
        yield from (f"## {panel} flags", table(header, rows))


def flags(command: Any) -> list[tuple[str | None, tuple[str, str, str]]]:
    """Each argument and flag, as its panel in `--help` and its row of a table."""
    found = []
    for each in sorted(command.params, key=lambda each: each.param_type_name):
        if each.param_type_name == "argument":
            usage = each.metavar or each.name.upper()
        else:
            usage = f"{each.opts[0]} {each.metavar or ''}".strip()
        default = "" if each.default is None or each.default is False else f"`{each.default}`"
        row = f"`{usage}`", "required" if each.required else default, each.help or ""
        found.append((each.rich_help_panel, row))
    return found


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def fenced(code: str, language: str = "text") -> str:
    return f"```{language}\n{code}\n```"


def table(header: tuple[str, ...], rows: list) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    head, *body = (f"| {line} |" for line in lines)
    return "\n".join([head, "|---" * len(header) + "|", *body])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
