"""The same job in pydantic-evals with the openai client: read the cases, play them, check them, print the averages.

Usage: python rival.py DATASET BASE_URL CONCURRENCY. It runs in a venv of its own.
"""

import asyncio
import sys
from typing import Any

from openai import AsyncOpenAI
from pydantic_evals import Dataset


async def main(path: str, base_url: str, concurrency: str) -> int:
    dataset = Dataset[str, str, Any].from_file(path)
    async with AsyncOpenAI(base_url=base_url, api_key="none") as client:

        async def agent(message: str) -> str:
            messages = [{"role": "user", "content": message}]
            completion = await client.chat.completions.create(model="gpt-4o-mini", messages=messages)
            return completion.choices[0].message.content

        report = await dataset.evaluate(agent, max_concurrency=int(concurrency), progress=False)
    averages = report.averages()
    print(averages)
    return 0 if len(report.cases) == len(dataset.cases) and averages.assertions == 1 else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
