"""What a call costs."""

from collections.abc import Mapping

from gate.config.models import Price


class Prices:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = own

    def cost(self, model: str, input_tokens: int, output_tokens: int) -> float | None:
        """Dollars, or None where the model has no known price."""
        if price := self._own.get(model):
            return (input_tokens * price.input + output_tokens * price.output) / 1e6
        return None
