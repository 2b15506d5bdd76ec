"""Write the invented data that the manual uses: python examples/data/make.py

club/        300 members and their friendships. 60 have said what their interest is.
club/later/  The same club with 20 newcomers, and no column of interests.
teams/       60 small graphs of who talks to whom. 40 are known to be led or flat.
"""

import csv
import random
from datetime import date, timedelta
from itertools import combinations, product
from pathlib import Path

HERE = Path(__file__).parent
MEMBERS, NEWCOMERS, ASKED = 300, 20, 60
TEAMS, KNOWN_TEAMS = 60, 40

NAMES = "ada ben cleo dev eli fay gus hana ivo jo kai lena mo nia omar pia raj sam tao uma"
TOWNS = ["Ashby", "Brook", "Carden", "Dunmore"]
WORDS = {
    "cooking": ["baking", "curry", "markets", "noodles", "recipes"],
    "music": ["choirs", "concerts", "guitar", "jazz", "records"],
    "sport": ["climbing", "cycling", "football", "running", "tennis"],
}
ANYONES_WORDS = ["books", "cats", "coffee", "dogs", "films", "gardens", "puzzles", "travel"]
TYPICAL_AGE = {"cooking": 46, "music": 40, "sport": 34}


def write(name: str, header: str, rows: list) -> None:
    path = HERE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def write_club(rng: random.Random) -> None:
    """Friends and bios each hint at a member's interest, and neither settles it."""
    ids = [f"{name}{number or ''}" for number, name in product(range(16), NAMES.split())]
    interests = rng.choices(list(WORDS), weights=[4, 3, 3], k=len(ids))
    asked = {0, 2, *rng.sample(range(4, MEMBERS), ASKED - 2)}

    def describe(member: int) -> list:
        interest, new = interests[member], member >= MEMBERS
        topic = interest if rng.random() < 0.65 else rng.choice(list(WORDS))
        likes = [*rng.sample(WORDS[topic], rng.choice([1, 2])), rng.choice(ANYONES_WORDS)]
        rng.shuffle(likes)
        age = max(18, round(rng.gauss(TYPICAL_AGE[interest], 11)))
        joined = date(2021, 1, 1) + timedelta(
            1460 + rng.randrange(30) if new else rng.randrange(1460)
        )
        return [age, rng.choice(TOWNS), joined, "Likes " + " and ".join(likes)]

    friendships = set()
    for member, interest in enumerate(interests):
        others = [other for other in range(MEMBERS) if other != member]
        alike = [other for other in others if interests[other] == interest]
        for _ in range(3):
            friend = rng.choice(alike if rng.random() < 0.65 else others)
            friendships.add((min(member, friend), max(member, friend)))

    columns = [describe(member) for member in range(MEMBERS + NEWCOMERS)]
    labelled = [[ids[m], interests[m] if m in asked else "", *columns[m]] for m in range(MEMBERS)]
    write("club/nodes.csv", "id,interest,age,town,joined,bio", labelled)
    later = [[name, *row] for name, row in zip(ids, columns, strict=True)]
    write("club/later/nodes.csv", "id,age,town,joined,bio", later)
    for folder, size in (("club", MEMBERS), ("club/later", MEMBERS + NEWCOMERS)):
        edges = [(ids[a], ids[b]) for a, b in sorted(friendships) if b < size]
        write(f"{folder}/edges.csv", "source,target", edges)


def write_teams(rng: random.Random) -> None:
    """In a led team most talk goes through one person. In a flat one it goes round."""
    edges, nodes, labels = [], [], []
    for number in range(TEAMS):
        team, size, style = f"t{number + 1}", rng.randint(5, 8), rng.choice(["flat", "led"])
        led = style == "led"
        links = {(0 if led and rng.random() < 0.9 else p - 1, p) for p in range(1, size)}
        links |= set(rng.sample(list(combinations(range(size), 2)), 2))
        edges += [(team, a, b) for a, b in sorted(links)]
        nodes += [(team, p, rng.choice(["design", "code", "sales"])) for p in range(size)]
        labels.append((team, style if number < KNOWN_TEAMS else ""))
    write("teams/edges.csv", "team,source,target", edges)
    write("teams/nodes.csv", "team,id,role", nodes)
    write("teams/labels.csv", "team,style", labels)


if __name__ == "__main__":
    write_club(random.Random(0))
    write_teams(random.Random(0))
