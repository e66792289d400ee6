"""Remembers the tool calls that were hidden from an agent, and puts them back into its later requests.

The agent sends back the answer that it was shown. The hidden rounds go before that answer, and where only some calls of
a round were hidden, those go back beside the others.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from gate.llm.apis.base import LATEST, Item, Json, ModelApi, ModelRequest
from gate.transcripts.tool_calls import json_or_text


@dataclass(frozen=True, slots=True)
class _Landmark:
    """Finds an item again in a later request, though an earlier item may look the same."""

    key: str
    lookalikes_before: int

    @classmethod
    def after(cls, key: str, keys: Sequence[str]) -> "_Landmark":
        return cls(key, keys.count(key))

    def find(self, keys: Sequence[str]) -> int | None:
        places = [index for index, key in enumerate(keys) if key and key == self.key]
        return places[self.lookalikes_before] if len(places) > self.lookalikes_before else None


@dataclass(frozen=True, slots=True)
class _Hidden:
    api: ModelApi
    rounds: list[Json]  # the items of the rounds in which every call was mocked
    question: _Landmark  # the last item of the agent's request
    answer: _Landmark  # the item of the shown answer that the agent is surest to send back
    answer_keys: frozenset[str]
    whole_answer: list[Json]  # with the calls that were taken out of it
    results: dict[int, Json]  # of those calls, by their position among the answer's calls
    real_ids: frozenset[str]
    response_id: object


class HiddenCalls:
    def __init__(self) -> None:
        self._hidden: list[_Hidden] = []
        self._stored: dict[str, Item] = {}  # by id, for a client that sends back only references
        # By the agent's request: the next one to the provider, and the rounds so far. A retry goes on from there.
        self.interrupted: dict[bytes, tuple[Json, list[Json]]] = {}

    def remember(
        self,
        api: ModelApi,
        asked: Sequence[Item],
        rounds: list[Json],
        whole: Json,
        shown: Json,
        results: dict[int, Json],
    ) -> None:
        """`asked` is the agent's own request. `shown` is `whole` without the calls that `results` answer."""
        answer = [api.read_item(item) for item in api.reply_items(shown)]
        self._stored |= {item.id: item for item in answer if item.id}
        keys, answer_keys = self._keys(asked), self._keys(answer)
        surest = next((_key(item) for item in answer if item.calls), next(filter(None, answer_keys), ""))
        hidden = _Hidden(
            api,
            rounds,
            _Landmark.after(keys[-1] if keys else "", keys[:-1]),
            _Landmark.after(surest, keys),
            frozenset(answer_keys),
            api.reply_items(whole),
            results,
            frozenset(call.id for item in answer for call in item.calls),
            whole.get("id"),
        )
        # An agent that asks the same again has thrown the first answer away.
        self._hidden = [old for old in self._hidden if (old.question, old.answer) != (hidden.question, hidden.answer)]
        self._hidden.append(hidden)

    def restore(self, api: ModelApi, body: Json, request: ModelRequest) -> Json:
        """The request as it would be if the agent had run the hidden calls. That may be `body` itself."""
        own = [hidden for hidden in self._hidden if hidden.api is api]
        items = api.items_of(body)
        if request.follows:
            if waiting := _waiting_at_provider(own, request):
                _add_results(api, items, waiting[0], waiting[1].results)
            return api.with_items(body, items) if waiting else body
        keys = self._keys(request.items)
        places = {place: hidden for hidden in own if (place := _place_of(hidden, request.items, keys))}
        for (start, end), hidden in sorted(places.items(), key=lambda pair: pair[0], reverse=True):
            _add_results(api, items, end, hidden.results)
            items[start:end] = [*hidden.rounds, *(hidden.whole_answer if hidden.results else items[start:end])]
        return api.with_items(body, items) if places else body

    def _keys(self, items: Sequence[Item]) -> list[str]:
        return [_key(self._stored.get(item.id, item) if item.is_reference else item) for item in items]


def _key(item: Item) -> str:
    """What stays the same when a client sends an item back. It is empty for reasoning."""
    if item.calls:
        return f"call {item.calls[0].id or item.calls[0].name}"
    if item.results:
        return f"result {item.results[0].call_id or item.results[0].name}"
    text = json_or_text(item.text)  # a client may write a structured answer anew
    words = " ".join(text.split()) if isinstance(text, str) else json.dumps(text, sort_keys=True)
    return words and f"{item.role} {words}"


def _place_of(hidden: _Hidden, asked: Sequence[Item], keys: Sequence[str]) -> tuple[int, int] | None:
    """Where the shown answer starts and ends in this request. If the agent has reworded it, it follows the question."""

    def is_answer(index: int) -> bool:
        is_assistants = 0 <= index < len(asked) and asked[index].role == "assistant"
        return is_assistants and (not keys[index] or keys[index] in hidden.answer_keys)

    if (start := hidden.answer.find(keys)) is None:
        question = hidden.question.find(keys)
        is_answered = question is not None and question + 1 < len(asked) and asked[question + 1].role == "assistant"
        return (question + 1, question + 1) if question is not None and is_answered and not hidden.results else None
    end = start + 1
    while is_answer(start - 1):
        start -= 1
    while is_answer(end):
        end += 1
    has_results = end < len(asked) and bool(asked[end].results)
    return (start, end) if has_results or not hidden.results else None


def _waiting_at_provider(hidden: Sequence[_Hidden], request: ModelRequest) -> tuple[int, _Hidden] | None:
    """Where the provider stores the conversation, the agent sends only its results. The hidden ones join them."""
    for candidate in reversed(hidden):
        if candidate.results and request.follows in (LATEST, candidate.response_id):
            for index, item in enumerate(request.items):
                if any(result.call_id in candidate.real_ids for result in item.results):
                    return index, candidate
    return None


def _add_results(api: ModelApi, items: list[Json], at: int, results: dict[int, Json]) -> None:
    """Adds these to the agent's own results, which start at `items[at]`, in the order of the calls."""
    if results and api.parts_key:
        parts = list(items[at][api.parts_key])
        for position, part in results.items():
            parts.insert(position, part)
        items[at] = items[at] | {api.parts_key: parts}
    else:
        for position, part in results.items():
            items.insert(at + position, part)
