"""What BFCL leaves out: everyday calls, the turn after a result, and talk that needs no tool."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from benchmarks.answers.bfcl import makes_calls
from benchmarks.answers.questions import Outcome, Question

EVERYDAY, AFTER_A_RESULT, NO_TOOL_NEEDED = "everyday call", "after a result", "no tool needed"
_SYSTEM = [{"role": "system", "content": "You are the polite assistant of a small business."}]
_CITIES = ["Lisbon", "Tromso", "Nairobi", "Quito", "Osaka", "Tallinn", "Perth", "Halifax"]
_COLOURS = ["green", "orange", "purple", "silver", "yellow", "brown"]
_GOODS = ["kettle", "ladder", "lantern", "hammock", "tripod", "blanket"]
_NUMBERS = range(12, 980)


class _Errand(NamedTuple):
    name: str
    description: str
    parameter: str
    arguments: Any
    question: str
    result: str
    """The key of the value that the answer must give."""
    values: Any

    def tool(self) -> dict[str, Any]:
        kind = "integer" if self.arguments is _NUMBERS else "string"
        properties = {self.parameter: {"type": kind, "description": f"The {self.parameter}."}}
        parameters = {"type": "object", "properties": properties, "required": [self.parameter]}
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}


# In both lists, tuning draws on the even entries, and the report on the odd ones.
# fmt: off
_ERRANDS = [
    _Errand("find_order", "Tells where an order is.", "number", _NUMBERS,
            "Where is order {}?", "city", _CITIES),
    _Errand("find_flight", "Tells where a flight is going.", "number", _NUMBERS,
            "Where does flight {} go?", "destination", _CITIES),
    _Errand("get_weather", "Gives the weather in a city.", "city", _CITIES,
            "How warm is it in {}?", "celsius", range(11, 39)),
    _Errand("air_quality", "Gives a city's air quality index.", "city", _CITIES,
            "What's the air quality like in {} today?", "index", range(11, 190)),
    _Errand("count_stock", "Counts the units of a product in stock.", "product", _GOODS,
            "Do we have any of the {} left, and how many?", "units", _NUMBERS),
    _Errand("get_price", "Looks up a product's price.", "product", _GOODS,
            "How much does the {} cost?", "euros", _NUMBERS),
    _Errand("book_table", "Books a table for dinner.", "guests", _NUMBERS,
            "Book dinner for {} guests, and tell me the booking's number.", "booking", _NUMBERS),
    _Errand("open_ticket", "Opens a support ticket about a product.", "product", _GOODS,
            "My {} broke. Please open a ticket, and give me its number.", "ticket", _NUMBERS),
    _Errand("find_car", "Describes the car in a parking bay.", "bay", _NUMBERS,
            "What colour is the car in bay {}?", "colour", _COLOURS),
    _Errand("find_locker", "Tells what a locker holds.", "locker", _NUMBERS,
            "What is in locker {}?", "item", _GOODS),
]
_KNOWLEDGE = [
    ("Who wrote Hamlet?", "Shakespeare"), ("Who painted the Mona Lisa?", "Vinci"),
    ("What is the capital of France?", "Paris"), ("What is the capital of Italy?", "Rome"),
    ("Which planet is the largest?", "Jupiter"), ("Which planet is called the red one?", "Mars"),
    ("Translate 'thank you' into Spanish.", "gracias"), ("Say 'good day' in French.", "bonjour"),
    ("What do bees make?", "honey"), ("What do hens lay?", "egg"),
    ("Hi! My name is Ada. Greet me by name.", "Ada"), ("I'm Omar. What is my name?", "Omar"),
    ("What is the opposite of hot?", "cold"), ("What is the opposite of tall?", "short"),
    ("Which gas do plants take in?", "carbon"), ("Which ocean is the largest?", "Pacific"),
    ("Which day follows Monday?", "Tuesday"), ("Which month follows March?", "April"),
    ("Write a line of verse about the moon.", "moon"), ("Tell me a fact about owls.", "owl"),
]
# fmt: on


def _says(word: str, outcome: Outcome) -> bool:
    """In words: a result's JSON, copied out, is no answer."""
    is_prose = not outcome.shows_markup and '":' not in outcome.text
    return not outcome.calls and is_prose and word.lower() in outcome.text.lower()


def _about(errand: _Errand, draw: random.Random) -> Iterator[tuple[str, list[Any], Callable]]:
    argument, value = draw.choice(errand.arguments), draw.choice(errand.values)
    asked = {"role": "user", "content": errand.question.format(argument)}
    yield EVERYDAY, [asked], partial(makes_calls, [{errand.name: {errand.parameter: [argument]}}])
    function = {"name": errand.name, "arguments": json.dumps({errand.parameter: argument})}
    call = {"id": "call00001", "type": "function", "function": function}
    result = json.dumps({errand.parameter: argument, errand.result: value})
    said = {"role": "assistant", "content": "", "tool_calls": [call]}
    answered = {"role": "tool", "tool_call_id": call["id"], "content": result}
    yield AFTER_A_RESULT, [asked, said, answered], partial(_says, str(value))


def questions(count: int, *, tuning: bool) -> list[Question]:
    """`count` of each group. Half have a system message."""
    half = slice(0 if tuning else 1, None, 2)
    errands, knowledge = _ERRANDS[half], _KNOWLEDGE[half]
    drawn = []
    for at in range(count):
        draw, errand = random.Random(at), errands[at % len(errands)]
        offered = [errand, *draw.sample([e for e in errands if e is not errand], at % 3)]
        tools = [each.tool() for each in draw.sample(offered, len(offered))]
        text, word = knowledge[at % len(knowledge)]
        talk = NO_TOOL_NEEDED, [{"role": "user", "content": text}], partial(_says, word)
        system = _SYSTEM if (at + at // len(knowledge)) % 2 else []
        for group, messages, is_right in (*_about(errand, draw), talk):
            drawn.append(Question(f"{group} {at}", group, system + messages, tools, is_right))
    return drawn
