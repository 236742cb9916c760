"""Score a chat model that is served through the OpenAI API: by vLLM, Ollama, llama.cpp or a host.

It needs `pip install openai`. A server that wants a key gets the one in OPENAI_API_KEY.
"""

import argparse
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI

from solitaire_agents import evaluate

RETRIES = 5  # After a rate limit or a timeout. The client waits longer before each.
# All before this tag is read as thinking, so no half-written move is played.
CUT_OFF = "</think>This reply ran out of tokens."


class Chat:
    def __init__(self, url, model, at_once=16, timeout=600, **settings):
        self.url, self.model, self.at_once, self.timeout = url, model, at_once, timeout
        # Models differ in the settings that they accept, so only those that were given are sent.
        self.settings = {name: value for name, value in settings.items() if value is not None}
        self.trained_with = {"model": model, **self.settings}  # For the tables.

    def __getstate__(self):
        """A resume compares this, so it may change the address, the pace and the timeout."""
        return {"model": self.model, "settings": self.settings}

    def reply_batch(self, conversations):
        key = os.getenv("OPENAI_API_KEY") or "none"
        client = OpenAI(base_url=self.url, api_key=key, timeout=self.timeout, max_retries=RETRIES)
        pool = ThreadPoolExecutor(self.at_once)
        try:
            return list(pool.map(lambda messages: self.ask(client, messages), conversations))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            client.close()

    def ask(self, client, messages):
        answer = client.chat.completions.create(
            model=self.model, messages=messages, **self.settings
        )
        text = answer.choices[0].message.content or ""
        if answer.choices[0].finish_reason != "length":
            return text
        warnings.warn("replies that run out of tokens are refused: allow more", stacklevel=1)
        return text + CUT_OFF


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", dest="url", required=True, help="it ends in /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--max-completion-tokens", type=int, help="OpenAI's name for that")
    parser.add_argument("--reasoning-effort")
    parser.add_argument("--workers", dest="at_once", type=int, default=16, help="requests at once")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one request")
    parser.add_argument("--game", default="castle_mount_tiny")
    parser.add_argument("--deals", default="test:20")
    parser.add_argument("--out", help="a folder for the games. A second run goes on from there")
    options = vars(parser.parse_args())

    game, deals, out = (options.pop(name) for name in ("game", "deals", "out"))
    agents = {options["model"]: Chat(**options), "random": "random"}
    print(evaluate(game, agents, deals, out=out, resume=bool(out)))
