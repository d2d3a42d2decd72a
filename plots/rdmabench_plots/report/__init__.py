"""Makes one self-contained HTML page of results."""
