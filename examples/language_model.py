"""Score a chat model that is served through the OpenAI API: by vLLM, Ollama, llama.cpp or a host.

It needs `pip install openai`. A server that wants a key gets the one in OPENAI_API_KEY.
"""

import argparse
import os

from openai import OpenAI

from solitaire_agents import evaluate


class Chat:
    def __init__(self, url, model, max_tokens):
        self.url, self.model, self.max_tokens = url, model, max_tokens
        self.client = None  # Made at the first reply, since a client cannot be sent to a worker.

    def reply(self, messages):
        if self.client is None:
            self.client = OpenAI(base_url=self.url, api_key=os.getenv("OPENAI_API_KEY") or "none")
        answer = self.client.chat.completions.create(
            model=self.model, messages=messages, max_tokens=self.max_tokens, temperature=0
        )
        return answer.choices[0].message.content or ""  # None, if it spent every token thinking.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", required=True, help="the server's address, ending in /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--max-tokens", type=int, default=1024)
    parser.add_argument("--game", default="castle_mount_tiny")
    parser.add_argument("--deals", default="test:20")
    parser.add_argument("--workers", type=int, default=1, help="games to play at once")
    parser.add_argument("--out", help="a folder for the games. A second run goes on from there")
    args = parser.parse_args()

    agents = {args.model: Chat(args.base_url, args.model, args.max_tokens), "random": "random"}
    results = evaluate(
        args.game, agents, args.deals, workers=args.workers, out=args.out, resume=bool(args.out)
    )
    print(results)
