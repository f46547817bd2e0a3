"""Simulations that play server and device on one machine, and measure the outcome."""
