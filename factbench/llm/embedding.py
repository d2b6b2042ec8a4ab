"""Sentence embeddings from a local model."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from factbench.llm.batching import Batcher
from factbench.llm.weights import Weights

Vectors = NDArray[np.float32]
MAX_TOKENS = 256


class Embedder(Protocol):
    @property
    def identity(self) -> dict[str, Any]: ...

    async def __call__(self, texts: Sequence[str]) -> Vectors:
        """One unit vector a text."""

    async def close(self) -> None: ...


class LocalEmbedder:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.identity = weights.identity

    async def __call__(self, texts: Sequence[str]) -> Vectors:
        return np.stack(await asyncio.gather(*(self._batcher(text, min(len(text) // 4, MAX_TOKENS)) for text in texts)))

    async def close(self) -> None:
        self.__dict__.pop("_model", None)

    @cached_property
    def _batcher(self) -> Batcher[str, Vectors]:
        return Batcher(self._embed, self.weights.batch_tokens(2048))

    @cached_property
    def _model(self) -> Any:
        return self.weights.load("AutoModel")

    def _embed(self, texts: list[str]) -> list[Vectors]:
        import torch

        inputs = self.weights.tokenizer(
            texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        inputs = inputs.to(self._model.device)
        summed = (self._model(**inputs).last_hidden_state.float() * inputs.attention_mask[..., None]).sum(1)
        return list(torch.nn.functional.normalize(summed).cpu().numpy())
