"""An assistant with a tool, a typed result, and a history that may outgrow the context."""

from dataclasses import dataclass

from llamarunner import sync


@dataclass
class Order:
    number: int
    city: str


def find_order(number: int) -> Order:
    """Finds out which city an order is in now.

    Args:
        number: The order's number.
    """
    return Order(number, city="Reykjavik")


with sync.load("HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M") as runner:
    chat = runner.chat(system="You run a shop.", tools=[find_order], temperature=0)
    print(chat.ask("Where is order 7?", output=Order).value)
    print(chat.ask("Thanks. Which city was that?").text)
