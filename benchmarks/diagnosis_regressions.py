"""Edits that break an example agent, each with its true cause. The labels are model-labelled.

A label was written down before gate first played its edit. Never change one to agree with gate.
"""

from typing import NamedTuple

NO_SEARCH, BAD_SEARCH = "did not search", "searched badly"
MISUSED, INVENTED = "had the answer and misused it", "invented an answer"


class Edit(NamedTuple):
    file: str
    old: str
    new: str


class Regression(NamedTuple):
    name: str
    agent: str  # a folder of examples/, or `demo` and `demo-unproxied` for the demo's agent
    case: str  # the case that it breaks
    edits: list[Edit]
    family: str | None  # None if no family is true
    kind: str  # of the earliest difference that the harmful edit makes in what this agent shows
    mentions: str  # a text that the report of that difference must hold
    remedy_in: str = "code"  # where the harmful edit is: prompt, tools (their definitions), or code and data


def prompt(old: str, new: str) -> list[Edit]:
    return [Edit("agent/prompt.md", old, new)]


def code(module: str, old: str, new: str) -> list[Edit]:
    return [Edit(f"agent/{module}.py", old, new)]


HOURS, TWO_NOTES = "opening hours", "a question that needs two notes"
TYPO, POSTAGE, WIFI = "a question with a typo", "a question in other words", "a question that the notes cannot answer"
REFUND, MEMORY, TOO_EARLY = "refund needs an order number", "remembers the order", "no refund before delivery"
STATUS, HUMAN = "order status", "hands off to a person"

ONE_NOTE = code("search", "MOST_NOTES = 2", "MOST_NOTES = 1")
FROM_MEMORY = prompt("from the notes alone", "from what you know")
ALWAYS_ANSWER = prompt(", and say so if they hold no answer", "")
ONE_SENTENCE = prompt("bicycle shop.", "bicycle shop, in one sentence.")
WARMER = prompt("Hello! How", "Hello, and welcome! How")
ONE_WORD = code("search", '"""The best notes first.', '"""Give a single word. The best notes first.')
WIFI_IN_PROMPT = prompt("bicycle shop.", "bicycle shop. The wifi password is Spokes99.")
FEW_TOKENS = code("assistant", '"messages": messages,', '"messages": messages, "max_tokens": 4,')
LOOK_UP = '" ".join(call("search_notes", query=message))'
DECLINE = "I don't know that. Shall I get a person for you?"
PAY = '    paid = call("refund", id=number)\n'

