"""Write the invented data that the manual uses: python examples/data/make.py

club/        300 members and their friendships. 60 have said what their interest is.
             Some have said what they spend, and what they would join. A few are known to sing.
club/later/  The same club with 20 newcomers, and no column of interests.
teams/       60 small graphs of who talks to whom. 40 are known to be led or flat.
shop/        A database of customers, orders and products. 80 customers are known to stay or leave.
lab/         Eight rings with twelve side groups each. Six rings' activity is known.
market/      A year of payments between accounts, and each month, whether they failed in the next.
store/       A log of a year and a half of purchases, with no labels.
library/     150 readers' friendships, the books that they like, and half a year of their loans.
"""

import csv
import random
from datetime import date, timedelta
from itertools import combinations, pairwise, product
from pathlib import Path

HERE = Path(__file__).parent
MEMBERS, NEWCOMERS, ASKED = 300, 20, 60
TEAMS, KNOWN_TEAMS = 60, 40
CUSTOMERS, KNOWN_CUSTOMERS, PRODUCTS = 200, 80, 24
ACCOUNTS, MONTHS = 60, 12
READERS, BOOKS, LENDING_DAYS = 150, 120, 182
BUYERS, GOODS, TRADING_DAYS = 240, 30, 547

NAMES = "ada ben cleo dev eli fay gus hana ivo jo kai lena mo nia omar pia raj sam tao uma"
TOWNS = ["Ashby", "Brook", "Carden", "Dunmore"]
WORDS = {
    "cooking": ["baking", "curry", "markets", "noodles", "recipes"],
    "music": ["choirs", "concerts", "guitar", "jazz", "records"],
    "sport": ["climbing", "cycling", "football", "running", "tennis"],
}
ANYONES_WORDS = ["books", "cats", "coffee", "dogs", "films", "gardens", "puzzles", "travel"]
TYPICAL_AGE = {"cooking": 46, "music": 40, "sport": 34}
TYPICAL_SPEND = {"cooking": 900, "music": 400, "sport": 1500}
RINGS = "c1ccccc1 c1ccncc1 C1CCCCC1 c1cscc1 c1cncnc1 C1CCOC1 c1ccc2[nH]ccc2c1 c1ccc2ccccc2c1"
SIDE_GROUPS = "C CCC O OC CO C(=O)O F Cl C(F)(F)F N CN CCN"
KNOWN_COMPOUNDS = 72
GENRES = "crime fantasy history poetry romance science sport travel"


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
    write_survey(rng, list(zip(ids, interests, columns, strict=True))[:MEMBERS])


def write_survey(rng: random.Random, members: list) -> None:
    """Each answer follows from a member's interest, which these files leave out."""
    spending, survey = [], []
    for name, interest, (age, town, _, bio) in members:
        spend = TYPICAL_SPEND[interest] * (age / 40) * rng.lognormvariate(0, 0.2)
        spending.append([name, f"${spend:,.2f}" if rng.random() < 0.5 else "", age, town, bio])
        keen = [rng.random() < (0.9 if interest == each else 0.1) for each in ("music", "sport")]
        answers = [("yes" if each else "no") if rng.random() < 0.4 else "" for each in keen]
        survey.append([name, *answers, age, town, bio])
    write("club/spending.csv", "id,spend,age,town,bio", spending)
    write("club/survey.csv", "id,choir,marathon,age,town,bio", survey)
    singers = rng.sample([name for name, interest, _ in members if interest == "music"], 25)
    write("club/singers.txt", singers[0], [[name] for name in singers[1:]])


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


