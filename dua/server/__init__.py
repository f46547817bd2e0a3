"""Runs on the server. Nothing here receives a user's image."""
