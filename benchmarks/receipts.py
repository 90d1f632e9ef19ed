"""Made-up receipts whose dates and amounts are spelt in many ways, and their right values."""

import datetime
import random
import re
from dataclasses import dataclass

SCHEMA = {
    "type": "object",
    "properties": {
        "shop": {"type": "string"},
        "date": {"type": "string", "format": "date"},
        "total": {"type": "number"},
    },
    "required": ["shop", "date", "total"],
}
# The control, in which the model may spell the date and the total as it likes.
LOOSE = SCHEMA | {
    "properties": SCHEMA["properties"]
    | {"date": {"type": "string"}, "total": {"type": ["string", "number"]}}
}

NAMES = ("Harbour", "Maple", "Northgate", "Blue Door", "Corner", "Riverside", "Summit", "Old Mill")
TRADES = ("Hardware", "Furniture", "Electronics", "Cycles", "Books", "Garden Centre", "Music")
DATES = (
    "{0:%m/%d/%Y}",
    "{0.month}/{0.day}/{0.year}",
    "{0:%d/%m/%Y}",
    "{0:%d.%m.%Y}",
    "{0:%m-%d-%Y}",
    "{0:%Y/%m/%d}",
    "{0:%Y-%m-%d}",
    "{0.day} {0:%B %Y}",
    "{0:%B} {0.day}, {0.year}",
    "{0:%d-%b-%Y}",
)
# The mark between thousands, the decimal mark, and what stands around the number.
AMOUNTS = (
    (",", ".", "{}"),
    (",", ".", "${}"),
    (",", ".", "USD {}"),
    ("", ".", "£{}"),
    (".", ",", "{} €"),
    ("", ",", "EUR {}"),
    (" ", ",", "{} kr"),
    ("'", ".", "CHF {}"),
)
LAYOUTS = (
    "{shop}\nDate: {date}\nTotal: {total}",
    "{shop}\n{date}\nAmount due {total}\nThank you!",
    "Receipt from {shop}. Paid {total} on {date}.",
    "{shop}\nTOTAL {total}\nPaid by card, {date}",
)


@dataclass(frozen=True)
class Receipt:
    text: str
    values: dict
    spellings: dict

    def has(self, key, value):
        """Whether `value` is right. A string may hold it as the receipt spells it, or plainly."""
        right = self.values[key]
        if not isinstance(value, str):
            return value == right
        plain = [right] if key == "date" else [f"{right:.2f}", f"{right:,.2f}"]
        pattern = "|".join(map(re.escape, [self.spellings[key], *plain]))
        return bool(re.fullmatch(rf"\D*(?:{pattern})\D*", value))

    @property
    def question(self):
        return f"Extract the shop, date and total from this receipt as JSON.\n\n{self.text}"


def receipts(count, seed):
    """No day is under 13, so that each date has one reading."""
    rng = random.Random(seed)
    for _ in range(count):
        shop = f"{rng.choice(NAMES)} {rng.choice(TRADES)}"
        date = datetime.date(rng.randint(2019, 2026), rng.randint(1, 12), rng.randint(13, 28))
        total = round(10 ** rng.uniform(1.5, 4.5), 2)
        thousands, point, around = rng.choice(AMOUNTS)
        number = f"{total:,.2f}".translate({ord(","): thousands, ord("."): point})
        spelt = {"shop": shop, "date": rng.choice(DATES).format(date), "total": number}
        text = rng.choice(LAYOUTS).format_map(spelt | {"total": around.format(number)})
        yield Receipt(text, {"shop": shop, "date": date.isoformat(), "total": total}, spelt)
