"""Specialists: low-rank changes to the backbone, one for each task of photographs that gains from one."""
