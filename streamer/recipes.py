"""From a state folder's setup to the recipe that its models are built with."""

from pathlib import Path

from streamer.model import Recipe
from streamer.store import Setup


def recipe_for(setup: Setup) -> Recipe:
    """Loads the encoder if the method needs it."""
    if setup.method != "semantic":
        return Recipe(setup.method, learn=setup.learn)
    from streamer.encoder import Encoder  # the paper's methods need not wait for its libraries

    return Recipe(setup.method, Encoder(Path(setup.encoder) if setup.encoder else None), setup.learn)
