"""What the daemon serves over HTTP."""

from streamer.web.server import Listener, serve

__all__ = ["Listener", "serve"]
