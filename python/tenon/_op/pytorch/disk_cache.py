"""Keeps an old `backward` in torch.compile's disk cache from being used. This imports Dynamo.

AOTAutograd finds its cached work by Dynamo's graph, which has only an operator's name. Inductor's
cache still serves, since the graphs that it is given have the traced `backward` in them.
"""

import os

import torch

_PROCESS_TOKEN = os.urandom(16).hex()


def _unknown_to_the_cache(token: str) -> None:
    """AOTAutograd caches no graph that calls a function which it does not know.

    It does not look for one in a subgraph, such as a checkpoint's, but there `token` is in the key.
    """


torch.compiler.allow_in_graph(_unknown_to_the_cache)


def bypass() -> None:
    """Marks the graph that Dynamo is tracing."""
    _unknown_to_the_cache(_PROCESS_TOKEN)
