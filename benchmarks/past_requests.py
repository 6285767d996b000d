"""Requests such as an application sends: mostly short, some long conversations, and some with many tools."""

from random import Random

_random = Random(0)
WORDS = ["".join(_random.choices("etaoinshrdlu", k=_random.randint(2, 9))) for _ in range(3_000)]


def prose(random, words):
    return " ".join(random.choices(WORDS, k=words)) + "."


def tool(name):
    random = Random(name)
    fields = {word: {"type": "string", "description": prose(random, 8)} for word in random.sample(WORDS, 4)}
    parameters = {"type": "object", "properties": fields}
    return {
        "type": "function",
        "function": {"name": name, "description": prose(random, 20), "parameters": parameters},
    }


TOOLS = [tool(f"tool_{number}") for number in range(20)]


def past_request(number):
    """One in ten has 41 turns, and one in five has 20 tools."""
    random = Random(number)
    earlier = random.choices((0, 2, 20), (6, 3, 1))[0] * ("user", "assistant")
    messages = [
        {"role": "system", "content": prose(Random(0), 150)},
        *({"role": role, "content": prose(random, 40)} for role in earlier),
        {"role": "user", "content": f"{prose(random, 20)} What is {number} + 1?"},
    ]
    return {"messages": messages} | ({"tools": TOOLS} if random.random() < 0.2 else {})
