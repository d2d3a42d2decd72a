"""Reads a fleet scan, and draws its pair matrix and its ranking."""
