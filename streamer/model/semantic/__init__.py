"""The default method: a prior shared by all companies, corrected by the stream's senses and by every label."""
