# mypy: allow-subclassing-any, disable-error-code="import-not-found,import-untyped"
"""Tells hullwright what a playbook does, one JSON object a line. ansible-core has no such callback of its own."""

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase

SHOWING = ("debug", "ansible.builtin.debug")


def tell(event: str, **fields: object) -> None:
    with open(os.environ["HULLWRIGHT_EVENTS"], "a", encoding="utf-8") as events:
        events.write(json.dumps({"event": event, **fields}) + "\n")


def as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(as_text(item) for item in value)
    return value if isinstance(value, str) else json.dumps(value, default=str)


def cause(result: dict[str, Any]) -> str:
    """Under `no_log`, Ansible leaves only `censored` in a result."""
    items = [item for item in result.get("results") or [] if isinstance(item, dict) and item.get("failed")]
    parts = [as_text(result[key]) for key in ("censored", "msg", "stderr", "module_stderr") if result.get(key)]
    return "\n".join(parts + [cause(item) for item in items])


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "hullwright_events"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.play = play

    def v2_playbook_on_no_hosts_matched(self) -> None:
        hosts = self.play.hosts
        tell("no-hosts", pattern=hosts if isinstance(hosts, str) else ",".join(hosts), place=self.play.get_path())

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        tell("task", name=task.get_name())

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        tell("task", name=task.get_name())

    def v2_runner_on_ok(self, result: Any) -> None:
        if result._task.action in SHOWING:
            shown = [
                value for key, value in result._result.items() if key[:1] != "_" and key not in ("changed", "failed")
            ]
            tell("shown", host=result._host.get_name(), text=as_text(shown))

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        tell(
            "failed",
            host=result._host.get_name(),
            task=result._task.get_name(),
            place=result._task.get_path() or "",
            cause=cause(result._result),
            ignored=bool(ignore_errors),
        )

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result, result._task.ignore_unreachable)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        tell("end", failed=sorted({*stats.failures, *stats.dark}))
