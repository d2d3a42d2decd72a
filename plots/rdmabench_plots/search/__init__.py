"""The figures of a search for anomalies."""
