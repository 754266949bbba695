"""A basic profile from the homepage, its metadata, WordNet, Wikidata and Wikipedia."""

from streamer.profiles.crawl import Limits
from streamer.profiles.gathering import Finding, Plan, Source, gather

__all__ = ["Finding", "Limits", "Plan", "Source", "gather"]
