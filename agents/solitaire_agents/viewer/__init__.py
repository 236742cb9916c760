"""Watching and playing games: replays as text or a GIF, and a page in the browser."""
