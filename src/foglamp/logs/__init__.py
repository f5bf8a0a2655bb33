"""Logged episodes as arrays, in memory or in shards."""
