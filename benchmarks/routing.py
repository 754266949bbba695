"""The share of related posts that reach their company when `company` is taken away.

uv run benchmarks/routing.py DATA...
"""

import sys
from pathlib import Path

from corpus import read_streams
from msgspec.structs import replace

from streamer.model import Router

for folder in map(Path, sys.argv[1:]):
    streams = read_streams([folder], everyone=True)
    router = Router(stream.company for stream in streams)
    related = [post for stream in streams for post in stream.posts if post.label]
    routed = sum(post.company in router.route(replace(post, company=None)) for post in related)
    print(f"{folder.name}: {routed:,} of {len(related):,} ({routed / len(related):.2%})")
