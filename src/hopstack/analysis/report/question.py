"""What was asked, in the user's own nouns."""

import re
from typing import Any, NamedTuple

from hopstack.analysis.nouns import VAGUE, named_in, noun_of
from hopstack.features.measures import NO, YES
from hopstack.graph.data import Data
from hopstack.runtime.messages import counted, listed
from hopstack.schema.words import plural, words

_AGGREGATES = {
    r"count\( ?\* ?\)": "number of {events}",
    r"count\(distinct ([^()]+)\)": r"number of different \1",
    r"sum\(([^()]+)\)": r"total \1",
    r"avg\(([^()]+)\)": r"mean \1",
    r" ?\* ?": " × ",
}


class Question(NamedTuple):
    """`quantity` is what the label is called, and `had` is said of those that have the class."""

    noun: str
    text: str
    scope: str
    quantity: str
    had: str = ""


def question_of(data: Data, read: dict[str, Any], sought: str | None) -> Question:
    """`read` is the summary of the data. Without a `sought` class it is about the whole label."""
    noun, labels, time = noun_of(data), read["labels"], read["time"]
    nouns, name, scope = plural(noun), labels["column"], _scope(data, read, noun)
    dated, events, where = data.task.dated, events_in(data), data.schema.options.where
    counting = f" Only {events} with {where} count towards the answer." * bool(where)
    ahead = f" in the next {time['horizon']}" if dated and dated.horizon else ""
    if outcome := time and "outcome" in time and data.schema.options.outcome:
        name, scope = " ".join(outcome.split()), scope + counting
        for pattern, plain in _AGGREGATES.items():
            name = re.sub(pattern, plain.format(events=events), name, flags=re.IGNORECASE)
    if "cases" in labels:
        return Question(noun, f"Which other {nouns} are like the known positives?", scope, "score")
    if labels.get("multilabel"):
        text = f"Which of the {len(labels['classes']):,} labels does each {noun} have{ahead}?"
        scope += f" The labels are {listed(labels['classes'])}."
        return Question(noun, text, scope, "label", "had it")
    if sought is None:
        name = name if outcome else name.replace("_", " ").removeprefix(f"{noun} ")
        text = f"What will each {noun}’s {name} be" if ahead else f"What is each {noun}’s {name}"
        return Question(noun, f"{text}{ahead}?", scope, name)
    answer, state = sought.lower(), f"the {name} “{sought}”"
    if any_events := re.fullmatch(rf"number of {events} ?(=|>|<>|!=) ?0", name):
        state = "inactive" if (any_events[1] == "=") == (answer in YES) else "active"
        text = f"Which {nouns} will be {state}{ahead}?"
        none = f" Inactive means no {events}{f' with {where}' * bool(where)}."
        return Question(noun, text, scope.removesuffix(counting) + none, name, f"were {state}")
    is_named = answer in YES | NO and not VAGUE.fullmatch(words(name))
    if is_named:
        state = name if outcome else f"the label “{name}”"
    lacks = is_named and answer in NO
    text = f"Which {nouns} {'will ' * bool(ahead)}{'lack' if lacks else 'have'} {state}{ahead}?"
    return Question(noun, text, scope, name, f"{'lacked' if lacks else 'had'} {state}")


def events_in(data: Data) -> str:
    """What a log's rows are called: by its table, or by its file if that is named in the plural."""
    name = data.schema.events or "events"
    return words(name) if words(name) == plural(name) and words(name).isalpha() else "events"


def _scope(data: Data, read: dict[str, Any], noun: str) -> str:
    time, nouns, labelled = read["time"], plural(noun), read["labels"]["labelled"]
    if made := time and time.get("outcome"):
        log = data.schema.events if data.schema.table else named_in(data)[1]
        rows = events_in(data) + f" (the rows of {log})" * bool(log and log != events_in(data))
        text = "Predicted for {asked:,} {nodes} as of {at}, from {events:,} past ".format(**made)
        return f"{text}{rows}."
    count = data.ids.n_unique() if time else int(data.task.entities.answerable.sum())
    dates = " at {dates:,} dates from {first} to {last}".format(**time) if time else ""
    links = f" and {counted(read['edges'], 'link')}" * bool(read["edges"] and not read["graphs"])
    learned = labelled - (read["split"]["test"] if read["split"] else 0)
    known = counted(learned, "known positive" if "cases" in read["labels"] else "known answer")
    text = f"The model learned from {known}{links}"
    text += " and the chemical structures" * ("molecules" in read)
    if learned >= count and not time:
        return f"{text}. All these {nouns} have an answer already, so the model is for new ones."
    return f"{text}, and made predictions for {count:,} {nouns}{dates}."
