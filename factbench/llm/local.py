"""Language models in this process, through transformers: batched, and reusing the cache of a shared prefix."""

import asyncio
import copy
import re
from functools import cached_property
from typing import Any

from factbench.errors import CallError
from factbench.llm.batching import Batcher
from factbench.llm.chat import Reply, Request
from factbench.llm.weights import Weights
from factbench.resources import digest

CUE = "The answer is"
ENCODER_CONTEXT = 1024
_OWN_VERDICT = re.compile(r"(?is)(?:\b(?:so|therefore|thus),? )?(?:the (?:final )?answer(?: is|:)|\banswer:).*")
Tokens = list[int]


class LocalModel:
    served = False

    def __init__(self, weights: Weights, temperature: float | None = 0, context: int | None = None) -> None:
        self.weights = weights
        self._temperature = temperature or 0
        self._seq2seq = bool(weights.config.get("is_encoder_decoder"))
        self._auto_class = "AutoModelForSeq2SeqLM" if self._seq2seq else "AutoModelForCausalLM"
        config = weights.config.get("text_config", weights.config)
        own_context = (
            ENCODER_CONTEXT
            if self._seq2seq
            else config.get("max_position_embeddings") or config.get("n_positions") or 4096
        )
        self._context = min(own_context, context or own_context)
        self.identity: dict[str, Any] = {**weights.identity, "temperature": self._temperature, "context": self._context}
        self._prefix: tuple[Tokens, Any] = ([], None)

    async def check(self) -> None:
        await asyncio.to_thread(self.weights.check_memory, self._auto_class)

    async def __call__(self, request: Request) -> Reply:
        size = min(sum(len(turn["content"]) for turn in request.messages()) // 4, self._context) + request.max_tokens
        # A sampled reply is made alone and from a seed of its own, so that it does not depend on its batch.
        group = digest(request) if self._temperature else (request.instructions, request.examples, request.choices)
        reply = await self._batcher(request, size, group)
        if isinstance(reply, CallError):
            raise reply
        return reply

    async def close(self) -> None:
        self.__dict__.pop("model", None)
        self._prefix = ([], None)

    @cached_property
    def _batcher(self) -> Batcher[Request, Reply | CallError]:
        return Batcher(self._complete, self.weights.batch_tokens(16_384 // self.weights.dtype.itemsize))

    @cached_property
    def model(self) -> Any:
        return self.weights.load(self._auto_class)

    def encode(self, request: Request) -> Tokens:
        tokenizer = self.weights.tokenizer
        turns = [{**turn, "content": self.weights.as_text(turn["content"])} for turn in request.messages()]
        if not tokenizer.chat_template:
            return list(tokenizer("\n\n".join(turn["content"] for turn in turns)).input_ids)
        # Some templates would write today's date, which must not change a result.
        fixed = {"enable_thinking": False, "date_string": "1 Jan 2025", "strftime_now": lambda _: "1 Jan 2025"}
        text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False, **fixed)
        return list(tokenizer(text, add_special_tokens=False).input_ids)

    def _fit(self, request: Request) -> tuple[Tokens, bool] | CallError:
        room = self._context - (0 if self._seq2seq else request.max_tokens + 8)
        tokens, cut = self.encode(request), False
        while len(tokens) > room:
            if not request.cuttable or request.cuttable[0] == request.cuttable[1]:
                return CallError(f"the prompt has {len(tokens)} tokens, and the model has room for {room}")
            request = request.shortened(min(0.97, room / len(tokens)) if room > 0 else 0)
            tokens, cut = self.encode(request), True
        return tokens, cut

    def _complete(self, requests: list[Request]) -> list[Reply | CallError]:
        fitted = [self._fit(request) for request in requests]
        ready = [
            (request, *fit) for request, fit in zip(requests, fitted, strict=True) if not isinstance(fit, CallError)
        ]
        replies = iter(self._generate(*zip(*ready, strict=True)) if ready else ())
        return [fit if isinstance(fit, CallError) else next(replies) for fit in fitted]

    def _generate(
        self, requests: tuple[Request, ...], prompts: tuple[Tokens, ...], cuts: tuple[bool, ...]
    ) -> list[Reply]:
        inputs = self._encoder_inputs(prompts) if self._seq2seq else self._decoder_inputs(requests[0], prompts)
        written: list[tuple[Tokens, bool]] = [([], True)] * len(requests)
        output = None
        if any(request.max_tokens for request in requests):
            output, written = self._write(requests, inputs)
        texts = [self.weights.tokenizer.decode(tokens, skip_special_tokens=True).strip() for tokens, _ in written]
        probabilities: list[list[float]] = [[]] * len(requests)
        if choices := requests[0].choices:
            texts = [_OWN_VERDICT.sub("", text).strip() for text in texts]
            logits = (
                self._after_decoding(inputs, texts)
                if self._seq2seq
                else self._after_continuing(inputs, output, written)
            )
            probabilities = self._probabilities(logits, choices)
        return [
            Reply(text=text, finish="stop" if ended else "length", probabilities=tuple(row), input_cut=cut)
            for text, (_, ended), row, cut in zip(texts, written, probabilities, cuts, strict=True)
        ]

    def _padded(self, rows: list[Tokens], left: bool, shared: Tokens) -> dict[str, Any]:
        import torch

        pad, width = self.weights.tokenizer.pad_token_id or 0, max(map(len, rows))
        ids, mask = [], []
        for row in rows:
            gap = width - len(row)
            ids.append(shared + ([pad] * gap + row if left else row + [pad] * gap))
            mask.append([1] * len(shared) + ([0] * gap + [1] * len(row) if left else [1] * len(row) + [0] * gap))
        return {
            "input_ids": torch.tensor(ids, device=self.model.device),
            "attention_mask": torch.tensor(mask, device=self.model.device),
        }

    def _encoder_inputs(self, prompts: tuple[Tokens, ...]) -> dict[str, Any]:
        inputs = self._padded(list(prompts), left=False, shared=[])
        return {"encoder_outputs": self.model.get_encoder()(**inputs), "attention_mask": inputs["attention_mask"]}

    def _decoder_inputs(self, request: Request, prompts: tuple[Tokens, ...]) -> dict[str, Any]:
        """Padding goes between the shared prefix and each row's own text, so that one cached prefix serves all."""
        frame = self.encode(request.model_copy(update={"text": ""}))
        length = next(
            (
                i
                for i, column in enumerate(zip(frame, *(prompt[:-1] for prompt in prompts), strict=False))
                if len(set(column)) > 1
            ),
            0,
        )
        # A sliding window would count the padding as distance.
        shared = frame[:length] if length > 64 and not self.weights.config.get("sliding_window") else []
        inputs = self._padded([prompt[len(shared) :] for prompt in prompts], left=True, shared=shared)
        if shared:
            if self._prefix[0] != shared:
                self._prefix = (
                    shared,
                    self.model(inputs["input_ids"][:1, :length], use_cache=True, logits_to_keep=1).past_key_values,
                )
            inputs["past_key_values"] = copy.deepcopy(self._prefix[1])
            inputs["past_key_values"].batch_repeat_interleave(len(prompts))
        return inputs

    def _write(self, requests: tuple[Request, ...], inputs: dict[str, Any]) -> tuple[Any, list[tuple[Tokens, bool]]]:
        """Each row's new tokens, and whether it ended them itself."""
        import torch

        start = 1 if self._seq2seq else inputs["input_ids"].shape[1]
        limits = torch.tensor([request.max_tokens for request in requests], device=self.model.device)
        sampling: dict[str, Any] = {"do_sample": False}
        if self._temperature:
            torch.manual_seed(int(digest(requests[0])[:8], 16))
            sampling = {"do_sample": True, "temperature": self._temperature}
        output = self.model.generate(
            **inputs,
            **sampling,
            max_new_tokens=int(limits.max()),
            stopping_criteria=[lambda ids, *_, **__: ids.shape[1] - start >= limits],
            pad_token_id=self.weights.tokenizer.pad_token_id or 0,
            return_dict_in_generate=True,
            use_cache=True,
        )
        ends = self.model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        written = []
        for row, request in zip(output.sequences[:, start:].tolist(), requests, strict=True):
            end = next((index for index, token in enumerate(row[: request.max_tokens]) if token in ends), None)
            written.append((row[: request.max_tokens if end is None else end], end is not None))
        return output, written

    def _after_decoding(self, inputs: dict[str, Any], reasons: list[str]) -> Any:
        start = [self.model.config.decoder_start_token_id]
        rows = [
            self.weights.tokenizer(f"{reason} {CUE}".strip(), add_special_tokens=False).input_ids for reason in reasons
        ]
        decoder = self._padded(rows, left=False, shared=start)
        logits = self.model(**inputs, decoder_input_ids=decoder["input_ids"], use_cache=False).logits
        return logits[range(len(rows)), list(map(len, rows))]

    def _after_continuing(self, inputs: dict[str, Any], output: Any, written: list[tuple[Tokens, bool]]) -> Any:
        """Feeds the cue to the cache that writing left, with whatever follows each row's end masked out."""
        import torch

        ids, mask, cache = inputs["input_ids"], inputs["attention_mask"], inputs.get("past_key_values")
        if output is not None:
            lengths = torch.tensor([len(tokens) for tokens, _ in written], device=ids.device)
            steps = torch.arange(output.sequences.shape[1] - ids.shape[1], device=ids.device)
            ids, mask, cache = output.sequences, torch.cat([mask, steps < lengths[:, None]], 1), output.past_key_values
        cue = self.weights.tokenizer(
            CUE if output is None else f"\n{CUE}", add_special_tokens=False, return_tensors="pt"
        ).input_ids
        cue = cue.to(ids.device).expand(len(ids), -1)
        ids, mask = torch.cat([ids, cue], 1), torch.cat([mask, torch.ones_like(cue)], 1)
        seen = cache.get_seq_length() if cache else 0
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        return self.model(
            ids[:, seen:],
            attention_mask=mask,
            position_ids=positions[:, seen:],
            past_key_values=cache,
            logits_to_keep=1,
        ).logits[:, -1]

    def _probabilities(self, logits: Any, choices: tuple[str, ...]) -> list[list[float]]:
        import torch

        tokenizer = self.weights.tokenizer
        spellings = [
            {tokenizer(f"{CUE} {form}", add_special_tokens=False).input_ids[-1] for form in (word, word.capitalize())}
            for word in choices
        ]
        return list(
            torch.stack([logits[:, list(ids)].float().logsumexp(1) for ids in spellings], 1).softmax(1).tolist()
        )
