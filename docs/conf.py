"""The manual as a site: `make docs` builds it into site/."""

import inspect
import re
from collections import defaultdict

import typer
from pygments.lexers import TextLexer

from hopstack.cli import app

project = html_title = "hopstack"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = False
html_static_path = html_css_files = ["site.css"]
myst_heading_anchors = 3
smartquotes = False
# The stored runs are a folder of the repository, which the site does not hold.
nitpick_ignore = [("myst", "../results/runs")]

default_role = "literal"
autodoc_typehints = "none"  # They name private modules.
autodoc_member_order = "groupwise"
napoleon_use_ivar = True
napoleon_custom_sections = ["Shapes"]
toc_object_entries_show_parents = "hide"

# The methods and properties that the reference shows, and so promises to keep.
MEMBERS = {
    # Estimators
    *("fit", "predict", "predict_proba", "predict_frame", "predict_sets", "predict_interval"),
    *("transform", "score", "explain", "suggest", "queue_outlook", "save", "set_params"),
    *("score_pairs", "write_predictions", "online", "add"),
    # Graphs
    *("from_frames", "from_scipy", "from_networkx", "from_pyg", "from_graphs", "to_pyg"),
    *("adjacency", "union", "offsets", "ids", "columns", "column_types", "features", "labels"),
    *("splits", "groups", "directed", "link_nearest", "kind", "other_kinds", "relations"),
    *("num_nodes", "num_edges", "sizes", "subgraph", "with_nodes", "take", "made_labels"),
    # Layers and networks
    *("forward", "prepare", "run", "embed", "krylov_filter", "reset_parameters"),
    # Results of hopstack.analysis
    *("negative", "near_zero", "near_one", "low_share", "high_share"),
    *("basis", "tridiagonal", "filter"),
}
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": "Module"}


def is_internal(_app, parent, name, member, _skip, _options):
    if parent == "module":
        return None
    return name not in MEMBERS or not (inspect.isroutine(member) or hasattr(member, "__get__"))


def as_restructured_text(_app, _kind, _name, _thing, _options, lines):
    """An indented paragraph is an equation, and a page of the manual becomes a link."""
    text = re.sub(r"\n\n(?= {4}\S)", "\n\n::\n\n", "\n".join(lines))
    text = re.sub(r"(`[^`\n]+`)(s?)", lambda code: code[1] + r"\ s" * bool(code[2]), text)
    text = re.sub(r"(?<=, )\*\*(?=\w+:)", r"\\*\\*", text)  # As in "gamma, **options:".
    text = re.sub(r"(?m)^(\w.*?)\|(?=\w\|)", r"\1\\|", text)  # As in "|L|".
    lines[:] = re.sub(r"docs/([\w-]+)\.md", r":doc:`\1`", text).split("\n")


def commands_page():
    """Each command with its own flags. A flag that several take stands once, at the end."""
    commands = typer.main.get_command(app).commands
    users = defaultdict(list)
    for name, command in commands.items():
        for flag in command.params:
            users[flag.rich_help_panel, *described(flag)].append(name)
    own, shared = defaultdict(list), defaultdict(list)
    for (panel, usage, text), names in users.items():
        if panel and len(names) > 1:
            shared[panel].append(f"```{{option}} {usage}\n{text}\n\n*In {', '.join(names)}.*\n```")
        else:
            for name in names:
                own[name].append(f"```{{option}} {usage}\n{text}\n```")

    for name, command in commands.items():
        paragraphs = (" ".join(each.split()) for each in command.help.split("\n\n"))
        text = re.sub(r"(?m)^.*: (hopstack .+)", r"```sh\n\1\n```", "\n\n".join(paragraphs))
        yield from (f"## {name}", f"```{{program}} hopstack {name}\n```", text, *own[name])
    yield "```{program} hopstack\n```"
    for panel, flags in shared.items():
        yield from (f"## {panel} flags", *flags)


def described(flag):
    default = f" The default is `{flag.default}`." if flag.default else ""
    text = re.sub(r"--[a-z-]+", r"`\g<0>`", flag.help or "").replace("*", r"\*")
    usage = f"{flag.opts[0]} {flag.metavar or ''}".strip()
    if flag.param_type_name == "argument":
        usage = flag.metavar or flag.name.upper()
    return usage, text + (" Required." if flag.required else default)


def complete(_app, page, source):
    """A block that shows a file gets its name as a caption, and the commands get their flags."""
    source[0] = re.sub(r"```(csv|toml) (\S+\.\w+)", r"```{code-block} \1\n:caption: \2", source[0])
    if page == "commands":
        source[0] += "\n" + "\n\n".join(commands_page())


def setup(site):
    site.add_lexer("csv", TextLexer)
    site.add_lexer("crontab", TextLexer)
    site.connect("source-read", complete)
    site.connect("autodoc-skip-member", is_internal)
    site.connect("autodoc-process-docstring", as_restructured_text, priority=400)
