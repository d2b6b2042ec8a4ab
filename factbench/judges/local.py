"""A language model in this process as judge. It reasons, and its verdict is then read from token probabilities."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from factbench.errors import CallError, SetupError
from factbench.judges.judge import Case, reading
from factbench.judges.thresholds import Thresholds, fitted
from factbench.llm.chat import Chat, Request
from factbench.records import Response, Verdict
from factbench.resources import CONF, digest, fill, prompt
from factbench.text.words import clean

REASONING_TOKENS = 48
QUERY_TOKENS = 24
CHOICES = ("yes", "no", "it")  # The first words of the prompt's three options.


class LocalJudge:
    def __init__(self, chat: Chat, thresholds_file: Path | None, reasoning: bool) -> None:
        self._chat = chat
        self._prompt, self._query_prompt = prompt("judge_local"), prompt("query_local")
        self._tokens = REASONING_TOKENS if reasoning else 0
        self.identity: dict[str, Any] = {
            "kind": "local",
            "model": chat.identity,
            "prompt": digest(self._prompt, self._tokens)[:12],
        }
        self._fitted = fitted(self.identity, thresholds_file)
        self._thresholds = self._fitted or Thresholds()
        self.identity |= {"thresholds": self._thresholds.model_dump(), "query_prompt": digest(self._query_prompt)}

    async def __call__(self, response: Response, cases: Sequence[Case]) -> Sequence[Verdict | CallError]:
        return await asyncio.gather(*map(self._judge, cases))

    async def check(self) -> None:
        """A model with no fitted threshold is taken at its word only if it gets some plain cases right."""
        if self._fitted:
            return
        pairs = yaml.safe_load((CONF / "plain_cases.yaml").read_bytes())
        cases = [(pair["evidence"], pair[side], side == "right") for pair in pairs for side in ("right", "wrong")]
        verdicts = await asyncio.gather(*(self._verdict(evidence, fact) for evidence, fact, _ in cases))
        missed = sum(
            (verdict.label == "supported") != true for verdict, (*_, true) in zip(verdicts, cases, strict=True)
        )
        if missed:
            raise SetupError(
                f"judge.model has no fitted threshold, and got {missed} of {len(cases)} plain cases wrong, so its word "
                "cannot be taken. Fit one with `factbench audit LABELLED_FILE judge.model=... fit=true out=DIR`, "
                "then add judge.thresholds=DIR/thresholds.yaml."
            )

    async def _judge(self, case: Case) -> Verdict:
        fact = clean(case.fact.text)
        verdict = await self._verdict(reading(case.evidence.excerpts), fact)
        if not case.may_search or verdict.label != "unverified":
            return verdict
        searched = "; ".join(earlier.query for earlier in case.earlier if earlier.query) or "nothing"
        reply = await self._chat(
            Request(text=fill(self._query_prompt, {"fact": fact, "searched": searched}), max_tokens=QUERY_TOKENS)
        )
        return verdict.model_copy(update={"query": reply.text or None})

    async def _verdict(self, evidence: str, fact: str) -> Verdict:
        start = self._prompt.index("{evidence}")
        text = fill(self._prompt, {"evidence": evidence, "fact": fact})
        reply = await self._chat(
            Request(text=text, cuttable=(start, start + len(evidence)), max_tokens=self._tokens, choices=CHOICES)
        )
        support, contradiction, _ = reply.probabilities
        return self._thresholds.verdict(support, contradiction, reasoning=reply.text or None, input_cut=reply.input_cut)
