"""A company's size and speed as its labels grow to 10,000.

uv run benchmarks/labels.py
"""

import time

import msgspec
from rig import RELATED, UNRELATED, lines, name
from threadpoolctl import threadpool_limits

from streamer.encoder import Encoder
from streamer.model import Classifier, Recipe
from streamer.model.parts import changed_parts
from streamer.types import Company, Label, Post

threadpool_limits(1)
classifier = Classifier(Company(name(0), positive=RELATED[:4], negative=UNRELATED[:4]), Recipe("semantic", Encoder()))
posts = [msgspec.json.decode(line, type=Post) for line in lines(12_000, 1)]
labels = [
    Label(classifier.company.id, msgspec.structs.replace(post, key=str(post.id)), post.text.split()[9] in RELATED)
    for post in posts[2000:]
]
for turn, count in enumerate((100, 1000, 10_000)):
    new, started = labels[classifier.memory.taught.labels : count], time.process_time()
    classifier.teach(new)
    taught = time.process_time()
    classifier.follow(posts[turn * 600 :][:600])
    size = sum(map(len, changed_parts(None, classifier.memory).values()))
    print(
        f"{count:,} labels: {size / 1e6:.2f} MB, {(taught - started) / len(new) * 1000:.1f} ms of CPU a label, "
        f"{(time.process_time() - taught) / 600 * 1000:.1f} ms a post",
        flush=True,
    )
