"""What a server takes and how it counts. This is found by trying, since each words its refusals differently."""

from itertools import product
from typing import Any

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.client import Client, Rejected, Reply

GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
NO_SUCH = "dangerband_no_such"

# Repetition is the treatment, so no penalty may damp it. Servers spell these differently.
STANDARD: dict[str, Any] = {"temperature": 0, "frequency_penalty": 0, "presence_penalty": 0}
NO_PENALTY: dict[str, Any] = {"repeat_penalty": 1, "repetition_penalty": 1}
NO_THINKING: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}


class Dialect:
    def __init__(self, client: Client, model: str) -> None:
        self._client, self._model = client, model
        self._system, self._budget_name, self._least = True, "max_tokens", 1
        self._settings = STANDARD | NO_PENALTY | NO_THINKING
        self._cached_apart = False
        if not self._accepts(GREETING, self._settings):
            self._find_budget()
            self._system = self._accepts(GREETING, {})
            self._settings = {
                k: value for k, value in self._settings.items() if self._accepts(GREETING[1:], {k: value})
            }
        self._strict = not self._accepts(self._spoken(GREETING), {**self._settings, NO_SUCH: 0})
        self.greeting = self.send(GREETING)

    def send(self, messages: list[dict[str, str]], budget: int = 0, thinking: bool = False) -> Reply:
        """With no budget, the reply is wanted only for its counts."""
        fields = {name: value for name, value in self._settings.items() if not (thinking and name in NO_THINKING)}
        fields[self._budget_name] = max(budget, self._least)
        reply = self._client.complete(self._model, self._spoken(messages), fields)
        self._cached_apart |= reply.cached_tokens > reply.prompt_tokens
        return reply

    def tokens_read(self, reply: Reply) -> int:
        """Some servers leave the cached tokens out of their count. That shows once a prompt is sent again."""
        return reply.prompt_tokens + reply.cached_tokens * self._cached_apart

    def applied(self, thinking: bool) -> dict[str, str | int]:
        """For the manifest. A server that takes a made-up field may be ignoring any that is not standard."""
        sure = [name for name in self._settings if name != "temperature" and (self._strict or name in STANDARD)]
        return {
            "sampling": "temperature 0" if "temperature" in self._settings else "the server's own: may not be greedy",
            "settings": ", ".join(name for name in sure if not (thinking and name in NO_THINKING)),
            "unknown_fields": "refused" if self._strict else "ignored",
            "system": "its own message" if self._system else "opens the user's turn",
            "budget": self._budget_name,
        }

    def really_serves(self) -> str:
        """The name that it was asked for, or else what it lists, if it answers to any name at all."""
        if not (listed := self._client.models()) or self._model in listed:
            return self._model
        try:
            self._client.complete(NO_SUCH, GREETING[1:], {self._budget_name: self._least}, retry=False)
        except DangerbandError:
            return self._model
        return ", ".join(listed)[:300]

    def _spoken(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        if self._system:
            return messages
        system, user, *rest = messages
        return [{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest]

    def _accepts(self, messages: list[dict[str, str]], fields: dict[str, Any]) -> bool:
        try:
            self._client.complete(self._model, messages, {**fields, self._budget_name: self._least})
        except Rejected as error:
            if error.status not in (400, 422, 500):  # a chat template that raises can come back as 500
                raise
            return False
        return True

    def _find_budget(self) -> None:
        """The plainest request that it takes. If there is none, the first failure is the cause."""
        failures = []
        for self._least, self._budget_name in product((1, 16), ("max_tokens", "max_completion_tokens")):
            try:
                self._client.complete(self._model, GREETING[1:], {self._budget_name: self._least})
            except Rejected as error:
                if error.status not in (400, 422):
                    raise
                failures.append(error)
            else:
                return
        raise failures[0]
