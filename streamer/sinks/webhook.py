from streamer.sinks.base import Sink


class WebhookSink(Sink, tag="webhook", frozen=True, kw_only=True):
    url: str = ""
