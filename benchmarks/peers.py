"""Runs Ragas's or DeepEval's faithfulness on a file, in an environment of their own: peers.py TOOL FILE URL"""

import asyncio
import json
import os
import sys
from pathlib import Path

os.environ.update(RAGAS_DO_NOT_TRACK="true", DEEPEVAL_TELEMETRY_OPT_OUT="YES", DEEPEVAL_UPDATE_WARNING_OPT_IN="0")
tool, file, url = sys.argv[1:]
os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="none")
QUESTION = "What do the snippets say?"  # The release has no questions, and both tools need one.


def ragas_scorer():
    from openai import AsyncOpenAI
    from ragas.llms import llm_factory
    from ragas.metrics.collections import Faithfulness

    metric = Faithfulness(llm=llm_factory("stand-in", client=AsyncOpenAI()))
    return lambda row: metric.ascore(user_input=QUESTION, response=row["output"], retrieved_contexts=[row["source"]])


def deepeval_scorer():
    from deepeval.metrics import FaithfulnessMetric
    from deepeval.models import OpenAIModel
    from deepeval.test_case import LLMTestCase

    model = OpenAIModel("gpt-4o-mini", base_url=url)
    return lambda row: FaithfulnessMetric(model=model).a_measure(
        LLMTestCase(input=QUESTION, actual_output=row["output"], retrieval_context=[row["source"]]),
        _show_indicator=False,
    )


async def main():
    score, slots = {"ragas": ragas_scorer, "deepeval": deepeval_scorer}[tool](), asyncio.Semaphore(64)

    async def one(line):
        async with slots:
            await score(json.loads(line))

    await asyncio.gather(*map(one, Path(file).read_text(encoding="utf-8").splitlines()))


asyncio.run(main())
