"""What was learned about a company, as a Boolean query that a search service can run."""

from streamer.query.compiling import Query, compile_query
from streamer.query.dialects import DialectName

__all__ = ["DialectName", "Query", "compile_query"]
