"""A server's dialect: the form of request that it takes. It is found by trying."""

from itertools import product
from typing import Any

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.endpoint.client import Client, Rejected, Reply

GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
NO_SUCH = "dangerband_no_such"

# Repetition is the treatment, so no penalty may damp it. Servers spell these differently.
STANDARD: dict[str, Any] = {"temperature": 0, "frequency_penalty": 0, "presence_penalty": 0}
NO_PENALTY: dict[str, Any] = {"repeat_penalty": 1, "repetition_penalty": 1}
NO_THINKING: dict[str, Any] = {
    "chat_template_kwargs": {"enable_thinking": False},
    "reasoning_effort": "none",
}


class Dialect:
    """A client that sends a server only the fields and roles that it accepts."""

    def __init__(self, client: Client, model: str) -> None:
        self._client = client
        self._model = model
        self._system = True
        """Whether it takes a system message."""
        self._budget_name = "max_tokens"
        self._least = 1
        """The smallest budget that it takes."""
        self._settings = STANDARD | NO_PENALTY | NO_THINKING
        self._cached_apart = False
        """Whether it leaves cached tokens out of its count. That shows once a prompt recurs."""
        self._provider = ""
        if not self._accepts(GREETING, self._settings):
            self._find_budget()
            self._system = self._accepts(GREETING, {})
            self._settings = {
                k: value
                for k, value in self._settings.items()
                if self._accepts(GREETING[1:], {k: value})
            }
        # TGI adds 2 to this field and applies it as a repetition penalty, so there 0 is no "off".
        # It alone refuses -2, which would make that penalty zero.
        if not self._accepts(self._spoken(GREETING), {**self._settings, "presence_penalty": -2}):
            self._settings.pop("presence_penalty", None)
        self._strict = not self._accepts(self._spoken(GREETING), {**self._settings, NO_SUCH: 0})
        self.greeting = self.send(GREETING)

    def send(
        self, messages: list[dict[str, str]], budget: int = 0, thinking: bool = False
    ) -> Reply:
        """The reply to some messages. With no budget, it is wanted only for its counts."""
        fields = {
            name: value
            for name, value in self._settings.items()
            if not (thinking and name in NO_THINKING)
        }
        fields[self._budget_name] = max(budget, self._least)
        reply = self._client.complete(self._model, self._spoken(messages), fields)
        self._provider = self._provider or reply.provider
        if reply.provider not in ("", self._provider):
            raise DangerbandError(
                f"{self._client.url} answers from more than one provider: {self._provider} and"
                f" {reply.provider}. Their weights may differ, so pin one in the router's settings."
            )
        self._cached_apart |= reply.cached_tokens > reply.prompt_tokens
        return reply

    def tokens_read(self, reply: Reply) -> int:
        """How many tokens of its prompt the server read, cached or not."""
        return reply.prompt_tokens + (reply.cached_tokens if self._cached_apart else 0)

    def applied(self, thinking: bool) -> dict[str, str | int]:
        """The settings that are known to have been applied, for the manifest."""
        # A server that takes a made-up field may be ignoring any that is not standard.
        sure = [
            name
            for name in self._settings
            if name != "temperature" and (self._strict or name in STANDARD)
        ]
        return {
            "sampling": (
                "temperature 0"
                if "temperature" in self._settings
                else "the server's own: may not be greedy"
            ),
            "settings": ", ".join(name for name in sure if not (thinking and name in NO_THINKING)),
            "unknown_fields": "refused" if self._strict else "ignored",
            "system": "its own message" if self._system else "opens the user's turn",
            "budget": self._budget_name,
        }

    def really_serves(self) -> str:
        """The name that it was asked for or, if it answers to any name, the names it lists."""
        listed = self._client.models()
        if not listed or self._model in listed:
            return self._model
        try:
            self._client.complete(
                NO_SUCH, GREETING[1:], {self._budget_name: self._least}, retry=False
            )
        except DangerbandError:
            return self._model
        return ", ".join(listed)[:300]

    def _spoken(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        """The messages, with the system's joined to the user's if the server takes none."""
        if self._system:
            return messages
        system, user, *rest = messages
        return [{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest]

    def _accepts(self, messages: list[dict[str, str]], fields: dict[str, Any]) -> bool:
        try:
            self._client.complete(self._model, messages, {**fields, self._budget_name: self._least})
        except Rejected as error:
            # A chat template that raises can come back as 500.
            if error.status not in (400, 422, 500):
                raise
            return False
        return True

    def _find_budget(self) -> None:
        """Find the plainest request that it takes. If none, the first failure is the cause."""
        failures = []
        for least, name in product((1, 16), ("max_tokens", "max_completion_tokens")):
            try:
                self._client.complete(self._model, GREETING[1:], {name: least})
            except Rejected as error:
                if error.status not in (400, 422):
                    raise
                failures.append(error)
            else:
                self._least = least
                self._budget_name = name
                return
        raise failures[0]