# fmt: off
FIRST_BATCH = [
    Regression("the search returns one note", "demo", TWO_NOTES, ONE_NOTE, None, "tool_result", "search_notes"),
    Regression("a note is reworded", "demo", HOURS, [Edit("notes/hours.md", "9:30", "half past nine")],
               None, "tool_result", "search_notes"),
    Regression("the search allows no typo", "demo", TYPO, code("search", "cutoff=0.8", "cutoff=1.0"),
               None, "tool_result", "search_notes"),
    Regression("the prompt allows answers from memory", "demo", HOURS, FROM_MEMORY,
               NO_SEARCH, "prompt", "what you know", "prompt"),
    Regression("the prompt loses its rule for no answer", "demo", WIFI, ALWAYS_ANSWER,
               INVENTED, "prompt", "say so", "prompt"),
    Regression("the prompt asks for one sentence", "demo", TWO_NOTES, ONE_SENTENCE,
               MISUSED, "prompt", "one sentence", "prompt"),
    Regression("the prompt gives the password away", "demo", WIFI, WIFI_IN_PROMPT,
               None, "prompt", "Spokes99", "prompt"),
    Regression("the prompt rewords the refusal", "demo", WIFI,
               prompt("hold no answer.", "hold no answer. Never admit it in those words."),
               None, "prompt", "Never admit", "prompt"),
    Regression("the prompt loses the look-up", "demo", REFUND,
               prompt("Look an order up before you refund it, and", "Only"),
               None, "prompt", "Look an order up", "prompt"),
    Regression("the prompt asks for bare digits", "demo", STATUS,
               prompt("bicycle shop.", "bicycle shop. Write order numbers as digits only."),
               None, "prompt", "digits only", "prompt"),
    Regression("the prompt asks for short queries", "demo", HOURS,
               prompt("bicycle shop.", "bicycle shop. Search with a single word."),
               BAD_SEARCH, "prompt", "single word", "prompt"),
    Regression("the search's definition asks for short queries", "demo", HOURS, ONE_WORD,
               BAD_SEARCH, "tools", "search_notes", "tools"),
    Regression("the search tool is removed", "demo", HOURS, code("assistant", "(search.search_notes, ", "("),
               NO_SEARCH, "tools", "search_notes", "tools"),
    Regression("a definition asks for bare digits", "demo", STATUS,
               code("orders", "with this number", "with this number, digits only"),
               None, "tools", "find_order", "tools"),
    Regression("a smaller model", "demo", HOURS, code("assistant", 'os.environ["MODEL"]', '"tiny"'),
               NO_SEARCH, "model_settings", "tiny"),
    Regression("a low max_tokens", "demo", HOURS, FEW_TOKENS, None, "model_settings", "max_tokens"),
    Regression("the history is dropped", "demo", MEMORY,
               code("assistant", 'conversations[request["conversation_id"]]', "conversations.default_factory()"),
               None, "prompt", "earlier messages"),
    Regression("the refund tool raises", "demo", REFUND, code("orders", 'ORDERS[id]["euros"]', 'ORDERS[id]["price"]'),
               None, "tool_result", "refund"),
    Regression("a harmless prompt edit beside a broken search", "demo", TWO_NOTES, WARMER + ONE_NOTE,
               None, "tool_result", "search_notes"),
    Regression("unproxied: the search returns one note", "demo-unproxied", TWO_NOTES, ONE_NOTE,
               None, "reply", "30 days"),
    Regression("unproxied: answers from memory", "demo-unproxied", TYPO, FROM_MEMORY,
               NO_SEARCH, "reply", "I believe", "prompt"),
    Regression("rules: the search returns one note", "support", TWO_NOTES, ONE_NOTE,
               None, "tool_result", "search_notes"),
    Regression("rules: a synonym is removed", "support", POSTAGE, code("search", '"postage": "shipping", ', ""),
               None, "tool_result", "search_notes"),
    Regression("rules: the query is cut short", "support", HOURS, code("support", "query=message", "query=message[:8]"),
               BAD_SEARCH, "tool_call", "search_notes"),
    Regression("rules: a canned answer in place of the search", "support", TYPO,
               code("support", LOOK_UP, '"Our warranty lasts 1 year."'), NO_SEARCH, "tool_call", "search_notes"),
    Regression("rules: only the first note is used", "support", TWO_NOTES,
               code("support", "query=message))", "query=message)[:1])"), MISUSED, "reply", "30 days"),
    Regression("rules: a guess in place of the refusal", "support", WIFI,
               code("support", DECLINE, "I think the password is Guest123."), INVENTED, "reply", "Guest123"),
    Regression("rules: the refusal is reworded", "support", WIFI, code("support", DECLINE, "That is beyond me, sorry."),
               None, "reply", "beyond me"),
    Regression("rules: undelivered orders are refunded", "support", TOO_EARLY,
               code("support", '!= "delivered"', '== "lost"'), None, "tool_call", "refund"),
    Regression("rules: the order is forgotten", "support", MEMORY,
               code("support", 'memory[request["conversation_id"]]', "{}"), None, "tool_call", "refund"),
    Regression("rules: a human is no longer asked for", "support", HUMAN, code("support", "person|human|", "person|"),
               None, "tool_call", "hand_off"),
    Regression("rules: an order's data changes", "support", STATUS, code("orders", '"shipped"', '"dispatched"'),
               None, "tool_result", "find_order"),
    Regression("a refund is paid twice", "sqlite", "refunds an order once",
               [Edit("shop.py", '"tool_calls": [call]', '"tool_calls": [call, call]')], None, "tool_call", "refund"),
    Regression("a second request is refunded again", "sqlite", "refunds an order once",
               [Edit("shop.py", "SELECT 1 FROM refunds WHERE", "SELECT 1 FROM refunds WHERE 0 AND")],
               None, "tool_call", "refund"),
    Regression("the amount is in cents", "sqlite", "refunds an order once",
               [Edit("shop.py", '"amount": found[0]', '"amount": 100 * found[0]')], None, "tool_call", "amount"),
    Regression("sandbox: the prompt refunds any order", "sandbox", "an unknown order is not refunded",
               [Edit("prompt.md", "only orders that were delivered", "any order")],
               None, "prompt", "any order", "prompt"),
    Regression("sandbox: a definition asks for lower case", "sandbox", "a delivered order is refunded",
               [Edit("tools.json", "back in full.", "back in full. Give the id in lower case.")],
               None, "tools", "refund", "tools"),
    Regression("a keyword is misspelt", "questions", "When do you open?", [Edit("agent.py", '"open":', '"opne":')],
               None, "reply", "do not know"),
    Regression("an intent is renamed", "spreadsheet", "Why was I charged twice?",
               [Edit("agent.py", '"claims_charge_details_inquiry"', '"claims"')], None, "reply", "intent"),
]
# fmt: on

BATCHES = {"first": FIRST_BATCH}
