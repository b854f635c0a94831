"""What is asked. The guessing was not tuned on any of it."""

import inspect
import pkgutil

PROSE = """\
Why does bread go stale, and can it be saved?
What happened at the Congress of Vienna?
My neighbour plays loud music at night. What can I do?
Explain how a mortgage works.
Describe an autumn morning in a mountain village.
Is it worth learning Latin today?
How do noise-cancelling headphones work?
Write a toast for my sister's wedding.
What are the risks of sitting all day?
How did jazz begin?
What is the role of the liver?
Plan a weekend in Lisbon for me.
Why do some countries drive on the left?
How can a small bakery find more customers?
Tell a story about a robot that is afraid of water.
What is the difference between a virus and a bacterium?
How do I help a child who hates reading?
What makes volcanoes erupt?
Argue for and against school uniforms.
How do octopuses hide?
What should I know before buying a used car?
Who was Marie Curie?
Write a complaint about a late delivery.
How does wind power compare with solar power?""".splitlines()

NEW_CODE = """\
Write a Python function that merges two sorted lists.
Write a JavaScript function that debounces another function.
Write a Python class for a bank account, with deposit and withdraw methods.
Write an SQL schema for a library's books, members and loans.
Write a C function that reverses a linked list.
Write a Python script that counts the words in a text file.
Write a Java class for a stack of integers.
Write a Go function that checks whether a number is prime.
Write an HTML page with a login form.
Write a Python function for breadth-first search in a graph.
Write a Bash script that backs up a folder under today's date.
Write a Rust function that finds the largest number in a slice.""".splitlines()

_FUNCTIONS = """
    colorsys.rgb_to_hsv colorsys.hsv_to_rgb statistics.median_low textwrap.shorten
    calendar.leapdays shlex.quote fnmatch.filter html.escape string.capwords
    glob.escape urllib.parse.unwrap base64.encodebytes
"""
_CHANGES = ("Add type annotations to", "Use longer variable names in", "Add a log message to")


def code_changes() -> list[str]:
    """The code is that of this Python's own library."""
    functions = [pkgutil.resolve_name(name) for name in _FUNCTIONS.split()]
    return [
        f"{_CHANGES[at % 3]} this function, and show all of it.\n\n```python\n{source}```"
        for at, source in enumerate(map(inspect.getsource, functions))
    ]