def write_shop(rng: random.Random) -> None:
    """A household tends to leave together, and those who leave buy what is on offer."""
    households = [rng.random() < 0.4 for _ in range(CUSTOMERS // 3)]
    customers, orders = [], []
    for number in range(CUSTOMERS):
        home = rng.randrange(len(households))
        leaves = households[home] != (rng.random() < 0.1)
        status = ("leaves" if leaves else "stays") if number < KNOWN_CUSTOMERS else ""
        customers.append([f"c{number + 1}", status, rng.randint(18, 80), f"{home + 1} Mill Lane"])
        for _ in range(rng.randint(1, 5)):
            on_offer = rng.random() < (0.75 if leaves else 0.25)
            product = rng.randrange(2 - on_offer, PRODUCTS + 1, 2)
            orders.append([len(orders) + 1, f"c{number + 1}", product, rng.randint(1, 4)])
    products = [[k, "yes" if k % 2 else "no", rng.randint(2, 40)] for k in range(1, PRODUCTS + 1)]
    write("shop/customers.csv", "customer_id,status,age,address", customers)
    write("shop/orders.csv", "order_id,customer_id,product_id,quantity", orders)
    write("shop/products.csv", "product_id,on_offer,price", products)


def write_lab(rng: random.Random) -> None:
    """An amine makes a compound active, and so does a halogen on a ring with nitrogen."""
    rows = []
    for place, (ring, group) in enumerate(product(RINGS.split(), SIDE_GROUPS.split())):
        active = group.endswith("N") or ("n" in ring and group.endswith(("F", "Cl", "F)F")))
        label = "yes" if active != (rng.random() < 0.05) else "no"
        rows.append([ring + group, label if place < KNOWN_COMPOUNDS else "", rng.choice("AB")])
    # As in any real table: a salt of an earlier row, and a slip of the pen.
    rows += [["Cl.NCc1ccccc1", "yes", "B"], ["c1ccccc1C(=O", "no", "A"]]
    named = [[f"HS-{number:03}", *row] for number, row in enumerate(rows, 1)]
    write("lab/compounds.csv", "compound,smiles,active,batch", named)


def write_market(rng: random.Random) -> None:
    """An account in trouble pays late, and tends to fail a month later. Trouble spreads."""
    firsts = [date(2024 + month // 12, month % 12 + 1, 1) for month in range(MONTHS + 1)]
    suppliers = [rng.sample(range(ACCOUNTS), 3) for _ in range(ACCOUNTS)]
    troubled, payments, failures = set(), [], []
    for start, end in pairwise(firsts):
        exposed = {other for each in troubled for other in suppliers[each]}
        troubled = {k for k in range(ACCOUNTS) if rng.random() < (0.3 if k in exposed else 0.1)}
        for account in range(ACCOUNTS):
            for payee in suppliers[account]:
                late = max(0, round(rng.gauss(18 if account in troubled else 4, 4)))
                day = start + timedelta(rng.randrange((end - start).days))
                payments.append([f"a{account + 1}", f"a{payee + 1}", day, late])
            fails = rng.random() < (0.85 if account in troubled else 0.02)
            known = ("yes" if fails else "no") if end < firsts[-1] else ""
            failures.append([f"a{account + 1}", end, known])
    payments.sort(key=lambda payment: payment[2])
    write("market/payments.csv", "source,target,date,days_late", payments)
    write("market/failures.csv", "id,date,fails", failures)


def write_store(rng: random.Random) -> None:
    """Each customer buys at a pace of their own until they leave. Some buy as guests, or return."""
    prices = [round(rng.lognormvariate(2.3, 0.5), 2) for _ in range(GOODS)]
    fame, lines = [1 / (2 + product) for product in range(GOODS)], []
    for buyer in range(BUYERS):
        day, gap, size = rng.uniform(-120, 450), rng.uniform(8, 40), rng.choice([1, 1, 2, 6])
        last = min(day + rng.expovariate(1 / 400), TRADING_DAYS)
        while (day := day + rng.expovariate(1 / gap)) < last:
            product = rng.choices(range(GOODS), fame)[0]
            quantity = rng.randint(1, 2 * size) * (-1 if rng.random() < 0.03 else 1)
            who = f"c{buyer + 1}" if rng.random() < 0.95 else ""
            when = date(2024, 1, 1) + timedelta(int(day))
            lines += [[when, who, f"p{product + 1}", quantity, prices[product]]] * (day >= 0)
    write("store/orders.csv", "date,customer,product,quantity,price", sorted(lines))


def write_library(rng: random.Random) -> None:
    """Each reader favours one genre, in books and in friends, and often renews a loan."""
    genres = GENRES.split()
    names = [f"{name}{number or ''}" for number, name in product(range(8), NAMES.split())]
    readers = {name: rng.choice(genres) for name in names[:READERS]}
    books = {f"b{number + 1}": genres[number % len(genres)] for number in range(BOOKS)}

    def pick(among: dict, reader: str) -> str:
        alike = [each for each, genre in among.items() if genre == readers[reader]]
        choices = alike if rng.random() < 0.85 else [*among]
        return rng.choices(choices, [1 / (3 + place) for place in range(len(choices))])[0]

    friends, likes, loans = set(), {}, []
    for reader in readers:
        friends |= {tuple(sorted((reader, pick(readers, reader)))) for _ in range(4)}
        likes |= {(reader, pick(books, reader)): rng.randint(3, 5) for _ in range(8)}
        day, book, gap = rng.uniform(-20, 40), None, rng.uniform(6, 25)
        while (day := day + rng.expovariate(1 / gap)) < LENDING_DAYS:
            book = book if book and rng.random() < 0.25 else pick(books, reader)
            when = date(2025, 1, 1) + timedelta(int(day))
            action = "borrowed" if rng.random() < 0.85 else "viewed"
            loans += [[when, reader, book, action]] * (day >= 0)
    write("library/friends.csv", "reader,friend", sorted(p for p in friends if p[0] != p[1]))
    write("library/books.csv", "book,genre", [*books.items()])
    write("library/likes.csv", "reader,book,stars", [[*pair, n] for pair, n in likes.items()])
    write("library/loans.csv", "date,reader,book,action", sorted(loans))
    write("library/pairs.csv", "reader,book", [("ada", "b60"), ("ben", "b60"), ("zed", "b60")])


if __name__ == "__main__":
    write_club(random.Random(0))
    write_teams(random.Random(0))
    write_shop(random.Random(0))
    write_lab(random.Random(0))
    write_market(random.Random(0))
    write_store(random.Random(0))
    write_library(random.Random(0))
