"""The figures of one host's check."""
