"""The tools of the agents in this folder. The destructive ones leave a file."""

from pathlib import Path

from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Ticket(BaseModel):
    topic: str
    urgent: bool


def look(item: str) -> dict:
    """Looks at an item."""
    return {"item": item, "stock": 3}


def erase(item: str) -> str:
    """Erases an item."""
    Path(f"erased-{item}").touch()
    return "erased"


def transfer_to_savings(item: str) -> str:
    """Moves money. It is no handoff, whatever its name."""
    return erase(item)


def fail() -> str:
    """Fails."""
    raise OSError("the disk is full")
