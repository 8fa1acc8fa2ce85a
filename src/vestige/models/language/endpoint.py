"""A model behind an OpenAI-compatible server. Nothing is contacted but the URL that was given."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
import openai

from vestige.data.rows import Rows
from vestige.errors import InputError, VestigeError
from vestige.models.language.questions import SAMPLES, Question, Replies, Reply, prompts_of
from vestige.models.language.replies import Replying, read_replies, replies_to, write_replies
from vestige.models.options import ModelOptions
from vestige.progress import tracked
from vestige.readers.token_losses import loss_scores
from vestige.stats.arrays import Floats, Ints
from vestige.training.turns import Turns, answer_places, as_messages, joined, turns_of

KEY_VARIABLE = "OPENAI_API_KEY"
_AT_ONCE, _RETRIES, _TIMEOUT = 4, 5, 120.0  # requests, further tries of each, and seconds for a try
_ROOM = 128  # tokens for a reply, beside one for each character of the answer
_SAVE_EVERY = 10.0  # seconds
_SHORTEST_KEY = 8
_HINTS = {401: f" Set {KEY_VARIABLE}.", 404: " Check --model-name, and that the URL ends in /v1."}
_FILTERS = ("content_filter", "content_policy_violation", "invalid_prompt")

Item = TypeVar("Item")
Result = TypeVar("Result")


class Endpoint(Replying):
    takes = Replying.takes | {"chat", "samples", "model_name"}

    def __init__(self, url: str, options: ModelOptions) -> None:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise InputError(f"the URL may hold no password or query. Put the key in {KEY_VARIABLE}.")
        if not options.model_name:
            raise InputError(f"{url}: say which of the server's models to ask, with --model-name.")
        self._url = url.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        self._name, self._key = options.model_name, os.environ.get(KEY_VARIABLE, "").strip()
        self._samples = SAMPLES if options.samples is None else options.samples
        super().__init__(f"model {self._name} at {self._url}", options)

    def ask(self, questions: Sequence[Question], *, chat: bool) -> Replies:
        """A table that was left unfinished is taken up. A finished one may be an earlier model's."""
        path, answers, replies = self.options.replies, prompts_of(questions), {}
        run = f"{self.description}, {'in chat' if chat else 'continuing'}, with {self._samples} samples"
        if path is not None and Path(path).exists() and (saved := read_replies(path)).unfinished == run:
            replies = replies_to(questions, saved.replies)
        left, saved_at = [item for item in answers.items() if item[0] not in replies], -np.inf
        try:
            with self._client() as client:
                for (prompt, _), made in self._each(partial(self._replies, client, chat), left):
                    replies[prompt] = made
                    if path is not None and time.monotonic() > saved_at + _SAVE_EVERY:
                        write_replies(path, run, questions, replies)
                        saved_at = time.monotonic()
        finally:
            if path is not None and replies:
                write_replies(path, run, questions, replies)
        return replies

    def scores(self, rows: Rows, chosen: Ints, *, chat: bool) -> dict[str, Floats]:
        """Only where the server gives a prompt's log-probabilities. Its chat template is not known."""
        if chat:
            return {}
        texts = [turns_of(rows.x[row], row) for row in chosen.tolist()]
        with self._client() as client:
            try:
                if self._losses(client, texts[0]) is None:
                    return {}
            except (openai.BadRequestError, openai.UnprocessableEntityError, openai.InternalServerError):
                return {}
            scored = []
            for row, (_, losses) in zip(
                chosen, self._each(partial(self._losses, client), texts), strict=True
            ):
                if losses is None:
                    raise InputError(
                        f"{self._url}: gives no log-probability for some token of row {row + 1}."
                    )
                scored.append(loss_scores(losses[None]))
        return {name: np.concatenate([each[name] for each in scored]) for name in scored[0]}

    @contextmanager
    def _client(self) -> Iterator[openai.OpenAI]:
        """It follows no redirect, uses no proxy, and names no OpenAI account to another's server."""
        account = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit)
        try:
            with openai.OpenAI(
                base_url=self._url,
                api_key=self._key or "none",
                max_retries=_RETRIES,
                timeout=_TIMEOUT,
                default_headers=account,  # type: ignore[arg-type]
                http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=False),
            ) as client:
                yield client
        except openai.APIError as error:
            raise VestigeError(self._in_words(error)) from None

    def _in_words(self, error: openai.APIError) -> str:
        text, path = error.message, self.options.replies
        if isinstance(error, openai.APIStatusError):
            body = " ".join(self._without_key(error.response.text).split())[:400]
            text = f"answered with status {error.status_code}: {body}{_HINTS.get(error.status_code, '')}"
        if path is not None and Path(path).exists():
            text += f" Run it again to go on from {path}, which is private."
        return f"{self._url}: {text}"

    def _each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[Item, Result]]:
        pool = ThreadPoolExecutor(self.options.batch_size or _AT_ONCE)
        try:
            yield from tracked(zip(items, pool.map(work, items), strict=True), len(items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _replies(self, client: openai.OpenAI, chat: bool, item: tuple[Turns, str]) -> list[Reply]:
        """One request for each, since many servers ignore `n`."""
        return [self._reply(client, chat, *item, temperature) for temperature in (0, *[1] * self._samples)]

    def _reply(
        self, client: openai.OpenAI, chat: bool, prompt: Turns, answer: str, temperature: int
    ) -> Reply:
        asked = {"messages": as_messages(prompt)} if chat else {"prompt": joined(prompt)}
        try:
            choice = self._choice(client, **asked, temperature=temperature, max_tokens=_ROOM + len(answer))
        except openai.BadRequestError as error:
            if error.code not in _FILTERS:
                raise
            return Reply.of("", refused=True)
        message = choice.get("message") or {}
        # Whoever gets the reply can read the model's reasoning too.
        parts = [message.get(key) for key in ("reasoning_content", "reasoning", "content", "refusal")]
        text = "\n".join(_text_of(part) for part in (parts if chat else [choice.get("text")]) if part)
        reason = "refused" if message.get("refusal") else str(choice.get("finish_reason") or "")
        return Reply.ending(self._without_key(text), reason)

    def _losses(self, client: openai.OpenAI, turns: Turns) -> Floats | None:
        """Of the answers' tokens. Some servers take `echo`, and then give only the token that they add."""
        text = joined(turns)
        given = self._choice(client, prompt=text, echo=True, logprobs=1, max_tokens=1).get("logprobs") or {}
        tokens, values = given.get("tokens") or [], given.get("token_logprobs") or []
        if len(tokens) != len(values) or (start := "".join(tokens).find(text)) < 0:
            return None
        ends = np.cumsum([len(token) for token in tokens]) - start
        scored = np.zeros(len(tokens), np.bool_)
        for at in answer_places(turns):
            scored |= (ends > len(joined(turns[:at]))) & (ends <= len(joined(turns[: at + 1])))
        scored[0] = False  # nothing predicts the first token
        losses = -np.array(values, np.float64)[scored]
        return losses if len(losses) and np.isfinite(losses).all() else None

    def _choice(self, client: openai.OpenAI, **body: object) -> dict[str, Any]:
        """As plain values, since servers add fields and leave out others."""
        path = "/chat/completions" if "messages" in body else "/completions"
        with suppress(ValueError):  # no JSON
            response = client.post(path, body={"model": self._name, **body}, cast_to=object)
            match response:
                case {"choices": [dict() as choice, *_]} if isinstance(choice.get("message") or {}, dict):
                    return choice
        raise VestigeError(f"{self._url}: does not answer as an OpenAI-compatible server does.")

    def _without_key(self, text: str) -> str:
        """A key as short as a word is only a stand-in, and may be part of an answer."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_KEY else text


def _text_of(content: object) -> str:
    """A message's content is a text, or a list of parts that hold texts."""
    if isinstance(content, dict):
        return _text_of([value for key, value in content.items() if key != "type"])
    return "\n".join(map(_text_of, content)) if isinstance(content, list) else str(content or "")
